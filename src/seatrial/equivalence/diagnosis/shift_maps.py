"""A field's shifts, reduced to what a picture needs: its worst level, and its zonal means."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats, ShiftMap, ZonalMeans
from seatrial.equivalence.scan.cell_differences import Sheet
from seatrial.equivalence.scan.regions import Regions, area_weights
from seatrial.fields.ensemble import Columns
from seatrial.runtime.jit import kernel

_CHANCE = 2  # standard errors, within which a cell's shift counts for nothing in the choice of a level
_MOST_BANDS = 180


def shift_map(sheets: Sequence[Sheet], regions: Regions, control: int, test: int) -> ShiftMap | None:
    """None for a field of one column."""
    field, stride = regions.field, regions.map_stride
    if field.columns.size == 1:
        return None
    shifts = np.full((field.levels, -(-field.columns.size // stride)), np.nan, np.float32)
    for level, column, part in sheets:
        into = shifts[level : level + part.shape[0], column : column + part.shape[1]]
        np.fmax(into, part, out=into)
    chance = _CHANCE * math.sqrt(1 / control + 1 / test)
    # A cell that has moved and has no spread counts as much as the clearest other one.
    if np.isinf(shifts).any():
        largest = np.abs(shifts[np.isfinite(shifts)]).max(initial=10 * chance)
        np.clip(shifts, -largest, largest, out=shifts)
    edges, band, area = _bands(field.columns, stride)
    excess, zonal = np.zeros(field.levels), np.zeros((2, field.levels, band.max() + 1))
    _sum_up(shifts, chance, band, area, excess, zonal)
    level = int(np.lexsort((zonal[1].sum(axis=1), excess))[-1])
    with np.errstate(invalid="ignore"):
        means = (zonal[0] / zonal[1]).astype(np.float32)
    zonal_means = None if edges is None or field.levels == 1 else ZonalMeans(edges, means)
    return ShiftMap(level, stride, shifts[level].copy(), zonal_means)


@kernel
def _sum_up(
    shifts: NDArray[Any], chance: float, band: NDArray[Any], area: Floats, excess: Floats, zonal: Floats
) -> None:
    """By level, the squared shifts beyond chance; by level and band, area x shift, and area."""
    for column in range(shifts.shape[1]):
        for level in range(shifts.shape[0]):
            shift = shifts[level, column]
            if shift == shift:
                beyond = max(abs(shift) - chance, 0.0)
                excess[level] += beyond * beyond
                zonal[0, level, band[column]] += area[column] * shift
                zonal[1, level, band[column]] += area[column]


@lru_cache(maxsize=8)
def _bands(columns: Columns, stride: int) -> tuple[Floats | None, NDArray[np.intp], Floats]:
    """Their edges, and each mapped column's band and area. A grid's own rows are kept where it has few."""
    area = area_weights(columns)[::stride].astype(np.float64)
    y = np.zeros(area.size) if columns.y is None else columns.y[::stride]
    rows = np.unique(y[np.isfinite(y)])
    if rows.size < 2:
        return None, np.zeros(area.size, np.intp), area
    if rows.size <= min(_MOST_BANDS, y.size / 2):
        middles = (rows[1:] + rows[:-1]) / 2
        edges = np.concatenate([[2 * rows[0] - middles[0]], middles, [2 * rows[-1] - middles[-1]]])
    else:
        edges = np.linspace(rows[0], rows[-1], min(_MOST_BANDS, math.isqrt(y.size) // 2 + 2) + 1)
    return edges, np.searchsorted(edges[1:-1], y), area * np.isfinite(y)
