"""An ensemble of many files: which of them to read, and whether they are one whole ensemble."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from seatrial.errors import InputError, listing
from seatrial.fields.discovery.file_names import preference
from seatrial.fields.discovery.files import FileStream, find_streams, neighbours
from seatrial.fields.discovery.inventory import Inventory, MemberFiles, add_stream, model_attributes
from seatrial.fields.discovery.streams import absent_members, choose_streams, instances
from seatrial.fields.formats.container import Container
from seatrial.fields.formats.opening import open_container
from seatrial.fields.selection import Selection
from seatrial.fields.variables.catalog import member_dim, named


def _opened(stream: FileStream) -> dict[str, MemberFiles]:
    runs, like = {}, None
    for member, files in stream.members.items():
        containers = [like := open_container(file.path, like) for file in files]
        runs[member] = MemberFiles(containers, [file.date for file in files])
    return runs


def _refuse_several_ensembles(name: str, stream: FileStream, sample: Container, selection: Selection) -> None:
    firsts = [files[0] for files in stream.members.values()]
    folders = {file.folder for file in firsts}
    dim = member_dim(sample, selection.member_dim)
    has_members = len(firsts) > 1 and dim is not None and sample.sizes[dim] > 1
    if 1 < len(folders) < len(firsts):
        parts = sorted("/".join(folder) for folder in folders)
    elif has_members or (len(folders) == 1 and 1 < len(instances([stream])) < len(firsts)):
        parts = list(stream.members)
    else:
        return
    remedy = "Name one of them, or pool them with a quoted glob."
    raise InputError(f"this folder holds several ensembles: {listing(parts)}", remedy, name)


def _refuse_several_models(name: str, chosen: Sequence[FileStream]) -> None:
    models = {rank[0] for stream in chosen if (rank := preference(stream.first.pattern))}
    if len(models) > 1:
        cause = f"there are streams of several models: {listing(stream.label for stream in chosen)}"
        raise InputError(cause, "Choose with --stream, which may repeat.", name)


def _note_absent(
    inventory: Inventory, absent: Sequence[str], stream: FileStream, selection: Selection
) -> None:
    cause = f"member {listing(absent)} is missing from {stream.label}"
    if absent and not selection.allow_missing:
        raise InputError(cause, "Supply it, or go on without it with --allow-missing.", inventory.name)
    inventory.notes += [f"{inventory.name}: {cause}."] if absent else []


def _streams(name: str, files: Sequence[Path], selection: Selection, folder: Path | None) -> list[FileStream]:
    if selection.mesh:
        mesh = Path(selection.mesh)
        files = [path for path in files if path.name != mesh.name or path.resolve() != mesh.resolve()]
    if not files:
        raise InputError(
            "no NetCDF files or Zarr stores are here", "Give the folder with the model's output.", name
        )
    if folder is None and len({path.is_absolute() for path in files}) > 1:
        files = [path.absolute() for path in files]
    return find_streams(files, folder or Path(os.path.commonpath([path.parent for path in files])))


def _holding(streams: list[FileStream], variables: Sequence[str]) -> list[FileStream]:
    """The streams of history that have any of these variables; all streams if none has."""

    def holds(stream: FileStream) -> bool:
        stored = open_container(stream.first.path).variables
        return any(named(wanted, stored) for wanted in variables)

    history = [stream for stream in streams if stream.first.is_history and len(stream.members) > 1]
    return (list(filter(holds, history)) if variables and len(history) > 1 else []) or streams


def files_inventory(
    name: str,
    files: Sequence[Path],
    selection: Selection,
    folder: Path | None = None,
    expected: Sequence[str] = (),
) -> Inventory:
    """``folder`` is given where the files are all that it holds; ``expected`` names a study's run folders."""
    streams = _streams(name, files, selection, folder)
    offered = streams if selection.stream else _holding(streams, selection.variable_names)
    chosen = choose_streams(offered, selection.stream_names, name)
    if not (selection.stream or selection.variables):
        _refuse_several_models(name, chosen)
    inventory = Inventory(name, (), {}, {}, [])
    for stream in chosen:
        folders = {part for file in stream.files for part in file.path.parent.parts} if expected else ()
        absent = (
            [m for m in expected if m not in folders] if expected else absent_members(stream, streams, folder)
        )
        _note_absent(inventory, absent, stream, selection)
        runs = _opened(stream)
        sample = next(iter(runs.values())).files[-1]
        if folder is not None:
            _refuse_several_ensembles(name, stream, sample, selection)
        inventory.attributes = inventory.attributes or model_attributes(sample)
        inventory.paths += [file.path for file in stream.files]
        add_stream(inventory, stream.label, runs, selection)
    used = set(inventory.paths)
    unused = [stream for stream in streams if stream.first.path not in used]
    inventory.unused = {stream.first.path: stream.label for stream in unused if stream.first.is_history}
    first = chosen[0].first
    homes = first.path.parents[: len(first.folder) + 1]
    spare = [s.first.path for s in unused if not s.first.is_history or len(s.members) == 1]
    beside = [path for home in homes for path in neighbours(home)]
    inventory.neighbours = [path for path in dict.fromkeys(spare + beside) if path not in used]
    return inventory
