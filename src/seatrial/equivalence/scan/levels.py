"""Area-weighted sums of each level and region, in the field's own units."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.regions import Places, Regions
from seatrial.equivalence.scan.round_off import RANGE_IN_SHIFTS, shift_between
from seatrial.runtime.jit import tile, tile_kernel

# A conserved mean varies only by the round-off that it has gathered, far below its cells' range.
_CONSERVED = 1e-7
_SINGLE = 2 * float(np.finfo(np.float32).eps)
_STRIP = 64
_TOTALS = 3


@tile_kernel
def _add_up_areas(
    values: NDArray[Any],
    rows: NDArray[Any],
    cells: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    places: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    terms: NDArray[Any],
    above: NDArray[Any],
    by_level: NDArray[Any],
    by_region: NDArray[Any],
) -> None:
    """A column of the sums for each member, and then one for each of the totals."""
    (extremes, present, allowed), (level, region, weight) = cells, places
    members = max(rows.size, 0)
    for start in range(0, present.size, _STRIP):
        first, count = max(start, 0), min(_STRIP, present.size - start)
        for k in range(members):
            for c in range(count):
                above[k, c] = values[rows[k], first + c] - extremes[0, first + c]
        for c in range(count):
            at = first + c
            if (present[at] < members) | (weight[at] <= 0):
                continue
            low, high = extremes[0, at], extremes[3, at]
            bound = shift_between(low, high, terms[0], terms[1])
            # Coarse storage biases only the cells that hardly vary. In the others it averages out.
            if high - low > RANGE_IN_SHIFTS * bound:
                bound = shift_between(low, high, terms[2], terms[3])
            bound += terms[4] * (high - low)
            above[members, c], above[members + 1, c] = 1, low
            above[members + 2, c] = bound + (allowed[at] if allowed.size else 0.0)
            area, own_level, own_region = np.float64(weight[at]), np.uint32(level[at]), np.uint32(region[at])
            for k in range(len(above)):
                term = area * above[k, c]
                by_level[own_level, k] += term
                by_region[own_region, k] += term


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
    finest = replace(found.round_off, relative=min(found.round_off.relative, _SINGLE), stored=0.0)
    terms = np.array([*found.round_off.terms("f8"), *finest.terms("f8"), _CONSERVED], values.dtype)
    above = tile(-(-(rows.size + _TOTALS) // 4) * 4, _STRIP, values.dtype)  # whole vectors of them
    tables = np.zeros((places.levels, len(above))), np.zeros((places.regions, len(above)))
    cells = found.extremes, found.present, found.allowed
    _add_up_areas(values, rows, cells, (places.level, places.region, places.weight), terms, above, *tables)
    by_level, by_region = (
        AreaSums(one[:, : rows.size], one[:, rows.size :][:, :_TOTALS].T) for one in tables
    )
    return by_level, by_region
