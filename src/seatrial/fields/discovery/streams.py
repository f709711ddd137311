"""Which of the streams in a folder are meant, and which members they lack."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import natural_key, preference
from seatrial.fields.discovery.files import FileStream, varying
from seatrial.fields.formats.opening import open_container
from seatrial.fields.time.timeline import time_dim
from seatrial.fields.variables.catalog import field_names, may_be_grid, member_dim


def _is_mesh(path: Path) -> bool:
    container = open_container(path)
    time = time_dim(container)
    has_fields = any(not may_be_grid(container.variables[name], time) for name in field_names(container))
    return not has_fields or (
        time is None
        and any(name in container.variables for name in known.MESH_MARKERS)
        and member_dim(container) is None
    )


def _as_members(streams: list[FileStream], source: str) -> FileStream:
    """Names that follow no pattern: a member each."""
    runs = [run for stream in streams for run in stream.members.values()]
    runs = [run for run in runs if not _is_mesh(run[0].path)] or runs
    runs.sort(key=lambda run: natural_key(str(run[0].path)))
    words = [re.split("[._-]", run[0].pattern) for run in runs]
    for slot in reversed(varying(words)[1:]):
        counts = Counter(row[slot] for row in words)
        if len(set(counts.values())) == 1 and len(counts) < len(runs):
            cause = f"there seem to be several streams, which are never mixed: {listing(counts)}"
            raise InputError(cause, "Choose one with --stream.", source)
    return FileStream({"/".join((*run[0].folder, run[0].stem)): run for run in runs})


def _named(streams: list[FileStream], text: str, source: str) -> list[FileStream]:
    found = [s for s in streams if s.holds_word(text)] or [s for s in streams if s.holds(text)]
    if not found:
        remedy = f"The streams here are {listing((stream.label for stream in streams), 12)}."
        raise InputError(f"no stream matches {text!r}", remedy, source)
    return found


def _is_a_run_or_more(stream: FileStream) -> bool:
    return len(stream.files) > 1 or member_dim(open_container(stream.first.path), is_alone=True) is not None


def _likeliest(streams: list[FileStream], source: str) -> list[FileStream]:
    """Leave out restarts, meshes and stray files, and all but each model's usual stream."""
    history = [stream for stream in streams if stream.first.is_history]
    are_all_single = all(len(stream.members) == 1 for stream in streams)
    if (
        history
        and history != streams
        and (are_all_single or len(history) > 2 or any(map(_is_a_run_or_more, history)))
    ):
        streams = history
    most = max(len(stream.members) for stream in streams)
    if sum(len(stream.members) == 1 for stream in streams) <= most and most > 1:
        streams = [stream for stream in streams if len(stream.members) > 1]
    ranks = {stream: rank for stream in streams if (rank := preference(stream.first.pattern))}
    best = {model: min(r for m, r in ranks.values() if m == model) for model, _ in ranks.values()}
    streams = [s for s in streams if s in ranks and ranks[s][1] == best[ranks[s][0]]] or streams
    singles = sum(len(stream.members) == 1 for stream in streams)
    if singles > max(len(stream.members) for stream in streams) and len(best) <= 1:
        return [_as_members(streams, source)]
    return streams


def choose_streams(streams: list[FileStream], names: Sequence[str], source: str) -> list[FileStream]:
    """The streams to read. Several may remain: each field is then taken from just one of them."""
    groups = [_named(streams, name, source) for name in names] or [streams]
    return list(dict.fromkeys(stream for group in groups for stream in _likeliest(group, source)))


def instances(streams: Iterable[FileStream]) -> set[str]:
    firsts = (files[0] for stream in streams for files in stream.members.values())
    return {found[1] for file in firsts if (found := known.INSTANCE.search(file.stem))}


def _numbering_gaps(members: Sequence[str]) -> list[str]:
    """Names that are absent from an evenly counted, mostly complete sequence."""
    pieces = [re.split(r"(\d+)", member) for member in members]
    slots = varying(pieces)
    if len({len(parts) for parts in pieces}) > 1 or not slots or any(slot % 2 == 0 for slot in slots):
        return []
    numbers = sorted({int(parts[slots[0]]) for parts in pieces})
    span = numbers[-1] - numbers[0] + 1
    if len(numbers) != len(members) or len(numbers) < 0.75 * span:
        return []
    width = min(len(parts[slots[0]]) for parts in pieces)
    absent = sorted(set(range(numbers[0], numbers[-1])) - set(numbers))
    return [
        "".join(f"{n:0{width}}" if i in slots else part for i, part in enumerate(pieces[0])) for n in absent
    ]


def _folders_without_output(stream: FileStream, root: Path) -> list[str]:
    used = {file.folder[0] for file in stream.files if file.folder}
    forms = {re.sub(r"\d+", "#", name) for name in used}
    siblings = [path.name for path in root.iterdir() if path.is_dir()] if len(used) > 1 else []
    return [name for name in siblings if name not in used and re.sub(r"\d+", "#", name) in forms]


def absent_members(stream: FileStream, streams: Sequence[FileStream], folder: Path | None) -> list[str]:
    """Members that the numbering, another stream or an empty sub-folder says should be there."""
    absent = _numbering_gaps(list(stream.members))
    if own := instances([stream]):
        absent += instances(streams) - own
    if folder is not None:
        absent += _folders_without_output(stream, folder)
    return sorted(set(absent), key=natural_key)
