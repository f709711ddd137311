"""The process that makes a run, watches it and writes its outcome: the same locally and in a batch job.

It needs no controller once it has its order, so a run that ends while the controller is dead still counts.
Locally it takes one order after another from standard input; a batch job gives it one as arguments.
"""

from __future__ import annotations

import errno
import json
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue

from seatrial.errors import InputError, listing
from seatrial.study.ledger.journal import claim_path, outcome_path
from seatrial.study.ledger.liveness import identity
from seatrial.study.ledger.records import (
    ANSWERS,
    CHANGED,
    DISK_FULL,
    DONE,
    HEARTBEAT_SECONDS,
    LOST,
    NOT_LAUNCHED,
    OUT_OF_TIME,
    Order,
    Outcome,
    encode,
    metric_keys,
    over_limit,
    read_order,
    read_outcome,
)
from seatrial.study.worker.function import FunctionHost
from seatrial.study.worker.inputs import InputGuard
from seatrial.study.worker.judge import judge, signal_name
from seatrial.study.worker.metrics import read_metrics
from seatrial.study.worker.processes import Command, Process, end_group, end_tree
from seatrial.study.worker.tenancy import Tenancy
from seatrial.study.worker.watch import Watch

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_RESERVED_BYTES = 8192  # so that the outcome still fits on a disk that the run fills
_WAIT_SECONDS = 1  # for another attempt to leave the folder
_ENDED, _STOPPED = "ended", "stopped"
_HINTS = {
    errno.ENOENT: "no such program, or its #! line names none (or has a Windows line end)",
    errno.EACCES: "it is not executable (chmod +x)",
    errno.ENOEXEC: "it is no program for this machine, or a script without a #! line",
}


class Worker:
    def __init__(self) -> None:
        self.stop_signal = 0
        self._started = time.monotonic()
        self._events: SimpleQueue[str] = SimpleQueue()
        self._claim: Path | None = None
        self._host: FunctionHost | None = None
        self._tenancy: Tenancy | None = None
        self._identity, self._inputs = identity(os.getpid()), InputGuard()
        for number in _STOP_SIGNALS:
            signal.signal(number, self._on_signal)
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def _on_signal(self, number: int, _: object) -> None:
        self.stop_signal = number
        self._events.put(_STOPPED)

    def _keep_beating(self) -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            self.beat()

    def beat(self) -> None:
        with suppress(OSError):
            if claim := self._claim:
                os.utime(claim)
        if tenancy := self._tenancy:
            tenancy.beat()
            if tenancy.is_superseded():  # given up for dead, as while the node was frozen
                self._on_signal(signal.SIGTERM, None)

    def serve(self, order_path: Path, token: str) -> None:
        order = read_order(order_path)
        finished = outcome_path(order_path, token)
        if order is None or order.token != token:
            return  # withdrawn
        if (earlier := read_outcome(finished)) and earlier.status in ANSWERS:
            return  # the scheduler has requeued a job whose run had ended
        finished.unlink(missing_ok=True)
        self._claim = claim_path(order_path, token)
        with self._claim.open("wb") as claim:
            claim.write(b" " * _RESERVED_BYTES)
            claim.flush()
            if outcome := self._make(order, order_path, claim.fileno()):
                claim.seek(0)
                claim.write(encode(outcome))
        with suppress(FileNotFoundError):  # the ledger is gone, or has no more use for it
            if outcome:
                self._claim.replace(finished)
        self._claim = self._tenancy = None

    def _make(self, order: Order, order_path: Path, claim: int) -> Outcome | None:
        """None if the run has passed to another attempt."""
        self._tenancy = tenancy = Tenancy(order, self._identity)
        try:
            while not tenancy.take(now=os.fstat(claim).st_mtime):
                time.sleep(_WAIT_SECONDS)
                if self.stop_signal:
                    return replace(self._stopped(order), token=order.token)
                if (current := read_order(order_path)) is None or current.token != order.token:
                    return None
        except OSError as error:
            outcome = replace(_launch_failure(order, error), token=order.token)
            tenancy.end(outcome)
            return outcome
        return tenancy.inherited or self._make_in(tenancy)

    def _make_in(self, tenancy: Tenancy) -> Outcome | None:
        order, started = tenancy.order, time.monotonic()
        outcome, changed = self._attempt(order)
        if outcome.status in ANSWERS:
            outcome = replace(
                outcome, changed=[Path(path).name for path in changed if path in order.tolerated]
            )
        changed = [path for path in changed if path not in order.tolerated]
        seconds = round(time.monotonic() - started, 3)
        outcome = replace(outcome, token=order.token, seconds=seconds, edition=order.edition)
        outcome = outcome.filed(metric_keys(order.metrics))
        if tenancy.is_superseded():
            return None
        tenancy.end(outcome, is_void=bool(changed))
        return replace(_for_changed(order, LOST, changed), token=order.token) if changed else outcome

    def _attempt(self, order: Order) -> tuple[Outcome, list[str]]:
        """Also the files that changed under the model."""
        try:
            before = self._inputs.changed(order)
            if set(before) <= set(order.tolerated):
                _prepare(order)
                before += self._inputs.changed(order)  # while they were copied
            if barred := sorted(set(before) - set(order.tolerated)):
                return _for_changed(order, NOT_LAUNCHED, barred), []
            started, process = time.time(), self._start(order)
        except (OSError, InputError, ValueError) as error:
            return _launch_failure(order, error), []
        watch = Watch(order)
        exit_status = self._watch(order, process, watch)
        if self._was_stopped(order, exit_status):
            return self._stopped(order), []
        changed = sorted({*before, *self._inputs.changed_under(order, started)})
        if isinstance(process, FunctionHost):
            return process.judge(order, exit_status, watch.error_line), changed
        outcome = judge(order, exit_status, watch.error_line)
        return replace(outcome, metrics=read_metrics(Path(order.folder), order.metrics)), changed

    def _start(self, order: Order) -> Process:
        if order.call is None:
            return Command(order)
        if self._host is None or not self._host.is_alive():
            self._host = FunctionHost(order)
        self._host.call(order)
        return self._host

    def _watch(self, order: Order, process: Process, watch: Watch) -> int | None:
        """The exit status, or None if we had to end the run."""
        statuses: list[int] = []

        def wait() -> None:
            statuses.append(process.wait())
            self._events.put(_ENDED)

        waiter = threading.Thread(target=wait, daemon=True)
        waiter.start()
        event = _STOPPED
        for seconds in watch.pauses():
            with suppress(Empty):
                event = self._events.get(timeout=seconds)
                break
        exit_status = statuses[0] if event == _ENDED else None
        if exit_status is None:
            end_tree(process.marker, process.pid)
            waiter.join(HEARTBEAT_SECONDS)
            self._events, self._host = SimpleQueue(), None
        elif order.call is None:
            end_group(process.pid)
        return exit_status

    def _was_stopped(self, order: Order, exit_status: int | None) -> bool:
        """A scheduler or a shutdown signals every process, and the model may get its signal before we do."""
        by_signal = any(exit_status in (-number, 128 + number) for number in (*_STOP_SIGNALS, signal.SIGKILL))
        is_batch = order.scheduler != "local"
        if (is_batch or by_signal) and not self.stop_signal:
            with suppress(Empty):
                self._events.get(timeout=1.0 if is_batch and exit_status else 0.2)
        # A model that catches the scheduler's SIGTERM can exit with 0 although it has not finished.
        return bool(self.stop_signal) and (is_batch or exit_status != 0)

    def _stopped(self, order: Order) -> Outcome:
        walltime = order.limits.get(OUT_OF_TIME)
        # The queue's own word overrules this, but a queue forgets a job within minutes.
        if walltime and time.monotonic() - self._started > 0.95 * walltime - 5:
            return over_limit(order, OUT_OF_TIME)
        return Outcome(order.run, LOST, f"stopped from outside: {signal_name(self.stop_signal)}")


def _prepare(order: Order) -> None:
    folder = Path(order.folder)
    for name in (*order.copies, *order.texts, *order.links):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, source in order.copies.items():
        if Path(source).is_dir():
            shutil.copytree(source, folder / name, dirs_exist_ok=True)
        else:
            shutil.copy(source, folder / name)
    for name, text in order.texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    for name in order.executable:
        (folder / name).chmod((folder / name).stat().st_mode | 0o100)
    if wanted := order.perturb:
        from seatrial.study.worker.perturbation import Perturbation

        perturbation = Perturbation(Path(wanted["source"]), tuple(wanted["variables"]), wanted["amplitude"])
        perturbation.write(folder / wanted["name"], wanted["entropy"])
    for name, source in order.links.items():  # last, so that nothing is written through one
        (folder / name).symlink_to(source)


def _for_changed(order: Order, status: str, paths: list[str]) -> Outcome:
    return Outcome(order.run, status, f"{CHANGED}: {listing(Path(path).name for path in paths)}")


def _launch_failure(order: Order, error: Exception) -> Outcome:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Outcome(order.run, LOST, DISK_FULL)
    program = [*order.launcher, *order.command][0]
    if isinstance(error, OSError) and error.filename == program and error.errno in _HINTS:
        return Outcome(order.run, NOT_LAUNCHED, f"cannot start {program}: {_HINTS[error.errno]}")
    return Outcome(order.run, NOT_LAUNCHED, f"cannot set the run up: {error}")


def main() -> None:
    worker = Worker()
    if len(sys.argv) > 1:
        worker.serve(Path(sys.argv[1]), sys.argv[2])
        return
    while not worker.stop_signal and (line := sys.stdin.readline()):
        path, token = json.loads(line)
        worker.serve(Path(path), token)
        with suppress(BrokenPipeError):
            os.write(1, DONE)


if __name__ == "__main__":
    main()
