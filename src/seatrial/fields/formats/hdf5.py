"""Where a NetCDF-4 variable's chunks lie, and their values read from there.

The NetCDF library serves one thread at a time, and takes long to open a file with many variables.
HDF5 is asked only for addresses, so no file has to stay open and threads read side by side.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from h5py import h5d, h5t, h5z
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, tiles, within
from seatrial.fields.formats.container import Variable
from seatrial.fields.formats.filters import CODECS, Chunk, unpack
from seatrial.fields.formats.plain_hdf5 import stored_dataset
from seatrial.fields.formats.raw import c_strides, read_into, read_strided

_MOST_CHUNKS = 1 << 20


@dataclass(frozen=True)
class Storage:
    """How a variable is cut up and packed."""

    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype[Any]
    is_chunked: bool
    codec: int | None
    planes: int  # a value's bytes if they are shuffled, else 1

    @cached_property
    def counts(self) -> list[int]:
        return [-(-length // chunk) for length, chunk in zip(self.shape, self.chunks, strict=True)]

    @cached_property
    def chunk_values(self) -> int:
        return math.prod(self.chunks)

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
    places: NDArray[np.int64]  # the offset and length of each chunk, in C order

    def span(self, start: int, count: int) -> NDArray[Any]:
        """Only for uncompressed chunks that are flat ranges."""
        storage, in_chunk = self.storage, self.storage.chunk_values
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
        dtype = storage.dtype
        if storage.codec is None:
            return read_strided(
                self.path, offset + first * dtype.itemsize, storage.strides, np.empty(shape, dtype)
            )
        packed = Chunk(
            self.path, self.stamp, offset, length, storage.chunk_values, dtype, storage.planes, storage.codec
        )
        return np.ndarray(shape, dtype, unpack(packed, first, reach), 0, storage.strides)

    def read(self, box: Box) -> NDArray[Any]:
        shape, locate = box_shape(box), self.storage.locate
        if all(shape) and (place := locate(box)):
            return self._within_chunk(shape, *place)
        out = np.empty(shape, self.storage.dtype)
        for part in tiles(box, self.storage.chunks) if out.size else ():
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
    filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
    if filters and (filters[-1] not in CODECS or filters[:-1] not in ([], [h5z.FILTER_SHUFFLE])):
        return None
    is_chunked = layout.get_layout() == h5d.CHUNKED
    chunks = layout.get_chunk() if is_chunked else variable.shape
    planes = variable.dtype.itemsize if len(filters) == 2 else 1
    storage = Storage(
        variable.shape, chunks, variable.dtype, is_chunked, filters[-1] if filters else None, planes
    )
    return storage if math.prod(storage.counts) <= _MOST_CHUNKS else None


def _chunk_places(dataset: Any, storage: Storage) -> NDArray[np.int64] | None:
    found: list[Any] = []
    dataset.chunk_iter(found.append)
    if len(found) != math.prod(storage.counts):
        return None
    corners, masks, offsets, sizes = zip(*found, strict=True)
    # A writer may leave the chunks at the edges unfiltered, and say nothing of it.
    if any(masks) or (storage.codec and storage.chunk_values * storage.dtype.itemsize in sizes):
        return None
    if len(found) == 1:
        return None if any(corners[0]) else np.array([[offsets[0], sizes[0]]])
    # In its 1.10 format, HDF5 lists the chunks of a later unlimited dimension as if all lay along it.
    # Unless that is true, some fall beyond the end or leave places empty, and the list is not used.
    indices = np.array(corners) // storage.chunks
    if (indices >= storage.counts).any():
        return None
    places = np.zeros((len(found), 2), np.int64)
    places[indices @ c_strides(storage.counts)] = np.transpose([offsets, sizes])
    return places if places.all() else None


def places_of(dataset: Any, storage: Storage) -> NDArray[np.int64] | None:
    """None unless every chunk is written, and where HDF5 says."""
    if dataset is None or not hasattr(dataset, "chunk_iter"):
        return None
    try:
        if storage.is_chunked:
            return _chunk_places(dataset, storage)
        return np.array([[offset, 1]]) if (offset := dataset.get_offset()) else None
    except OSError, RuntimeError:
        return None
