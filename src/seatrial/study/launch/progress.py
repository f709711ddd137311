"""A live bar in a terminal, and a line now and then in a log."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from seatrial.runtime.progress import progress_bar, unshown
from seatrial.study.ledger.records import STATUSES

log = logging.getLogger("seatrial")

_LINE_SECONDS = 60

ShowProgress = Callable[[Counter[str]], None]


def tally(counts: Counter[str]) -> str:
    """Such as "170 succeeded, 10 crashed"."""
    return ", ".join(
        f"{counts[status]:,} {status.replace('_', ' ')}" for status in STATUSES if counts[status]
    )


@contextmanager
def progress(total: int) -> Iterator[ShowProgress]:
    with progress_bar() as show:

        def report(counts: Counter[str]) -> None:
            show(total - counts["pending"] - counts["running"], total, tally(counts))

        yield _lines() if show is unshown else report


def _lines() -> ShowProgress:
    said, when = "", time.monotonic()

    def report(counts: Counter[str]) -> None:
        nonlocal said, when
        if time.monotonic() - when > _LINE_SECONDS and tally(counts) != said:
            said, when = tally(counts), time.monotonic()
            log.info(said)

    return report
