"""Inventories of several ensembles, joined into ensembles with the same fields on the same grids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.boxes import tile_shape, whole
from seatrial.fields.discovery.inventory import Inventory, Stream
from seatrial.fields.ensemble import Columns, Coordinate, Field, Mask
from seatrial.fields.formats.opening import open_container
from seatrial.fields.grid.finder import GridFinder, GridPool, level_dim, same_values, spread
from seatrial.fields.grid.floor import floor_of_zeros
from seatrial.fields.reading.records import FieldRecords
from seatrial.fields.reading.stored_ensemble import Extent, StoredEnsemble
from seatrial.fields.selection import Selection, chosen_columns, chosen_levels
from seatrial.fields.variables.catalog import mask_by_name
from seatrial.fields.variables.matching import (
    SAME_GRID,
    Side,
    differing_constants,
    match_fields,
    refuse_other_axes,
    skipped_integers,
)

Depth = NDArray[np.int32]


def _other_grid(what: str, side: Side, first: Side) -> InputError:
    cause = f"the grids differ: {what} here is not the same as in {first.inventory.name}"
    return InputError(cause, SAME_GRID, side.inventory.name)


def _difference(one: Columns, other: Columns) -> str | None:
    theirs = {coordinate.name: coordinate for coordinate in other.coordinates}
    for own in one.coordinates:
        is_axis = own.dims == (own.name,) and own.name in theirs and not one.on_sphere
        if is_axis and not same_values(own.values, theirs[own.name].values):
            return own.name
    if one.on_sphere == other.on_sphere:
        if (
            one.x is not None
            and other.x is not None
            and not same_values(one.x, other.x, 360.0 * one.on_sphere)
        ):
            return one.x_label
        if one.y is not None and other.y is not None and not same_values(one.y, other.y):
            return one.y_label
    return None


class _Geometry:
    """The grids of all sides, checked against each other. Either side's mesh serves both."""

    def __init__(self, selection: Selection) -> None:
        self.mesh = open_container(Path(selection.mesh)) if selection.mesh else None
        self.finders: dict[Stream, GridFinder] = {}
        self._pool = GridPool()
        self._merged: dict[tuple[Columns, ...], Columns] = {}
        self._floors: dict[object, Depth | None] = {}

    def _finder(self, side: Side) -> GridFinder:
        stream = side.entry.stream
        if stream not in self.finders:
            self.finders[stream] = GridFinder(stream.sample, self.mesh, side.inventory.neighbours, self._pool)
        return self.finders[stream]

    def columns(self, sides: Sequence[Side], axis: int | None) -> Columns:
        grids = tuple(self._finder(side).columns(side.entry.variable, _without(side, axis)) for side in sides)
        if grids not in self._merged:
            merged = grids[0]
            for side, grid in zip(sides[1:], grids[1:], strict=True):
                if grid is merged:
                    continue
                if what := _difference(merged, grid):
                    raise _other_grid(what, side, sides[0])
                area = grid.area if merged.area is None else merged.area
                if (
                    grid.dims == merged.dims
                    and grid.y is not None
                    and (merged.y is None or grid.on_sphere > merged.on_sphere)
                ):
                    merged = grid
                merged = replace(merged, area=area)
            self._merged[grids] = merged
        return self._merged[grids]

    def levels(self, sides: Sequence[Side], axis: int) -> Coordinate | None:
        first = None
        for side in sides:
            found = self._finder(side).levels(side.entry.variable, list(side.sizes)[axis])
            if first and found and first.name == found.name and not same_values(first.values, found.values):
                raise _other_grid(found.name, side, sides[0])
            first = first or found
        return first and replace(first, dims=(list(sides[0].sizes)[axis],))

    def floor(self, sides: Sequence[Side], axis: int | None) -> Depth | None:
        """Each column's count of wet levels."""
        key = (axis, *((side.entry.stream, *side.sizes) for side in sides))
        if key not in self._floors:
            self._floors[key] = self._mesh_floor(sides, axis)
            if self._floors[key] is None and axis is not None:
                self._floors[key] = floor_of_zeros(sides, axis)
        return self._floors[key]

    def _mesh_floor(self, sides: Sequence[Side], axis: int | None) -> Depth | None:
        floor = None
        for side in sides:
            names = [known.WET_LEVELS.get(list(side.sizes)[axis], "")] if axis is not None else []
            sizes = _without(side, axis)
            for found in filter(None, (self._finder(side).named(name, sizes) for name in names)):
                depth = spread(found, sizes).astype(np.int32)
                if floor is not None and not np.array_equal(floor, depth):
                    raise _other_grid(found.name, side, sides[0])
                floor = depth
        return floor


def _without(side: Side, axis: int | None) -> dict[str, int]:
    return {dim: size for index, (dim, size) in enumerate(side.sizes.items()) if index != axis}


def _gaps_move(records: FieldRecords) -> bool:
    """Whether the first member's missing cells differ between its first and middle records."""
    if len(records.weights) == 1:
        return False
    box = whole(tile_shape(records.shape, (1,) * len(records.shape), 1 << 16))
    group = records.member(0)
    first, middle = (
        np.isnan(next(records.series(group, box, at, at + 1))) for at in (0, len(records.weights) // 2)
    )
    # A record with nothing in it was lost, and shows no mask.
    return bool((first != middle).any() and not first.all() and not middle.all())


def _mask(sides: Sequence[Side], records: FieldRecords) -> Mask:
    if remembered := next((side.entry.mask for side in sides if side.entry.mask), None):
        return remembered
    mask = mask_by_name(sides[0].entry.variable) if records.shape else "unknown"
    return "varying" if mask == "unknown" and _gaps_move(records) else mask


def _field(key: str, sides: Sequence[Side], records: FieldRecords, geometry: _Geometry) -> Field:
    first = sides[0]
    dims = tuple(first.sizes)
    dim = level_dim(first.entry.stream.sample, dims)
    axis = None if dim is None else dims.index(dim)
    levels = None if axis is None else geometry.levels(sides, axis)
    return Field(
        name=key,
        dims=dims,
        shape=records.shape,
        stored_dtype=first.stored_dtype,
        columns=geometry.columns(sides, axis),
        level_axis=axis,
        level_values=None if levels is None else levels.values,
        level_units="" if levels is None else levels.attributes.get("units", ""),
        units=next(filter(None, (side.entry.variable.text("units") for side in sides)), ""),
        mask=_mask(sides, records),
        level_coordinate=levels,
    )


class _Extents:
    """Applies the levels and regions of the user, and of any baseline."""

    def __init__(self, selections: Sequence[Selection]) -> None:
        self.levels = [text for s in selections if (text := s.text("levels"))]
        self.regions = [text for s in selections if (text := s.text("region"))]
        self._inside: dict[Columns, NDArray[np.bool_] | None] = {}

    def inside(self, columns: Columns) -> NDArray[np.bool_] | None:
        if columns not in self._inside:
            masks = [mask for text in self.regions if (mask := chosen_columns(text, columns)) is not None]
            self._inside[columns] = np.all(masks, axis=0) if len(masks) == len(self.regions) else None
        return self._inside[columns]

    def of(self, field: Field, floor: Depth | None) -> Extent | None:
        levels = np.ones(field.levels, bool)
        for text in self.levels if field.level_axis is not None else ():
            levels &= chosen_levels(text, field)
        region = self.inside(field.columns) if self.regions else None
        return None if floor is None and region is None and levels.all() else Extent(floor, region, levels)


def _selected(
    fields: dict[str, Field], extents: _Extents, selection: Selection, inventory: Inventory
) -> dict[str, Field]:
    """The fields that have something within the user's levels and region."""
    if region := selection.text("region"):
        placed = {key: extents.inside(field.columns) for key, field in fields.items()}
        if all(inside is None for inside in placed.values()):
            remedy = "Give their coordinates with --mesh, or use x= and y= on a plane."
            raise InputError(
                f"the fields have no coordinates for the region {region}", remedy, inventory.name
            )
        if lost := [key for key, inside in placed.items() if inside is None]:
            inventory.notes.append(
                f"Left out, for lack of coordinates to place them in the region: {listing(lost)}."
            )
        fields = {key: fields[key] for key, inside in placed.items() if inside is not None and inside.any()}
        if not fields:
            raise InputError(
                f"no cell lies in the region {region}", "Choose another --region.", inventory.name
            )
    if levels := selection.text("levels"):
        layered = {key: field for key, field in fields.items() if field.level_axis is not None}
        empty = [key for key, field in layered.items() if not chosen_levels(levels, field).any()]
        if layered and len(empty) == len(layered):
            most = max(field.levels for field in layered.values())
            remedy = f"The indices run from 0 to {most - 1}."
            raise InputError(f"no field has the levels {levels}", remedy, inventory.name)
        if empty:
            inventory.notes.append(f"Left out, for lack of the levels {levels}: {listing(empty)}.")
        fields = {key: field for key, field in fields.items() if key not in empty}
    return fields


def _description(
    inventory: Inventory, streams: Sequence[Stream], meshes: Sequence[str], extents: _Extents
) -> str:
    count = len(inventory.members)
    files = f" ({len(inventory.paths):,} files)" if len(inventory.paths) > 1 else ""
    parts = [
        f"{count} member{'s' * (count > 1)} from {listing(dict.fromkeys(s.label for s in streams))}{files}"
    ]
    if count == 1 and not files:
        parts[0] += ", which has no member dimension (see --member-dim)"
    parts += dict.fromkeys(stream.period.label for stream in streams if not stream.period.is_unknown)
    parts += [f"mesh {listing(meshes)}"] if meshes else []
    parts += [f"levels {text}" for text in dict.fromkeys(extents.levels)]
    parts += [f"region {text}" for text in dict.fromkeys(extents.regions)]
    return "; ".join(parts)


def _unused_streams(inventory: Inventory, meshes: Sequence[Path]) -> list[str]:
    labels = [label for path, label in inventory.unused.items() if path.absolute() not in meshes]
    return (
        [f"{inventory.name}: not used: {listing(labels)}. --stream chooses among streams."] if labels else []
    )


def assemble(inventories: Sequence[Inventory], selection: Selection) -> list[StoredEnsemble]:
    matched = match_fields(inventories, selection.variable_names)
    records = {key: [side.records() for side in sides] for key, sides in matched.items()}
    if not selection.variables:
        inventories[0].notes += differing_constants(inventories, matched) + skipped_integers(
            inventories[0], matched
        )
    geometry = _Geometry(selection)
    fields = {key: _field(key, sides, records[key][0], geometry) for key, sides in matched.items()}
    if geometry.mesh and not any(geometry.mesh in finder.used for finder in geometry.finders.values()):
        cause = "this mesh has no coordinates, areas or sea floor on the fields' dimensions"
        raise InputError(cause, "Give the mesh or a restart file of these runs.", geometry.mesh.label)
    limits = _Extents([selection, *(inventory.made_with for inventory in inventories if inventory.made_with)])
    fields = _selected(fields, limits, selection, inventories[0])
    extents = {key: limits.of(f, geometry.floor(matched[key], f.level_axis)) for key, f in fields.items()}
    ensembles = []
    for index, inventory in enumerate(inventories):
        sides = {key: matched[key][index] for key in fields}
        streams = list(dict.fromkeys(side.entry.stream for side in sides.values()))
        for stream in streams:
            refuse_other_axes(
                stream, {dim for s in sides.values() if s.entry.stream is stream for dim in s.sizes}
            )
        meshes = [m.path for s in streams for m in geometry.finders[s].used if m.path]
        ensemble = StoredEnsemble(
            name=inventory.name,
            members=inventory.members,
            fields={
                key: replace(fields[key], stored_dtype=side.stored_dtype, rounding=side.rounding)
                for key, side in sides.items()
            },
            attributes=inventory.attributes,
            description=_description(inventory, streams, list(dict.fromkeys(m.name for m in meshes)), limits),
            notes=[*inventory.notes, *_unused_streams(inventory, meshes)],
            paths=[*inventory.paths, *meshes],
            left_out=inventory.left_out,
            crashed=inventory.crashed,
            selection=selection,
            records={
                k: replace(records[k][index], skips_gaps=f.mask == "varying") for k, f in fields.items()
            },
            extents=extents,
            periods={key: side.entry.stream.period for key, side in sides.items()},
            timelines={key: side.entry.stream.timeline for key, side in sides.items()},
        )
        ensembles.append(ensemble)
    return ensembles
