"""Inventories of several ensembles, joined into ensembles with the same fields on the same grids."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.fields.discovery.ensemble_means import ensemble_mean
from seatrial.fields.discovery.likeness import unlike_runs
from seatrial.fields.discovery.questions import READINGS
from seatrial.fields.ensemble import Columns, Field, LeftOut
from seatrial.fields.grid.finder import level_dim
from seatrial.fields.grid.geometry import Depth, Geometry
from seatrial.fields.inventory import Inventory, Stream
from seatrial.fields.reading.records import FieldRecords
from seatrial.fields.reading.stored_ensemble import Constant, Extent, StoredEnsemble
from seatrial.fields.selection import Selection, chosen_columns, chosen_levels
from seatrial.fields.variables.histories import (
    common_history,
    ending_of,
    history_records,
    mean_only_doubts,
    refuse_shorter_runs,
)
from seatrial.fields.variables.matching import match_fields
from seatrial.fields.variables.sides import Side


def _field(key: str, sides: Sequence[Side], records: FieldRecords, geometry: Geometry) -> Field:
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
        history=common_history(sides),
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


def _outside(
    fields: dict[str, Field], extents: _Extents, selection: Selection, source: str
) -> dict[str, str]:
    """The fields that have nothing within the user's levels and region, and why."""
    reasons = {}
    if region := selection.text("region"):
        placed = {key: extents.inside(field.columns) for key, field in fields.items()}
        if all(inside is None for inside in placed.values()):
            remedy = "Give their coordinates with --mesh, or use x= and y= on a plane."
            raise InputError(f"the fields have no coordinates for the region {region}", remedy, source)
        for key, inside in placed.items():
            if inside is None or not inside.any():
                reasons[key] = (
                    f"it has no {'coordinates' if inside is None else 'cell'} in the region {region}"
                )
        if len(reasons) == len(fields):
            raise InputError(f"no cell lies in the region {region}", "Choose another --region.", source)
    if levels := selection.text("levels"):
        layered = {key: f for key, f in fields.items() if f.level_axis is not None and key not in reasons}
        empty = [key for key, field in layered.items() if not chosen_levels(levels, field).any()]
        if layered and len(empty) == len(layered):
            remedy = f"The indices run from 0 to {max(field.levels for field in layered.values()) - 1}."
            raise InputError(f"no field has the levels {levels}", remedy, source)
        reasons |= dict.fromkeys(empty, f"it lacks the levels {levels}")
    return reasons


def _description(
    inventory: Inventory, streams: Sequence[Stream], meshes: Sequence[Path], extents: _Extents
) -> str:
    count = len(inventory.members)
    files = f" ({len(inventory.paths):,} files)" if len(inventory.paths) > 1 else ""
    labels = listing(dict.fromkeys(stream.label for stream in streams))
    parts = [f"{count} member{'s' * (count > 1)} from {labels}{files}"]
    if count == 1 and not files and inventory.provenance is None:
        parts[0] += ", which has no member dimension (see --member-dim)"
    parts += dict.fromkeys(stream.period.label for stream in streams if not stream.period.is_unknown)
    parts += dict.fromkeys(remark for stream in streams for remark in stream.remarks)
    parts += [f"mesh {listing(dict.fromkeys(mesh.name for mesh in meshes))}"] if meshes else []
    parts += [f"levels {text}" for text in dict.fromkeys(extents.levels)]
    parts += [f"region {text}" for text in dict.fromkeys(extents.regions)]
    if others := [unread.label for unread in inventory.unread if unread.has_results]:
        parts.append(f"not read: {listing(others)}")
    spare = [
        unread.label
        for unread in inventory.unread
        if not unread.has_results and not (len(unread.paths) == 1 and unread.paths[0].absolute() in meshes)
    ]
    return "; ".join(parts + ([f"no history in {listing(spare)}"] if spare else []))


def _refuse_ensemble_means(matched: dict[str, list[Side]]) -> None:
    for side in next(iter(matched.values())):
        inventory, runs = side.inventory, side.entry.stream.batches
        if inventory.likeness is None or any(run.count > 1 for run in runs):
            continue
        if (at := ensemble_mean(runs)) is not None:
            remedy = (
                "Move it and any other summaries away, or name the runs with a quoted glob. "
                "If it is a run after all, say --files-are members."
            )
            cause = f"{inventory.members[at]} is the mean of the other members"
            raise InputError(cause, remedy, inventory.name)


def _refuse_unlike_members(matched: dict[str, list[Side]]) -> None:
    """Of the first ensemble only: if the other one alone is scattered, that is a difference."""
    first, *others = next(iter(matched.values()))
    if first.inventory.likeness is None or any(batch.count > 1 for batch in first.entry.stream.batches):
        return
    other = next(
        (s for s in others if s.inventory.members == first.inventory.members and not s.inventory.made_with),
        None,
    )
    namesakes = other.entry.stream.batches if other else ()
    if sign := unlike_runs(first.entry.stream.batches, namesakes, first.inventory.likeness):
        cause = (
            f"{listing(first.inventory.members, 3)} have the same grid and times, but differ from each other "
            f"far more than runs of one model do: {sign}"
        )
        raise InputError(cause, READINGS, first.inventory.name)


def _constant(key: str, side: Side) -> Constant:
    records, units = side.records(), side.entry.variable.text("units")
    grid = Columns(records.dims, records.shape)
    field = Field(
        key, records.dims, records.shape, side.stored_dtype, grid, units=units, rounding=side.rounding
    )
    return Constant(field, records, side.entry.stream.period)


def assemble(inventories: Sequence[Inventory], selection: Selection) -> list[StoredEnsemble]:
    matched = match_fields(inventories, selection.variable_names)
    records = {key: [side.records() for side in sides] for key, sides in matched.fields.items()}
    if not selection.period:
        refuse_shorter_runs(matched.fields)
    geometry = Geometry(selection)
    fields = {key: _field(key, sides, records[key][0], geometry) for key, sides in matched.fields.items()}
    if geometry.mesh and not any(geometry.mesh in finder.used for finder in geometry.finders.values()):
        cause = "this mesh has no coordinates, areas or sea floor on the fields' dimensions"
        raise InputError(cause, "Give the mesh or a restart file of these runs.", geometry.mesh.label)
    _refuse_ensemble_means(matched.fields)
    _refuse_unlike_members(matched.fields)
    limits = _Extents([selection, *(inventory.made_with for inventory in inventories if inventory.made_with)])
    outside = _outside(fields, limits, selection, inventories[0].name)
    fields = {key: field for key, field in fields.items() if key not in outside}
    left_out = matched.left_out | {key: LeftOut(reason, True) for key, reason in outside.items()}
    extents = {k: limits.of(f, geometry.floor(matched.fields[k], f.level_axis)) for k, f in fields.items()}
    skips_gaps = {key: all(side.entry.skips_gaps for side in matched.fields[key]) for key in fields}
    ensembles = []
    for index, inventory in enumerate(inventories):
        sides = {key: matched.fields[key][index] for key in fields}
        streams = list(dict.fromkeys(side.entry.stream for side in sides.values()))
        meshes = [m.path for s in streams for m in geometry.finders[s].used if m.path]
        ensemble = StoredEnsemble(
            name=inventory.name,
            members=inventory.members,
            fields={
                key: replace(fields[key], stored_dtype=side.stored_dtype, rounding=side.rounding)
                for key, side in sides.items()
            },
            attributes=inventory.attributes,
            description=_description(inventory, streams, meshes, limits),
            notes=[*inventory.notes, *geometry.notes],
            paths=[*inventory.paths, *meshes],
            left_out=left_out,
            crashed=inventory.crashed,
            selection=selection,
            records={key: replace(records[key][index], skips_gaps=skips_gaps[key]) for key in fields},
            histories={
                key: history_records(side, records[key][index], history)
                for key, side in sides.items()
                if (history := fields[key].history) is not None and len(history) > 1
            },
            endings={
                key: found for key, side in sides.items() if (found := ending_of(side, records[key][index]))
            },
            doubts=[
                *mean_only_doubts(matched.fields, fields),
                *(made.doubts() if (made := inventory.provenance) else ()),
            ],
            extents=extents,
            periods={key: side.entry.stream.period for key, side in sides.items()},
            timelines={key: side.stream.timeline for key, side in sides.items()},
            constants={key: _constant(key, side) for key, side in matched.constants.items()},
            provenance=inventory.provenance,
            harmless=inventory.harmless,
        )
        ensembles.append(ensemble)
    return ensembles
