"""The null distribution of Cucconi's statistic without ties."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.ranks import tie_free_cucconi
from seatrial.runtime.jit import kept_table, kernel

_BINS = 1 << 18
# The exact count takes time in proportion to smaller³ x larger² x total²; this is 35 + 35 members.
_EXACT_WORK = 35**5 * 70**2
_one_build_at_a_time = threading.Lock()


@dataclass(frozen=True)
class CucconiNull:
    step: float
    tail: NDArray[np.float64]  # P(C >= i x step)

    def p_values(self, statistic: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.tail.take((statistic / self.step).astype(np.intp), mode="clip")


def cucconi_null(control: int, test: int) -> CucconiNull:
    with _one_build_at_a_time:
        return _build(*sorted((control, test)))


@lru_cache(maxsize=16)
def _build(smaller: int, larger: int) -> CucconiNull:
    total = smaller + larger
    step = (total - 1) / 2 / _BINS / math.e * 2.72  # no attainable value falls on a bin's edge
    if smaller**3 * larger**2 * total**2 <= _EXACT_WORK:
        count = partial(exact_tail, smaller, larger, step)
        is_quick = total <= 30
        return CucconiNull(
            step, count() if is_quick else kept_table(f"cucconi-{smaller}-{larger}", count, _add_runs)
        )
    return CucconiNull(step, saddlepoint_tail(smaller, larger, np.arange(_BINS, dtype=np.float64) * step))


@dataclass(frozen=True)
class _Counts:
    """Subsets of one size, by their sum of centred ranks (not negative) and their sum of squares.

    Only the reachable run of each row is stored, which is a fifth of the enclosing box.
    """

    low: NDArray[np.int64]  # each row's first sum of squares
    starts: NDArray[np.int64]  # where each row begins in ``counts``, and where the last ends
    counts: NDArray[np.float32]


@kernel
def _add_runs(target: NDArray[Any], source: NDArray[Any], runs: NDArray[Any]) -> None:
    for run in range(runs.shape[1]):
        into = target[runs[0, run] : runs[0, run] + runs[2, run]]
        taken = source[runs[1, run] : runs[1, run] + runs[2, run]]
        for i in range(into.size):
            into[i] += taken[i]


def _combine(parts: list[tuple[_Counts, int, int]]) -> _Counts:
    """The sum of several tables, each moved by a rank and a square."""
    rows = max(part.low.size + abs(rank) for part, rank, _ in parts)
    low, high = np.full(rows, np.iinfo(np.int32).max), np.zeros(rows, np.int64)
    moves = []
    for part, rank, square in parts:
        origin = np.abs(np.arange(rows) - rank)  # negative sums mirror the positive ones
        row = (origin < part.low.size).nonzero()[0]
        row = row[np.diff(part.starts)[origin[row]] > 0]
        first, start = part.low[origin[row]] + square, part.starts[origin[row]]
        length = part.starts[origin[row] + 1] - start
        low[row], high[row] = np.minimum(low[row], first), np.maximum(high[row], first + length)
        moves.append((part.counts, row, first, start, length))
    starts = np.concatenate([[0], np.maximum(high - low, 0).cumsum()])
    counts = np.zeros(starts[-1], np.float32)
    for source, row, first, start, length in moves:
        _add_runs(counts, source, np.array([starts[row] + first - low[row], start, length]))
    return _Counts(low, starts, counts)


def exact_tail(smaller: int, larger: int, step: float) -> NDArray[np.float64]:
    """Count every subset, adding ranks in mirror pairs from the middle outwards."""
    total = smaller + larger
    is_even = total % 2 == 0
    one = _Counts(np.zeros(1, np.int64), np.arange(2), np.ones(1, np.float32))
    by_size = {0: one} if is_even else {0: one, 1: one}
    for doubled in range(1 if is_even else 2, total, 2):
        # The smallest whole numbers that are linear in 2 x rank - (N + 1) and in its square.
        rank, square = (doubled, doubled**2 // 8) if is_even else (doubled // 2, doubled**2 // 4)
        moves = ((0, 0, 0), (1, rank, square), (1, -rank, square), (2, 0, 2 * square))
        remaining = total - 1 - doubled
        for size in range(min(smaller, doubled + 1), max(0, smaller - remaining) - 1, -1):
            by_size[size] = _combine([(by_size[size - k], r, s) for k, r, s in moves if size - k in by_size])
        by_size = {size: table for size, table in by_size.items() if size >= smaller - remaining}
    table = by_size[smaller]
    mass = np.zeros(_BINS)
    for row in np.diff(table.starts).nonzero()[0]:
        counts = table.counts[table.starts[row] : table.starts[row + 1]].astype(np.float64)
        squares = table.low[row] + np.arange(counts.size, dtype=np.float64)
        sums = (row, 8 * squares + smaller) if is_even else (2 * row, 4 * squares)
        bins = (tie_free_cucconi(*sums, larger, smaller) / step).astype(np.intp)
        np.add.at(mass, bins, counts * (2 if row else 1))
    tail = mass[::-1].cumsum()[::-1]
    return np.maximum(tail, mass[mass.nonzero()[0][-1]]) / tail[0]


def saddlepoint_tail(smaller: int, larger: int, statistics: NDArray[np.float64]) -> NDArray[np.float64]:
    """Integrate the conditional saddlepoint density (Skovgaard 1987) along rays of tilts."""
    total = smaller + larger
    rank = np.arange(1.0 - total, total, 2)
    scores = np.array([np.ones(total), rank, rank**2 - (rank**2).mean()])
    scores[1:] /= np.sqrt(
        (scores[1:] ** 2).sum(axis=1, keepdims=True) * smaller * larger / total / (total - 1)
    )
    products = (scores[:, None] * scores[None]).reshape(9, total)
    angles = (np.arange(48) + 0.5) * math.pi / 48 - math.pi / 2  # the other half is the mirror image
    radii = 2 * np.sinh(np.linspace(0, 5.5, 160))
    directions = np.cos(angles)[:, None] * scores[1] + np.sin(angles)[:, None] * scores[2]
    share = smaller / total
    base = np.full((angles.size, 1), math.log(smaller / larger))
    reached, log_density = np.empty((2, radii.size, angles.size))
    for ring, radius in enumerate(radii):
        for _ in range(30):  # Newton's method holds the subset's size
            chance = 0.5 + 0.5 * np.tanh((base + radius * directions) / 2)
            variance = chance * (1 - chance)
            excess = chance.sum(axis=1, keepdims=True) - smaller
            if np.abs(excess).max() < 1e-7:
                break
            base -= np.clip(excess / (variance.sum(axis=1, keepdims=True) + 1e-12), -4, 4)
        tilt = base + radius * directions
        rate = (chance * tilt - np.logaddexp(0, tilt)).sum(axis=1)
        rate -= smaller * math.log(share) + larger * math.log(1 - share)
        hessian = (variance @ products.T).reshape(-1, 3, 3)
        volume = np.sqrt(np.maximum(np.linalg.det(hessian), 1e-300)) / np.maximum(hessian[:, 0, 0], 1e-100)
        reached[ring] = ((chance @ scores[1:].T) ** 2).sum(axis=1) / 2
        log_density[ring] = np.log(volume) - rate
    knots = np.linspace(0, math.sqrt(statistics[-1]), 2000) ** 2
    tail = sum(_ray_tail(radii, reached[:, ray], log_density[:, ray], knots) for ray in range(angles.size))
    floor = max(-math.log(math.comb(total, smaller)), -690.0)
    log_tail = np.maximum(np.log(np.maximum(tail / np.max(tail), 1e-305)), floor)
    return np.exp(np.interp(statistics, knots, log_tail))


def _ray_tail(
    radii: NDArray[Any], reached: NDArray[Any], log_density: NDArray[Any], knots: NDArray[Any]
) -> NDArray[np.float64]:
    """The mass along one ray beyond each value of the statistic. Log density is near linear in radius²."""
    drop = np.maximum(-np.diff(log_density), 1e-9)
    masses = np.exp(log_density[:-1]) * np.diff(radii**2) * -np.expm1(-drop) / drop
    beyond = np.log(np.maximum(masses[::-1].cumsum()[::-1], 1e-320))
    return np.exp(np.interp(knots, np.maximum.accumulate(reached[:-1]), beyond, right=-np.inf))
