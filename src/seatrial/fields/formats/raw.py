"""Arrays at known offsets in a file. No handle outlives a call, and the GIL is released meanwhile."""

from __future__ import annotations

import math
import mmap
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.formats.container import damaged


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


def mapped(path: Path) -> mmap.mmap:
    """To be dropped at once, so that resident memory does not grow with the file."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def c_strides(shape: Sequence[int], width: int = 1) -> list[int]:
    return [width * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def read_strided(path: Path, offset: int, strides: Sequence[int], out: NDArray[Any]) -> NDArray[Any]:
    """Fill ``out`` with the array whose first value is at ``offset``; strides are in bytes."""
    steps = zip(out.shape, strides, out.strides, strict=True)
    if out.flags.c_contiguous and all(length == 1 or stored == own for length, stored, own in steps):
        read_into(path, offset, out.reshape(-1))
    elif out.size:
        with mapped(path) as data:
            out[...] = np.ndarray(out.shape, out.dtype, data, offset, strides)
    return out
