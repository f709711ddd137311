"""The files that a folder or a glob holds. Output is known by its bytes, whatever it is called."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.formats.opening import format_of, is_compressed, is_output, is_zarr, looks_like_output

MAX_FILES = 1_000_000


def holds_fields(path: Path) -> bool:
    return looks_like_output(path) or is_compressed(path) or format_of(path) is not None


def _output_among(paths: Sequence[Path]) -> list[Path]:
    """With any empty file that is named as they are, which a full disk leaves in place of a member."""
    output = set(filter(holds_fields, paths))
    forms = {re.sub(r"\d+", "#", path.name) for path in output}
    lost = (path for path in paths if path not in output and re.sub(r"\d+", "#", path.name) in forms)
    return sorted(output.union(path for path in lost if path.is_file() and not path.stat().st_size))


def _walk(folder: Path, above: frozenset[int]) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".")]
    files = []
    for entry in visible:
        path = folder / entry.name
        if not entry.is_dir() or is_zarr(path):
            files.append(path)
        elif (inode := entry.stat().st_ino) not in above:  # a link may lead back up
            yield from _walk(path, above | {inode})
    yield from _output_among(files)


def _within(path: Path) -> Iterable[Path]:
    if not path.is_dir() or is_zarr(path):
        return [path]
    return _walk(path, frozenset(folder.stat().st_ino for folder in (path, *path.absolute().parents)))


def files_in(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and the NetCDF, Zarr and GRIB within the folders."""
    files = list(itertools.islice(itertools.chain.from_iterable(map(_within, paths)), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        cause = f"an ensemble may have at most {MAX_FILES:,} files"
        raise InputError(cause, "Give a narrower folder or glob.")
    return files


def expand(pattern: str) -> list[Path]:
    """What a glob matches, without the logs and namelists that a wide one picks up."""
    paths = [Path(match) for match in glob.glob(pattern, recursive=True)]  # noqa: PTH207
    folders = [path for path in paths if path.is_dir()]
    return folders + _output_among([path for path in paths if not path.is_dir()]) or paths


def neighbours(folder: Path) -> list[Path]:
    """Files whose names say that they may hold a mesh."""
    named = (path for path in sorted(folder.iterdir()) if known.NOT_HISTORY.search(path.name.lower()))
    return [path for path in named if is_output(path)]
