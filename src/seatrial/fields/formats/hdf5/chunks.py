"""Where a NetCDF-4 variable's chunks lie, and their values read from there.

The NetCDF library serves one thread at a time, and takes long to open a file with many variables.
HDF5 is asked only for addresses, so no file has to stay open and threads read side by side.
"""

from __future__ import annotations

import itertools
import math
import os
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from h5py import h5d, h5t, h5z
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, tiles, within
from seatrial.fields.formats.container import Variable
from seatrial.fields.formats.hdf5.filters import CODECS, Chunk, Packing, unpack, unpack_all
from seatrial.fields.formats.hdf5.plain import filters_of, stored_dataset
from seatrial.fields.formats.raw import c_strides, read_into, read_strided

_MOST_CHUNKS = 1 << 20
_SMALL_CHUNK = 1 << 14  # values; reading such chunks one by one costs more than their bytes
_MOST_AT_ONCE = 1 << 22  # values
_LEAF, _LEAF_HEAD = b"TREE\1\0", 24  # how one begins, and the bytes before its entries

type Places = list[tuple[int, int]]  # the offset and length of each chunk, in C order
type _Listed = tuple[tuple[int, ...], int, int, int]  # a chunk's corner, skipped filters, offset and length


@dataclass(frozen=True)
class Storage:
    """How a variable is cut up and packed."""

    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    is_chunked: bool
    packing: Packing

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.packing.dtype

    @cached_property
    def counts(self) -> list[int]:
        return [-(-length // chunk) for length, chunk in zip(self.shape, self.chunks, strict=True)]

    @property
    def corners(self) -> list[tuple[int, ...]]:
        return list(
            itertools.product(*map(range, [0] * len(self.shape), self.shape, self.chunks, strict=True))
        )

    @cached_property
    def _steps(self) -> list[tuple[int, int, int]]:
        return list(zip(self.chunks, c_strides(self.counts), c_strides(self.chunks), strict=True))

    @cached_property
    def strides(self) -> list[int]:
        """In bytes, within a chunk."""
        return c_strides(self.chunks, self.dtype.itemsize)

    def locate(self, box: Box) -> tuple[int, int, int] | None:
        """A box's chunk, its first value there, and how far it reaches. None if it lies in several."""
        chunk, first, reach = 0, 0, 1
        for side, (length, chunk_step, step) in zip(box, self._steps, strict=True):
            index, inside = divmod(side.start, length)
            if side.stop - side.start + inside > length:
                return None
            chunk += index * chunk_step
            first += inside * step
            reach += (side.stop - side.start - 1) * step
        return chunk, first, reach


class ChunkMap(NamedTuple):
    path: Path
    stamp: int
    storage: Storage
    places: NDArray[np.int64]

    def span(self, start: int, count: int) -> NDArray[Any]:
        """Only for uncompressed chunks that are flat ranges."""
        storage, in_chunk = self.storage, self.storage.packing.values
        axis = next((axis for axis, length in enumerate(storage.chunks) if length > 1), len(storage.chunks))
        in_row = math.prod(storage.shape[axis:])
        out, done = np.empty(count, storage.dtype), 0
        while done < count:
            row, along = divmod(start + done, in_row)
            chunk, inside = divmod(along, in_chunk)
            part = out[done : done + min(in_chunk - inside, in_row - along)]
            offset = int(self.places[row * -(-in_row // in_chunk) + chunk, 0])
            done += read_into(self.path, offset + inside * out.itemsize, part).size
        return out

    def _within_chunk(self, shape: tuple[int, ...], chunk: int, first: int, reach: int) -> NDArray[Any]:
        storage, (offset, length) = self.storage, self.places[chunk].tolist()
        if storage.packing.codec is None:
            start = offset + first * storage.dtype.itemsize
            return read_strided(self.path, start, storage.strides, np.empty(shape, storage.dtype))
        values = unpack(Chunk(self.path, self.stamp, offset, length, storage.packing), first, reach)
        return np.ndarray(shape, storage.dtype, values, 0, storage.strides)

    def _of_small_chunks(self, box: Box, indices: Box) -> NDArray[Any]:
        """All the chunks with these indices, laid side by side and cut down to the box."""
        storage, rank = self.storage, len(box)
        places = self.places.reshape(*storage.counts, 2)[indices].reshape(-1, 2)
        counts = box_shape(indices)
        chunks = unpack_all(self.path, places.tolist(), storage.packing).reshape(*counts, *storage.chunks)
        side_by_side = chunks.transpose([axis + half for axis in range(rank) for half in (0, rank)])
        covered = tuple(slice(i.start * n, i.stop * n) for i, n in zip(indices, storage.chunks, strict=True))
        return side_by_side.reshape(box_shape(covered))[within(box, covered)]

    def read(self, box: Box) -> NDArray[Any]:
        storage, shape = self.storage, box_shape(box)
        if not all(shape):
            return np.empty(shape, storage.dtype)
        if place := storage.locate(box):
            return self._within_chunk(shape, *place)
        sides = zip(box, storage.chunks, strict=True)
        indices = tuple(slice(side.start // length, -(-side.stop // length)) for side, length in sides)
        values = storage.packing.values
        if values <= _SMALL_CHUNK and values * math.prod(box_shape(indices)) <= _MOST_AT_ONCE:
            return self._of_small_chunks(box, indices)
        out = np.empty(shape, storage.dtype)
        for part in tiles(box, storage.chunks):
            out[within(part, box)] = self.read(part)
        return out


def own_dataset(file: Any, name: str) -> h5d.DatasetID | None:
    """None if a link leads nowhere, or into another file."""
    try:
        dataset = stored_dataset(file.id, name)
    except KeyError, OSError, RuntimeError:
        return None
    return dataset if dataset.fileno == file.id.fileno else None


def _is_stored_as(dataset: Any, dtype: np.dtype[Any]) -> bool:
    """HDF5 also has numbers with spare bits or an unusual layout, which it converts as it reads."""
    stored = dataset.get_type()
    if stored.get_class() == h5t.ENUM:
        stored = stored.get_super()
    if dtype.kind == "S":
        return bool(stored.dtype == dtype)
    return bool(stored == h5t.py_create(dtype))


def storage_of(file: Any, variable: Variable) -> Storage | None:
    """None unless we can read its chunks ourselves."""
    is_plain = variable.dtype.kind in "fiuS" and all(variable.shape)
    dataset = own_dataset(file, variable.name) if is_plain else None
    if dataset is None or dataset.shape != variable.shape or not _is_stored_as(dataset, variable.dtype):
        return None
    layout = dataset.get_create_plist()
    filters = filters_of(layout)
    if filters and (filters[-1] not in CODECS or filters[:-1] not in ([], [h5z.FILTER_SHUFFLE])):
        return None
    is_chunked = layout.get_layout() == h5d.CHUNKED
    chunks = layout.get_chunk() if is_chunked else variable.shape
    planes = variable.dtype.itemsize if len(filters) == 2 else 1
    packing = Packing(math.prod(chunks), variable.dtype, filters[-1] if filters else None, planes)
    storage = Storage(variable.shape, chunks, is_chunked, packing)
    return storage if math.prod(storage.counts) <= _MOST_CHUNKS else None


def _placed(found: Sequence[_Listed], storage: Storage) -> Places | None:
    """None unless every chunk is written, and where the list says."""
    # In its 1.10 format, HDF5 lists the chunks of a later unlimited dimension as if all lay along it.
    if len(found) != math.prod(storage.counts) or [one[0] for one in found] != storage.corners:
        return None
    _, masks, offsets, sizes = zip(*found, strict=True)
    # A writer may leave the chunks at the edges unfiltered, and say nothing of it.
    is_unpacked = storage.packing.codec and storage.packing.values * storage.dtype.itemsize in sizes
    return None if any(masks) or is_unpacked else list(zip(offsets, sizes, strict=True))


def places_of(dataset: h5d.DatasetID | None, storage: Storage) -> Places | None:
    if dataset is None:
        return None
    found: list[_Listed] = []
    try:
        if not storage.is_chunked:
            return [(offset, 1)] if (offset := dataset.get_offset()) else None
        dataset.chunk_iter(found.append)
    except OSError, RuntimeError:
        return None
    return _placed(sorted(found), storage)


def places_at(descriptor: int, address: int, storage: Storage) -> Places | None:
    """As ``places_of``, without opening the dataset, where its chunks' index is one leaf of a B-tree."""
    if not address or not storage.is_chunked:
        return [(address, 1)] if address else None
    entry, count = _leaf_entry(len(storage.shape)), math.prod(storage.counts)
    node = os.pread(descriptor, _LEAF_HEAD + count * entry.size, address)
    if (
        not node.startswith(_LEAF + count.to_bytes(2, "little"))
        or len(node) < _LEAF_HEAD + count * entry.size
    ):
        return None
    return _placed(
        [(one[2:-2], one[1], one[-1], one[0]) for one in entry.iter_unpack(node[_LEAF_HEAD:])], storage
    )


@cache
def _leaf_entry(rank: int) -> struct.Struct:
    """A chunk's length, the filters that it skipped, its corner with one more 0, and its address."""
    return struct.Struct(f"<II{rank + 2}Q")
