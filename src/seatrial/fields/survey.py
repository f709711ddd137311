"""One ensemble's headers, read and checked: its members, their records and the fields on offer."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.calendars import calendar_name
from seatrial.fields.catalog import field_names, named
from seatrial.fields.discovery import FileStream, absent_members, choose_streams, find_streams
from seatrial.fields.ensemble import Mask
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.formats.opening import open_container
from seatrial.fields.naming import parse_name, preference
from seatrial.fields.period import Period, plan_average
from seatrial.fields.records import Batch
from seatrial.fields.selection import Selection
from seatrial.fields.timeline import Timeline, Times, read_timeline, time_dim

MAX_MEMBERS = 10_000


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


@dataclass(eq=False)
class Survey:
    name: str
    members: tuple[str, ...]
    entries: dict[str, Entry]
    attributes: Mapping[str, str]
    paths: list[Path]
    notes: list[str] = dataclasses.field(default_factory=list)
    neighbours: list[Path] = dataclasses.field(default_factory=list)  # files that may hold the mesh
    crashed: dict[str, str] = dataclasses.field(default_factory=dict)
    made_with: Selection | None = None  # a baseline's choices, which then hold for the other side too


@dataclass(frozen=True)
class _Run:
    """The files of one member, or of several along a member dimension."""

    files: Sequence[Container]
    dates: Sequence[str]


def _member_dim(container: Container, selection: Selection, is_alone: bool) -> str | None:
    if selection.member_dim in container.sizes:
        return selection.member_dim
    for dim in container.sizes:
        axis = container.variables.get(dim)
        if known.MEMBER_DIMS.fullmatch(dim) or (axis and axis.text("standard_name") == "realization"):
            return dim
    return next(filter(known.LIKELY_MEMBER_DIMS.fullmatch, container.sizes), None) if is_alone else None


def _member_names(container: Container, dim: str) -> list[str]:
    axis = container.variables.get(dim)
    names = [name.removesuffix(".0") for name in container.strings(dim)] if axis else []
    count = container.sizes[dim]
    return names if len(set(names)) == len(names) == count else [str(index) for index in range(count)]


def _model_attributes(container: Container) -> dict[str, str]:
    attributes = container.attributes().items()
    return {str(k): str(v).strip() for k, v in attributes if not known.FILE_ATTRIBUTES.fullmatch(str(k))}


def _read_stream(survey: Survey, label: str, runs: Mapping[str, _Run], selection: Selection) -> Stream:
    calendar = calendar_name(survey.attributes.get(known.CALENDAR_ATTRIBUTE, "noleap"))
    timelines = {name: read_timeline(run.files, run.dates, calendar) for name, run in runs.items()}
    average = plan_average(timelines, selection.text("period"), survey.name)
    members, batches = [], []
    for name, line in average.timelines.items():
        first = line.records[0].container
        dim = _member_dim(first, selection, len(runs) == 1)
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
        survey.notes.append(
            f"{survey.name}: a record is repeated in {listing(repeated)}; the later one is used."
        )
    if average.period.is_unknown and selection.period not in (None, "all", "last"):
        survey.notes.append(
            f"{survey.name} has no times, and is taken as the mean of the period {selection.period}."
        )
    if average.left_out:
        survey.notes.append(f"{survey.name}: {average.left_out} follows the last full year, and is left out.")
    timeline = next(iter(average.timelines.values()))
    return Stream(label, tuple(members), tuple(batches), average.weights, average.period, timeline)


def _differs_between_members(stream: Stream, variable: Variable) -> bool:
    first, last = (batch.records[-1].container for batch in (stream.batches[0], stream.batches[-1]))
    if stream.batches[0].member_dim:
        return True
    if variable.name not in last.variables or last.variables[variable.name].shape != variable.shape:
        return False
    size = int(np.prod(variable.shape))
    count = min(size, 1 << 16)
    one, other = (container.span(variable.name, (size - count) // 2, count) for container in (first, last))
    return not np.array_equal(one, other, equal_nan=True)


def _add_stream(survey: Survey, label: str, runs: Mapping[str, _Run], selection: Selection) -> None:
    stream = _read_stream(survey, label, runs, selection)
    if len(stream.members) > MAX_MEMBERS:
        raise InputError(f"an ensemble may have at most {MAX_MEMBERS:,} members", "Give fewer.", survey.name)
    if survey.members and survey.members != stream.members:
        odd = listing(sorted(set(survey.members) ^ set(stream.members)))
        raise InputError(
            f"the streams have different members ({odd})", "Choose one with --stream.", survey.name
        )
    survey.members = stream.members
    sample, batch = stream.sample, stream.batches[0]
    usable = {
        name: variable
        for name, variable in sample.variables.items()
        if variable.is_numeric and (batch.member_dim in variable.dims or batch.count == 1)
    }
    fields = {name for name in field_names(sample) if name in usable}
    # Beside fields that change with time, one that does not is part of the grid, unless members differ in it.
    timeless = {name for name in fields if batch.time_dim not in usable[name].dims}
    if timeless != fields:
        fields -= {name for name in timeless if not _differs_between_members(stream, usable[name])}
    if any(known.BASELINE_FIELD in variable.attributes for variable in usable.values()):
        raise InputError("a baseline cannot be pooled with other files", "Give it by itself.", sample.label)
    for name, variable in usable.items():
        other = survey.entries.get(name)
        if other and other.is_field and name in fields:
            cause = f"the streams {other.stream.label} and {label} both hold {name}, and are never mixed"
            raise InputError(cause, "Choose one with --stream, or with a glob.", survey.name)
        if not (other and other.is_field):
            survey.entries[name] = Entry(stream, variable, name in fields)
    _refuse_extra_fields(stream, selection)


def _refuse_extra_fields(stream: Stream, selection: Selection) -> None:
    """Fields are listed from one file, so none of the others may have more."""
    sample = stream.sample
    for container in dict.fromkeys(record.container for batch in stream.batches for record in batch.records):
        if selection.variables or container.variables.keys() <= sample.variables.keys():
            continue
        timed = [
            n for n in field_names(container) if time_dim(container) in (None, *container.variables[n].dims)
        ]
        if extra := [name for name in timed if name not in sample.variables]:
            cause = f"{listing(extra)} is missing here, but {container.label} has it"
            raise InputError(cause, "Supply it, or choose the fields with --var.", sample.label)


def _neighbours(folder: Path) -> list[Path]:
    names = (path for path in sorted(folder.iterdir()) if path.suffix.lower() in known.SUFFIXES)
    return [path for path in names if known.NOT_HISTORY.search(path.stem.lower()) and path.stem != "cells"]


def survey_container(container: Container, selection: Selection) -> Survey:
    """One file or dataset that holds every member."""
    paths = [container.path] if container.path else []
    survey = Survey(container.label, (), {}, _model_attributes(container), paths)
    label = container.path.name if container.path else container.label
    date = parse_name(container.path, container.path.parent).date if container.path else ""
    _add_stream(survey, label, {Path(label).stem: _Run([container], [date])}, selection)
    survey.neighbours = _neighbours(container.path.parent) if container.path else []
    return survey


def survey_runs(name: str, runs: Sequence[Container], selection: Selection) -> Survey:
    """One dataset a member."""
    survey = Survey(name, (), {}, _model_attributes(runs[0]), [])
    _add_stream(survey, name, {str(index): _Run([run], [""]) for index, run in enumerate(runs)}, selection)
    return survey


def _opened(stream: FileStream) -> dict[str, _Run]:
    runs, like = {}, None
    for member, files in stream.members.items():
        containers = [like := open_container(file.path, like) for file in files]
        runs[member] = _Run(containers, [file.date for file in files])
    return runs


def _refuse_several_ensembles(name: str, stream: FileStream, sample: Container, selection: Selection) -> None:
    folders = {file.folder for file in stream.files}
    dim = _member_dim(sample, selection, False)
    if len(stream.members) > 1 and dim and sample.sizes[dim] > 1:
        parts = list(stream.members)
    elif 1 < len(folders) < len(stream.members):
        parts = sorted("/".join(folder) for folder in folders)
    else:
        return
    remedy = "Name one of them, or pool them with a quoted glob."
    raise InputError(f"this folder holds several ensembles: {listing(parts)}", remedy, name)


def _refuse_several_models(name: str, chosen: Sequence[FileStream]) -> None:
    models = {rank[0] for stream in chosen if (rank := preference(stream.first.pattern))}
    if len(models) > 1:
        cause = f"there are streams of several models: {listing(stream.label for stream in chosen)}"
        raise InputError(cause, "Choose with --stream, which may repeat.", name)


def _note_absent(survey: Survey, absent: Sequence[str], stream: FileStream, selection: Selection) -> None:
    cause = f"member {listing(absent)} is missing from {stream.label}"
    if absent and not selection.allow_missing:
        raise InputError(cause, "Supply it, or go on without it with --allow-missing.", survey.name)
    survey.notes += [f"{survey.name}: {cause}."] if absent else []


def survey_files(
    name: str,
    files: Sequence[Path],
    selection: Selection,
    folder: Path | None = None,
    expected: Sequence[str] = (),
) -> Survey:
    """An ensemble of many files.

    ``folder`` is given where they are all that it holds, and ``expected`` names a study's run folders.
    """
    if selection.mesh:
        files = [
            path
            for path in files
            if path.name != Path(selection.mesh).name or not path.samefile(selection.mesh)
        ]
    if not files:
        raise InputError(
            "no NetCDF files or Zarr stores are here", "Give the folder with the model's output.", name
        )
    if folder is None and len({path.is_absolute() for path in files}) > 1:
        files = [path.absolute() for path in files]
    root = folder or Path(os.path.commonpath([path.parent for path in files]))
    streams = find_streams(files, root)

    def has_fields(stream: FileStream) -> bool:
        if not (selection.variables and stream.first.is_history):
            return not selection.variables
        variables = open_container(stream.first.path).variables
        return len(stream.members) > 1 and any(
            named(wanted, variables) for wanted in selection.variable_names
        )

    chosen = choose_streams(streams, selection.stream_names, has_fields, name)
    if not (selection.stream or selection.variables):
        _refuse_several_models(name, chosen)
    survey = Survey(name, (), {}, {}, [])
    for stream in chosen:
        folders = {part for file in stream.files for part in file.path.parent.parts} if expected else ()
        absent = (
            [m for m in expected if m not in folders] if expected else absent_members(stream, streams, folder)
        )
        _note_absent(survey, absent, stream, selection)
        runs = _opened(stream)
        sample = next(iter(runs.values())).files[-1]
        if folder is not None:
            _refuse_several_ensembles(name, stream, sample, selection)
        survey.attributes = survey.attributes or _model_attributes(sample)
        survey.paths += [file.path for file in stream.files]
        _add_stream(survey, stream.label, runs, selection)
    used = set(survey.paths)
    unused = [stream for stream in streams if stream.first.path not in used]
    if others := [stream.label for stream in unused if stream.first.is_history]:
        survey.notes.append(f"{name}: not used: {listing(others)}. --stream chooses among streams.")
    spare = [s.first.path for s in unused if not s.first.is_history or len(s.members) == 1]
    beside = _neighbours(root) + _neighbours(chosen[0].first.path.parent)
    survey.neighbours = [path for path in dict.fromkeys(spare + beside) if path not in used]
    return survey
