"""The sea floor of models that fill it with plain zeros, where no mesh says how deep it lies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from seatrial.fields import conventions as known
from seatrial.fields.boxes import box_shape, tile_shape, tiles, whole
from seatrial.fields.reading.records import READ_VALUES, FieldRecords
from seatrial.fields.variables.sides import Side

_PROBED_COLUMNS = 4096


def _wet_levels(records: FieldRecords, axis: int) -> NDArray[np.int32] | None:
    """Down to each column's last temperature that is not exactly zero, in the first member."""
    group = records.member(0)
    columns = (*records.shape[:axis], 1, *records.shape[axis + 1 :])
    corner = list(whole(tile_shape(columns, (1,) * len(columns), _PROBED_COLUMNS)))
    corner[axis] = slice(records.shape[axis] - 1, records.shape[axis])
    if next(records.series(group, tuple(corner), 0, 1)).all():
        return None
    depth = np.zeros(columns, np.int32)
    chunks = tiles(whole(records.shape), tile_shape(records.shape, records.chunks, READ_VALUES))
    for box in (part for tile in chunks for part in records.parts(tile)):
        is_wet = next(records.series(group, box, 0, 1)).reshape(box_shape(box)) != 0
        numbers = np.arange(box[axis].start, box[axis].stop, dtype=np.int32) + 1
        numbers = numbers.reshape([-1 if a == axis else 1 for a in range(len(box))])
        part = depth[(*box[:axis], slice(0, 1), *box[axis + 1 :])]
        np.maximum(part, (is_wet * numbers).max(axis, keepdims=True), out=part)
    return depth.reshape(math.prod(columns))


def floor_of_zeros(sides: Sequence[Side], axis: int) -> NDArray[np.int32] | None:
    """The deepest that any side reaches, so that water on one side alone is still compared."""
    floors = []
    for side in sides:
        if list(side.sizes)[axis] not in known.ZERO_FLOOR_DIMS:
            return None
        if side.inventory.made_with is not None:
            continue  # a baseline has had its floor taken out
        temperatures = [
            entry
            for key, entry in side.inventory.entries.items()
            if known.TEMPERATURES.fullmatch(known.short_name(key))
            and side.sizes.items() <= entry.variable.sizes.items()
        ]
        floor = _wet_levels(replace(side, entry=temperatures[0]).records(), axis) if temperatures else None
        if floor is None:
            return None
        floors.append(floor)
    return np.max(floors, axis=0) if floors else None
