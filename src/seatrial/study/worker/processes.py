"""Starting a run's process, and ending it with all that it started."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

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
        # Locally the controller clears up after a killed worker. It cannot on a compute node.
        self._guard = None if order.scheduler == "local" else _guard(self.pid)

    def wait(self) -> int:
        status = self._process.wait()
        if self._guard:
            self._guard.communicate(b"\n")
        return status


def _guard(leader: int) -> subprocess.Popen[bytes]:
    """A process that kills the run if its input closes before it gets a line, as when we are killed."""
    command = ["/bin/sh", "-c", 'read -r _ || kill -s KILL -- "-$0"', str(leader)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)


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
