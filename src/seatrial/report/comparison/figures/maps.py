"""Any horizontal grid as a picture: each pixel shows the column that lies nearest, or land."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.ensemble import Columns

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

NO_COLUMN = -1

_PIXELS = 400  # along the longer side
_MOST_POINTS = 100_000
_GLOBAL_GAP = 30.0  # degrees of longitude; a grid with no wider gap goes round the globe


@dataclass(frozen=True)
class Raster:
    """``positions[row, column]`` indexes the mapped values. Row 0 is the southern edge."""

    positions: Indices
    extent: tuple[float, float, float, float]  # west, east, south, north
    x_label: str
    y_label: str

    @property
    def aspect(self) -> float:
        return self.positions.shape[0] / self.positions.shape[1]

    def paint(self, values: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
        return np.where(self.positions == NO_COLUMN, np.nan, values[self.positions])


@dataclass(frozen=True)
class _Frame:
    """The pixels' edges."""

    x: Floats
    y: Floats

    def centres(self) -> tuple[Floats, Floats]:
        return (self.x[1:] + self.x[:-1]) / 2, (self.y[1:] + self.y[:-1]) / 2


def _unwrapped(longitudes: Floats) -> tuple[Floats, bool]:
    """Longitudes in one piece, and whether they go round the globe."""
    ring = np.unique(longitudes[np.isfinite(longitudes)] % 360)
    gaps = np.diff(ring, append=ring[0] + 360)
    is_global = bool(gaps.max() <= _GLOBAL_GAP)
    if is_global:
        west = -180.0 if np.nanmin(longitudes) < -1 else 0.0
    else:
        west = (ring[gaps.argmax()] + gaps.max() / 2) % 360
        west -= 360 * (west + gaps.max() / 2 >= 180)
    return (longitudes - west) % 360 + west, is_global


def _span(values: Floats, steps: float) -> tuple[float, float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = (high - low) / (2 * max(steps - 1, 1)) or 0.5
    return low - margin, high + margin


def _frame(across: tuple[float, float], up: tuple[float, float]) -> _Frame:
    # A channel or a section is stretched until it can be read.
    aspect = min(max((up[1] - up[0]) / (across[1] - across[0]), 0.35), 1.25)
    width = round(_PIXELS / max(aspect, 1))
    return _Frame(np.linspace(*across, width + 1), np.linspace(*up, round(width * aspect) + 1))


def _nearest_along(axis: Floats, wanted: Floats, period: float = 0.0) -> Indices:
    distance = abs(wanted[:, None] - axis)
    return (np.minimum(distance, period - distance) if period else distance).argmin(axis=1)


def _points(x: Floats, y: Floats, on_sphere: bool) -> Floats:
    if not on_sphere:
        return np.stack([x, y], axis=-1)
    lon, lat = np.radians(x), np.radians(y)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def _nearest_point(points: Floats, pixels: Floats, *, whole_mesh: bool) -> Indices:
    """An ocean mesh has no cells on land, so land is wherever the nearest cell is too far away."""
    from scipy.ndimage import binary_propagation
    from scipy.spatial import KDTree

    points, first = np.unique(points, axis=0, return_index=True)  # halos and folds repeat points
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    distance, nearest = tree.query(pixels)
    second, fourth, eighth = tree.query(points, [3, 5, 9])[0].T  # neighbours; a point is its own nearest
    hole, edge = (0.95 * fourth, 0.62 * second) if whole_mesh else (2.0 * eighth, 1.2 * eighth)
    # Land spreads from clear holes to the cells' edges, so the corners of uneven cells stay sea.
    is_land = binary_propagation(distance > hole[nearest], mask=distance > edge[nearest])
    return np.where(is_land, NO_COLUMN, first[nearest])


def _sample(columns: Columns, stride: int) -> Indices:
    """The columns to search among."""
    if len(columns.shape) != 2:
        return np.arange(0, columns.size, stride * math.ceil(columns.size / stride / _MOST_POINTS))
    step = math.ceil(math.sqrt(columns.size / _MOST_POINTS))
    return np.arange(columns.size).reshape(columns.shape)[::step, ::step].ravel()


def _by_index(columns: Columns, stride: int) -> Raster:
    width = columns.shape[-1]
    height = columns.size // width
    frame = _frame((-0.5, width - 0.5), (-0.5, height - 0.5))
    across, up = (np.rint(centres).astype(np.intp) for centres in frame.centres())
    labels = f"{columns.dims[-1]} (index)", f"{', '.join(columns.dims[:-1])} (index)"
    return Raster((up[:, None] * width + across) // stride, (-0.5, width - 0.5, -0.5, height - 0.5), *labels)


def _regular_axes(columns: Columns, x: Floats, y: Floats) -> tuple[Indices, Indices] | None:
    """The columns of one row and of one meridian, if x and y each follow one dimension."""
    if len(columns.shape) == 2:
        grid = np.arange(columns.size).reshape(columns.shape)
        for turned in (grid, grid.T):
            if (x[turned] == x[turned[:1]]).all() and (y[turned] == y[turned[:, :1]]).all():
                return turned[0], turned[:, 0]
    return None


@lru_cache(maxsize=4)
def rasterise(columns: Columns, stride: int = 1) -> Raster | None:
    """Pixels for values at every ``stride``-th column. None where the columns form no surface."""
    x, y = columns.x, columns.y
    if x is None or y is None or not (np.isfinite(x) & np.isfinite(y)).any():
        return _by_index(columns, stride) if sum(size > 1 for size in columns.shape) > 1 else None
    if np.nanmin(x) == np.nanmax(x) or np.nanmin(y) == np.nanmax(y):
        return None
    x, is_global = _unwrapped(x) if columns.on_sphere else (x, False)
    axes = _regular_axes(columns, x, y)
    steps = [math.sqrt(columns.size)] * 2 if axes is None else [axis.size for axis in axes]
    across, up = _span(x, steps[0]), _span(y, steps[1])
    if is_global:
        across = (-180.0, 180.0) if np.nanmin(x) < 0 else (0.0, 360.0)
    if columns.on_sphere:
        up = (-90.0, 90.0) if is_global and axes is None and up[1] - up[0] > 150 else up
        up = max(up[0], -90.0), min(up[1], 90.0)
    pixel_x, pixel_y = _frame(across, up).centres()
    if axes is not None:
        row, meridian = axes
        east = row[_nearest_along(x[row], pixel_x, 360.0 * is_global)]
        found = meridian[_nearest_along(y[meridian], pixel_y)][:, None] + east
    else:
        sample = _sample(columns, stride)
        sample = sample[np.isfinite(x[sample]) & np.isfinite(y[sample])]
        nearest = _nearest_point(
            _points(x[sample], y[sample], columns.on_sphere),
            _points(*np.meshgrid(pixel_x, pixel_y), on_sphere=columns.on_sphere),
            whole_mesh=len(columns.shape) == 1 and sample.size == columns.size,
        )
        found = np.where(nearest == NO_COLUMN, NO_COLUMN, sample[nearest])
    labels = ("longitude (°E)", "latitude (°N)") if columns.on_sphere else (columns.x_label, columns.y_label)
    return Raster(found // stride, (*across, *up), labels[0] or "x", labels[1] or "y")
