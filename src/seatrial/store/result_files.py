"""Which files of a folder are an earlier result, as seatrial wrote it.

Each result has a hidden record of its files' digests. Where that is missing, as in a folder of the first
release or a copy without hidden files, the files' content has to show it.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable
from pathlib import Path

from seatrial.store import unrecorded
from seatrial.store.unrecorded import JUNIT, PAGE, RESULT

RECORD = ".seatrial-result.json"

_FORMAT, _VERSION = "seatrial result", 1
_TEXT = (".csv", ".html", ".json", ".md", ".xml")
_BLOCK_BYTES = 8 << 20


def _digest(path: Path) -> str:
    """Text counts without its white space, which git and formatters change. Large arrays by their ends."""
    size, check = path.stat().st_size, 0
    with path.open("rb") as file:
        if path.suffix not in _TEXT:
            check = zlib.crc32(file.read(_BLOCK_BYTES))
            file.seek(max(size - _BLOCK_BYTES, file.tell()))
            return f"{zlib.crc32(file.read(), check):08x}-{size}"
        while block := file.read(_BLOCK_BYTES):
            check = zlib.crc32(block.translate(None, b" \t\r\n"), check)
    return f"{check:08x}"


def record_text(paths: Iterable[Path]) -> str:
    """A folder among ``paths`` holds a result with a record of its own."""
    files = {path.name: "folder" if path.is_dir() else _digest(path) for path in sorted(paths)}
    return json.dumps({"format": _FORMAT, "version": _VERSION, "files": files}, indent=2) + "\n"


def _recorded(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / RECORD).read_bytes())["files"])
    except OSError, ValueError, LookupError, TypeError:
        return {}


def edited_files(folder: Path) -> set[Path]:
    """Those that seatrial wrote, and that have changed since."""
    recorded = _recorded(folder)
    return {path for path in folder.glob("*") if path.name in recorded and path.is_file()} - own_files(folder)


def own_files(folder: Path) -> set[Path]:
    """The earlier result's files, without its record and without those that have changed since."""
    recorded = _recorded(folder)
    listed = [path for path in folder.glob("*") if path.name in recorded]
    names = {path.name for path in listed if path.is_file() and _digest(path) == recorded[path.name]}
    # An older release, or a checkout of the visible files, leaves the record of another result.
    if not names & {RESULT, PAGE}:
        names |= unrecorded.recognised(folder)
    else:
        names |= {path.name for path in listed if recorded[path.name] == "folder" and path.is_dir()}
        if unrecorded.bears_our_mark(folder / JUNIT):  # CI tools rewrite it, and nobody keeps notes in it
            names.add(JUNIT)
    paths = {folder / name for name in names}
    inner = (file for path in paths if path.is_dir() and not path.is_symlink() for file in own_files(path))
    return {*filter(Path.is_file, paths), *inner}
