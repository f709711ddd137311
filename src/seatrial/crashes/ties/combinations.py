"""Values that occur only together: choices that exclude each other, and columns that go hand in hand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.data.folds import setting_ids
from seatrial.space.parameters import Space
from seatrial.tables.bookkeeping import CHANCE

FEW_LEVELS = 12  # a number with no more values than this may be a choice
_MOST_FOR_TRIPLES = 15  # columns
_MISSED = 3  # runs expected in a combination that has none: too few to be sure, but enough to keep out of it
_ROWS_SEARCHED = 400
_MOST_SWINGS = 4.5  # times across its range that a curve may travel
_SMOOTH = 0.15  # of the way that it would travel by chance
_NEARLY_ALL = 0.9  # of the rows: rounding merges a few values
_LEADING = 10  # so much more counts the distance along the axis that was moved


@dataclass(frozen=True)
class Combinations:
    """These axes take their values together, as in one of ``rows``."""

    axes: list[int]
    rows: Floats

    def spread(self, unit: Floats) -> Floats:
        """The first axis picks the row, so that even points give every row equally often."""
        picks = np.clip(unit[:, self.axes[0]] * len(self.rows), 0, len(self.rows) - 1)
        return self.rows[picks.astype(np.intp)]

    def nearest(self, points: Floats, moved: int) -> Floats:
        """The rows nearest to ``points``, above all along the axis that is ``moved`` in ``axes``."""
        from scipy.spatial import KDTree

        weights = np.where(np.arange(len(self.axes)) == moved, _LEADING, 1)
        return self.rows[KDTree(self.rows * weights).query(np.nan_to_num(points, nan=0.5) * weights, p=1)[1]]

    def led_by_first(self, unit: Floats) -> Floats:
        """The rows nearest to ``unit`` along the first axis."""
        return self.rows[np.searchsorted((self.rows[1:, 0] + self.rows[:-1, 0]) / 2, unit[:, self.axes[0]])]

    @property
    def is_one_to_one(self) -> bool:
        return all(len(np.unique(axis)) >= _NEARLY_ALL * len(self.rows) for axis in self.rows.T)


@dataclass(frozen=True)
class Gap:
    """Two choices that never met, though perhaps by chance."""

    axes: list[int]
    positions: Floats

    def holds(self, unit: Floats) -> Flags:
        return np.asarray(np.isclose(unit[:, self.axes], self.positions).all(axis=1))


def find_combinations(
    space: Space, unit: Floats, axes: Sequence[int]
) -> tuple[list[Combinations], list[Gap]]:
    """Among ``axes``, from distinct runs without empty cells."""
    levels = {axis: np.unique(unit[:, axis], return_inverse=True)[1] for axis in axes}
    kinds = {axis: space.parameters[axis].kind for axis in axes}
    few = [axis for axis in axes if kinds[axis] == "categorical" or levels[axis].max() < FEW_LEVELS]
    sets = [*combinations(few, 2), *(combinations(few, 3) if len(few) <= _MOST_FOR_TRIPLES else ())]
    links = list(_curves(unit[:_ROWS_SEARCHED], axes, [axis for axis in axes if axis not in few]))
    pairs: set[tuple[int, ...]] = set()
    for members in sets:
        # Three columns lack combinations as soon as two of them do, which says nothing of the third.
        parts = _merged([*([axis] for axis in members), *(p for p in combinations(members, 2) if p in pairs)])
        columns = [
            setting_ids(np.column_stack([levels[a] for a in part])) if len(part) > 1 else levels[part[0]]
            for part in parts
        ]
        are_choices = all(kinds[axis] != "real" for axis in members)
        if len(parts) > 1 and _lacks_combinations(columns, CHANCE / len(sets), any_lack=are_choices):
            links.append(members)
            pairs.add(members)
    blocks = [Combinations(part, np.unique(unit[:, part], axis=0)) for part in _merged(links)]
    choices = [axis for axis in few if kinds[axis] == "categorical"]
    return blocks, [gap for pair in combinations(choices, 2) for gap in _gaps(unit, list(pair), levels)]


def _merged(sets: Sequence[Sequence[int]]) -> list[list[int]]:
    """The unions of sets that overlap."""
    unions: list[set[int]] = []
    for members in map(set, sets):
        touched = [union for union in unions if union & members]
        unions = [union for union in unions if not union & members] + [members.union(*touched)]
    return sorted(map(sorted, unions))


def _cells(columns: Sequence[Indices]) -> tuple[Indices, Floats, tuple[Indices, ...]]:
    """The combinations that occur, the runs that each would have by chance, and their levels."""
    shape = [int(column.max()) + 1 for column in columns]
    seen = np.unique(np.ravel_multi_index(tuple(columns), shape))
    places = np.unravel_index(seen, shape)
    shares = [np.bincount(column)[place] / len(column) for column, place in zip(columns, places, strict=True)]
    return seen, len(columns[0]) * np.prod(shares, axis=0), places


def _lacks_combinations(columns: Sequence[Indices], level: float, *, any_lack: bool) -> bool:
    """Whether more are missing than by chance. Unless ``any_lack`` counts, the others must fix one column."""
    seen, expected, places = _cells(columns)
    runs, cells = len(columns[0]), math.prod(int(column.max()) + 1 for column in columns)
    if len(seen) == cells:
        return False
    ways = math.lgamma(cells + 1) - math.lgamma(len(seen) + 1) - math.lgamma(cells - len(seen) + 1)
    if ways + runs * math.log(expected.sum() / runs) > math.log(level):
        return False
    others = (np.column_stack(places[:at] + places[at + 1 :]) for at in range(len(places)))
    return any_lack or any(len(np.unique(rest, axis=0)) == len(seen) for rest in others)


def _gaps(unit: Floats, pair: list[int], levels: dict[int, Indices]) -> Iterator[Gap]:
    first, second = (levels[axis] for axis in pair)
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(unit)
    for places in np.argwhere((counts == 0) & (expected >= _MISSED)):
        yield Gap(
            pair, np.array([np.unique(unit[:, axis])[at] for axis, at in zip(pair, places, strict=True)])
        )


def _curves(unit: Floats, axes: Sequence[int], sources: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Pairs in which one column, sorted by the other, travels along a curve and does not jump about."""
    if not sources:
        return
    levels = np.column_stack([np.unique(unit[:, axis], return_inverse=True)[1] for axis in axes])
    ranks = levels / np.maximum(levels.max(axis=0), 1)
    step_by_chance = np.abs(np.diff(np.random.default_rng(0).permutation(ranks), axis=0)).mean(axis=0)
    for source in sources:
        column = levels[:, axes.index(source)]
        way = np.abs(np.diff(ranks[np.argsort(column, kind="stable")], axis=0)).sum(axis=0)
        is_curve = (way <= _MOST_SWINGS) & (way < _SMOOTH * column.max() * step_by_chance)
        yield from ((source, axes[at]) for at in np.flatnonzero(is_curve).tolist() if axes[at] != source)
