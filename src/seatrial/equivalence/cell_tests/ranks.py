"""KS and Cucconi statistics of many cells at once, from one sort."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.sorting import SORT_WIDTH, networks, sort_columns
from seatrial.equivalence.scan.fetching import fetch
from seatrial.runtime.jit import kernel, tile, tile_kernel

PATTERN_LENGTH = 20
# Rows of the table of measures.
_CUCCONI, _TIEDNESS, _SKEWNESS, _TABLES = range(4)
# Rows of the sums along sorted columns.
_GAP, _DISTANCE, _RANKS, _QUARTER_SQUARES, _GROUPS, _WALKED = range(6)


@dataclass(frozen=True)
class RankStatistics:
    ks: NDArray[np.int32]  # the KS distance times control x test, a whole number
    cucconi: NDArray[np.float64]
    tiedness: NDArray[np.float64]  # the share of the ranks' variance that ties take away
    # The rest is set only where there are ties.
    skewness: NDArray[np.float64]  # of the two whitened rank scores together
    tables: NDArray[np.float64]  # at most this many ways to split the tied groups between the sides
    patterns: NDArray[np.int16]  # the groups' sizes from the top down, where PATTERN_LENGTH holds them


def tie_free_cucconi(rank_sum: Any, square_sum: Any, control: int, test: int) -> Any:
    """(Z_Wilcoxon² + Z_Mood²) / 2, from the test side's sums of 2 x rank - (N + 1) and of its square."""
    total = control + test
    wilcoxon = control * test * (total + 1) / 3
    mood = 4 * control * test * (total + 1) * max(total * total - 4, 1) / 45
    excess = square_sum - test * (total * total - 1) / 3
    return rank_sum * rank_sum / (2 * wilcoxon) + excess * excess / (2 * mood)


_tie_free = kernel(tie_free_cucconi)


@tile_kernel
def _walk_ranks(keys: NDArray[Any], labels: NDArray[Any], control: int, walk: NDArray[Any]) -> None:
    """Sums along sorted columns.

    They are the KS distance times control x test, the test side's sum of 2 x rank - (N + 1), its sum of a
    quarter of their squares (rounded down, to fit an int32), and the number of distinct keys.
    """
    members = len(keys)
    for c in range(SORT_WIDTH):
        walk[_GAP, c] = walk[_DISTANCE, c] = walk[_RANKS, c] = walk[_QUARTER_SQUARES, c] = 0
        walk[_GROUPS, c] = 1
    for k in range(members):
        rank, above = 2 * k - (members - 1), k + (k < members - 1)
        for c in range(SORT_WIDTH):
            is_test, is_step = labels[k, c], keys[k, c] != keys[above, c]
            gap = walk[_GAP, c] = np.int32(walk[_GAP, c] + (members & is_test) + (control - members))
            # The ECDFs compare only between distinct keys.
            walk[_DISTANCE, c] = max(walk[_DISTANCE, c], np.int32(abs(gap) & -np.int32(is_step)))
            walk[_RANKS, c] += rank & is_test
            walk[_QUARTER_SQUARES, c] += rank * rank >> 2 & is_test
            walk[_GROUPS, c] += is_step


@tile_kernel
def _measure_ties(keys: NDArray[Any], labels: NDArray[Any], ties: NDArray[Any], work: NDArray[Any]) -> None:
    """Sums over the test side of mid-rank powers 1 and 2, and over all members of powers 2 to 6.

    ``ties`` gets each group's first row. Its own first row is scratch, for each group's last.
    """
    members = len(keys)
    for c in range(SORT_WIDTH):
        ties[0, c], ties[1, c] = members - 1, 0
        work[0, c] = work[1, c] = work[2, c] = work[3, c] = work[4, c] = work[5, c] = work[6, c] = 0.0
    for k in range(members - 1):
        for c in range(SORT_WIDTH):
            ties[k + 2, c] = max(ties[k + 1, c], np.int32((k + 1) & -np.int32(keys[k + 1, c] != keys[k, c])))
    for from_top in range(members):
        k = max(members - 1 - from_top, 0)
        above = k + (from_top > 0)
        for c in range(SORT_WIDTH):
            ties[0, c] = min(ties[0, c], np.int32(k | members & -np.int32(keys[above, c] == keys[k, c])))
        for c in range(SORT_WIDTH):
            rank = np.float64(np.int32(ties[k + 1, c] + ties[0, c] - (members - 1)))
            own, square = rank * labels[k, c], rank * rank
            work[0, c] -= own
            work[1, c] -= own * rank
            work[2, c] += square
            work[3, c] += square * rank
            work[4, c] += square * square
            work[5, c] += square * square * rank
            work[6, c] += square * square * square


@kernel
def _tied_cucconi(sums: NDArray[Any], c: int, members: int, test: int, out: NDArray[Any], cell: Any) -> None:
    """Cucconi's statistic with the covariance of the mid-rank scores, given the ties."""
    variance = sums[2, c] / members
    deviation = math.sqrt(variance)
    m3 = sums[3, c] / (members * variance * deviation)
    squared = variance * variance
    m4 = sums[4, c] / (members * squared)
    m5 = sums[5, c] / (members * squared * deviation)
    m6 = sums[6, c] / (members * (squared * variance))
    # With u the standardised rank, v = u² - m3 u - 1 is the part of its square that u does not explain.
    u = sums[0, c] / deviation
    v = sums[1, c] / variance - m3 * u - test
    v_variance = m4 - m3 * m3 - 1
    statistic, skewness = u * u, m3 * m3
    if v_variance > 1e-10 * m4:  # two values leave one degree of freedom
        statistic += v * v / v_variance
        uvv = m5 - 2 * m3 * m4 + m3**3
        vvv = m6 - 3 * m3 * m5 + 3 * (m3 * m3 - 1) * m4 + 3 * m3 * m3 - m3**4 + 2
        skewness += 3 * v_variance + 3 * (uvv / v_variance) ** 2 + vvv * vvv / v_variance**3
    out[_CUCCONI, cell] = statistic * (members - 1) / (2 * test * (members - test))
    out[_TIEDNESS, cell] = 1 - 3 * variance / (members * members - 1)
    out[_SKEWNESS, cell] = math.sqrt(skewness)


@kernel
def _record_pattern(ties: NDArray[Any], c: int, smaller: int, pattern: NDArray[Any]) -> float:
    """Write the groups' sizes, and bound the number of ways to take ``smaller`` members from them."""
    members = ties.shape[0] - 1
    tables, widest, multisets, group, end = 1.0, 1, 1.0, 0, members
    for slot in range(PATTERN_LENGTH):
        pattern[slot] = 0
    while end > 0:
        start = ties[end, c]
        choices = min(end - start, smaller) + 1
        tables *= choices
        widest = max(widest, choices)
        if group > 0:
            multisets *= (group + smaller) / group
        pattern[group] = end - start
        group += 1
        end = start
    return min(tables / widest, multisets)


@tile_kernel
def _rank_cells(
    values: NDArray[Any],
    rows: NDArray[Any],
    cells: NDArray[Any],
    control: int,
    steps: tuple[NDArray[Any], NDArray[Any]],
    scratch: tuple[NDArray[Any], ...],
    results: tuple[NDArray[Any], ...],
) -> None:
    keys, labels, walk, ties, work = scratch
    ks, measures, patterns = results
    members = rows.size
    test = members - control
    for start in range(0, cells.size, SORT_WIDTH):
        count = min(SORT_WIDTH, cells.size - start)
        picked = cells[start : start + count]
        fetch(values, rows, picked, keys)
        sort_columns(keys, control, steps, labels)
        _walk_ranks(keys, labels, control, walk)
        for c in range(count):
            cell = np.uint64(start + c)
            ks[cell] = walk[_DISTANCE, c]
            squares = 4.0 * walk[_QUARTER_SQUARES, c] + test * ((members + 1) % 2)
            measures[_CUCCONI, cell] = _tie_free(np.float64(walk[_RANKS, c]), squares, control, test)
            measures[_TIEDNESS, cell] = 0
        is_measured = False
        for c in range(count):
            cell, groups = np.uint64(start + c), walk[_GROUPS, c]
            if groups < members:
                if not is_measured:
                    _measure_ties(keys, labels, ties, work)
                    is_measured = True
                _tied_cucconi(work, c, members, test, measures, cell)
                measures[_TABLES, cell] = (
                    _record_pattern(ties, c, min(control, test), patterns[cell])
                    if groups <= PATTERN_LENGTH
                    else np.inf
                )


def rank_statistics(
    values: NDArray[np.floating[Any]], rows: NDArray[np.intp], cells: NDArray[np.uint32], control: int
) -> RankStatistics:
    """Statistics of ``values[rows][:, cells]``, whose first ``control`` rows are the control.

    No cell may be constant.
    """
    members = rows.size
    scratch = (
        tile(members, SORT_WIDTH, values.dtype),
        tile(members, SORT_WIDTH, np.int32),
        tile(_WALKED, SORT_WIDTH, np.int32),
        tile(members + 1, SORT_WIDTH, np.int32),
        tile(7, SORT_WIDTH, np.float64),
    )
    ks = np.empty(cells.size, np.int32)
    measures = np.empty((4, cells.size))
    patterns = np.empty((cells.size, PATTERN_LENGTH), np.int16)
    _rank_cells(
        values, rows, cells, control, networks(control, members - control), scratch, (ks, measures, patterns)
    )
    return RankStatistics(
        ks, measures[_CUCCONI], measures[_TIEDNESS], measures[_SKEWNESS], measures[_TABLES], patterns
    )
