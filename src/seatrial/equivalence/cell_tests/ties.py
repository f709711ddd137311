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


@kernel
def _enumerate(pattern: NDArray[Any], smaller: int, work: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """Each split of the tied groups: its statistic in row 1 and its probability in row 3."""
    members, widest = 0, 0
    for group in range(pattern.size):
        members += pattern[group]
        if pattern[group] > pattern[widest]:
            widest = group
    ranks = work[2, 0]
    passed, m2, m3, m4 = 0, 0.0, 0.0, 0.0
    for group in range(pattern.size):
        rank = ranks[group] = 2.0 * passed + pattern[group] - members
        passed += pattern[group]
        m2 += pattern[group] * rank**2 / members
        m3 += pattern[group] * rank**3 / members
        m4 += pattern[group] * rank**4 / members

    # Rows: members taken, sum of ranks, sum of squares, number of ways.
    old, new = work[0], work[1]
    old[0, 0], old[1, 0], old[2, 0], old[3, 0] = 0.0, 0.0, 0.0, 1.0
    count, remaining = 1, members
    for turn in range(pattern.size):
        group = (widest + 1 + turn) % pattern.size  # the widest goes last, where it has no choice
        size, rank = pattern[group], ranks[group]
        if size == 0:
            continue
        remaining -= size
        grown, ways = 0, 1.0
        for taken in range(min(size, smaller) + 1):
            for i in range(count):
                # Always written and sometimes kept, as a branch here is unpredictable.
                so_far, at = old[0, i] + taken, np.uint32(grown)
                new[0, at] = so_far
                new[1, at] = old[1, i] + taken * rank
                new[2, at] = old[2, i] + taken * rank * rank
                new[3, at] = old[3, i] * ways
                grown += (so_far >= smaller - remaining) & (so_far <= smaller)
            ways *= (size - taken) / (taken + 1)
        old, new, count = new, old, grown

    v_variance = m4 - m3 * m3 / m2 - m2 * m2
    v_weight = 1 / v_variance if v_variance > 1e-10 * m4 else 0.0
    scale = (members - 1) / (2 * smaller * (members - smaller))
    for i in range(count):
        v = old[2, i] - m3 / m2 * old[1, i] - smaller * m2
        old[1, i] = scale * (old[1, i] ** 2 / m2 + v * v * v_weight)
    return old, count


@partial(kernel, any_order=True)
def _tail(tables: NDArray[Any], count: int, observed: float) -> float:
    tail = 0.0
    for i in range(count):
        tail += tables[3, i] * (tables[1, i] >= observed)
    return tail


@kernel
def _count_tails(
    patterns: NDArray[Any],
    statistics: NDArray[Any],
    cells: NDArray[Any],
    smaller: int,
    work: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """``cells`` come with equal patterns side by side, so that each is enumerated once."""
    tables, count, total, previous = work[0], 0, 0.0, -1
    for cell in cells:
        is_new = previous < 0
        for group in range(PATTERN_LENGTH):
            is_new |= patterns[cell, group] != patterns[previous, group]
        if is_new:
            tables, count = _enumerate(patterns[cell], smaller, work)
            total = _tail(tables, count, -1.0)
        previous = cell
        out[cell] = _tail(tables, count, statistics[cell] * (1 - 1e-8) - 1e-12) / total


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


def cucconi_p_values(ranks: RankStatistics, control: int, test: int) -> NDArray[np.float64]:
    p_values = cucconi_null(control, test).p_values(ranks.cucconi)
    labellings = math.comb(control + test, test)
    is_tied = ranks.tiedness > 0
    if is_tied.any():
        most = np.finfo(float).max if labellings <= _SMALL_SAMPLE else _MOST_TABLES
        is_counted = is_tied & (ranks.tables <= most) & (labellings < 1e300)
        counted, bounded = is_counted.nonzero()[0], (is_tied & ~is_counted).nonzero()[0]
        if counted.size:
            counted = counted[(ranks.patterns[counted] @ _PATTERN_WEIGHTS).argsort()]
            work = np.empty((3, 4, _SMALL_SAMPLE + 1))  # two tables, and the groups' ranks
            _count_tails(ranks.patterns, ranks.cucconi, counted, min(control, test), work, p_values)
        measures = (ranks.cucconi[bounded], ranks.tiedness[bounded], ranks.skewness[bounded])
        p_values[bounded] = _rounded_up(bounded_p_values(*measures, control, test))
    return _rounded_up(p_values) if control + test > _MOST_UNROUNDED else p_values
