"""A progress bar on standard error, if that is a terminal."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Takes how many are done, of how many, and what they are. Fewer than before start a new bar.
Progress = Callable[[int, int, str], None]

_REDRAW_SECONDS = 0.1


def unshown(done: int, total: int, description: str) -> None:
    """Progress that nobody watches."""


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """It is drawn only when told something: a thread of its own could hold a lock when workers are forked."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield unshown
        return
    from rich import progress as bars
    from rich.console import Console

    label = bars.TextColumn("{task.description}", markup=False)
    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn(), label
    # Runs take hours, so the estimate of the time left must look further back than Rich's 30 s.
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False, speed_estimate_period=1e6
    ) as bar:
        task, drawn = bar.add_task("", total=None, visible=False), -math.inf

        def show(done: int, total: int, description: str) -> None:
            nonlocal drawn
            if not bar.tasks[0].visible or done < bar.tasks[0].completed:
                bar.reset(task, completed=done, total=total, description=description, visible=True)
            bar.update(task, completed=done, total=total, description=description)
            if time.monotonic() - drawn > _REDRAW_SECONDS:
                bar.refresh()
                drawn = time.monotonic()

        yield show
