"""From streams of runs to an inventory: the period's records in each member, and each variable's key."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import parse_name
from seatrial.fields.discovery.files import neighbours
from seatrial.fields.discovery.headers import GridReader
from seatrial.fields.discovery.runs import StreamRuns, same_grid_notes
from seatrial.fields.ensemble import LeftOut
from seatrial.fields.formats.container import Container
from seatrial.fields.grid.coordinates import Footprint
from seatrial.fields.inventory import Entry, Inventory, Stream, Unread
from seatrial.fields.reading.records import Batch
from seatrial.fields.selection import Selection
from seatrial.fields.time.axes import time_dim, time_dims
from seatrial.fields.time.history import MOST_STEPS
from seatrial.fields.time.period import plan_average
from seatrial.fields.time.stamps import dated_by_names, file_timeline
from seatrial.fields.time.timeline import Timeline, join
from seatrial.fields.variables.catalog import NO_MEMBER_DIM, member_dim, member_names, named, own_name
from seatrial.fields.variables.kinds import Kind, kinds_of

MAX_MEMBERS = 10_000
_MAY_BE_COMPARED = (Kind.FIELD, Kind.CONSTANT)


def model_attributes(container: Container) -> dict[str, str]:
    attributes = container.attributes().items()
    return {str(k): str(v).strip() for k, v in attributes if not known.FILE_ATTRIBUTES.fullmatch(str(k))}


def _plan_stream(inventory: Inventory, source: StreamRuns, dim: str | None, selection: Selection) -> Stream:
    def along(line: Timeline) -> Timeline:
        return (
            line if line.dim == dim or dim not in line.container.sizes else file_timeline(line.container, dim)
        )

    timelines = {name: join([along(line) for line in lines]) for name, lines in source.runs.items()}
    average = plan_average(timelines, selection.text("period"), inventory.name)
    members, batches, is_alone = [], [], len(source.runs) == 1
    for name, line in average.timelines.items():
        first = line.container
        along_members = member_dim(first, selection.member_dim, is_alone=is_alone)
        own = member_names(first, along_members) if along_members else [name]
        for container in {record.container for record in line.records} - {first} if along_members else ():
            if along_members not in container.sizes or member_names(container, along_members) != own:
                remedy = "Give every file the same members, in the same order."
                raise InputError(f"its members are not those of {first.label}", remedy, container.label)
        members += own if is_alone else [name] if len(own) == 1 else [f"{name}/{m}" for m in own]
        batches.append(Batch(tuple(line.records), len(own), along_members, line.dim))
    if len(members) > MAX_MEMBERS:
        raise InputError(
            f"an ensemble may have at most {MAX_MEMBERS:,} members", "Give fewer.", inventory.name
        )
    notes = [f"{inventory.name}: {note}" for note in (*average.notes, *source.notes)]
    if average.period.is_unknown and selection.period not in (None, "all", "last"):
        notes.append(
            f"{inventory.name} has no times, and is taken as the mean of the period {selection.period}."
        )
    inventory.notes += [note for note in notes if note not in inventory.notes]
    remarks = [f"{average.earlier:,} earlier record{'s' * (average.earlier > 1)} left out"] * (
        average.earlier > 0
    )
    remarks += [f"the grid is joined from {source.pieces} pieces"] * (source.pieces > 1)
    timeline = next(iter(average.timelines.values()))
    whole = zip(batches, timelines.values(), strict=True)
    endings = tuple(replace(batch, records=(line.records[-1],)) for batch, line in whole)
    goes_on = any(end.records[0] != batch.records[-1] for end, batch in zip(endings, batches, strict=True))
    return Stream(
        source.label,
        tuple(members),
        tuple(batches),
        average.weights,
        average.period,
        timeline,
        tuple(remarks),
        # A group's mean would hide that its last records are missing.
        endings if goes_on or len(average.weights) > MOST_STEPS else (),
    )


def _is_wanted(names: Sequence[str], selection: Selection) -> bool:
    wanted = [
        form for text in selection.variable_names for form in (text, own_name(text), known.short_name(text))
    ]
    return not wanted or any(named(text, names) for text in wanted)


def _stream_entries(inventory: Inventory, source: StreamRuns, selection: Selection) -> list[Entry]:
    first = next(iter(source.runs.values()))[-1]
    streams = {first.dim: _plan_stream(inventory, source, first.dim, selection)}
    sample, member = streams[first.dim].sample, streams[first.dim].batches[0].member_dim
    kinds = kinds_of(sample, member, positions_may_differ=selection.files_are == "members")
    others = [dim for dim in time_dims(sample) if dim != first.dim]
    entries = []
    for name, variable in sample.variables.items():
        own = next((dim for dim in (first.dim, *others) if dim in variable.dims), first.dim)
        if own not in streams and kinds[name] in _MAY_BE_COMPARED and _is_wanted([name], selection):
            streams[own] = _plan_stream(inventory, source, own, selection)
        entries.append(Entry(streams.get(own, streams[first.dim]), variable, kinds[name]))
    _account_for_extras(inventory, streams[first.dim], selection)
    return entries


def _account_for_extras(inventory: Inventory, stream: Stream, selection: Selection) -> None:
    """Variables are listed from one file, and others may have more."""
    sample, seen = stream.sample, {tuple(stream.sample.variables)}
    for container in dict.fromkeys(record.container for batch in stream.batches for record in batch.records):
        if container.variables is sample.variables or tuple(container.variables) in seen:
            continue
        seen.add(tuple(container.variables))
        kinds = kinds_of(container, stream.batches[0].member_dim)
        extras = {name: kind for name, kind in kinds.items() if name not in sample.variables}
        if (
            fields := [name for name, kind in extras.items() if kind is Kind.FIELD]
        ) and not selection.variables:
            cause = f"{listing(fields)} is missing here, but {container.label} has it"
            raise InputError(cause, "Supply it, or choose the fields with --var.", sample.label)
        for name, kind in extras.items():
            may_be_result = kind in _MAY_BE_COMPARED and not known.GRID_VARIABLES.fullmatch(own_name(name))
            inventory.left_out[name] = LeftOut("only some of the files have it", may_be_result)


def _qualifiers(streams: Sequence[StreamRuns]) -> list[str]:
    """For each stream, the words that the paths of all its files have and those of some other stream lack."""

    def words(stream: StreamRuns) -> list[str]:
        rows = [re.split(r"[-._/ ]", "/".join((*file.folder, file.undated))) for file in stream.files]
        common = set(rows[0]).intersection(*rows)
        return [word for word in dict.fromkeys(rows[0]) if word in common and word != "@"]

    own = [words(stream) for stream in streams]
    found = ["_".join(word for word in row if not all(word in other for other in own)) for row in own]
    return found if len(set(found)) == len(found) else [f"stream{n}" for n in range(1, len(found) + 1)]


def _keyed(streams: Sequence[StreamRuns], entries: Sequence[list[Entry]]) -> dict[str, Entry]:
    """A name that several streams use is given with the stream's, as in d02/T2."""
    holders = defaultdict(list)
    for stream, own in zip(streams, entries, strict=True):
        for entry in own:
            holders[entry.variable.name].append((stream, entry))
    keyed, qualifiers = {}, {}
    for name, found in holders.items():
        rivals = [(stream, entry) for stream, entry in found if entry.kind in _MAY_BE_COMPARED]
        if len(rivals) < 2:
            keyed[name] = (rivals or found)[0][1]
            continue
        group = tuple(id(stream) for stream, _ in rivals)
        if group not in qualifiers:
            qualifiers[group] = _qualifiers([stream for stream, _ in rivals])
        is_only_field = sum(entry.kind is Kind.FIELD for _, entry in rivals) == 1
        for qualifier, (_, entry) in zip(qualifiers[group], rivals, strict=True):
            is_plain = not qualifier or (is_only_field and entry.kind is Kind.FIELD)
            keyed[name if is_plain and name not in keyed else f"{qualifier or 'main'}/{name}"] = entry
    return keyed


def _with_same_members(streams: Sequence[StreamRuns], source: str) -> list[StreamRuns]:
    """Under the first stream's names. Streams may spell a member's number in their own ways."""

    def numbers(stream: StreamRuns) -> list[object]:
        return [tuple(map(int, re.findall(r"\d+", name))) or name for name in stream.runs]

    first = streams[0]
    for stream in streams[1:]:
        if numbers(stream) != numbers(first) and not len(stream.runs) == len(first.runs) == 1:
            odd = listing(sorted(stream.runs.keys() ^ first.runs.keys()))
            cause = f"the streams {first.label} and {stream.label} have different members ({odd})"
            raise InputError(cause, "Supply what is missing, or choose one with --stream.", source)
    return [replace(s, runs=dict(zip(first.runs, s.runs.values(), strict=True))) for s in streams]


def take_inventory(name: str, streams: Sequence[StreamRuns], selection: Selection) -> Inventory:
    samples = [next(iter(stream.runs.values()))[-1].container for stream in streams]
    paths = [file.path for stream in streams for file in stream.files]
    inventory = Inventory(name, (), {}, model_attributes(samples[0]), paths)
    for sample in samples:
        if any(known.BASELINE_FIELD in variable.attributes for variable in sample.variables.values()):
            raise InputError(
                "a baseline cannot be pooled with other files", "Give it by itself.", sample.label
            )
    # A stream that holds nothing that the user wants may have any period and members.
    wanted = [_is_wanted(list(sample.variables), selection) for sample in samples]
    for stream, is_wanted in zip(streams, wanted, strict=True):
        if any(wanted) and not is_wanted:
            inventory.unread.append(Unread(stream.label, [file.path for file in stream.files], True))
            inventory.left_out[stream.label] = LeftOut("these files hold none of the chosen fields", True)
    streams = [
        stream for stream, is_wanted in zip(streams, wanted, strict=True) if is_wanted or not any(wanted)
    ]
    streams = _with_same_members(streams, name)
    entries = [_stream_entries(inventory, stream, selection) for stream in streams]
    members = list(dict.fromkeys(entry.stream.members for own in entries for entry in own))
    if len(members) > 1:
        odd = listing(sorted(set(members[0]) ^ set(members[1])))
        raise InputError(f"the streams have different members ({odd})", "Choose one with --stream.", name)
    if not members:
        raise InputError("there is nothing to test: it holds no variables", "Give the model's output.", name)
    inventory.members, inventory.entries = members[0], _keyed(streams, entries)
    return inventory


def container_inventory(container: Container, selection: Selection) -> Inventory:
    """One file or dataset that holds every member."""
    if selection.member_dim not in (None, NO_MEMBER_DIM) and not member_dim(container, selection.member_dim):
        remedy = f"Its dimensions are {listing(container.sizes, 12)}."
        raise InputError(f"there is no dimension {selection.member_dim!r}", remedy, container.label)
    files = [parse_name(container.path, container.path.parent)] if container.path else []
    label = container.path.name if container.path else container.label
    lines = dated_by_names([file_timeline(container, time_dim(container))], [files[0].date if files else ""])
    inventory = take_inventory(
        container.label, [StreamRuns(label, {Path(label).stem: lines}, files)], selection
    )
    inventory.neighbours = neighbours(container.path.parent) if container.path else []
    return inventory


def datasets_inventory(name: str, runs: Sequence[Container], selection: Selection) -> Inventory:
    """One dataset a member."""
    grids, footprints = GridReader(runs[0], selection), dict[Footprint, str]()
    for run in runs:
        footprints.setdefault(grids.footprint(run), run.label)
    lines = {str(index): [file_timeline(run, time_dim(run))] for index, run in enumerate(runs)}
    return take_inventory(name, [StreamRuns(name, lines, notes=same_grid_notes(footprints))], selection)
