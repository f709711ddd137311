"""Compiled loops that grow and walk decision trees.

A tree is rows of three arrays. Node i sends a run to ``child[i]``, or to the node after it if the run's
``feature[i]`` exceeds ``cut[i]``. A leaf is its own child, with an infinite cut.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from seatrial.crashes.learners.twister import WORDS, start_stream, uniform
from seatrial.runtime.jit import kernel

BINS = 256
_BYTE = 256


class Growth(NamedTuple):
    depth: int
    tries: int  # features at a node
    lightest: float  # the least weight of a leaf
    ridge: float = 0.0
    gain: float = 0.0  # the least that a cut must bring
    at_random: bool = False  # whether cuts are drawn, and not sought


class _Scratch(NamedTuple):
    amounts: np.ndarray  # the slope and weight of each row in a node
    seen: np.ndarray  # their codes of one feature
    sums: np.ndarray  # the amounts by bin; all zero between uses
    filled: np.ndarray  # the bins that hold a row
    order: np.ndarray  # the features, as shuffled so far
    stream: np.ndarray


@kernel
def _gain(left: tuple[float, float], whole: tuple[float, float], ridge: float, lightest: float) -> float:
    """Of parting a node, from sums of (slope, weight); -1 if a side would be too light."""
    right = whole[0] - left[0], whole[1] - left[1]
    if min(left[1], right[1]) < lightest:
        return -1.0
    parted = left[0] ** 2 / (left[1] + ridge) + right[0] ** 2 / (right[1] + ridge)
    return parted - whole[0] ** 2 / (whole[1] + ridge)


@kernel
def _best_cut(
    codes: np.ndarray, rows: np.ndarray, amounts: np.ndarray, whole: tuple[float, float], ridge: float,
    lightest: float, sums: np.ndarray, filled: np.ndarray,
) -> tuple[float, float]:  # fmt: skip
    """The gain and position of one feature's best cut. ``amounts`` are the rows' slopes and weights."""
    low, high = BINS, 0
    for at in range(len(rows)):
        code = codes[rows[at]]
        sums[code, 0] += amounts[0, at]
        sums[code, 1] += amounts[1, at]
        low, high = min(low, code), max(high, code)
    count = np.uint32(0)
    for place in range(np.uint32(low), np.uint32(high + 1)):  # without a branch, which would guess wrong
        filled[count] = place
        count = np.uint32(count + (sums[place, 1] != 0))
    best, position, slope, weight, previous = -1.0, 0.0, 0.0, 0.0, low
    for turn in range(count):
        code = filled[turn]
        gain = _gain((slope, weight), whole, ridge, lightest)
        if gain > best:
            best, position = gain, (previous + code) / 2
        slope, weight, previous = slope + sums[code, 0], weight + sums[code, 1], code
        sums[code, 0] = sums[code, 1] = 0.0
    return best, position


@partial(kernel, any_order=True)
def _sums_up_to(last: int, seen: np.ndarray, amounts: np.ndarray) -> tuple[float, float]:
    slope, weight = 0.0, 0.0
    for at in range(len(seen)):
        is_left = np.float64(np.int32(seen[at]) <= np.int32(last))
        slope += is_left * amounts[0, at]
        weight += is_left * amounts[1, at]
    return slope, weight


@kernel
def _random_cut(
    codes: np.ndarray, rows: np.ndarray, amounts: np.ndarray, whole: tuple[float, float], ridge: float,
    lightest: float, chance: float, seen: np.ndarray,
) -> tuple[float, float]:  # fmt: skip
    """The same, of the cut that lies ``chance`` of the way from the lowest code to the highest."""
    low, high = BINS, 0
    for at in range(len(rows)):
        code = seen[at] = codes[rows[at]]
        low, high = min(low, code), max(high, code)
    position = low + chance * (high - low)
    return _gain(_sums_up_to(int(position), seen[: len(rows)], amounts), whole, ridge, lightest), position


def grow(
    codes: np.ndarray, rows: np.ndarray, slope: np.ndarray, weight: np.ndarray, rule: Growth, seed: int,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """One tree on binned (feature, run) codes, as (feature, child, depth, ...) and (cut, value) of its nodes.

    A node's value is sum(slope) / (sum(weight) + ridge).
    """
    capacity = min(2 * len(rows), 2 << rule.depth) + 1
    links, numbers = np.zeros((capacity, 5), np.int32), np.zeros((capacity, 2))
    scratch = _Scratch(
        np.empty((2, len(rows))),
        np.empty(len(rows), np.uint8),
        np.zeros((BINS, 2)),
        np.empty(BINS, np.uint8),
        np.arange(len(codes)),
        np.empty(WORDS + 1, np.uint32),
    )
    # An index without a sign needs no check.
    count = _grow(codes, rows.astype(np.uint32), slope, weight, rule, seed, scratch, links, numbers)
    return links[:count].copy(), numbers[:count].copy()


@kernel
def _grow(
    codes: np.ndarray, rows: np.ndarray, slope: np.ndarray, weight: np.ndarray, rule: Growth, seed: int,
    scratch: _Scratch, links: np.ndarray, numbers: np.ndarray,
) -> int:  # fmt: skip
    deepest, tries, lightest, ridge, least_gain, at_random = rule
    amounts, seen, sums, filled, order, stream = scratch
    start_stream(stream, seed)
    links[0, 4] = len(rows)
    node, count = 0, 1
    while node < count:
        depth, start, end = links[node, 2], links[node, 3], links[node, 4]
        here = rows[start:end]
        all_slope, all_weight, mixed = 0.0, 0.0, False
        for at, row in enumerate(here):
            amounts[0, at], amounts[1, at] = slope[row], weight[row]
            all_slope += slope[row]
            all_weight += weight[row]
            mixed |= (slope[row] > 0) != (slope[here[0]] > 0)
        links[node, 1], numbers[node, 0], numbers[node, 1] = node, np.inf, all_slope / (all_weight + ridge)
        best, tried = least_gain, 0
        for turn in range(len(order) if mixed and depth < deepest else 0):
            pick = turn + int(uniform(stream) * (len(order) - turn))
            order[turn], order[pick] = order[pick], order[turn]
            column, whole = codes[order[turn]], (all_slope, all_weight)
            if at_random:
                gain, cut = _random_cut(column, here, amounts, whole, ridge, lightest, uniform(stream), seen)
            else:
                gain, cut = _best_cut(column, here, amounts, whole, ridge, lightest, sums, filled)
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
    return count


def count_below(x: np.ndarray, cuts: np.ndarray, starts: np.ndarray, kind: np.dtype) -> np.ndarray:
    """As (feature, run) codes, how many of each feature's cuts the run exceeds."""
    codes = np.empty((len(starts) - 1, len(x)), kind)
    _count_below(np.ascontiguousarray(x), cuts, starts, np.empty(len(x)), np.empty(len(x), np.int64), codes)
    return codes


@kernel
def _count_below(
    x: np.ndarray, cuts: np.ndarray, starts: np.ndarray, column: np.ndarray, counts: np.ndarray,
    codes: np.ndarray,
) -> None:  # fmt: skip
    for feature in range(len(codes)):
        for run in range(len(x)):
            column[run], counts[run] = x[run, feature], 0
        for cut in cuts[starts[feature] : starts[feature + 1]]:
            for run in range(len(x)):
                counts[run] += column[run] > cut
        for run in range(len(x)):
            codes[feature, run] = counts[run]


def walk(
    codes: np.ndarray, roots: np.ndarray, feature: np.ndarray, child: np.ndarray, cut: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """The sum over trees of each run's leaf, for (feature, run) codes and cuts among those codes."""
    runs = codes.shape[1]
    total = np.zeros(runs)
    places = np.empty(runs, np.uint8), np.empty(runs, np.uint32), np.empty(runs, np.uint32)
    _walk(codes, roots, feature, child, cut, value, places, total)
    return total


@kernel
def _walk(
    codes: np.ndarray, roots: np.ndarray, feature: np.ndarray, child: np.ndarray, cut: np.ndarray,
    value: np.ndarray, places: tuple[np.ndarray, np.ndarray, np.ndarray], total: np.ndarray,
) -> None:  # fmt: skip
    """Near the root, each node moves all its runs at once, in vectors of bytes. That is all of a small tree.

    Further down the runs descend side by side, so that no step waits on a branch.
    """
    runs, (near, at, moving) = len(total), places
    for root in roots:
        for run in range(runs):
            near[run] = 0
        node, last, is_deep = np.int64(root), np.int64(root), False
        while node <= last:
            if child[node] + 1 - np.int64(root) >= _BYTE:
                is_deep = True
            elif child[node] != node:
                last = max(last, np.int64(child[node]) + 1)
                here, left = np.uint8(node - root), np.uint8(child[node] - root)
                right, column, limit = np.uint8(left + 1), codes[feature[node]], cut[node]
                for run in range(runs):
                    below = right if column[run] > limit else left
                    near[run] = below if near[run] == here else near[run]
            node += 1
        if not is_deep:
            leaves = value[root:]
            for run in range(runs):
                total[run] += leaves[near[run]]
            continue
        count = np.uint32(0)
        for run in range(runs):
            at[run], moving[count] = root + near[run], run
            count = np.uint32(count + (child[at[run]] != at[run]))
        while count:
            before, count = count, np.uint32(0)
            for place in range(before):
                walker = moving[place]
                fork = at[walker]
                reached = np.uint32(child[fork] + (codes[feature[fork], walker] > cut[fork]))
                at[walker], moving[count] = reached, walker
                count = np.uint32(count + (child[reached] != reached))
        for run in range(runs):
            total[run] += value[at[run]]
