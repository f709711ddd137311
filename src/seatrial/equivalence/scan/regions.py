"""Where a cell lies: its level, its column, and its place in a hierarchy of compact patches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.ensemble import Columns, Field

# Finer regions than these add little to single cells, and their sums travel with every block.
_MOST_BANDS = 8
_MOST_REGIONS = 2048
_MOST_SUMS = 1 << 18  # regions x members
_FEWEST_COLUMNS = 8  # in a patch
# Patches that make one of the next scale: twice the width. Fewer would give nearly the same statistic again.
_MERGED = 4
_MOST_SAMPLED = 1024  # about so many columns tell which direction is widest
_BROAD_PATCHES = 16  # for single records and for relations between fields, which are many
_MOST_MAPPED = 1 << 17  # columns
_MOST_MAPPED_IN_ALL = 1 << 23


@dataclass(frozen=True)
class Places:
    """A block of a field. The arrays have one entry for each of its positions."""

    start: int
    levels: int  # of the whole field
    level_stride: int
    regions: int
    map_stride: int  # maps keep every so many columns
    level: NDArray[np.int32]
    column: NDArray[np.int32]
    region: NDArray[np.int32]
    weight: NDArray[np.float32]  # area, relative to the grid's mean
    patches: int
    broad_patches: int

    @cached_property
    def broad_region(self) -> NDArray[np.int32]:
        """As ``region``, with the patches merged into a few."""
        return self.region // np.int32(self.patches // self.broad_patches)


@dataclass(frozen=True, eq=False)
class Regions:
    """Bands of levels times patches. Patches 2k and 2k + 1 are the halves of one twice the size."""

    field: Field
    bands: int
    patches: int
    map_stride: int

    @classmethod
    def of(cls, field: Field, members: int, fields: int = 1) -> Regions:
        bands = min(field.levels, _MOST_BANDS)
        most = min(
            _MOST_REGIONS // bands, _MOST_SUMS // (members * bands), field.columns.size // _FEWEST_COLUMNS
        )
        map_stride = -(-field.columns.size // min(_MOST_MAPPED, max(_MOST_MAPPED_IN_ALL // fields, 1)))
        return cls(field, bands, 1 << max(most, 1).bit_length() - 1, map_stride)

    @property
    def broad_patches(self) -> int:
        return min(self.patches, _BROAD_PATCHES)

    @property
    def patch(self) -> NDArray[np.int32]:
        """Of each column."""
        return _bisect(self.field.columns, self.patches.bit_length() - 1)

    def band_levels(self, band: int) -> range:
        return range(*(-(-edge * self.field.levels // self.bands) for edge in (band, band + 1)))

    def scales(self, sums: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """(region, member) sums, each scale's patches four times the size of the last."""
        nested = sums.reshape(self.bands, self.patches, -1)
        while True:
            _, patches, members = nested.shape
            yield nested.reshape(-1, members)
            if patches == 1:
                return
            coarser = patches // _MERGED if patches >= _MERGED**2 else 1
            nested = nested.reshape(self.bands, coarser, -1, members).sum(axis=2)

    def locate(self, start: int, stop: int) -> Places:
        levels = self.field.levels
        stride = self.field.level_stride if levels > 1 else self.field.size
        position: NDArray[Any] = np.arange(
            start, stop, dtype=np.int32 if self.field.size < 2**31 else np.int64
        )
        layer = position // stride
        outer = layer // levels
        level = (layer - outer * levels).astype(np.int32, copy=False)
        column = (position + (outer - layer) * stride).astype(np.int32, copy=False)
        region = level * self.bands // levels * self.patches + self.patch.take(column)
        weight = area_weights(self.field.columns).take(column)
        return Places(
            start,
            levels,
            stride,
            self.bands * self.patches,
            self.map_stride,
            level,
            column,
            region,
            weight,
            self.patches,
            self.broad_patches,
        )


@lru_cache(maxsize=8)
def area_weights(columns: Columns) -> NDArray[np.float32]:
    if columns.area is None:
        return np.ones(columns.size, np.float32)
    area = np.where(np.isfinite(columns.area) & (columns.area > 0), columns.area, 0.0)
    return (area / area.mean() if area.any() else area + 1).astype(np.float32)


def _points(columns: Columns) -> NDArray[np.float32]:
    """Coordinates in which nearness is distance; the indices where the grid has no others."""
    if columns.x is None or columns.y is None:
        return np.indices(columns.shape or (1,), np.float32).reshape(-1, columns.size)
    x, y = np.nan_to_num(columns.x.astype(np.float32)), np.nan_to_num(columns.y.astype(np.float32))
    if not columns.on_sphere:
        return np.array([(axis - axis.min()) / (np.ptp(axis) or 1) for axis in (x, y)])
    x, y = np.radians(x), np.radians(y)
    return np.array([np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y)])


@lru_cache(maxsize=8)
def _bisect(columns: Columns, halvings: int) -> NDArray[np.int32]:
    """Halve the columns again and again across their widest direction. Tiles are parted first."""
    patch = np.zeros(columns.size, np.int32)
    points = _points(columns)
    parts = [np.arange(columns.size, dtype=np.int32)]
    tile_size = columns.size // (1 if columns.tile_numbers is None else columns.shape[0])
    for _ in range(halvings):
        halves = []
        for part in parts:
            if (tiles := part.size // tile_size) > 1:
                halves += np.split(part, [tiles // 2 * tile_size])
                continue
            sample = points[:, part[:: part.size // (2 * _MOST_SAMPLED) * 2 + 1]]
            along, half = points[np.ptp(sample, axis=1).argmax()].take(part), part.size // 2
            median = np.partition(along, half)[half]
            is_lower = along < median
            # Ties go by index, so that every machine draws the same patches.
            is_lower[np.flatnonzero(along == median)[: half - np.count_nonzero(is_lower)]] = True
            halves += [part.compress(is_lower), part.compress(~is_lower)]
        parts = halves
    for index, part in enumerate(parts):
        patch[part] = index
    return patch
