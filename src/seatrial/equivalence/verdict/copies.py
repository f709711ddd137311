"""Members that repeat another. Counting them twice would raise false alarms.

With a few rounded numbers a member, or with fields that are mostly zero, members also agree by chance, and
those must count. So the values of members that agree are read again, to see how unlikely that was.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.blocks import cut_blocks
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import RoundOff
from seatrial.fields.ensemble import Ensemble

_BY_CHANCE = 1e-6  # agreement that chance gives less often than this is copying
# The least chance of a value that members tend to share. They then share it in related cells too, so each
# such cell may count for little.
_COMMON = 0.5
_ROUND_DIGITS = 5  # of a bound that members reach, such as a freezing point of 271.35 K
_FLOAT32 = float(np.finfo(np.float32).eps)
_CELLS_AT_A_TIME = 256


def copies(control: Ensemble, test: Ensemble, groups: Sequence[Sequence[int]]) -> list[int]:
    """The members that copy an earlier one, of either ensemble. ``groups`` hold the same data."""
    members = sum(map(len, groups))
    # What most members hold is the model's usual state.
    if len(groups) == members or 2 * max(map(len, groups)) > members:
        return []
    rows = [index for index, group in enumerate(groups) if len(group) > 1]
    repeated = [groups[row] for row in rows]
    # Logs of the number of pairs that would agree, if all were as likely to as each group is.
    by_all_values, by_rare_values = np.full((2, len(rows)), math.log(math.comb(members, 2)))
    for values in _varying_cells([control, test], [group[0] for group in groups]):
        chances = _chances(values)[rows]
        by_all_values += np.log(chances).sum(axis=1)
        by_rare_values += np.log(chances).sum(axis=1, where=chances < _COMMON)
        if by_all_values.max() < math.log(_BY_CHANCE):
            break
    alone = np.flatnonzero(by_all_values < math.log(_BY_CHANCE)).tolist()
    together = _unlikely_together(by_rare_values, np.array([len(group) - 1 for group in repeated]))
    return sorted(member for index in {*alone, *together} for member in repeated[index][1:])


def _unlikely_together(log_expected: Floats, repeats: NDArray[np.intp]) -> list[int]:
    """Many repeats are less likely than one: n or more have a chance of at most expected^n / n!."""
    order = log_expected.argsort()
    totals = repeats[order].cumsum()
    log_chances = totals * log_expected[order] - [math.lgamma(total + 1) for total in totals]
    telling = np.flatnonzero(log_chances < math.log(_BY_CHANCE))
    return order[: telling[-1] + 1].tolist() if telling.size else []


def _varying_cells(ensembles: Sequence[Ensemble], rows: list[int]) -> Iterator[Floats]:
    """As (row, cell). Missing values become zeros, as neither tells anything."""
    for field in ensembles[0].fields.values():
        for block in cut_blocks(ensembles, Regions.of(field, len(rows)), RoundOff.of(field.stored_dtype)):
            values = np.nan_to_num(block.read(ensembles)[rows], posinf=0, neginf=0)
            varying = np.flatnonzero((values != values[0]).any(axis=0))
            for start in range(0, varying.size, _CELLS_AT_A_TIME):
                yield values[:, varying[start : start + _CELLS_AT_A_TIME]].astype(np.float64)


def _chances(values: Floats) -> Floats:
    """For each of the distinct members in each cell, the chance that a new one has the very same value."""
    chances, orders = np.ones(values.shape), set()
    for cell, column in enumerate(values.T):
        levels, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        gaps = np.diff(levels)
        # Rounded cells that put the members in one order, such as a count in two units, tell one thing.
        if np.isclose(gaps, gaps.min(), atol=0).sum() > 1 or gaps.size == 1:
            order = min(level.tobytes(), (level.max() - level).tobytes())
            if order in orders:
                continue
            orders.add(order)
        chances[:, cell] = _shares(levels, counts)[level]
    return chances


def _shares(levels: Floats, counts: NDArray[np.intp]) -> Floats:
    """The chance of each of a cell's values, which ``counts`` distinct members have."""
    # The values are rounded to no more than their smallest gap. A lone one stands for its surroundings.
    shares = np.where(counts > 1, counts, np.diff(levels).min() / np.gradient(levels)) / counts.sum()
    is_coarse = ((counts > 1) & (levels != 0))[1:-1].any()
    is_common = (counts > 1) | is_coarse
    for end in (0, -1):
        is_common[end] |= math.isclose(
            levels[end], float(f"{levels[end]:.{_ROUND_DIGITS}g}"), rel_tol=_FLOAT32
        )
    return np.where(levels == 0, 1, shares.clip(min=_COMMON * is_common))
