"""How long a run may go on: until its timeout, or until shortly after an error line."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

from seatrial.study.ledger.records import STDERR, STDOUT, Order
from seatrial.study.worker.error_lines import ErrorLines
from seatrial.study.worker.logs import size_of

_LOOK_SECONDS = 0.5
# After an error line, a run is ended once it has written nothing for this long.
_QUIET_SECONDS = 5.0
_QUIET_SHARE_OF_TIMEOUT = 0.4
# Ranks that have not failed may write for ever, so writing counts only for so long after the error line.
_BACKTRACE_SECONDS = 10.0
_DUMP_SECONDS = 60.0


class Watch:
    def __init__(self, order: Order) -> None:
        self.error_line = ""
        self._order = order
        self._lines = ErrorLines(order)

    def pauses(self) -> Iterator[float | None]:
        """Seconds to wait for the run, again and again. When there are no more, it is to be ended."""
        if not self._order.error_patterns:
            yield self._order.timeout
            return
        timeout = self._order.timeout or math.inf
        deadline = time.monotonic() + timeout
        last_words: _LastWords | None = None
        while (left := deadline - time.monotonic()) > 0:
            yield min(left, _LOOK_SECONDS)
            self.error_line = self._lines.first(is_final=False)
            if self.error_line:
                last_words = last_words or _LastWords(Path(self._order.folder))
                if last_words.quiet_seconds() >= min(_QUIET_SECONDS, _QUIET_SHARE_OF_TIMEOUT * timeout):
                    return
        self.error_line = self._lines.first(is_final=True)


class _LastWords:
    """What a run writes after its error line: a backtrace in its logs, a dump in its folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes = self._read_sizes()
        self._began = self._last_written = time.monotonic()

    def quiet_seconds(self) -> float:
        sizes, now = self._read_sizes(), time.monotonic()
        written = {path for path, _ in sizes - self._sizes}
        self._sizes = sizes
        is_dumping = bool(written - {self._folder / STDOUT, self._folder / STDERR})
        if written and now - self._began < (_DUMP_SECONDS if is_dumping else _BACKTRACE_SECONDS):
            self._last_written = now
        return now - self._last_written

    def _read_sizes(self) -> set[tuple[Path, int]]:
        paths = (Path(parent, name) for parent, _, names in os.walk(self._folder) for name in names)
        return {(path, size_of(path)) for path in paths}
