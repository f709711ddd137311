"""One ensemble's headers, read and checked: its members, their records and the fields on offer."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.boxes import tile_shape
from seatrial.fields.discovery.file_names import parse_name
from seatrial.fields.discovery.files import neighbours
from seatrial.fields.ensemble import LeftOut, Mask, Rounding
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.reading.records import Batch
from seatrial.fields.selection import Selection
from seatrial.fields.time.calendars import calendar_name
from seatrial.fields.time.period import Period, plan_average
from seatrial.fields.time.timeline import Timeline, Times, read_timeline, time_dim
from seatrial.fields.variables.catalog import field_names, may_be_grid, member_dim

MAX_MEMBERS = 10_000
_GLIMPSE = 1 << 16  # values


@dataclass(frozen=True, eq=False)
class Stream:
    """The records of one period, for every member."""

    label: str
    members: tuple[str, ...]
    batches: tuple[Batch, ...]
    weights: Times
    period: Period
    timeline: Timeline  # of the first member

    @property
    def sample(self) -> Container:
        return self.batches[0].records[-1].container


@dataclass(frozen=True, eq=False)
class Entry:
    """A variable that can be read for every member."""

    stream: Stream
    variable: Variable
    is_field: bool
    # What a baseline remembers of the files that it replaces.
    stored_dtype: np.dtype[Any] | None = None
    mask: Mask | None = None
    rounding: Rounding | None = None


@dataclass(eq=False)
class Inventory:
    name: str
    members: tuple[str, ...]
    entries: dict[str, Entry]
    attributes: Mapping[str, str]
    paths: list[Path]
    notes: list[str] = dataclasses.field(default_factory=list)
    neighbours: list[Path] = dataclasses.field(default_factory=list)  # files that may hold the mesh
    unused: dict[Path, str] = dataclasses.field(default_factory=dict)  # other streams: a file, and the label
    left_out: dict[str, LeftOut] = dataclasses.field(default_factory=dict)
    crashed: dict[str, str] = dataclasses.field(default_factory=dict)
    made_with: Selection | None = None  # a baseline's choices, which then hold for the other side too


@dataclass(frozen=True)
class MemberFiles:
    """The files of one member, or of several along a member dimension."""

    files: Sequence[Container]
    dates: Sequence[str]


def _member_names(container: Container, dim: str) -> list[str]:
    axis = container.variables.get(dim)
    names = [name.removesuffix(".0") for name in container.strings(dim)] if axis else []
    count = container.sizes[dim]
    return names if len(set(names)) == len(names) == count else [str(index) for index in range(count)]


def model_attributes(container: Container) -> dict[str, str]:
    attributes = container.attributes().items()
    return {str(k): str(v).strip() for k, v in attributes if not known.FILE_ATTRIBUTES.fullmatch(str(k))}


def _read_stream(
    inventory: Inventory, label: str, runs: Mapping[str, MemberFiles], selection: Selection
) -> Stream:
    calendar = calendar_name(inventory.attributes.get(known.CALENDAR_ATTRIBUTE, "noleap"))
    timelines = {name: read_timeline(run.files, run.dates, calendar) for name, run in runs.items()}
    average = plan_average(timelines, selection.text("period"), inventory.name)
    members, batches = [], []
    for name, line in average.timelines.items():
        first = line.records[0].container
        dim = member_dim(first, selection.member_dim, is_alone=len(runs) == 1)
        own = _member_names(first, dim) if dim else [name]
        for container in {record.container for record in line.records} - {first}:
            if dim and (dim not in container.sizes or _member_names(container, dim) != own):
                cause = f"its members are not those of {first.label}"
                raise InputError(
                    cause, "Give every file the same members, in the same order.", container.label
                )
        members += own if len(runs) == 1 else [name] if len(own) == 1 else [f"{name}/{m}" for m in own]
        batches.append(Batch(tuple(line.records), len(own), dim, time_dim(first)))
    if repeated := [name for name, line in timelines.items() if line.repeats]:
        inventory.notes.append(
            f"{inventory.name}: a record is repeated in {listing(repeated)}; the later one is used."
        )
    if average.period.is_unknown and selection.period not in (None, "all", "last"):
        inventory.notes.append(
            f"{inventory.name} has no times, and is taken as the mean of the period {selection.period}."
        )
    if average.left_out:
        inventory.notes.append(
            f"{inventory.name}: {average.left_out} follows the last full year, and is left out."
        )
    timeline = next(iter(average.timelines.values()))
    return Stream(label, tuple(members), tuple(batches), average.weights, average.period, timeline)


def glimpse(batch: Batch, name: str, member: int = 0) -> NDArray[Any] | None:
    """The middle of a variable in a member's last record: enough to tell whether two are the same."""
    container, position = batch.records[-1]
    if name not in container.variables:
        return None
    variable = container.variables[name]
    at = {batch.time_dim: position, batch.member_dim: member}
    shape = [1 if dim in at else size for dim, size in variable.sizes.items()]
    tile = tile_shape(shape, (1,) * len(shape), _GLIMPSE)
    corner = [
        at.get(dim, (size - side) // 2) for dim, size, side in zip(variable.dims, shape, tile, strict=False)
    ]
    return container.read(
        name, tuple(slice(i, i + side) for i, side in zip(corner, tile, strict=True))
    ).ravel()


def _differs_between_members(stream: Stream, name: str) -> bool:
    last = stream.batches[-1]
    one, other = glimpse(stream.batches[0], name), glimpse(last, name, last.count - 1)
    return one is not None and other is not None and not np.array_equal(one, other, equal_nan=True)


def _fields(stream: Stream, usable: Mapping[str, Variable]) -> set[str]:
    batch = stream.batches[0]
    names = [name for name in field_names(stream.sample) if name in usable]
    has_timed = any(batch.time_dim in usable[name].dims for name in names)
    time = batch.time_dim if has_timed else None
    return {
        name
        for name in names
        if not may_be_grid(usable[name], time) or _differs_between_members(stream, name)
    }


def add_stream(
    inventory: Inventory, label: str, runs: Mapping[str, MemberFiles], selection: Selection
) -> None:
    stream = _read_stream(inventory, label, runs, selection)
    if len(stream.members) > MAX_MEMBERS:
        raise InputError(
            f"an ensemble may have at most {MAX_MEMBERS:,} members", "Give fewer.", inventory.name
        )
    if inventory.members and inventory.members != stream.members:
        odd = listing(sorted(set(inventory.members) ^ set(stream.members)))
        raise InputError(
            f"the streams have different members ({odd})", "Choose one with --stream.", inventory.name
        )
    inventory.members = stream.members
    sample, batch = stream.sample, stream.batches[0]
    usable = {
        name: variable
        for name, variable in sample.variables.items()
        if variable.is_numeric and (batch.member_dim in variable.dims or batch.count == 1)
    }
    fields = _fields(stream, usable)
    if any(known.BASELINE_FIELD in variable.attributes for variable in usable.values()):
        raise InputError("a baseline cannot be pooled with other files", "Give it by itself.", sample.label)
    for name, variable in usable.items():
        other = inventory.entries.get(name)
        if other and other.is_field and name in fields:
            cause = f"the streams {other.stream.label} and {label} both hold {name}, and are never mixed"
            raise InputError(cause, "Choose one with --stream, or with a glob.", inventory.name)
        if not (other and other.is_field):
            inventory.entries[name] = Entry(stream, variable, name in fields)
    _refuse_extra_fields(stream, selection)


def _refuse_extra_fields(stream: Stream, selection: Selection) -> None:
    """Fields are listed from one file, so none of the others may have more."""
    sample = stream.sample
    for container in dict.fromkeys(record.container for batch in stream.batches for record in batch.records):
        if selection.variables or container.variables.keys() <= sample.variables.keys():
            continue
        new = (container.variables[name] for name in field_names(container) if name not in sample.variables)
        if extra := [variable.name for variable in new if not may_be_grid(variable, time_dim(container))]:
            cause = f"{listing(extra)} is missing here, but {container.label} has it"
            raise InputError(cause, "Supply it, or choose the fields with --var.", sample.label)


def container_inventory(container: Container, selection: Selection) -> Inventory:
    """One file or dataset that holds every member."""
    paths = [container.path] if container.path else []
    inventory = Inventory(container.label, (), {}, model_attributes(container), paths)
    label = container.path.name if container.path else container.label
    date = parse_name(container.path, container.path.parent).date if container.path else ""
    if selection.member_dim and not member_dim(container, selection.member_dim):
        remedy = f"Its dimensions are {listing(container.sizes, 12)}."
        raise InputError(f"there is no dimension {selection.member_dim!r}", remedy, container.label)
    add_stream(inventory, label, {Path(label).stem: MemberFiles([container], [date])}, selection)
    inventory.neighbours = neighbours(container.path.parent) if container.path else []
    return inventory


def datasets_inventory(name: str, runs: Sequence[Container], selection: Selection) -> Inventory:
    """One dataset a member."""
    inventory = Inventory(name, (), {}, model_attributes(runs[0]), [])
    add_stream(
        inventory, name, {str(index): MemberFiles([run], [""]) for index, run in enumerate(runs)}, selection
    )
    return inventory
