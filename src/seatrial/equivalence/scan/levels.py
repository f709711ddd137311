"""Area-weighted sums of each level, in the field's own units."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.regions import Places
from seatrial.runtime.jit import kernel

# A conserved mean varies only by the round-off that it has gathered, far below its cells' range.
_CONSERVED = 1e-7
_LANES = 256


@kernel
def _add_by_level(
    values: NDArray[Any],
    rows: NDArray[Any],
    terms: NDArray[Any],
    level: NDArray[Any],
    stride: int,
    out: NDArray[Any],
) -> None:
    """Add weight x (value - origin) to ``out[member, level]``, along whichever axis is contiguous."""
    lanes = np.empty(_LANES)
    for k in range(rows.size):
        start = 0
        while start < level.size:
            first = level[start]
            if stride == 1:
                stop = min(start + out.shape[1] - first, level.size)
                into = out[k, first:]
            else:
                stop = min(start + _LANES, level.size)
                if stride < _LANES or level[stop - 1] != first:
                    stop = start + 1
                    while stop < min(start + _LANES, level.size) and level[stop] == first:
                        stop += 1
                into = lanes
            member, weight, origin = values[rows[k], start:stop], terms[0, start:stop], terms[1, start:stop]
            if stride > 1 and (start == 0 or level[start - 1] != first):
                for c in range(_LANES):
                    lanes[c] = 0
            for c in range(member.size):
                term = np.float64(member[c] - origin[c]) * weight[c]
                into[c] += term if weight[c] > 0 else 0.0
            if stride > 1 and (stop == level.size or level[stop] != first):
                for c in range(min(stride, _LANES)):
                    out[k, first] += lanes[c]
            start = stop


def level_sums(
    values: NDArray[np.floating[Any]], rows: NDArray[np.intp], found: CellRanges, places: Places
) -> tuple[Floats, Floats]:
    """Levels x members sums above each cell's lowest value; and the sums of 1, that value, and round-off.

    Cells where some member has no data are left out.
    """
    weight = np.where(found.present == rows.size, places.weight, 0).astype(values.dtype)
    lowest, highest = (np.where(weight > 0, found.extremes[end], 0) for end in (0, 3))
    sums = np.zeros((rows.size, places.levels))
    _add_by_level(values, rows, np.array([weight, lowest]), places.level, places.level_stride, sums)
    round_off = found.floor * np.maximum(np.abs(lowest), np.abs(highest)) + _CONSERVED * (highest - lowest)
    if found.step:  # packing biases only the cells that hardly vary
        round_off += found.step * (highest - lowest <= found.round_off(lowest, highest))
    totals = np.zeros((3, places.levels))
    parts, zero = np.array([np.ones_like(weight), lowest, round_off]), np.zeros_like(weight)
    _add_by_level(parts, np.arange(3), np.array([weight, zero]), places.level, places.level_stride, totals)
    return sums.T, totals
