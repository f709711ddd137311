"""Files, sorted into streams and members."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container
from seatrial.fields.formats.opening import is_zarr, open_container
from seatrial.fields.naming import FileName, natural_key, packed_date, parse_name, preference
from seatrial.fields.timeline import COUNTED, read_timeline

MAX_FILES = 1_000_000
_DEPTH = 5
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class FileStream:
    """Files whose names differ only by member and date."""

    members: dict[str, list[FileName]]

    @property
    def files(self) -> list[FileName]:
        return [file for files in self.members.values() for file in files]

    @property
    def first(self) -> FileName:
        return next(iter(self.members.values()))[0]

    @property
    def label(self) -> str:
        """The names, with * wherever they differ."""
        files = self.files
        if len({file.pattern for file in files}) > 1:
            return f"*{self.first.path.suffix}"
        slots = iter(
            texts[0] if len(set(texts)) == 1 else "*"
            for texts in zip(*(f.numbers for f in files), strict=True)
        )
        stem = re.sub("#", lambda _: next(slots, "#"), self.first.pattern).replace("@", "*")
        return (
            self.first.path.name if len(files) == 1 else stem + self.first.path.name[len(self.first.stem) :]
        )

    def holds(self, text: str) -> bool:
        return fnmatchcase(self.first.path.name, f"*{text}*") or text in self.label

    def holds_word(self, text: str) -> bool:
        return bool(re.search(rf"(?<![a-zA-Z\d]){re.escape(text.strip('.'))}(?![a-zA-Z\d])", self.label))


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    for entry in visible:
        path = folder / entry.name
        if entry.is_dir() and not is_zarr(path):
            yield from _walk(path, depth - 1) if depth else ()
        elif entry.is_dir() or path.suffix.lower() in known.SUFFIXES:
            yield path


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and the NetCDF files and Zarr stores within the folders."""
    found = (_walk(path, _DEPTH) if path.is_dir() and not is_zarr(path) else [path] for path in paths)
    files = list(itertools.islice(itertools.chain.from_iterable(found), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise InputError(
            f"an ensemble may have at most {MAX_FILES:,} files", "Give a narrower folder or glob."
        )
    return files


def expand(pattern: str) -> list[Path]:
    """What a glob matches, without the logs and namelists that a wide one picks up."""
    paths = [Path(match) for match in glob.glob(pattern, recursive=True)]  # noqa: PTH207
    return [path for path in paths if path.is_dir() or path.suffix.lower() in known.SUFFIXES] or paths


def _varying(rows: Sequence[Sequence[str]]) -> list[int]:
    return [slot for slot, texts in enumerate(zip(*rows, strict=False)) if len(set(texts)) > 1]


def _counts_time(files: list[FileName], slot: int) -> bool:
    """Whether the last number in the names, such as a year, tells apart pieces of one run."""
    runs = _grouped(files, lambda file: (file.folder, file.numbers[:slot]))
    longest = max(runs, key=len)
    if len(runs) == 1 or len({file.numbers[slot] for file in longest}) == 1 or files[0].date:
        return False
    line = read_timeline([open_container(file.path) for file in longest[:2]], ["", ""], "noleap")
    if line.calendar or line.units != COUNTED:
        return not line.repeats
    is_dated = packed_date(longest[0].numbers[slot]) and re.search(r"\.#[^#]*$", longest[0].pattern)
    return bool(is_dated or longest[0].folder) and len({file.numbers[slot] for file in files}) == len(longest)


def _stream(files: list[FileName]) -> FileStream:
    slots = _varying([file.numbers for file in files])
    if slots and _counts_time(files, slots[-1]):
        time = slots.pop()
        files = [replace(file, date=packed_date(file.numbers[time])) for file in files]
    runs = _grouped(files, lambda file: (file.folder, *(file.numbers[slot] for slot in slots)))
    levels = _varying([file.folder for file in files])
    folders = ["/".join(run[0].folder[level] for level in levels) for run in runs]
    if len(set(folders)) == len(runs) > 1:
        return FileStream(dict(zip(folders, runs, strict=True)))
    is_a_file_each = (
        len(runs) == len(files) and not files[0].date and not known.INSTANCE.search(files[0].stem)
    )
    names = [
        run[0].stem if is_a_file_each or not slots else "_".join(run[0].numbers[s] for s in slots)
        for run in runs
    ]
    return FileStream({f"{f}/{n}".lstrip("/"): run for f, n, run in zip(folders, names, runs, strict=True)})


def find_streams(paths: Iterable[Path], root: Path) -> list[FileStream]:
    names = [parse_name(path, root) for path in sorted(set(paths), key=lambda path: natural_key(str(path)))]
    return [_stream(files) for files in _grouped(names, lambda name: (len(name.folder), name.pattern))]


def is_mesh(container: Container) -> bool:
    return any(name in container.variables for name in known.MESH_MARKERS) and not any(
        known.FIXED_MASK.fullmatch(known.short_name(name)) for name in container.variables
    )


def _as_members(streams: list[FileStream]) -> FileStream:
    """Names that follow no pattern: a member each."""
    runs = [run for stream in streams for run in stream.members.values()]
    runs = [run for run in runs if not is_mesh(open_container(run[0].path))] or runs
    runs.sort(key=lambda run: natural_key(str(run[0].path)))
    return FileStream({"/".join((*run[0].folder, run[0].stem)): run for run in runs})


def _named(streams: list[FileStream], text: str, source: str) -> list[FileStream]:
    found = [s for s in streams if s.holds_word(text)] or [s for s in streams if s.holds(text)]
    if not found:
        remedy = f"The streams here are {listing((stream.label for stream in streams), 12)}."
        raise InputError(f"no stream matches {text!r}", remedy, source)
    return found


def _likeliest(streams: list[FileStream]) -> list[FileStream]:
    """Leave out restarts, meshes and stray files, and all but each model's usual stream."""
    history = [stream for stream in streams if stream.first.is_history]
    if max((len(stream.members) for stream in history), default=0) > 1 or all(
        len(s.members) == 1 for s in streams
    ):
        streams = history or streams
    most = max(len(stream.members) for stream in streams)
    singles = [stream for stream in streams if len(stream.members) == 1]
    ranks = {stream: rank for stream in streams if (rank := preference(stream.first.pattern))}
    if len(singles) > most and not ranks:
        return [_as_members(streams)]
    streams = [stream for stream in streams if stream not in singles or most == 1]
    best = {model: min(r for m, r in ranks.values() if m == model) for model, _ in ranks.values()}
    return [s for s in streams if s in ranks and ranks[s][1] == best[ranks[s][0]]] or streams


def choose_streams(
    streams: list[FileStream], names: Sequence[str], has_fields: Callable[[FileStream], bool], source: str
) -> list[FileStream]:
    """The streams to read. Several may remain: each field is then taken from just one of them."""
    if names:
        return list(dict.fromkeys(s for name in names for s in _likeliest(_named(streams, name, source))))
    if len(streams) > 1:
        streams = [stream for stream in streams if has_fields(stream)] or streams
    return _likeliest(streams)


def _numbering_gaps(members: Sequence[str]) -> list[str]:
    """Names that are absent from an evenly counted, mostly complete sequence."""
    pieces = [re.split(r"(\d+)", member) for member in members]
    slots = _varying(pieces)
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
    if instances := {found[1] for file in stream.files if (found := known.INSTANCE.search(file.stem))}:
        everywhere = {found[1] for s in streams for f in s.files if (found := known.INSTANCE.search(f.stem))}
        absent += everywhere - instances
    if folder is not None:
        absent += _folders_without_output(stream, folder)
    return sorted(set(absent), key=natural_key)
