"""How large a field's values are, from one member."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, tile_shape, whole
from seatrial.fields.ensemble import FieldSize
from seatrial.fields.reading.records import READ_VALUES, FieldRecords, Floats

_SAMPLE = 4096  # cells
_MARKER = 1e12  # times the median: beyond it, a value marks land
_HALF_WORD = (1 << 12) - 1  # values that leave these bits of a float32 unused may be round by nature


def _sample(records: FieldRecords, member: int, kept: Callable[[Box], NDArray[np.bool_]] | None) -> Floats:
    """Evenly along the flat positions, so that it does not depend on how the files are laid out."""
    stride = math.prod(records.shape) // _SAMPLE | 1
    while any(math.gcd(stride, length) > 1 for length in records.shape):  # or it would keep to one level
        stride += 2
    parts, start = [], 0
    for box, values in records.flat_parts(member):
        chosen = slice(-start % stride, None, stride)
        parts.append(values[chosen][kept(box)[chosen]] if kept else values[chosen])
        start += values.size
    values = np.concatenate(parts).astype(np.float64)
    return np.unique(values[np.isfinite(values) & (values != 0)])


def _fits_single(records: FieldRecords, member: int) -> bool:
    """float32 that was widened to float64 still has float32's round-off."""
    if records.record_dtype == np.float32:
        return False  # its type says so already
    box = whole(tile_shape(records.shape, (1,) * len(records.shape), READ_VALUES // 8))
    last = len(records.weights) - 1
    values = next(records.series(records.member(member), box, last, last + 1))
    values = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return bool((single == values).all() and (single.view(np.uint32) & _HALF_WORD)[values % 1 != 0].any())


def field_size(
    records: FieldRecords, member: int, kept: Callable[[Box], NDArray[np.bool_]] | None
) -> FieldSize:
    values = _sample(records, member, kept)
    if not values.size:
        return FieldSize(0.0, 0.0, 0.0, False)
    sizes, middle = np.sort(np.abs(values)), (values.size - 1) // 2
    contrast = float(np.median(np.abs(values - values[middle])))
    usual = sizes[sizes / _MARKER < sizes[middle]]
    root_mean_square = float(usual[-1] * np.sqrt(np.mean((usual / usual[-1]) ** 2)))
    is_single, has_both_signs = _fits_single(records, member), bool(values[0] < 0 < values[-1])
    return FieldSize(float(sizes[middle]), contrast, root_mean_square, is_single, has_both_signs)
