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

import numpy as np

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import FileName, natural_key, packed_date, parse_name
from seatrial.fields.formats.opening import is_zarr, open_container
from seatrial.fields.time.timeline import COUNTED, read_timeline, time_dim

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


def neighbours(folder: Path) -> list[Path]:
    """Files whose names say that they may hold a mesh."""
    names = (path for path in sorted(folder.iterdir()) if path.suffix.lower() in known.SUFFIXES)
    return [path for path in names if known.NOT_HISTORY.search(path.stem.lower()) and path.stem != "cells"]


def varying(rows: Sequence[Sequence[str]]) -> list[int]:
    """The places at which the rows differ."""
    return [slot for slot, texts in enumerate(zip(*rows, strict=False)) if len(set(texts)) > 1]


def _marks(file: FileName) -> tuple[str, ...]:
    """What may tell one member from another: the folders, and the numbers in the name."""
    return (*file.folder, *file.numbers)


def _counts_time(files: list[FileName], slot: int, slots: Sequence[int]) -> bool:
    """Whether a mark, such as a year or a restart's folder, tells apart pieces of one run."""
    others = [other for other in slots if other != slot]
    alike = max(_grouped(files, lambda file: tuple(_marks(file)[other] for other in others)), key=len)
    pieces = [group[0] for group in _grouped(alike, lambda file: _marks(file)[slot])]
    if len(pieces) == 1:
        return False
    try:
        lines = [
            read_timeline([open_container(file.path)], [file.date], "noleap")
            for file in dict.fromkeys((*pieces[:2], pieces[-1]))
        ]
    except InputError:
        return False  # it is reported if this stream is read
    if lines[0].units != COUNTED:
        # Members may differ by a fraction of a record, and a restart may repeat one.
        apart = np.diff(np.sort([line.starts[0] for line in lines])).min()
        return bool(
            apart > max(np.ptp(line.middles) / 2 + np.min(line.ends - line.starts) / 2 for line in lines)
        )
    # Without times, only the last number of a name that every run has can count pieces.
    piece = pieces[0]
    is_last = slot == slots[-1] >= len(piece.folder) and bool(others)
    is_in_every_run = len({_marks(file)[slot] for file in files}) == len(pieces)
    if not (is_last and is_in_every_run) or known.MEMBER_NUMBER.search(piece.pattern):
        return False
    is_dated = packed_date(_marks(piece)[slot]) and re.search(r"\.#[^#]*$", piece.pattern)
    has_records = time_dim(lines[0].records[0].container) is not None
    return has_records and bool(is_dated or others[0] < len(piece.folder))


def _stream(files: list[FileName]) -> FileStream:
    first, slots = files[0], varying([_marks(file) for file in files])
    has_instances = bool(known.INSTANCE.search(first.stem))
    times = (
        [] if has_instances and first.date else [slot for slot in slots if _counts_time(files, slot, slots)]
    )
    if len(times) == 1 and not first.date:
        files = [replace(file, date=packed_date(_marks(file)[times[0]])) for file in files]
    slots = [slot for slot in slots if slot not in times]
    runs = _grouped(files, lambda file: tuple(_marks(file)[slot] for slot in slots))
    folders = ["/".join(run[0].folder[slot] for slot in slots if slot < len(first.folder)) for run in runs]
    if len(set(folders)) == len(runs) > 1:
        return FileStream(dict(zip(folders, runs, strict=True)))
    numbers = ["_".join(_marks(run[0])[slot] for slot in slots if slot >= len(first.folder)) for run in runs]
    is_a_file_each = len(runs) == len(files) and not (first.date or has_instances)
    names = [run[0].stem if is_a_file_each or not slots else n for run, n in zip(runs, numbers, strict=True)]
    return FileStream({f"{f}/{n}".lstrip("/"): run for f, n, run in zip(folders, names, runs, strict=True)})


def find_streams(paths: Iterable[Path], root: Path) -> list[FileStream]:
    names = [parse_name(path, root) for path in sorted(set(paths), key=lambda path: natural_key(str(path)))]
    return [_stream(files) for files in _grouped(names, lambda name: (len(name.folder), name.pattern))]
