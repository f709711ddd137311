"""The runs that can be made: those that keep a study's constraints, and every tie of the runs so far."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.data.features import snapped
from seatrial.crashes.data.folds import setting_ids
from seatrial.crashes.ties.combinations import FEW_LEVELS, Combinations, Gap, find_combinations
from seatrial.crashes.ties.formulas import Formula, find_formulas
from seatrial.errors import InputError, listing
from seatrial.space.constrained import allowed
from seatrial.space.designs import latin_hypercube
from seatrial.space.parameters import Space
from seatrial.tables.bookkeeping import CHANCE

Columns = dict[str, NDArray[Any]]

_FEWEST_RUNS = 16  # fewer show ties by chance
_MOSTLY = 0.8
_ROWS_FITTED = 400
_MOST_ORDERED = 60  # columns
_MOST_DRAWS = 20  # samples of the whole space, before the runs themselves must show where to look
_DIGITS = 12  # all that survive the way through the unit cube
_SLACK = 1e-9


@dataclass(frozen=True)
class PossibleRuns:
    space: Space
    made: Floats  # the runs that show the ties
    formulas: Sequence[Formula] = ()
    blocks: Sequence[Combinations] = ()
    gaps: Sequence[Gap] = ()
    orders: Sequence[tuple[str, str]] = ()  # the first never exceeds the second

    @classmethod
    def like(cls, space: Space, unit: Floats) -> PossibleRuns:
        """With the ties that hold in every run of ``unit`` that lies within the ranges."""
        is_usual = np.abs(unit - 0.5) <= 0.5 + _SLACK
        is_sparse = is_usual.sum(axis=0) < _MOSTLY * len(unit)  # such a column must not hide the others' ties
        unit = np.where(is_sparse, 0.5, unit)[(is_usual | is_sparse).all(axis=1)]
        if len(unit) < _FEWEST_RUNS:
            return cls(space, unit)
        made = np.random.default_rng(0).permutation(unit[np.unique(setting_ids(unit), return_index=True)[1]])
        numbers = {
            p.name: p.from_unit(axis).astype(float)
            for p, axis in zip(space, made.T, strict=True)
            if p.kind != "categorical"
        }
        formulas = _formulas(numbers, dict(zip(space.names, made.T, strict=True)))
        targets = {formula.target for formula in formulas}
        blocks, gaps = find_combinations(
            space, made, [axis for axis, name in enumerate(space.names) if name not in targets]
        )
        tied = targets | {space.names[axis] for block in blocks for axis in block.axes}
        orders = list(_orders({name: values for name, values in numbers.items() if name not in tied}))
        return cls(space, made, formulas, blocks, gaps, orders)

    @property
    def is_whole_space(self) -> bool:
        return not (self.formulas or self.blocks or self.gaps or self.orders or self.space.rules.constraints)

    def describe(self) -> list[str]:
        names, followers = self.space.names, dict[tuple[str, ...], list[str]]()
        for formula in sorted(self.formulas, key=lambda formula: self._axis(formula.target)):
            followers.setdefault(tuple(formula.sources), []).append(formula.target)
        blocked = [set(block.axes) for block in self.blocks]
        gaps = dict.fromkeys(
            tuple(gap.axes) for gap in self.gaps if not any(set(gap.axes) <= axes for axes in blocked)
        )
        return [
            *(
                f"{listing(targets)} follow{'s' * (len(targets) == 1)} from {listing(sources, 12)}"
                for sources, targets in followers.items()
            ),
            *(
                f"{listing([names[axis] for axis in block.axes], 12)} "
                f"occur in only {len(block.rows)} combinations"
                for block in self.blocks
            ),
            *(f"some choices of {names[first]} and {names[second]} never meet" for first, second in gaps),
            *(f"{low} never exceeds {high}" for low, high in self.orders),
        ]

    def twins(self) -> dict[int, int]:
        """Each axis that only repeats another in some form, with that other. No data can tell them apart."""
        leaders = {
            axis: block.axes[0] for block in self.blocks if block.is_one_to_one for axis in block.axes[1:]
        }
        for formula in self.formulas:
            if len(formula.sources) == 1:
                source = self._axis(formula.sources[0])
                leaders[self._axis(formula.target)] = leaders.get(source, source)
        return leaders

    def with_twins(self, unit: Floats) -> Floats:
        """Each twin set from its leader."""
        if not (twins := self.twins()):
            return unit
        points = unit.copy()
        for block in self.blocks:
            if block.is_one_to_one:
                points[:, block.axes] = block.led_by_first(unit)
        return self._derived(points, [f for f in self.formulas if self._axis(f.target) in twins])

    def rederived(self, unit: Floats, axis: int) -> Floats:
        """With all that is computed from this axis computed again."""
        return self._derived(
            unit.copy(), [f for f in self.formulas if axis in self.movers([self._axis(f.target)])]
        )

    def movers(self, axes: Sequence[int]) -> list[int]:
        """These axes, with each derived one replaced by those that it follows from."""
        found = dict.fromkeys(axes)
        for formula in reversed(self.formulas):
            if self._axis(formula.target) in found:
                del found[self._axis(formula.target)]
                found |= dict.fromkeys(map(self._axis, formula.sources))
        return list(found)

    def among(self, unit: Floats) -> Floats:
        """Evenly spread points of the unit cube, tied together as runs are, without those that cannot be."""
        points = snapped(self.space, unit)
        for block in self.blocks:
            points[:, block.axes] = block.spread(unit)
        points = self._derived(points, self.formulas)
        return points[self.allows(points) & (np.abs(points - 0.5) <= 0.5 + _SLACK).all(axis=1)]

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """So many points that fill the possible space; fewer if hardly any can be found."""
        found: list[Floats] = []
        for draw in range(2 * _MOST_DRAWS):
            if draw < _MOST_DRAWS or len(self.made) < 2:
                found.append(self.among(latin_hypercube(count, len(self.space), rng=rng)))
            else:
                found.append(self.between_runs(count, rng))
            if sum(map(len, found)) >= count:
                break
        if not any(map(len, found)):
            ties = "; ".join([*self.space.rules.constraints, *self.describe()])
            raise InputError(
                f"no run was found within the ranges that keeps all of: {ties}",
                "Loosen the constraints, or leave out a column that follows from others with --ignore.",
            )
        return np.concatenate(found)[:count]

    def between_runs(self, count: int, rng: np.random.Generator) -> Floats:
        """Points on lines between the runs made, for ties that leave too little of the space to hit."""
        start, end = (self.made[rng.integers(len(self.made), size=count)] for _ in range(2))
        is_number = np.array([parameter.kind != "categorical" for parameter in self.space])
        points = self.following(start, start + rng.random((count, 1)) * is_number * (end - start))
        return points[self.allows(points) & (np.abs(points - 0.5) <= 0.5 + _SLACK).all(axis=1)]

    def following(self, before: Floats, after: Floats) -> Floats:
        """``after``, in which all that is tied to a moved axis has moved along."""
        points = snapped(self.space, after)
        for block in self.blocks:
            moves = np.nan_to_num(np.abs(points - before)[:, block.axes])
            for lead in range(len(block.axes)):
                rows = np.ix_((moves.argmax(axis=1) == lead) & (moves[:, lead] > _SLACK), block.axes)
                points[rows] = block.nearest(points[rows], lead)
        for formula in self.formulas:
            sources = list(map(self._axis, formula.sources))
            moved = (np.abs(points - before)[:, sources] > _SLACK).any(axis=1)
            points[moved] = self._derived(points[moved], [formula])
        return points

    def allows(self, unit: Floats) -> Flags:
        """Whether tied points also keep the constraints and the orders, and avoid the gaps."""
        kept = np.ones(len(unit), bool)
        if self.space.rules.constraints:
            kept &= allowed(self.space, np.nan_to_num(unit, nan=0.5))
        for low, high in self.orders:
            kept &= ~(self._values(low, unit) > self._values(high, unit))
        for gap in self.gaps:
            kept &= ~gap.holds(unit)
        return kept

    def columns(self, unit: Floats) -> Columns:
        """The values of possible points, with derived ones computed from the very numbers beside them."""
        columns = {name: _tidy(values) for name, values in self.space.columns_from_unit(unit).items()}
        for formula in self.formulas:
            columns[formula.target] = self.derived_values(formula, columns)
        return columns

    def derived_values(self, formula: Formula, columns: Columns) -> NDArray[Any]:
        values = formula.values(columns)
        return np.rint(values).astype(np.int64) if self.space[formula.target].kind == "integer" else values

    def _axis(self, name: str) -> int:
        return self.space.names.index(name)

    def _values(self, name: str, unit: Floats) -> Floats:
        positions = unit[:, self._axis(name)]
        return np.where(np.isnan(positions), np.nan, self.space[name].from_unit(np.nan_to_num(positions)))

    def _derived(self, unit: Floats, formulas: Sequence[Formula]) -> Floats:
        for formula in formulas:
            values = formula.values({name: self._values(name, unit) for name in formula.sources})
            target = self.space[formula.target]
            unit[:, self._axis(target.name)] = target.to_unit(
                np.rint(values) if target.kind == "integer" else values
            )
        return unit


def _formulas(numbers: dict[str, Floats], positions: dict[str, Floats]) -> list[Formula]:
    """A derived column is seldom spread as evenly as the sampled ones, so the least even is tried first."""

    def evenness(name: str) -> float:
        return -round(
            float(np.abs(np.sort(positions[name]) - np.linspace(0, 1, len(numbers[name]))).mean()), 6
        )

    fitted = {
        name: values[:_ROWS_FITTED] for name, values in numbers.items() if np.ptp(values[:_ROWS_FITTED])
    }
    fine = [name for name in reversed(fitted) if len(np.unique(numbers[name])) > FEW_LEVELS]
    return find_formulas(fitted, sorted(fine, key=evenness))


def _tidy(values: NDArray[Any]) -> NDArray[Any]:
    return (
        np.array([float(f"{value:.{_DIGITS}g}") for value in values]) if values.dtype.kind == "f" else values
    )


def _orders(numbers: dict[str, Floats]) -> Iterator[tuple[str, str]]:
    """Pairs whose ranges overlap so far that, by chance, some run would have had them the other way round."""
    if len(numbers) > _MOST_ORDERED:
        return
    for low, high in permutations(numbers, 2):
        if (numbers[low] <= numbers[high]).all():
            runs = len(numbers[low])
            reversals = np.searchsorted(np.sort(numbers[high]), numbers[low]).sum() / runs
            if reversals > -math.log(CHANCE / len(numbers) ** 2):
                yield low, high
