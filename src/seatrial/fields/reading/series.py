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
    """Some records of some cells of one field: a task for one core."""

    field: str
    records: slice
    box: Box


@dataclass(frozen=True, eq=False)
class Pair:
    records: slice  # within the window
    rows: slice
    values: Floats  # (record, member, cell)
    reference: Floats  # (record, cell)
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
        run = np.concatenate(list(theirs.stretches(theirs.member(member), box, span.start, span.stop)))[:, 0]
        for group in records.groups(cells):
            done = 0
            for values in records.stretches(group, box, span.start, span.stop):
                own = slice(done, done := done + len(values))
                yield Pair(own, group.rows, values, run[own], kept)
