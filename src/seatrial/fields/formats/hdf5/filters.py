"""HDF5's compression and shuffling, undone outside the library so that all cores can share the work."""

from __future__ import annotations

import bz2
import copy
import os
import threading
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import deflate
import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.formats.container import GIANT_CHUNK, damaged
from seatrial.fields.formats.raw import read_into

_PIECE = 1 << 18  # bytes
_MOST_PAUSED = 512
_FEW_VALUES = 512  # as in a time axis, which must not wait for a compiled loop
_DEFLATE = 1


def _zstandard(stored: Any, size: int) -> bytes:
    return zstd.ZstdDecompressor().decompress(stored, size + 1)


def _bzip2(stored: Any, size: int) -> bytes:
    return bz2.BZ2Decompressor().decompress(stored, size + 1)


# By HDF5's number for the filter. Each takes the stored bytes, and the size that they must unpack to.
CODECS: dict[int | None, Callable[[bytes, int], Any]] = {
    None: lambda stored, _: stored,
    _DEFLATE: deflate.zlib_decompress,
    307: _bzip2,
    32015: _zstandard,
}


class Packing(NamedTuple):
    values: int  # in a chunk
    dtype: np.dtype[Any]
    codec: int | None
    planes: int  # shuffling stores all first bytes, then all second bytes, and so on


class Chunk(NamedTuple):
    path: Path
    stamp: int  # tells a rewritten file from its predecessor
    offset: int
    stored_bytes: int
    packing: Packing

    def stored(self, start: int, most: int) -> NDArray[np.uint8]:
        return read_into(
            self.path, self.offset + start, np.empty(min(most, self.stored_bytes - start), np.uint8)
        )


class _Stream:
    """A position within a chunk's decompressed bytes."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk, self._inflater, self._consumed, self.position = chunk, zlib.decompressobj(), 0, 0

    def fork(self) -> _Stream:
        other = copy.copy(self)
        other._inflater = self._inflater.copy()
        return other

    def _next(self, most: int) -> bytes:
        stored = self._chunk.stored(self._consumed, _PIECE)
        data = self._inflater.decompress(stored.data, most)
        used = stored.size - len(self._inflater.unconsumed_tail)
        if not (data or used):
            raise zlib.error("the data ends early")
        self._consumed, self.position = self._consumed + used, self.position + len(data)
        return data

    def skip_to(self, position: int) -> None:
        while self.position < position:
            self._next(min(position - self.position, 16 * _PIECE))

    def fill(self, start: int, out: NDArray[np.uint8]) -> None:
        self.skip_to(start)
        while (done := self.position - start) < out.size:
            data = self._next(out.size - done)
            out[done : done + len(data)] = np.frombuffer(data, np.uint8)


_paused: dict[Chunk, list[_Stream]] = {}
_paused_lock = threading.Lock()


def _part_of_giant(chunk: Chunk, start: int, count: int) -> NDArray[np.uint8]:
    """Parts are asked for in rising order, so a paused stream for each plane saves starting again."""
    packing = chunk.packing
    width = packing.dtype.itemsize // packing.planes
    with _paused_lock:
        streams = _paused.pop(chunk, [])
    if streams and streams[0].position > start * width:
        streams = []
    planes = np.empty((packing.planes, count * width), np.uint8)
    for plane, out in enumerate(planes):
        if plane == len(streams):
            streams.append(streams[-1].fork() if streams else _Stream(chunk))
        streams[plane].fill((plane * packing.values + start) * width, out)
    if start + count < packing.values:
        with _paused_lock:
            _paused[chunk] = streams
            if len(_paused) > _MOST_PAUSED:
                del _paused[next(iter(_paused))]
    return planes


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (zlib.error, deflate.DeflateError, zstd.ZstdError, OSError, ValueError) as error:
        if isinstance(error, InputError) or getattr(error, "errno", None):  # not the codec's
            raise
        raise damaged(path, f"the file is damaged: its data cannot be decompressed ({error})") from error


def _unshuffled(planes: NDArray[np.uint8], start: int, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """(chunk, value) from (chunk, plane, byte)."""
    if planes.shape[1] == 1:
        return planes[:, 0].view(dtype)[:, start : start + count]
    out = np.empty((len(planes), count), dtype)
    if out.size <= _FEW_VALUES:
        out.view(np.uint8).reshape(*out.shape, -1)[:] = planes[..., start : start + count].swapaxes(1, 2)
    else:
        from seatrial.fields.reading.kernels import unshuffle

        planes.flags.writeable = False  # whatever made them, so that one compiled loop serves all
        unshuffle(planes, start, out.view(np.uint8))
    return out


def unpack_all(
    path: Path, places: list[list[int]], packing: Packing, start: int = 0, count: int | None = None
) -> NDArray[Any]:
    """(chunk, value) of the chunks at these offsets and lengths: all, or ``count`` from ``start``."""
    size, decompress = packing.values * packing.dtype.itemsize, CODECS[packing.codec]
    descriptor = os.open(path, os.O_RDONLY)
    try:
        with _naming_damage(path):
            data = [decompress(os.pread(descriptor, length, offset), size) for offset, length in places]
            if any(len(one) != size for one in data):
                raise ValueError("a chunk has the wrong length")
    finally:
        os.close(descriptor)
    planes = np.frombuffer(b"".join(data) if data[1:] else data[0], np.uint8)
    return _unshuffled(
        planes.reshape(len(data), packing.planes, -1), start, count or packing.values, packing.dtype
    )


def unpack(chunk: Chunk, start: int, count: int) -> NDArray[Any]:
    """``count`` of a chunk's values, from ``start`` on."""
    packing = chunk.packing
    if packing.codec != _DEFLATE or packing.values <= max(count, GIANT_CHUNK):
        return unpack_all(chunk.path, [[chunk.offset, chunk.stored_bytes]], packing, start, count)[0]
    with _naming_damage(chunk.path):
        planes = _part_of_giant(chunk, start, count)
    return _unshuffled(planes[None], 0, count, packing.dtype)[0]
