"""The first line of a run's logs that one of its ``error_patterns`` matches, while the logs grow or after."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from seatrial.study.ledger.records import STDERR, STDOUT, Order
from seatrial.study.worker.logs import MARGIN_BYTES, Window, size_of, windows

_DEPENDS_ON_WHAT_FOLLOWS = re.compile(rb"(?<!\\)(\$|\\[bBZ]|\(\?!)")


class ErrorLines:
    """Each call of ``first`` reads only what is new."""

    def __init__(self, order: Order) -> None:
        readings = [reading for pattern in order.error_patterns for reading in _readings(pattern)]
        names = (STDERR, STDOUT) if readings else ()
        self._logs = [_Log(Path(order.folder, name), readings) for name in names]

    def first(self, *, is_final: bool) -> str:
        """Empty if there is none. ``is_final`` says that no more will be added to the last line."""
        return next(filter(None, (log.first(is_final) for log in self._logs)), "")


class _Log:
    def __init__(self, path: Path, readings: Sequence[re.Pattern[bytes]]) -> None:
        self._path = path
        self._readings = readings
        self._bytes_read = 0
        self._line = ""
        self._is_whole = False

    def first(self, is_final: bool) -> str:
        size = size_of(self._path)
        if self._is_whole or (size == self._bytes_read and not is_final):
            return self._line
        was_truncated = size < self._bytes_read
        for window in windows(self._path, 0 if was_truncated else max(self._bytes_read - MARGIN_BYTES, 0)):
            if found := self._search(window, is_final):
                self._line = window.line_at(found.start()) or repr(found[0].decode(errors="replace"))
                self._is_whole = window.text.find(b"\n", found.start()) >= 0
                break
        self._bytes_read = size
        return self._line

    def _search(self, window: Window, is_final: bool) -> re.Match[bytes] | None:
        matches = (reading.search(window.text, window.begin) for reading in self._readings)
        own = (found for found in matches if found and found.start() < window.end)
        return min((found for found in own if is_final or _is_sure(found)), key=re.Match.start, default=None)


def _is_sure(found: re.Match[bytes]) -> bool:
    """Buffered output stops in mid-line, where "ERROR$" would match the start of "ERROR ESTIMATE"."""
    return found.end() < len(found.string) or not _DEPENDS_ON_WHAT_FOLLOWS.search(found.re.pattern)


def _readings(pattern: str) -> list[re.Pattern[bytes]]:
    """A pattern matches as plain text, and as a regular expression where it can be meant as one."""
    readings = {re.escape(pattern.encode())}
    # As an expression, "[ERROR]" would match every line that has an E in it.
    if re.search(r"[\\.^$*+?{\[|(]", pattern) and not re.search(
        r"(?<!\\)\[ *[A-Za-z][A-Za-z ]{2,}\]", pattern
    ):
        try:
            if not re.search(pattern.encode(), b""):
                readings.add(pattern.encode())
        except re.error:
            pass
    return [re.compile(reading, re.MULTILINE) for reading in sorted(readings)]
