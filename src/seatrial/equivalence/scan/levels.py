"""Area-weighted sums of each level and of a few patches, in the field's own units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.regions import Places
from seatrial.equivalence.scan.round_off import RANGE_IN_SHIFTS
from seatrial.runtime.jit import kernel

# A conserved mean varies only by the round-off that it has gathered, far below its cells' range.
_CONSERVED = 1e-7
_SINGLE = 2 * float(np.finfo(np.float32).eps)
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


@partial(kernel, any_order=True)
def _add_by_run(
    values: NDArray[Any], rows: NDArray[Any], terms: NDArray[Any], runs: NDArray[Any], out: NDArray[Any]
) -> None:
    """Add weight x (value - origin) to ``out[member, patch]``. A run is its first position and its patch."""
    for k in range(rows.size):
        for run in range(runs.shape[1] - 1):
            start, stop = runs[0, run], runs[0, run + 1]
            member, weight, origin = values[rows[k], start:stop], terms[0, start:stop], terms[1, start:stop]
            total = 0.0
            for c in range(member.size):
                total += np.float64(member[c] - origin[c]) * weight[c] if weight[c] > 0 else 0.0
            out[k, runs[1, run]] += total


@dataclass(frozen=True)
class AreaSums:
    """Above each cell's lowest value. Cells where some member has no data are left out."""

    sums: Floats  # (level or patch, member)
    totals: Floats  # rows: the sums of 1, of that lowest value, and of round-off

    def __add__(self, other: AreaSums) -> AreaSums:
        return AreaSums(self.sums + other.sums, self.totals + other.totals)


def area_sums(
    values: NDArray[np.floating[Any]], rows: NDArray[np.intp], found: CellRanges, places: Places
) -> tuple[AreaSums, AreaSums]:
    """By level, and by broad patch."""
    weight = np.where(found.present == rows.size, places.weight, 0).astype(values.dtype)
    lowest, highest = (np.where(weight > 0, found.extremes[end], 0) for end in (0, 3))
    width, bound = highest - lowest, found.round_off.shift(lowest, highest)
    # Coarse storage biases only the cells that hardly vary. In the others it averages out.
    finest = replace(found.round_off, relative=min(found.round_off.relative, _SINGLE), stored=0.0)
    bound = (
        np.where(width <= RANGE_IN_SHIFTS * bound, bound, finest.shift(lowest, highest)) + _CONSERVED * width
    )
    parts = np.array([np.ones_like(weight), lowest, bound], values.dtype)
    terms, bare = np.array([weight, lowest]), np.array([weight, np.zeros_like(weight)])

    by_level = np.zeros((rows.size, places.levels)), np.zeros((3, places.levels))
    _add_by_level(values, rows, terms, places.level, places.level_stride, by_level[0])
    _add_by_level(parts, np.arange(3), bare, places.level, places.level_stride, by_level[1])
    by_patch = np.zeros((rows.size, places.broad_patches)), np.zeros((3, places.broad_patches))
    if places.broad_patches > 1:
        _add_by_run(values, rows, terms, places.broad_runs, by_patch[0])
        _add_by_run(parts, np.arange(3), bare, places.broad_runs, by_patch[1])
    else:
        by_patch = by_level[0].sum(axis=1, keepdims=True), by_level[1].sum(axis=1, keepdims=True)
    return AreaSums(by_level[0].T, by_level[1]), AreaSums(by_patch[0].T, by_patch[1])
