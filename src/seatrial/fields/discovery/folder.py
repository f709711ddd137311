"""An ensemble of many files: which of them are read, and the account of the others."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.discovery.absent import absent_members
from seatrial.fields.discovery.families import find_streams
from seatrial.fields.discovery.file_names import FileName, natural_key, parse_name, stream_label
from seatrial.fields.discovery.files import neighbours
from seatrial.fields.discovery.likeness import NAMED, UNNAMED
from seatrial.fields.discovery.questions import settled
from seatrial.fields.discovery.runs import StreamRuns, join_runs
from seatrial.fields.discovery.streams import by_pattern, choose_files
from seatrial.fields.ensemble import LeftOut
from seatrial.fields.formats.opening import open_container
from seatrial.fields.inventory import Inventory, Unread
from seatrial.fields.selection import Selection
from seatrial.fields.stocktaking import take_inventory
from seatrial.fields.time.axes import time_dim
from seatrial.fields.variables.kinds import Kind, kinds_of
from seatrial.fields.variables.samples import sample


def _names(source: str, paths: Sequence[Path], selection: Selection, folder: Path | None) -> list[FileName]:
    if selection.mesh:
        mesh = Path(selection.mesh)
        paths = [path for path in paths if path.name != mesh.name or path.resolve() != mesh.resolve()]
    if not paths:
        remedy = "Give the folder with the model's output."
        raise InputError("no NetCDF files or Zarr stores are here", remedy, source)
    if folder is None and len({path.is_absolute() for path in paths}) > 1:
        paths = [path.absolute() for path in paths]
    root = folder or Path(os.path.commonpath([path.parent for path in paths]))
    return [parse_name(path, root) for path in sorted(set(paths), key=lambda path: natural_key(str(path)))]


def _absence_notes(source: str, absent: Sequence[str], stream: StreamRuns, selection: Selection) -> list[str]:
    cause = f"member {listing(absent)} is missing from {stream.label}"
    if absent and not selection.allow_missing:
        raise InputError(cause, "Supply it, or go on without it with --allow-missing.", source)
    return [f"{source}: {cause}."] if absent else []


def _fields_in(files: Sequence[FileName]) -> list[str] | None:
    """Of files that were not read. None for restarts, meshes and forcing, which hold no results."""
    if files[0].is_restart:
        return None
    with suppress(InputError):  # then the files themselves are named
        first = open_container(files[0].path)
        kinds = kinds_of(first, None)
        fields = [name for name, kind in kinds.items() if kind is Kind.FIELD]
        is_mesh = time_dim(first) is None and any(name in kinds for name in known.MESH_MARKERS)
        if files[0].is_history and not is_mesh:
            return fields
        last = open_container(files[-1].path)
        shared = [name for name in fields if name in last.variables and len(files) > 1]
        differ = any(sample(first, name, {}).tobytes() != sample(last, name, {}).tobytes() for name in shared)
        return fields if differ else None
    return []


def _account_for(inventory: Inventory, unused: Sequence[FileName]) -> None:
    for files in by_pattern(unused):
        label, fields = stream_label(files), _fields_in(files)
        inventory.unread.append(Unread(label, [file.path for file in files], fields is not None))
        if fields is not None:
            inventory.left_out[label] = LeftOut(
                "these files were not read; --stream chooses among streams", True
            )
        for name in (name for name in fields or () if name not in inventory.entries):
            inventory.left_out.setdefault(name, LeftOut(f"it is in {label}, which was not read"))


def files_inventory(
    source: str,
    paths: Sequence[Path],
    selection: Selection,
    folder: Path | None = None,
    run_folders: Sequence[str] = (),
) -> Inventory:
    """``folder`` is given where the files are all that it holds; ``run_folders`` are a study's members."""
    files = _names(source, paths, selection, folder)
    found = find_streams(choose_files(files, selection, source), selection, run_folders)
    is_whole_folder = folder is not None or bool(run_folders)
    found = [settled(stream, selection, source, is_whole_folder=is_whole_folder) for stream in found]
    streams = [join_runs(stream, selection, source, is_only_stream=len(found) == 1) for stream in found]
    notes = []
    for stream in streams:
        present = {part for file in stream.files for part in file.path.parent.parts} if run_folders else ()
        absent = [run for run in run_folders if run not in present]
        notes += _absence_notes(
            source, absent if run_folders else absent_members(stream, files, folder), stream, selection
        )
    inventory = take_inventory(source, streams, selection)
    inventory.notes[:0] = notes
    if not (run_folders or selection.files_are == "members"):
        has_instances = known.INSTANCE.search(streams[0].files[0].stem)
        is_named = has_instances or any(slot.names_members for slot in found[0].slots)
        inventory.likeness = NAMED if is_named else UNNAMED
    used = {file for stream in streams for file in stream.files}
    _account_for(inventory, [file for file in files if file not in used])
    first = streams[0].files[0]
    spare = [
        unread.paths[0] for unread in inventory.unread if len(unread.paths) == 1 or not unread.has_results
    ]
    beside = [path for home in first.path.parents[: len(first.folder) + 1] for path in neighbours(home)]
    inventory.neighbours = [
        path for path in dict.fromkeys(spare + beside) if path not in set(inventory.paths)
    ]
    return inventory
