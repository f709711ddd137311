"""Where a NetCDF-4 variable's chunks lie, and their values read from there.

The NetCDF library serves one thread at a time, and takes long to open a file with many variables.
HDF5 is asked only for addresses, so no file has to stay open and threads read side by side.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from h5py import h5d, h5f, h5g, h5t, h5z
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, tiles, within
from seatrial.fields.formats.container import LIBRARY_LOCK, Variable
from seatrial.fields.formats.deflate import Chunk, inflate
from seatrial.fields.formats.plain_hdf5 import stored_dataset
from seatrial.fields.formats.raw import c_strides, read_into, read_strided

_KNOWN_FILTERS: tuple[list[int], ...] = ([], [h5z.FILTER_DEFLATE], [h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE])
_MOST_CHUNKS = 1 << 18


@dataclass(frozen=True, eq=False)
class ChunkMap:
    path: Path
    stamp: int
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype[Any]
    filters: int  # none, deflate, or shuffle and deflate
    places: NDArray[np.int64]  # the offset and length of each chunk

    @cached_property
    def _runs(self) -> tuple[int, int]:
        """Values in a chunk, and in a row of chunks, where every chunk is a flat range of the variable."""
        axis = next((axis for axis, length in enumerate(self.chunks) if length > 1), len(self.chunks))
        return math.prod(self.chunks), math.prod(self.shape[axis:])

    def span(self, start: int, count: int) -> NDArray[Any]:
        """Only for uncompressed chunks that are flat ranges."""
        (in_chunk, in_row), offsets = self._runs, self.places.reshape(-1, 2)[:, 0]
        out, done = np.empty(count, self.dtype), 0
        while done < count:
            row, along = divmod(start + done, in_row)
            chunk, inside = divmod(along, in_chunk)
            part = out[done : done + min(in_chunk - inside, in_row - along)]
            offset = int(offsets[row * -(-in_row // in_chunk) + chunk])
            done += read_into(self.path, offset + inside * out.itemsize, part).size
        return out

    def read(self, box: Box) -> NDArray[Any]:
        out = np.empty(box_shape(box), self.dtype)
        steps, strides = c_strides(self.chunks), c_strides(self.chunks, out.itemsize)
        for part in tiles(box, self.chunks):
            corner = [divmod(side.start, length) for side, length in zip(part, self.chunks, strict=True)]
            offset, length = self.places[tuple(index for index, _ in corner)].tolist()
            first = sum(inside * step for (_, inside), step in zip(corner, steps, strict=True))
            target = out[within(part, box)] if box else out
            if not self.filters:
                read_strided(self.path, offset + first * out.itemsize, strides, target)
                continue
            planes = out.itemsize if self.filters == 2 else 1
            chunk = Chunk(self.path, self.stamp, offset, length, math.prod(self.chunks), self.dtype, planes)
            count = 1 + sum((size - 1) * step for size, step in zip(target.shape, steps, strict=True))
            values = np.ndarray(target.shape, self.dtype, inflate(chunk, first, count), 0, strides)
            if target.shape == out.shape:
                return values
            target[...] = values
        return out


def _places(dataset: Any, shape: tuple[int, ...], chunks: tuple[int, ...]) -> NDArray[np.int64] | None:
    counts = [-(-length // chunk) for length, chunk in zip(shape, chunks, strict=True)]
    if math.prod(counts) > _MOST_CHUNKS or not hasattr(dataset, "chunk_iter"):
        return None
    places = np.zeros((*counts, 2), np.int64)

    def note(info: Any) -> None:
        if not info.filter_mask:
            index = tuple(at // chunk for at, chunk in zip(info.chunk_offset, chunks, strict=True))
            places[index] = info.byte_offset, info.size

    try:
        dataset.chunk_iter(note)
    except IndexError:
        # In its 1.10 format, HDF5 lists the chunks of a later unlimited dimension as if all lay along it.
        # Unless that is true, some fall beyond the end or leave places empty, and the list is not used.
        return None
    return places


def _is_stored_as(dataset: Any, dtype: np.dtype[Any]) -> bool:
    """HDF5 also has numbers with spare bits or an unusual layout, which it converts as it reads."""
    stored = dataset.get_type()
    if stored.get_class() == h5t.ENUM:
        stored = stored.get_super()
    if dtype.kind == "S":
        return bool(stored.dtype == dtype)
    return dtype.kind in "fiu" and bool(stored == h5t.py_create(dtype))


@lru_cache(maxsize=1 << 13)
def chunk_map(path: Path, stamp: int, variable: Variable) -> ChunkMap | None:
    """None for what is better left to the library, such as other filters, and chunks never written."""
    with LIBRARY_LOCK:
        try:
            file = h5f.open(bytes(path), h5f.ACC_RDONLY)
        except OSError:
            return None
        try:
            # Versions of HDF5 disagree on whether addresses count a user block.
            if file.get_create_plist().get_userblock():
                return None
            dataset = stored_dataset(h5g.open(file, b"/"), variable.name)
            shape, layout = dataset.shape, dataset.get_create_plist()
            filters = [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
            if (
                shape != variable.shape
                or filters not in _KNOWN_FILTERS
                or not _is_stored_as(dataset, variable.dtype)
            ):
                return None
            if dataset.fileno != file.fileno:  # a link into another file
                return None
            is_chunked = layout.get_layout() == h5d.CHUNKED
            chunks = layout.get_chunk() if is_chunked else shape
            if is_chunked:
                places = _places(dataset, shape, chunks)
            else:
                places = np.array([dataset.get_offset() or 0, 1]).reshape((1,) * len(shape) + (2,))
            if places is None or not places.all():
                return None
            if filters and (places[..., 1] == math.prod(chunks) * variable.dtype.itemsize).any():
                return None  # a writer may leave the chunks at the edges unfiltered
            return ChunkMap(path, stamp, shape, chunks, variable.dtype, len(filters), places)
        except KeyError, OSError, RuntimeError:
            return None
        finally:
            file.close()
