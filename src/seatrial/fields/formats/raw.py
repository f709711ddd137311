"""Arrays at known offsets in a file. No handle outlives a call, and the GIL is released meanwhile."""

from __future__ import annotations

import math
import mmap
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.formats.container import damaged

WINDOW_BYTES = 64 << 20


def read_into(path: Path, offset: int, out: NDArray[Any]) -> NDArray[Any]:
    """Fill a flat array with the bytes at ``offset``."""
    remaining = out.view(np.uint8)
    descriptor = os.open(path, os.O_RDONLY)
    try:
        while remaining.size:
            got = os.preadv(descriptor, [remaining.data], offset)
            if not got:
                raise damaged(path, "the file is truncated")
            remaining, offset = remaining[got:], offset + got
    finally:
        os.close(descriptor)
    return out


def write_at(descriptor: int, offset: int, values: NDArray[Any]) -> None:
    remaining = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    while remaining.size:
        written = os.pwrite(descriptor, remaining.data, offset)
        remaining, offset = remaining[written:], offset + written


def mapped(path: Path, length: int = 0) -> mmap.mmap:
    """The first ``length`` bytes, or all. To be dropped at once, so that resident memory does not grow."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ)


def _extent(array: NDArray[Any], strides: Sequence[int]) -> int:
    return array.itemsize + sum((size - 1) * step for size, step in zip(array.shape, strides, strict=True))


def _windows(array: NDArray[Any], offset: int, strides: Sequence[int]) -> Iterator[tuple[NDArray[Any], int]]:
    """Parts of an array that each lie within a window of the file, with their offsets."""
    if _extent(array, strides) <= WINDOW_BYTES:
        yield array, offset
        return
    axis = next(axis for axis, size in enumerate(array.shape) if size > 1)
    step = max(1, WINDOW_BYTES // strides[axis])
    for start in range(0, array.shape[axis], step):
        part = array[(*[slice(None)] * axis, slice(start, start + step))]
        yield from _windows(part, offset + start * strides[axis], strides)


def copy_strided(
    descriptor: int, offset: int, strides: Sequence[int], array: NDArray[Any], *, to_file: bool
) -> None:
    """Between ``array`` and the one in the file. Address space may be limited, so it maps only windows."""
    access = mmap.ACCESS_WRITE if to_file else mmap.ACCESS_READ
    for part, start in _windows(array, offset, strides):
        lead = start % mmap.ALLOCATIONGRANULARITY
        with mmap.mmap(descriptor, lead + _extent(part, strides), access=access, offset=start - lead) as data:
            if to_file:
                np.ndarray(part.shape, part.dtype, data, lead, strides)[...] = part
            else:
                part[...] = np.ndarray(part.shape, part.dtype, data, lead, strides)


def c_strides(shape: Sequence[int], width: int = 1) -> list[int]:
    return [width * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def read_strided(path: Path, offset: int, strides: Sequence[int], out: NDArray[Any]) -> NDArray[Any]:
    """Fill ``out`` with the array whose first value is at ``offset``; strides are in bytes."""
    steps = zip(out.shape, strides, out.strides, strict=True)
    if out.flags.c_contiguous and all(length == 1 or stored == own for length, stored, own in steps):
        read_into(path, offset, out.reshape(-1))
    elif out.size:
        with path.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size < offset + _extent(out, strides):
                raise damaged(path, "the file is truncated")
            copy_strided(file.fileno(), offset, strides, out, to_file=False)
    return out
