"""Means of compressed fields, worked out once for a band of whole chunks and then served in blocks.

A chunk is usually far larger than one member's share of a block, and the chunks of all members and
months do not fit in memory. Their means do, or else go to a nameless temporary file.
"""

from __future__ import annotations

import math
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator

import numpy as np

from seatrial.errors import InputError
from seatrial.fields.boxes import Box, box_shape, is_flat_range, tile_shape, tiles, whole, within
from seatrial.fields.formats.raw import c_strides, copy_strided, write_at
from seatrial.fields.reading.records import FieldRecords, Floats, Group
from seatrial.runtime.shortage import no_room

BAND_BYTES = 2 << 20  # aimed at, for all members together
MEMORY_BYTES = 64 << 20  # the largest band that stays in memory
_KEPT_BYTES = 96 << 20
_WORK_BYTES = 200 << 20
_LONG_ROW = 1 << 14  # bytes


def band_tile(records: FieldRecords) -> tuple[int, ...]:
    cells = BAND_BYTES // (records.members * records.planes * records.dtype.itemsize)
    return tile_shape(records.shape, records.chunks, min(max(cells, (1 << 13) // records.planes), 1 << 19))


def band_at(records: FieldRecords, position: int) -> Box:
    """The least box of whole tiles around a flat position that is itself a flat range."""
    box = list(whole(records.shape))
    for axis, (index, step) in enumerate(
        zip(np.unravel_index(position, records.shape), band_tile(records), strict=True)
    ):
        first = int(index) - int(index) % step
        box[axis] = slice(first, min(first + step, records.shape[axis]))
        if step > 1:
            break
    return tuple(box)


def member_groups(records: FieldRecords) -> list[Group]:
    return records.groups(math.prod(band_tile(records)))


def pieces_of(records: FieldRecords, group: Group, box: Box) -> Iterator[tuple[Box, Floats]]:
    """A group's values as (member, plane, *cells), each with its planes and its place within ``box``."""
    for part in (part for tile in tiles(box, band_tile(records)) for part in records.parts(tile)):
        done = 0
        for planes in records.planes_in(group, part):
            yield (slice(done, done := done + len(planes)), *within(part, box)), planes.swapaxes(0, 1)


class _Band:
    def __init__(self, records: FieldRecords, box: Box) -> None:
        self._records, self._box, self._tile = records, box, band_tile(records)
        self._shape = (records.members, records.planes, *box_shape(box))
        self.start = int(np.ravel_multi_index([side.start for side in box], records.shape)) if box else 0
        self.size = self.unserved = math.prod(box_shape(box))
        self.bytes = records.members * records.planes * self.size * records.dtype.itemsize
        self._to_do = {index: (group, threading.Lock()) for index, group in enumerate(member_groups(records))}
        # Three copies of a tile are under way in each thread, and three more where records are summed.
        values = math.prod(box_shape(records.parts(whole(self._tile))[0])) * max(
            g.rows.stop - g.rows.start for g, _ in self._to_do.values()
        )
        copies = 3 if len(records.weights) == 1 else 6
        self._room = threading.Semaphore(max(1, _WORK_BYTES // (copies * values * records.dtype.itemsize)))
        self._memory = np.empty(self._shape, records.dtype) if self.bytes <= MEMORY_BYTES else None
        if self._memory is None:
            self._file = tempfile.TemporaryFile(prefix="seatrial-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._reserve()

    def _reserve(self) -> None:
        """A full disk must be an error now, and no bus error later."""
        try:
            self._file.truncate(self.bytes)
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(self._file.fileno(), 0, self.bytes)
        except OSError as error:
            needed = f"{self.bytes / 1e9:.1f} GB of decompressed {self._records.name}"
            cause = f"{no_room(error) or error.strerror}: there is no room for {needed}"
            raise InputError(cause, "Point TMPDIR to a larger disk.", tempfile.gettempdir()) from error

    def _work_out(self, group: Group) -> None:
        for place, values in pieces_of(self._records, group, self._box):
            self._keep((group.rows, *place), values)

    def _keep(self, place: Box, values: Floats) -> None:
        if self._memory is not None:
            self._memory[place] = values
            return
        values = np.broadcast_to(values.astype(self._records.dtype, copy=False), box_shape(place))
        strides = c_strides(self._shape, values.itemsize)
        offset = sum(side.start * step for side, step in zip(place, strides, strict=True))
        if values[0, 0].nbytes < _LONG_ROW or not is_flat_range(values.shape[2:], self._shape[2:]):
            copy_strided(self._file.fileno(), offset, strides, values, to_file=True)
            return
        for member, plane in np.ndindex(values.shape[:2]):  # which spares a map's page faults
            write_at(
                self._file.fileno(), offset + member * strides[0] + plane * strides[1], values[member, plane]
            )

    def copy(self, start: int, out: Floats) -> None:
        # Threads that need the same band share the work, and wait only when none is left.
        for wait in (False, True):
            for index, (group, lock) in self._to_do.copy().items():
                if lock.acquire(wait):
                    try:
                        if index in self._to_do:
                            with self._room:
                                self._work_out(group)
                            del self._to_do[index]
                    finally:
                        lock.release()
        first, count, dtype = start - self.start, out.shape[2], self._records.dtype
        if self._memory is not None:
            out[:] = self._memory.reshape(*out.shape[:2], -1)[..., first : first + count]
            return
        for index, row in enumerate(row for planes in out for row in planes):
            offset = (index * self.size + first) * dtype.itemsize
            row[:] = np.frombuffer(os.pread(self._file.fileno(), count * dtype.itemsize, offset), dtype)


class Bands:
    """The bands in use. One goes when all of it has been served, or when newer ones need the room."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[tuple[FieldRecords, tuple[int, ...]], _Band] = {}

    def __reduce__(self) -> tuple[type[Bands], tuple[()]]:
        return Bands, ()

    def read(self, records: FieldRecords, start: int, out: Floats) -> None:
        done = 0
        while done < out.shape[2]:
            box = band_at(records, start + done)
            key = (records, tuple(side.start for side in box))
            with self._lock:
                band = self._kept[key] = self._kept.pop(key) if key in self._kept else _Band(records, box)
                count = min(out.shape[2] - done, band.start + band.size - start - done)
                band.unserved -= count
                if band.unserved <= 0:
                    del self._kept[key]
                while len(self._kept) > 2 and sum(kept.bytes for kept in self._kept.values()) > _KEPT_BYTES:
                    del self._kept[next(iter(self._kept))]
            band.copy(start + done, out[..., done : done + count])
            done += count
