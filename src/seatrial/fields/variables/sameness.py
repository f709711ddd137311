"""Whether a variable is the same in every member and side. All of it is read: it may vary anywhere."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, tile_shape, tiles, whole
from seatrial.fields.grid.coordinates import SINGLE_PRECISION
from seatrial.fields.inventory import Entry
from seatrial.fields.reading.records import READ_VALUES, FieldRecords
from seatrial.fields.variables.kinds import is_integer
from seatrial.fields.variables.sides import Side

_MOST_TEXT = 1 << 16  # characters


def _boxes(records: FieldRecords) -> Iterator[Box]:
    chunks = tiles(whole(records.shape), tile_shape(records.shape, records.chunks, READ_VALUES // 4))
    return (part for tile in chunks for part in records.parts(tile))


def differs_between_members(side: Side) -> bool:
    records, batches = side.records(), side.stream.batches
    if len(batches) == 1 and (batches[0].count == 1 or batches[0].member_dim not in side.entry.variable.dims):
        return False
    for box in _boxes(records):
        seen = set()
        for group in records.groups(math.prod(box_shape(box))):
            checksums = [0] * (group.rows.stop - group.rows.start)
            for values in records.series(group, box):
                checksums = [zlib.crc32(row, so_far) for row, so_far in zip(values, checksums, strict=True)]
            seen.update(checksums)
            if len(seen) > 1:
                return True
    return False


def between_sides(sides: Sequence[Side]) -> Literal["same", "rounded", "different"]:
    """Of a variable that is the same within each side. Compilers may round a cell's area differently."""
    first, *others = (side.records() for side in sides)
    is_exact = all(is_integer(side.entry.variable) for side in sides if not side.inventory.made_with)
    step = max(side.rounding.absolute for side in sides)
    found: Literal["same", "rounded"] = "same"
    for box in _boxes(first) if others else ():
        own = first.read_box(first.member(0), box)
        for theirs in (records.read_box(records.member(0), box) for records in others):
            if np.array_equal(own, theirs, equal_nan=True):
                continue
            size = float(np.abs(own[np.isfinite(own)]).max(initial=0))
            if is_exact or not np.allclose(own, theirs, 0, SINGLE_PRECISION * size + step, equal_nan=True):
                return "different"
            found = "rounded"
    return found


def one_number_each(side: Side) -> NDArray[np.float64]:
    """Of a variable with one cell: (member, record)."""
    records = side.records()
    box = whole(records.shape)
    return np.vstack([np.hstack(list(records.series(group, box))) for group in records.groups(1)])


def text_differs(entries: Sequence[Entry]) -> bool:
    texts = set()
    for entry in entries:
        name, variable = entry.variable.name, entry.variable
        if variable.dtype.kind not in "SUO" or not 0 < math.prod(variable.shape) <= _MOST_TEXT:
            return True  # for all we know
        for batch in entry.stream.batches:
            container = batch.records[-1].container
            own = container.strings(name) if name in container.variables else []
            texts |= set(own) if batch.member_dim in variable.dims else {"\n".join(own)}
    return len(texts) > 1
