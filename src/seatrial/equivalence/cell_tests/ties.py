"""Cucconi p-values given a cell's ties: counted where that is quick, and else bounded from above."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.cucconi import cucconi_null
from seatrial.equivalence.cell_tests.ranks import PATTERN_LENGTH, RankStatistics
from seatrial.runtime.jit import kernel

_MOST_TABLES = 1024  # more take too long to count in every cell, and are bounded
_SMALL_SAMPLE = math.comb(16, 8)  # few enough labellings to count under any ties
_KEPT_BITS = 12
_MOST_UNROUNDED = 24  # members; so few have few distinct p-values anyway
# The margins of the bound: round ones under which no tie pattern that was counted had a larger p-value.
_LUMP_WIDTH = 0.5
_BENNETT_WEIGHT = 3
_EQUAL_LABELLINGS = 4
_LEAST_SKEW = 1e-4  # Bennett's bound divides by it
_PATTERN_WEIGHTS = np.sqrt(np.arange(PATTERN_LENGTH) + math.pi)


@partial(kernel, any_order=True)
def _tail(splits: NDArray[Any], start: Any, stop: Any, observed: float) -> float:
    """The labellings that reach the observed statistic, in a stretch of the last list."""
    tail, last, least = 0.0, len(splits) - 1, observed * (1 - 1e-8) - 1e-12
    for i in range(start, stop):
        u, v = splits[last, 0, i], splits[last, 1, i]
        tail += splits[last, 2, i] * (u * u + v * v >= least)
    return tail


@kernel
def _enumerate(
    pattern: NDArray[Any], splits: NDArray[Any], counts: NDArray[Any], observed: float, enough: float
) -> None:
    """List each way to take k members from the tied groups in ``splits[k]``, and say how many in ``counts``.

    Its rows are two whitened scores, whose squares add up to the statistic, and the number of labellings.
    Only the last list is completed, and only until more than ``enough`` labellings reach ``observed``.
    """
    smaller, members, groups = len(splits) - 1, 0, 0
    for group in range(PATTERN_LENGTH):
        members, groups = members + pattern[group], groups + (pattern[group] > 0)
    passed, m2, m3, m4 = 0, 0.0, 0.0, 0.0
    for group in range(groups):
        rank, share = 2.0 * passed + pattern[group] - members, pattern[group] / members
        passed += pattern[group]
        m2, m3, m4 = m2 + share * rank**2, m3 + share * rank**3, m4 + share * rank**4
    v_variance = m4 - m3 * m3 / m2 - m2 * m2
    scale = (members - 1) / (2 * smaller * (members - smaller))
    u_scale = math.sqrt(scale / m2)
    v_scale = math.sqrt(scale / v_variance) if v_variance > 1e-10 * m4 else 0.0

    for k in range(smaller + 1):
        counts[k] = k == 0
    splits[0, 0, 0], splits[0, 1, 0], splits[0, 2, 0] = 0.0, 0.0, 1.0
    # The outermost groups come first, as their splits have the largest statistics.
    first, before, after, reaching = 0, 0, 0, 0.0
    for turn in range(groups):
        if before <= after:
            size = pattern[first]
            rank, first, before = float(2 * before + size - members), first + 1, before + size
        else:
            size = pattern[groups - 1 - turn + first]
            rank, after = float(members - 2 * after - size), after + size
        u, v = rank * u_scale, (rank * rank - m3 / m2 * rank - m2) * v_scale
        remaining, listed = members - before - after, counts[smaller]
        # From the top down, so that no list is read after this group has added to it.
        for k in range(smaller - 1, max(smaller - remaining - size, 0) - 1, -1):
            ways = 1.0
            for taken in range(1, min(size, smaller - k) + 1 if counts[k] else 0):
                ways *= (size - taken + 1) / taken
                if k + taken + remaining >= smaller:
                    old, new, end = np.uint64(k), np.uint64(k + taken), counts[k + taken]
                    for i in range(counts[k]):
                        splits[new, 0, end + i] = splits[old, 0, i] + taken * u
                        splits[new, 1, end + i] = splits[old, 1, i] + taken * v
                        splits[new, 2, end + i] = splits[old, 2, i] * ways
                    counts[new] += counts[k]
        if enough < math.inf:
            reaching += _tail(splits, listed, counts[smaller], observed)
            if reaching > enough:
                return


@kernel
def _count_tails(
    patterns: NDArray[Any],
    statistics: NDArray[Any],
    cells: NDArray[Any],
    splits: NDArray[Any],
    counts: NDArray[Any],
    enough: float,
    out: NDArray[Any],
) -> None:
    """``cells`` come with equal patterns side by side, so that each is enumerated once."""
    start, largest = 0, 0.0
    for at in range(cells.size):
        cell, following = cells[at], cells[min(at + 1, cells.size - 1)]
        largest, is_last = max(largest, statistics[cell]), cell == following
        for group in range(PATTERN_LENGTH):
            is_last |= patterns[cell, group] != patterns[following, group]
        if is_last:
            _enumerate(patterns[cell], splits, counts, largest, enough)
            for alike in range(start, at + 1):
                out[alike] = _tail(splits, np.uint64(0), counts[-1], statistics[cells[alike]])
            start, largest = at + 1, 0.0


def bounded_p_values(
    statistic: NDArray[Any], tiedness: NDArray[Any], skewness: NDArray[Any], control: int, test: int
) -> NDArray[np.float64]:
    """Move from the tie-free null to Bennett's bound as ties grow, with a margin for their lumps."""
    total = control + test
    root_size = math.sqrt(control * test / total)
    radius = np.maximum(np.sqrt(2 * statistic) - _LUMP_WIDTH * np.cbrt(tiedness) / root_size, 0)
    tie_free = np.log(cucconi_null(control, test).p_values(radius**2 / 2))
    skew = skewness * (abs(control - test) / total / root_size) + _LEAST_SKEW
    bennett = -((1 + skew * radius) * np.log1p(skew * radius) - skew * radius) / skew**2
    log_p = tie_free + np.minimum(_BENNETT_WEIGHT * np.sqrt(tiedness), 1) * np.maximum(bennett - tie_free, 0)
    # At the very end of the tail, even one tie makes a few labellings equal.
    return np.minimum(np.exp(log_p) * (1 + tiedness) + _EQUAL_LABELLINGS / math.comb(total, test), 1)


def _rounded_up(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """In place. Few enough distinct values to count cells by, and at most 0.03% too large."""
    dropped = (1 << 52 - _KEPT_BITS) - 1
    bits = p_values.view(np.int64)
    bits += dropped
    bits &= ~dropped
    return p_values


def cucconi_p_values(
    ranks: RankStatistics, control: int, test: int, up_to: float = math.inf
) -> NDArray[np.float64]:
    """A p-value above ``up_to`` may come out too small, but stays above it."""
    p_values = cucconi_null(control, test).p_values(ranks.cucconi)
    labellings = math.comb(control + test, test)
    is_tied = ranks.tiedness > 0
    if is_tied.any():
        most = np.finfo(float).max if labellings <= _SMALL_SAMPLE else _MOST_TABLES
        is_counted = is_tied & (ranks.tables <= most) & (labellings < 1e300)
        # A bound only ever raises the p-value without ties.
        counted, bounded = is_counted.nonzero()[0], (is_tied & ~is_counted & (p_values <= up_to)).nonzero()[0]
        if counted.size:
            counted = counted[(ranks.patterns[counted] @ _PATTERN_WEIGHTS).argsort()]
            # No list is longer than the last, as each of its entries can be completed.
            lists, longest = min(control, test) + 1, min(math.ceil(ranks.tables[counted].max()), labellings)
            work = np.empty((lists, 3, longest)), np.empty(lists, np.uint64)
            tails, enough = np.empty(counted.size), up_to * labellings * (1 + 1e-9)
            _count_tails(ranks.patterns, ranks.cucconi, counted, *work, enough, tails)
            p_values[counted] = np.minimum(tails / float(labellings), 1)
        measures = (ranks.cucconi[bounded], ranks.tiedness[bounded], ranks.skewness[bounded])
        p_values[bounded] = _rounded_up(bounded_p_values(*measures, control, test))
    return _rounded_up(p_values) if control + test > _MOST_UNROUNDED else p_values
