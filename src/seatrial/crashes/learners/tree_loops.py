"""Compiled loops that grow and walk decision trees.

A tree is rows of three arrays. Node i sends a run to ``child[i]``, or to the node after it if the run's
``feature[i]`` exceeds ``cut[i]``. A leaf is its own child, with an infinite cut.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from seatrial.runtime.jit import kernel

BINS = 256
_WALKERS = 32


@kernel
def _best_cut(
    codes: np.ndarray, rows: np.ndarray, slope: np.ndarray, weight: np.ndarray, sums: np.ndarray,
    ridge: float, lightest: float, chance: float,
) -> tuple[float, float]:  # fmt: skip
    """The gain and position of one feature's best cut, or of the cut at ``chance`` if that is >= 0."""
    low, high, all_slope, all_weight = BINS, 0, 0.0, 0.0
    for row in rows:
        code: Any = np.int64(codes[row])
        sums[code, 0] += slope[row]
        sums[code, 1] += weight[row]
        all_slope += slope[row]
        all_weight += weight[row]
        low, high = min(low, code), max(high, code)
    best, position, left_slope, left_weight, previous = -1.0, 0.0, 0.0, 0.0, low
    drawn = low + chance * (high - low)
    unsplit = all_slope**2 / (all_weight + ridge)
    for code in range(low, high + 1):
        if sums[code, 1] == 0:
            continue
        right_weight = all_weight - left_weight
        if min(left_weight, right_weight) >= lightest and (chance < 0 or previous <= drawn < code):
            gain = left_slope**2 / (left_weight + ridge) + (all_slope - left_slope) ** 2 / (
                right_weight + ridge
            )
            if gain - unsplit > best:
                best, position = gain - unsplit, (previous + code) / 2 if chance < 0 else drawn
        left_slope += sums[code, 0]
        left_weight += sums[code, 1]
        sums[code, 0] = sums[code, 1] = 0.0
        previous = code
    return best, position


@kernel
def grow(
    codes: np.ndarray, rows: np.ndarray, slope: np.ndarray, weight: np.ndarray, rule: np.ndarray, seed: int,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """One tree on binned (feature, run) codes, as (feature, child, depth, ...) and (cut, value) of its nodes.

    ``rule`` is the depth, the features tried at a node, the ridge, the lightest leaf, the least gain,
    and whether cuts are drawn at random. A node's value is sum(slope) / (sum(weight) + ridge).
    """
    deepest, tries, ridge, lightest, least_gain, at_random = (
        rule[0],
        rule[1],
        rule[2],
        rule[3],
        rule[4],
        rule[5],
    )
    np.random.seed(seed)  # noqa: NPY002  Numba's own generator, one for each thread
    capacity = min(2 * len(rows), 2 << int(deepest)) + 1
    links = np.zeros((capacity, 5), np.int32)
    numbers = np.zeros((capacity, 2))
    sums = np.zeros((BINS, 2))
    order = np.arange(len(codes))
    links[0, 4] = len(rows)
    node, count = 0, 1
    while node < count:
        depth, start, end = links[node, 2], links[node, 3], links[node, 4]
        here = rows[start:end]
        all_slope, all_weight, mixed = 0.0, 0.0, False
        for row in here:
            all_slope += slope[row]
            all_weight += weight[row]
            mixed |= (slope[row] > 0) != (slope[here[0]] > 0)
        links[node, 1], numbers[node, 0], numbers[node, 1] = node, np.inf, all_slope / (all_weight + ridge)
        best, tried = least_gain, 0
        for turn in range(len(order) if mixed and depth < deepest else 0):
            pick = turn + int(np.random.random() * (len(order) - turn))  # noqa: NPY002
            order[turn], order[pick] = order[pick], order[turn]
            chance = np.random.random() if at_random else -1.0  # noqa: NPY002
            gain, cut = _best_cut(codes[order[turn]], here, slope, weight, sums, ridge, lightest, chance)
            if gain > best:
                best, links[node, 0], numbers[node, 0] = gain, order[turn], cut
            tried += gain >= 0
            if tried >= tries:
                break
        if best > least_gain:
            middle = start
            for at in range(start, end):
                row = rows[at]
                rows[at], rows[middle] = rows[middle], row
                middle += codes[links[node, 0], row] <= numbers[node, 0]
            links[node, 1] = count
            links[count, 2], links[count, 3], links[count, 4] = depth + 1, start, middle
            links[count + 1, 2], links[count + 1, 3], links[count + 1, 4] = depth + 1, middle, end
            count += 2
        node += 1
    return links[:count], numbers[:count]


@kernel
def walk(
    x: np.ndarray, roots: np.ndarray, feature: np.ndarray, child: np.ndarray, cut: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The sum over trees of each run's leaf. Runs descend side by side, so no step waits on a branch."""
    total = np.zeros(len(x))
    at = np.zeros(_WALKERS, np.uint32)
    for root in roots:
        for first in range(0, len(x), _WALKERS):
            block = x[first : first + _WALKERS]
            for run in range(len(block)):
                at[run] = root
            moving = True
            while moving:
                moving = False
                for run in range(len(block)):
                    node = at[run]
                    at[run] = child[node] + np.uint32(block[run, feature[node]] > cut[node])
                    moving |= child[at[run]] != at[run]
            for run in range(len(block)):
                total[first + run] += value[at[run]]
    return total
