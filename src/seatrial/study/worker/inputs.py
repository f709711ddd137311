"""Whether the program and its files are still those that the study began with."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

from seatrial.runtime.digests import digest, signature
from seatrial.study.ledger.records import Order

_LOADING_SECONDS = 60  # until every rank has the program in memory


class InputGuard:
    """Reads a file again only if its size or times have changed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, str]] = {}

    def _digest(self, name: str) -> str | None:
        try:
            current = signature(Path(name))
            if name not in self._known or self._known[name][0] != current:
                self._known[name] = current, digest(Path(name))
        except FileNotFoundError:  # as in the middle of a build
            return None
        return self._known[name][1]

    def changed(self, order: Order) -> list[str]:
        return [name for name, wanted in order.digests.items() if self._digest(name) != wanted]

    def changed_under(self, order: Order, started: float) -> list[str]:
        """Those that a run may have read since it started: not its own copies, nor a program in memory."""
        safe = set(order.copies.values()) - set(order.links.values())
        return [
            name
            for name in self.changed(order)
            if name not in safe and not (name == order.command[0] and _was_loaded(Path(name), started))
        ]


def _was_loaded(program: Path, started: float) -> bool:
    """A running program keeps its code when its file is replaced. A script is read as it goes."""
    with suppress(OSError), program.open("rb") as file:
        is_later = started + _LOADING_SECONDS < program.stat().st_ctime <= time.time()
        return is_later and file.read(4) == b"\x7fELF"
    return False
