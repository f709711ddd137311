"""Chosen cells of chosen members, copied side by side into a tile."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.runtime.jit import tile_kernel

_PIECE = 16


@tile_kernel
def fetch(values: NDArray[Any], rows: NDArray[Any], picked: NDArray[Any], into: NDArray[Any]) -> None:
    """Put ``values[rows][:, picked]`` at the left of ``into``. Its other columns may change.

    Wet cells come in runs, so they are copied in pieces, each over the surplus of the one before.
    """
    c = 0
    while c < picked.size:
        at, to = picked[c], np.uint32(c)
        length = 1
        while (length < _PIECE) & (c + length < picked.size) and picked[c + length] == at + length:
            length += 1
        if (length > 1) & (at + _PIECE <= values.shape[1]) & (c + _PIECE <= into.shape[1]):
            for k in range(rows.size):
                row = np.uint32(rows[k])
                for lane in range(_PIECE):
                    into[k, to + lane] = values[row, at + lane]
            c += length
        else:
            for k in range(rows.size):
                into[k, to] = values[np.uint32(rows[k]), at]
            c += 1
