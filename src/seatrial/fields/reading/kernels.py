"""Compiled passes over freshly read values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.runtime.jit import kernel

Floats = NDArray[np.floating[Any]]

# Veltkamp's constant cuts a float64 into two halves, whose products with small integers are exact.
_SPLITTER = 2.0**27 + 1
_STRIP = 1024  # cells whose running sums stay in the nearest cache
_ONE, _TWO, _THREE = np.arange(1, 4, dtype=np.uint64)  # unsigned indices need no check for wrapping


@kernel
def mark(values: Floats, rule: Floats) -> None:
    """Turn fill values into NaN and blow-ups into +Inf. ``Encoding.decode`` lays out the rule."""
    first, second, low, high, near_low, near_high = rule[0], rule[1], rule[2], rule[3], rule[4], rule[5]
    for_nan, nan, inf = rule[6], rule[7], rule[8]
    for i in range(values.size):
        x = values[i]
        is_fill = (x == first) | (x == second) | (abs(x - low) <= near_low) | (abs(x - high) <= near_high)
        y = inf if x == -inf else x
        y = for_nan if x != x else y
        values[i] = nan if is_fill else y


@kernel
def mark_outside(values: Floats, low: float, high: float) -> None:
    """After ``mark``, turn values outside a valid range into NaN. A blow-up stays one."""
    for i in range(values.size):
        x = values[i]
        values[i] = np.nan if (x < low) | ((x > high) & (x != np.inf)) else x


@kernel
def add_record(values: Floats, weight: float, high: Floats, low: Floats, present: Floats) -> None:
    """Add ``weight * values`` to the two-word sums ``high + low``, without rounding (Knuth's TwoSum)."""
    for i in range(values.size):
        x = np.float64(values[i])
        present[i] += weight if x == x else 0.0
        x = x if x == x else np.float64(0)
        spread = _SPLITTER * x
        head = spread - (spread - x) if values.itemsize > 4 else x  # a float32 is short enough
        term = weight * head
        total = high[i] + term
        taken = total - high[i]
        low[i] += (high[i] - (total - taken)) + (term - taken) + weight * (x - head)
        high[i] = total


@kernel
def add_records(records: Floats, weights: Floats, sums: Floats) -> None:
    for record in range(len(records)):
        add_record(records[record], weights[record], sums[0], sums[1], sums[2])


@kernel
def add_changes(records: Floats, previous: Floats, squares: Floats, count: Floats) -> None:
    """Add each record's squared change since ``previous``, where both have data, and remember it there."""
    for record in range(len(records)):
        values = records[record]
        for i in range(values.size):
            change = np.float64(values[i]) - previous[i]
            squares[i] += change * change if change == change else 0.0
            count[i] += change == change
            previous[i] = values[i]


@kernel
def finish_mean(high: Floats, low: Floats, present: Floats, needed: float) -> None:
    """Replace ``high`` by the mean, rounded once; NaN where less than ``needed`` weight was present."""
    for i in range(high.size):
        weight = max(present[i], 1.0)
        mean = high[i] / weight
        spread = _SPLITTER * mean
        head = spread - (spread - mean)
        mean += ((high[i] - head * weight) - (mean - head) * weight + low[i]) / weight
        kept = mean if present[i] >= needed else np.nan
        high[i] = kept if mean == mean else np.inf


@kernel
def _average_planes(planes: Floats, weights: Floats, sums: Floats, out: Floats) -> None:
    for member in range(len(out)):
        for first in range(0, out.shape[1], _STRIP):
            count = min(_STRIP, out.shape[1] - first)
            high, low, present = sums[0, :count], sums[1, :count], sums[2, :count]
            for i in range(count):
                high[i] = low[i] = present[i] = 0.0
            for plane in range(weights.size):
                add_record(planes[member, plane, first : first + count], weights[plane], high, low, present)
            finish_mean(high, low, present, 1.0)
            for i in range(count):
                out[member, first + i] = high[i]


def average_planes(planes: Floats, weights: Floats, out: Floats) -> None:
    _average_planes(planes, weights, np.empty((3, _STRIP)), out)


@kernel
def blank(values: Floats, kept: NDArray[np.bool_]) -> None:
    """NaN in every row, wherever a position is not kept."""
    nan = np.float32(np.nan)
    for row in range(len(values)):
        for i in range(kept.size):
            value = values[row, i]
            values[row, i] = value if kept[i] else nan


@kernel
def _unshuffle_chunk(planes: NDArray[np.uint8], start: int, out: NDArray[np.uint8]) -> None:
    """Interleave rows of bytes again, from column ``start`` on."""
    width = len(planes)
    if width % 4:
        for plane in range(width):
            for i in range(out.size // width):
                out[i * width + plane] = planes[plane, start + i]
        return
    # Four planes at a time, with strides that the compiler knows, so that it uses vector instructions.
    for low in range(0, width, 4):
        a, b, c, d = (
            planes[low, start:],
            planes[low + 1, start:],
            planes[low + 2, start:],
            planes[low + 3, start:],
        )
        if width == 4:
            for i in range(out.size // 4):
                out[4 * i], out[4 * i + 1], out[4 * i + 2], out[4 * i + 3] = a[i], b[i], c[i], d[i]
        else:
            for i in range(out.size // width):
                at = np.uint64(width * i + low)
                out[at], out[at + _ONE], out[at + _TWO], out[at + _THREE] = a[i], b[i], c[i], d[i]


@kernel
def unshuffle(planes: NDArray[np.uint8], start: int, out: NDArray[np.uint8]) -> None:
    for chunk in range(len(planes)):
        _unshuffle_chunk(planes[chunk], start, out[chunk])
