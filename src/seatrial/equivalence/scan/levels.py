"""Area-weighted sums of each level and region, in the field's own units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.regions import Places, Regions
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
    lanes: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Add weight x (value - origin) to ``out[member, level]``, along whichever axis is contiguous."""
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


@kernel
def _add_by_region(
    values: NDArray[Any], rows: NDArray[Any], terms: NDArray[Any], runs: NDArray[Any], sums: NDArray[Any]
) -> None:
    """Add weight x (value - origin). Each row of ``runs`` is a region, and the start and stop of some cells.

    Runs are short, so four members at a time keep the processor busy. ``sums`` has three spare columns.
    """
    weight, origin, last = terms[0], terms[1], rows.size - 1
    for k in range(0, rows.size, 4):
        first, second = values[rows[k]], values[rows[min(k + 1, last)]]
        third, fourth = values[rows[min(k + 2, last)]], values[rows[min(k + 3, last)]]
        for run in range(len(runs)):
            one = two = three = four = 0.0
            for c in range(runs[run, 1], runs[run, 2]):
                area = np.float64(weight[c])
                one += area * (first[c] - origin[c])
                two += area * (second[c] - origin[c])
                three += area * (third[c] - origin[c])
                four += area * (fourth[c] - origin[c])
            into = sums[runs[run, 0]]
            into[k] += one
            into[k + 1] += two
            into[k + 2] += three
            into[k + 3] += four


def _runs(region: NDArray[np.int32], counts: NDArray[np.bool_]) -> NDArray[np.uint64]:
    region = np.where(counts, region, -1)
    starts = np.flatnonzero(np.append(True, region[1:] != region[:-1]))
    runs = np.column_stack([region[starts], starts, np.append(starts[1:], region.size)])
    return runs[runs[:, 0] >= 0].astype(np.uint64)


@dataclass(frozen=True)
class AreaSums:
    """Above each cell's lowest value. Cells where some member has no data are left out."""

    sums: Floats  # (level or region, member)
    totals: Floats  # rows: the sums of 1, of that lowest value, and of round-off

    def __add__(self, other: AreaSums) -> AreaSums:
        return AreaSums(self.sums + other.sums, self.totals + other.totals)

    def in_broad_patches(self, regions: Regions) -> AreaSums:
        """From sums by region."""
        nested = (regions.bands, regions.broad_patches, regions.patches // regions.broad_patches, -1)
        sums, totals = (part.reshape(nested).sum(axis=(0, 2)) for part in (self.sums, self.totals.T))
        return AreaSums(sums, totals.T)


def area_sums(
    values: NDArray[np.floating[Any]], rows: NDArray[np.intp], found: CellRanges, places: Places
) -> tuple[AreaSums, AreaSums]:
    """By level, and by region."""
    weight = np.where(found.present == rows.size, places.weight, 0).astype(values.dtype)
    lowest, highest = (np.where(weight > 0, found.extremes[end], 0) for end in (0, 3))
    width, bound = highest - lowest, found.round_off.shift(lowest, highest)
    # Coarse storage biases only the cells that hardly vary. In the others it averages out.
    finest = replace(found.round_off, relative=min(found.round_off.relative, _SINGLE), stored=0.0)
    bound = (
        np.where(width <= RANGE_IN_SHIFTS * bound, bound, finest.shift(lowest, highest)) + _CONSERVED * width
    )
    if found.allowed.size:
        bound = bound + found.allowed
    parts = np.array([np.ones_like(weight), lowest, bound], values.dtype)
    terms, bare = np.array([weight, lowest]), np.array([weight, np.zeros_like(weight)])

    by_level = np.zeros((rows.size, places.levels)), np.zeros((3, places.levels))
    _add_by_level(values, rows, terms, places.level, places.level_stride, np.empty(_LANES), by_level[0])
    _add_by_level(parts, np.arange(3), bare, places.level, places.level_stride, np.empty(_LANES), by_level[1])
    by_region = np.zeros((places.regions, rows.size + 3)), np.zeros((places.regions, 4))
    runs = _runs(places.region, weight > 0)
    _add_by_region(values, rows, terms, runs, by_region[0])
    _add_by_region(parts, np.arange(3), bare, runs, by_region[1])
    return AreaSums(by_level[0].T, by_level[1]), AreaSums(by_region[0][:, : rows.size], by_region[1][:, :3].T)
