"""An ensemble of many files: which of them are read, and the account of the others."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.discovery.absent import absent_members
from seatrial.fields.discovery.families import find_streams
from seatrial.fields.discovery.file_names import FileName, natural_key, parse_name, stream_label
from seatrial.fields.discovery.files import neighbours
from seatrial.fields.discovery.history import unread_fields
from seatrial.fields.discovery.likeness import NAMED, UNNAMED
from seatrial.fields.discovery.questions import settled
from seatrial.fields.discovery.runs import StreamRuns, join_runs
from seatrial.fields.discovery.streams import by_pattern, choose_files
from seatrial.fields.ensemble import LeftOut
from seatrial.fields.inventory import Inventory, Unread
from seatrial.fields.selection import Selection
from seatrial.fields.stocktaking import take_inventory

_NOT_READ = LeftOut("these files were not read; --stream chooses among streams", True)
_NO_HISTORY = LeftOut("these files are restarts, meshes or forcing; --stream reads them")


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


def _account_for(inventory: Inventory, unused: Sequence[FileName]) -> None:
    for files in by_pattern(unused):
        label, fields = stream_label(files), unread_fields(files)
        inventory.unread.append(Unread(label, [file.path for file in files], fields is not None))
        inventory.left_out[label] = _NO_HISTORY if fields is None else _NOT_READ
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
    read = set(inventory.paths)
    inventory.neighbours = [path for path in dict.fromkeys(spare + beside) if path not in read]
    return inventory
