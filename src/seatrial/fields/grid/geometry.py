"""The grids of all sides, checked against each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.ensemble import Columns, Coordinate
from seatrial.fields.formats.opening import open_container
from seatrial.fields.grid.coordinates import SAME_GRID, Gap, coordinate_gap
from seatrial.fields.grid.finder import GridFinder, GridPool, spread
from seatrial.fields.grid.floor import floor_of_zeros
from seatrial.fields.inventory import Stream
from seatrial.fields.selection import Selection
from seatrial.fields.variables.catalog import is_latitude, is_longitude
from seatrial.fields.variables.kinds import Kind
from seatrial.fields.variables.sameness import differs_between_members
from seatrial.fields.variables.sides import Side, aligned

Depth = NDArray[np.int32]


def _axis_gap(one: Coordinate, other: Coordinate) -> Gap | None:
    return coordinate_gap(one.name, one.values, other.values, one.attributes.get("units", ""), is_axis=True)


def _gaps(one: Columns, other: Columns) -> Iterator[Gap | None]:
    theirs = {coordinate.name: coordinate for coordinate in other.coordinates}
    for own in one.coordinates:
        if (
            own.dims == (own.name,)
            and own.name in theirs
            and (not one.on_sphere or own.name == known.TILE_DIM)
        ):
            yield _axis_gap(own, theirs[own.name])
    if one.on_sphere == other.on_sphere:
        units = "degrees" * one.on_sphere
        for label, own_values, values, turn in (
            (one.x_label, one.x, other.x, 360.0 * one.on_sphere),
            (one.y_label, one.y, other.y, 0.0),
        ):
            if own_values is not None and values is not None:
                shape = one.shape or (1,)
                yield coordinate_gap(
                    label, own_values.reshape(shape), values.reshape(shape), units, turn=turn
                )


def _moving(side: Side) -> set[str]:
    """Latitudes and longitudes that are results, as a drifter's are."""
    entries = (e for e in side.inventory.entries.values() if e.stream is side.entry.stream)
    places = (e for e in entries if is_latitude(e.variable) or is_longitude(e.variable))
    return {
        entry.variable.name
        for entry in places
        if entry.kind in (Kind.FIELD, Kind.CONSTANT, Kind.POSITION)
        and differs_between_members(aligned(entry.variable.name, [side.inventory], [entry])[0])
    }


class Geometry:
    """Either side's mesh serves both."""

    def __init__(self, selection: Selection) -> None:
        self.mesh = open_container(Path(selection.mesh)) if selection.mesh else None
        self.finders: dict[Stream, GridFinder] = {}
        self.notes: dict[str, None] = {}
        self._pool = GridPool()
        self._merged: dict[tuple[Columns, ...], Columns] = {}
        self._floors: dict[object, Depth | None] = {}

    def _judge(self, gap: Gap | None, side: Side, first: Side) -> None:
        if gap and not gap.is_rounding:
            cause = f"the grids differ: {gap.words} between these files and {first.inventory.name}"
            raise InputError(cause, SAME_GRID, side.inventory.name)
        if gap:
            self.notes[f"{gap.words} between the ensembles, which is taken for rounding."] = None

    def _finder(self, side: Side) -> GridFinder:
        stream = side.entry.stream
        if stream not in self.finders:
            self.finders[stream] = GridFinder(
                stream.sample, self.mesh, side.inventory.neighbours, self._pool, _moving(side)
            )
        return self.finders[stream]

    def columns(self, sides: Sequence[Side], axis: int | None) -> Columns:
        grids = tuple(self._finder(side).columns(side.entry.variable, _without(side, axis)) for side in sides)
        if grids not in self._merged:
            merged = grids[0]
            for side, grid in zip(sides[1:], grids[1:], strict=True):
                if grid is merged:
                    continue
                for gap in _gaps(merged, grid):
                    self._judge(gap, side, sides[0])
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
            if first and found and first.name == found.name and first is not found:
                self._judge(_axis_gap(first, found), side, sides[0])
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
                    words = f"{found.name} differs in {np.count_nonzero(floor != depth):,} columns"
                    self._judge(Gap(words, False), side, sides[0])
                floor = depth
        return floor


def _without(side: Side, axis: int | None) -> dict[str, int]:
    return {dim: size for index, (dim, size) in enumerate(side.sizes.items()) if index != axis}
