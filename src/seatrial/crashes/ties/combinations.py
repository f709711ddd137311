"""Values that occur only together: choices that exclude each other, and columns that go hand in hand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.data.folds import setting_ids
from seatrial.crashes.skill.ranking import mid_ranks
from seatrial.space.parameters import Space
from seatrial.tables.bookkeeping import CHANCE

FEW_LEVELS = 12  # a number with no more values than this may be a choice
_MOST_FOR_TRIPLES = 15  # columns
_MISSED = 3  # runs expected in a combination that has none: too few to be sure, but enough to keep out of it
_ROWS_SEARCHED = 400
_MOST_SWINGS = 4.5  # times across its range that a curve may travel
_SMOOTH = 0.15  # of the way that it would travel by chance
_NEARLY_ALL = 0.9  # of the rows: rounding merges a few values
_MOST_SURFACE_AXES, _DEGREE, _RUNS_PER_TERM = 3, 3, 2.5
_CORRELATED = 3  # standard errors
_UNEXPLAINED = 0.05  # of a column's variance, in runs that the polynomial did not see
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
        """Whether each axis only repeats the first in another form."""
        counts = np.array([len(np.unique(axis)) for axis in self.rows.T])
        is_curve = len(self.rows) <= FEW_LEVELS or len(self.axes) == 2 or _follow_the_first(self.rows)
        return bool(is_curve and (counts >= _NEARLY_ALL * len(self.rows)).all())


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
    on_curves = {axis for link in links for axis in link}
    links += _surfaces(unit[:_ROWS_SEARCHED], [axis for axis in axes if axis not in {*few, *on_curves}])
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


def _follow_the_first(rows: Floats) -> bool:
    return bool((np.abs(np.diff(rows, axis=0)).sum(axis=0) <= _MOST_SWINGS).all())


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


def _surfaces(unit: Floats, axes: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Sets in which one column is some function of two or three others, though no formula was found."""
    if len(axes) < 3:
        return
    ranks = np.column_stack([mid_ranks(unit[:, axis]) for axis in axes]) - 0.5
    links = np.abs(np.corrcoef(ranks.T, ranks.T**2)[: len(axes)]).reshape(len(axes), 2, -1).max(axis=1)
    np.fill_diagonal(links, 0)
    for target in np.flatnonzero(links.max(axis=1) > _CORRELATED / math.sqrt(len(unit))).tolist():
        likeliest = np.argsort(-links[target])[: min(_MOST_SURFACE_AXES + 1, len(axes) - 1)].tolist()
        for sources in (
            part for size in range(2, _MOST_SURFACE_AXES + 1) for part in combinations(likeliest, size)
        ):
            if (
                _unexplained(ranks[:, sources], np.column_stack([ranks[:, target], unit[:, axes[target]]]))
                < _UNEXPLAINED
            ):
                yield tuple(axes[at] for at in (target, *sources))
                break


def _unexplained(sources: Floats, forms: Floats) -> float:
    """The least share of variance that a polynomial misses in any of ``forms``, each run left out in turn."""
    factors = [np.ones(len(sources)), *sources.T]
    terms = np.prod(list(combinations_with_replacement(factors, _DEGREE)), axis=1).T
    if len(terms) < _RUNS_PER_TERM * terms.shape[1]:
        return 1.0
    basis = np.linalg.qr(terms).Q
    misses = (forms - basis @ (basis.T @ forms)) / np.maximum(1 - np.vecdot(basis, basis), 1e-6)[:, None]
    return float(((misses**2).mean(axis=0) / forms.var(axis=0)).min())
