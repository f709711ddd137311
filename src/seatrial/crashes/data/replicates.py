"""Runs that repeat one setting, though a member's number or a perturbation tells their rows apart.

If they crossed the folds, a model could look up a run's outcome in its twins, and noise would pass for skill.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.data.folds import setting_ids
from seatrial.space.parameters import Space

_CLOSE = 0.02  # of the mean gap between runs
_NOWHERE = -1e9  # stands for an empty cell
_ANCHORS, _ROWS_SEARCHED, _MOST_PATTERNS = (
    4,
    10_000,
    100,
)  # of the search for sets of columns in which rows agree
_SURPRISE = 10  # times the agreeing pairs that independent columns would give
_FEWEST_MERGERS = 3
_ENOUGH_SETTINGS = 20  # fewer are the levels of a factor, unless the outcomes say otherwise
_FEWEST_SETTINGS_OF_A_KIND = 8
_ALIKE = 0.5  # of the disagreement between any two runs: with less, twins give each other's outcome away
_SAME_ORDER = 0.97
_MOST_CROSSED = 3


@dataclass(frozen=True)
class Replicates:
    groups: Indices  # a number for each run; those that share one share a fold
    differing: list[str]  # the columns in which the runs of a group differ


def find_replicates(space: Space, unit: Floats, failed: Flags) -> Replicates:
    levels = _levels(unit)
    twins = [*_sampled_once(levels, failed)] or [*_crossed_with_a_grid(space, levels, failed)]
    groups = _joined([setting_ids(unit), _groups(levels), *twins])
    first = np.unique(groups, return_index=True)[1][groups]
    differs = (levels != levels[first]).any(axis=0)
    return Replicates(groups, [name for name, flag in zip(space.names, differs, strict=True) if flag])


def replicates_by_design(unit: Floats) -> Indices:
    """The groups that show without a look at any outcome."""
    levels = _levels(unit)
    return _joined([setting_ids(unit), _groups(levels), *_sampled_once(levels, None)])


def _levels(unit: Floats) -> Indices:
    """Each column's values as numbers from 0. Values that are far closer than chance are one, perturbed."""
    levels = []
    for axis in np.nan_to_num(unit, nan=_NOWHERE).T:
        values, place = np.unique(axis, return_inverse=True)
        levels.append(np.append(0, np.diff(values) > _CLOSE / len(unit)).cumsum()[place])
    return np.column_stack(levels)


def _groups(levels: Indices) -> Indices:
    """One number for each distinct row. Two random sums of 64 bits do not meet by chance."""
    weights = np.random.default_rng(0).integers(2**63, size=levels.shape[1])
    return np.unique(levels @ weights, return_inverse=True)[1]


def _pairs(groups: Indices) -> float:
    sizes = np.bincount(groups).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def _disagreement(groups: Indices, finer: Indices, failed: Flags) -> float:
    """How often two runs end differently that share a group but no ``finer`` one, over how often any do."""

    def unlike(grouping: Indices) -> float:
        failures = np.bincount(grouping, failed)
        return float(failures @ (np.bincount(grouping) - failures))

    share = (unlike(groups) - unlike(finer)) / max(_pairs(groups) - _pairs(finer), 1)
    return float(share / max(2 * failed.var(), 1e-12))


def _sampled_once(levels: Indices, failed: Flags | None) -> Iterator[Indices]:
    """Groupings by sets of columns in which far more rows agree than if each run had been sampled anew."""
    levels = levels[:, ~_repeat_another(levels)]
    runs, columns = levels.shape
    all_pairs, known = runs * (runs - 1) / 2, _groups(levels)
    agreeing = np.array([_pairs(column) for column in levels.T]) / all_pairs
    for shared in sorted(_patterns(levels, agreeing), key=np.sum, reverse=True):
        if shared.sum() < max(2, min(columns / 2, 4)):
            break
        groups, by_chance = _groups(levels[:, shared]), all_pairs * agreeing[shared].prod()
        already = _groups(np.column_stack([groups, known]))
        mergers, pairs = already.max() - groups.max(), _pairs(groups) - _pairs(already)
        if mergers < _FEWEST_MERGERS + by_chance or pairs < _SURPRISE * by_chance:
            continue
        is_many = groups.max() + 1 >= _ENOUGH_SETTINGS
        if is_many or (
            failed is not None and shared.sum() > 2 and _disagreement(groups, already, failed) < _ALIKE
        ):
            known = _joined([known, groups])
            yield groups


def _repeat_another(levels: Indices) -> Flags:
    """Columns in the same order as an earlier one, or the reverse. That both agree in two rows is no news."""
    if levels.shape[1] < 2:
        return np.zeros(levels.shape[1], bool)
    with np.errstate(invalid="ignore"):
        alike = np.abs(np.corrcoef(levels[:: 1 + len(levels) // _ROWS_SEARCHED].T)) > _SAME_ORDER
    return np.asarray(np.tril(alike, -1).any(axis=1))


def _patterns(levels: Indices, agreeing: Floats) -> Flags:
    """The commonest sets of columns in which two rows agree. Sorting by a fine one brings twins together."""
    finest = [axis for axis in np.argsort(agreeing, kind="stable") if agreeing[axis] > 0][:_ANCHORS]
    found = [np.empty((0, levels.shape[1]), bool)]
    for anchor in finest:
        ordered = levels[np.lexsort(levels[:, [*finest, anchor]].T)[:_ROWS_SEARCHED]]
        same = ordered[1:] == ordered[:-1]
        found.append(same[same[:, anchor] & (same.sum(axis=1) > 1) & ~same.all(axis=1)])
    same = np.concatenate(found)
    _, first, counts = np.unique(_groups(same), return_index=True, return_counts=True)
    return same[first[np.argsort(-counts, kind="stable")[:_MOST_PATTERNS]]]


def _crossed_with_a_grid(space: Space, levels: Indices, failed: Flags) -> Iterator[Indices]:
    """In a grid, a member's number is one more axis. Only the outcomes show that it changes nothing."""
    counts = levels.max(axis=0) + 1
    is_number = np.array([parameter.kind != "categorical" for parameter in space])
    coarse = counts <= len(levels) / 2
    if (~coarse).sum() > _MOST_CROSSED:
        return
    shared, groups = np.ones(len(space), bool), _groups(levels)
    for _ in range(_MOST_CROSSED):
        options = []
        for axis in np.flatnonzero(shared).tolist():
            fewer = shared & coarse & ~_same_partition(levels, counts, axis)
            if not (fewer & is_number).any() or fewer.sum() < max(1, int((~fewer).sum()) - 1):
                continue
            merged = _groups(levels[:, fewer])
            if _is_usable(merged, failed) and merged.max() < groups.max() / 1.5:
                options.append(
                    (_disagreement(merged, groups, failed), -int(fewer.sum()), axis, fewer, merged)
                )
        if not options or (best := min(options, key=lambda option: option[:3]))[0] >= _ALIKE:
            break
        shared, groups = best[3:]
    if not shared.all():
        yield groups


def _same_partition(levels: Indices, counts: Indices, axis: int) -> Flags:
    """The columns that part the rows just as this one does, as a seed does beside a member's number."""
    first = np.unique(levels[:, axis], return_index=True)[1][levels[:, axis]]
    same: Flags = counts == counts[axis]
    same[same] = (levels[:, same] == levels[:, same][first]).all(axis=0)
    return same


def _is_usable(groups: Indices, failed: Flags) -> bool:
    kinds = min(len(np.unique(groups[failed])), len(np.unique(groups[~failed])))
    return bool(groups.max() + 1 >= _ENOUGH_SETTINGS and kinds >= _FEWEST_SETTINGS_OF_A_KIND)


def _joined(groupings: list[Indices]) -> Indices:
    """Runs that any grouping puts together, directly or through others."""
    if all(groups.max() + 1 == len(groups) for groups in groupings):
        return groupings[0]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    runs = len(groupings[0])
    firsts = np.concatenate([np.unique(groups, return_index=True)[1][groups] for groups in groupings])
    links = coo_array(
        (np.ones(len(firsts)), (np.tile(np.arange(runs), len(groupings)), firsts)), (runs, runs)
    )
    return connected_components(links, directed=False)[1].astype(np.intp)
