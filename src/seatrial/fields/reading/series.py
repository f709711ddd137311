"""A field record by record, with every member beside a reference run."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, tile_shape, tiles, whole
from seatrial.fields.reading.records import READ_VALUES, Floats
from seatrial.fields.reading.stored_ensemble import StoredEnsemble

_TILE_CELLS = 1 << 17


@dataclass(frozen=True)
class Window:
    """Some records of some cells of one field: a task for one thread."""

    field: str
    records: slice
    box: Box


@dataclass(frozen=True, eq=False)
class Pair:
    record: int
    rows: slice
    values: Floats  # (member, cell)
    reference: Floats
    kept: NDArray[np.bool_]  # the cells within the selection and above the sea floor


def windows(ensemble: StoredEnsemble, field: str) -> Iterator[Window]:
    records = ensemble.records[field]
    tile = tile_shape(records.shape, records.chunks, _TILE_CELLS)
    count = len(records.weights)
    (step,) = tile_shape([count], [records.time_chunk], READ_VALUES // 4 // math.prod(tile))
    for (span,) in tiles(whole([count]), [step]):
        yield from (Window(field, span, box) for box in tiles(whole(records.shape), tile))


def pairs(ensemble: StoredEnsemble, window: Window, reference: StoredEnsemble, member: int) -> Iterator[Pair]:
    """``member`` is the reference run's index within ``reference``."""
    records, theirs = ensemble.records[window.field], reference.records[window.field]
    extent, span = ensemble.extents[window.field], window.records
    for box in records.parts(window.box):
        cells = math.prod(box_shape(box))
        kept = np.ones(cells, bool) if extent is None else extent.within(ensemble.fields[window.field], box)
        if not kept.any():
            continue
        run = [values[0] for values in theirs.series(theirs.member(member), box, span.start, span.stop)]
        for group in records.groups(cells):
            for index, values in enumerate(records.series(group, box, span.start, span.stop)):
                yield Pair(span.start + index, group.rows, values, run[index], kept)
