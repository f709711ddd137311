"""Where a field differs, which way and by how much."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.diagnosis.shift_maps import shift_map
from seatrial.equivalence.findings import ColumnMap, FieldChange, Floats, Profile, Shift
from seatrial.equivalence.scan.cell_differences import CellDifferences
from seatrial.equivalence.scan.levels import AreaSums
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.scores import Sums
from seatrial.fields.ensemble import Columns, Field

_NAMED = 3  # levels and regions
# Of explained over unexplained variance. Regions without spread would otherwise all be infinitely prominent.
_LARGEST_RATIO = 1e4
_AS_CLEAR = 0.25  # share of the best prominence


def _difference_and_deviation(means: NDArray[Any], control: int) -> tuple[Floats, Floats]:
    """Along the last axis: test less control, and the standard deviation within the ensembles."""
    sides = means[..., :control], means[..., control:]
    before, after = (side.sum(axis=-1, keepdims=True) / side.shape[-1] for side in sides)
    anomalies = np.concatenate([sides[0] - before, sides[1] - after], axis=-1)
    return (after - before)[..., 0], np.sqrt(np.vecdot(anomalies, anomalies) / (means.shape[-1] - 2))


def _largest(deviations: Floats, differences: Floats) -> list[int]:
    order = np.lexsort((-np.abs(differences), -np.abs(deviations)))[:_NAMED]
    return [int(index) for index in order if not np.isnan(deviations[index])]


def describe_change(sums: Sums, by_cell: CellDifferences, regions: Regions, control: int) -> FieldChange:
    field = regions.field
    area, lowest, _ = sums.level_totals
    with np.errstate(all="ignore"):
        means = sums.levels.sum(axis=0) / area.sum()
        difference, deviation = _difference_and_deviation(means, control)
        by_level, level_deviation = _difference_and_deviation(sums.levels / area[:, None], control)
        level_shifts = by_level / level_deviation
        deviations = float(difference / deviation) if sums.has_global_signal else math.nan
        return FieldChange(
            global_mean=Shift("global mean", float(difference), deviations),
            global_deviation=float(deviation),
            control_means=means[:control],
            test_means=means[control:],
            offset=float(lowest.sum() / area.sum()),
            spread_ratio=_spread_ratio(by_cell, control, means.size - control),
            levels=[
                Shift(level_name(field, level), float(by_level[level]), float(level_shifts[level]))
                for level in (_largest(level_shifts, by_level) if field.levels > 1 else ())
            ],
            regions=list(_worst_regions(sums.areas, by_cell, regions, control)),
            cells=[
                Shift(_cell_name(field, int(position)), float(shift), float(deviations))
                for position, shift, deviations in (by_cell.worst.T if field.size > 1 else ())
            ],
            profile=Profile(by_level, level_deviation, by_cell.levels[1] / by_cell.levels[0]),
            map=_map(by_cell, regions.map_stride) if field.columns.size > 1 else None,
            shift_map=shift_map(by_cell.sheets, regions, control, means.size - control),
        )


def _map(by_cell: CellDifferences, stride: int) -> ColumnMap:
    cells, rejecting, whole, total = by_cell.columns
    return ColumnMap(stride, total / whole, rejecting / cells)


def _spread_ratio(by_cell: CellDifferences, control: int, test: int) -> float:
    total, cells = by_cell.log_variance_ratio
    if not cells:
        return math.nan

    return math.exp((total / cells - half_digamma(test - 1) + half_digamma(control - 1)) / 2)


def half_digamma(freedom: int) -> float:
    """digamma(freedom / 2): the mean log of half a chi-square.

    At whole and half numbers it is this finite sum. Importing SciPy's would add 0.1 s to every comparison.
    """
    first = -np.euler_gamma - math.log(4) * (freedom % 2)
    return first + math.fsum(2 / k for k in range(freedom - 2, 0, -2))


def _region_shifts(sums: Floats, totals: Floats, control: int) -> tuple[Floats, Floats]:
    """Of the regions' area-weighted means, in the field's units and in their standard deviations."""
    area, evidence = totals.T
    difference, deviation = _difference_and_deviation(sums / area[:, None], control)
    return difference, np.where(evidence > 0, difference / deviation, np.nan)


def _worst_difference(differences: Floats, deviations: Floats) -> float:
    return next((abs(differences[index]) for index in _largest(deviations, differences)), 0.0)


def _worst_regions(
    areas: AreaSums, by_cell: CellDifferences, regions: Regions, control: int
) -> Iterator[Shift]:
    """At the scale where the change stands out most, allowing for the number of regions there."""
    if regions.patches == 1:
        return
    members = areas.sums.shape[1]
    counts = np.column_stack([areas.totals[0], by_cell.regions])
    nested = zip(regions.scales(areas.sums), regions.scales(counts), strict=True)
    scales = [_region_shifts(sums, totals, control) for sums, totals in nested if len(sums) > regions.bands]

    def prominence(shifts: Floats) -> float:
        t_squared = np.fmax.reduce(shifts**2, initial=0) * control * (members - control) / members
        return (members - 2) / 2 * math.log1p(min(t_squared / (members - 2), _LARGEST_RATIO)) - math.log(
            shifts.size
        )

    # A spread is known only roughly. Of the scales that are about as clear, the least diluted is named.
    prominences = [prominence(deviations) for _, deviations in scales]
    least = max(prominences) - _AS_CLEAR * abs(max(prominences))
    clear = [scale for scale, own in zip(scales, prominences, strict=True) if own >= least]
    differences, deviations = max(clear, key=lambda scale: _worst_difference(*scale))
    patches = deviations.size // regions.bands
    merged = regions.patches // patches
    field = regions.field
    for index in _largest(deviations, differences):
        band, patch = divmod(index, patches)
        name = _patch_name(field.columns, (regions.patch // merged == patch).nonzero()[0])
        if field.levels > 1:
            levels = regions.band_levels(band)
            name += f", levels {levels[0]}-{levels[-1]}" if len(levels) > 1 else f", level {levels[0]}"
        yield Shift(name, float(differences[index]), float(deviations[index]))


def level_name(field: Field, level: int) -> str:
    if field.level_values is None:
        return f"level {level}"
    return f"level {level} ({f'{field.level_values[level]:.4g} {field.level_units}'.strip()})"


def _globe_position(longitude: float, latitude: float) -> str:
    east = (longitude + 180) % 360 - 180
    return f"{abs(latitude):.1f}°{'NS'[latitude < 0]} {abs(east):.1f}°{'EW'[east < 0]}"


def _patch_name(columns: Columns, members: NDArray[np.intp]) -> str:
    indices = dict(zip(columns.dims, np.unravel_index(members, columns.shape), strict=True))
    if (numbers := columns.tile_numbers) is None:
        return _place_name(columns, members, indices)
    tiles = numbers[np.unique(indices.pop(columns.dims[0]))]
    named = f"tile {tiles[0]:g}" if tiles.size == 1 else f"tiles {tiles[0]:g}-{tiles[-1]:g}"
    return f"{named}, {_place_name(columns, members, indices)}".removesuffix(", ")


def _place_name(columns: Columns, members: NDArray[np.intp], indices: dict[str, NDArray[np.intp]]) -> str:
    if columns.x is None or columns.y is None:
        return ", ".join(f"{dim} {i.min()}-{i.max()}" for dim, i in indices.items())
    x, y = columns.x[members], columns.y[members]
    if not columns.on_sphere:
        return f"x {x.min():.4g} to {x.max():.4g}, y {y.min():.4g} to {y.max():.4g}"
    longitude = float(np.angle(np.nansum(np.exp(1j * np.radians(x))), deg=True))
    return f"around {_globe_position(longitude, float(np.nansum(y)) / y.size)}"


def _cell_name(field: Field, position: int) -> str:
    indices = dict(zip(field.dims, np.unravel_index(position, field.shape), strict=True))
    columns, words = field.columns, {dim: f"{dim}={index}" for dim, index in indices.items()}
    if (numbers := columns.tile_numbers) is not None:
        words[columns.dims[0]] = f"tile {numbers[indices[columns.dims[0]]]:g}"
    name = ", ".join(words.values())
    if columns.on_sphere and columns.x is not None and columns.y is not None:
        column = np.ravel_multi_index([indices[dim] for dim in columns.dims], columns.shape)
        name += f" ({_globe_position(float(columns.x[column]), float(columns.y[column]))})"
    return name
