"""A text file of any size, read a window at a time: the model may still be writing it, or cut it short."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

LINE_LENGTH = 200
MARGIN_BYTES = 2**16
_WINDOW_BYTES = 2**22
_WHOLE_BYTES = 2**28


@dataclass(frozen=True)
class Window:
    """What starts from ``begin`` up to ``end`` belongs to this window. The rest of ``text`` is context."""

    text: bytes
    begin: int
    end: int
    offset: int  # of ``text`` in the file

    def line_at(self, position: int) -> str:
        start = max(self.text.rfind(b"\n", 0, position) + 1, position - LINE_LENGTH // 2)
        return self.text[start : start + LINE_LENGTH].partition(b"\n")[0].decode(errors="replace").strip()


def size_of(path: Path) -> int:
    """Zero for what is no file, or no longer one."""
    try:
        return path.stat().st_size if path.is_file() else 0
    except OSError:
        return 0


def windows(path: Path, start: int = 0) -> Iterator[Window]:
    for offset in range(start, size_of(path), _WINDOW_BYTES):
        before = min(offset, MARGIN_BYTES)
        text = read_part(path, offset - before, before + _WINDOW_BYTES + MARGIN_BYTES)
        yield Window(text, before, min(len(text), before + _WINDOW_BYTES), offset - before)


def find_all(path: Path, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
    """Each match's group. A match may reach over many lines, so the file is read whole where it can be."""
    size = size_of(path)
    try:
        parts: Iterable[Window] = (
            [Window(read_part(path, 0, size), 0, size, 0)] if size <= _WHOLE_BYTES else windows(path)
        )
    except MemoryError:
        parts = windows(path)
    done = 0
    for window in parts:
        for found in pattern.finditer(window.text, max(window.begin, done - window.offset)):
            if found.start() >= window.end:
                break
            done = window.offset + found.end()
            yield found[1] or b""


def read_part(path: Path, offset: int, length: int) -> bytes:
    try:
        # Opened anew each time, since only then does NFS show what another node has written.
        with path.open("rb") as file:
            return os.pread(file.fileno(), length, offset)
    except FileNotFoundError:
        return b""


def tail(path: Path, length: int) -> str:
    size = size_of(path)
    return read_part(path, max(size - length, 0), length).decode(errors="replace").strip() if size else ""
