"""A live bar in a terminal, and a line now and then in a log."""

from __future__ import annotations

import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
    if not sys.stderr.isatty():
        yield _lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn(), "{task.description}")
    # Runs take hours, so the estimate of the time left must look further back than Rich's 30 s.
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, speed_estimate_period=1e6
    ) as bar:
        task = bar.add_task("", total=total)

        def report(counts: Counter[str]) -> None:
            bar.update(
                task, completed=total - counts["pending"] - counts["running"], description=tally(counts)
            )

        yield report


def _lines() -> ShowProgress:
    said, when = "", time.monotonic()

    def report(counts: Counter[str]) -> None:
        nonlocal said, when
        if time.monotonic() - when > _LINE_SECONDS and tally(counts) != said:
            said, when = tally(counts), time.monotonic()
            log.info(said)

    return report
