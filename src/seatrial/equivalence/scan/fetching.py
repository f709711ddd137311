"""Chosen cells of chosen members, copied side by side into a tile."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.lanes import PIECE, copy_piece, prefetch
from seatrial.runtime.jit import kernel


@kernel
def fetch(
    values: NDArray[Any], rows: NDArray[Any], picked: NDArray[Any], pieces: NDArray[Any], into: NDArray[Any]
) -> None:
    """Put ``values[rows][:, picked]`` at the left of ``into``, which needs one spare row.

    Wet cells come in runs, so they are copied in pieces, each over the surplus of the one before. The
    processor cannot follow so many members at once, and is told what comes next. ``pieces`` is scratch.
    """
    count, end = 0, 0
    for c in range(picked.size):
        if c == end or picked[c] != picked[c - 1] + 1:
            pieces[count], end = c, c + PIECE
            count += 1
    first, last = int(np.intp(picked[0])), int(np.intp(picked[-1]))
    is_in_runs = 3 * count < picked.size and last + PIECE <= values.shape[1]
    line = 64 // values.itemsize
    lines = min(last - first, 4 * picked.size) // line + 1
    for k in range(rows.size):
        row = rows[k]
        for ahead in range(lines):
            prefetch(values, row, last + (ahead + 1) * line)
        if is_in_runs:
            for piece in range(count):
                at = np.uint32(pieces[piece])
                copy_piece(values, row, picked[at], into, k, at)
        else:
            for c in range(picked.size):
                into[k, c] = values[row, picked[c]]
