"""Starting a run's process, and ending it with all that it started."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, Protocol, cast

from seatrial.study.ledger.records import STDERR, STDOUT, Order

# Every descendant inherits this, so it finds those that left the process group and lost their parent.
MARKER = "SEATRIAL_ATTEMPT"

_PATIENCE_SECONDS = 2  # for mpiexec and srun to end their remote ranks


class Process(Protocol):
    marker: str

    @property
    def pid(self) -> int: ...

    def wait(self) -> int:
        """The run's exit status, or minus the signal that ended it."""


class Command:
    def __init__(self, order: Order) -> None:
        folder = Path(order.folder)
        self.marker = order.token
        _guardian()
        with (
            (folder / (order.stdin or os.devnull)).open("rb") as stdin,
            (folder / STDOUT).open("wb") as stdout,
            (folder / STDERR).open("wb") as stderr,
        ):
            self._process = subprocess.Popen(
                [*order.launcher, *order.command],
                cwd=folder,
                env={**os.environ, **order.environment, "PWD": order.folder, MARKER: order.token},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.pid = self._process.pid
        _guard(self.pid)

    def wait(self) -> int:
        status = self._process.wait()
        _guard(None)
        return status


@cache
def _guardian() -> subprocess.Popen[bytes]:
    """A process that kills the group that it last heard of when its input closes, as when we are killed."""
    script = 'while read -r told; do group=$told; done; [ -z "$group" ] || kill -s KILL -- "-$group"'
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    return subprocess.Popen(["/bin/sh", "-c", script], start_new_session=True, **pipes)


def _guard(leader: int | None) -> None:
    with suppress(BrokenPipeError):
        cast(IO[bytes], _guardian().stdin).write(f"{leader or ''}\n".encode())


def end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def end_tree(marker: str, leader: int | None = None) -> None:
    """End the processes that carry ``marker``, and those under ``leader``."""
    import psutil

    def living() -> set[psutil.Process]:
        found = set()
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                if os.getsid(process.pid) == leader or process.environ().get(MARKER) == marker:
                    found |= {process, *process.children(recursive=True)}
        return found

    def is_gone(process: psutil.Process) -> bool:
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return True

    left: set[psutil.Process] = set()
    for ending in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):  # twice, for what forked meanwhile
        left |= living()
        if not left:
            return
        for process in left:
            with suppress(psutil.Error):
                process.send_signal(ending)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (left := {p for p in left if not is_gone(p)}) and time.monotonic() < deadline:
            time.sleep(0.01)
