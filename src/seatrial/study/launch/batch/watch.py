"""Whether a job's attempt is over, from the run's own files first and the queue's word second."""

from __future__ import annotations

import math
import time
from contextlib import suppress
from dataclasses import replace

from seatrial.study.launch.backend import Flight
from seatrial.study.launch.batch.queue import ENDED, JOB_PREFIX, UNLISTED, WAITING, JobState
from seatrial.study.ledger.lease import changed_at, last_sign_of_life, read_lease, void_lease
from seatrial.study.ledger.records import (
    CRASHED,
    LOST,
    MISHAPS,
    NOT_LAUNCHED,
    OVER_LIMIT,
    RUNNING,
    SILENT_SECONDS,
    SUCCEEDED,
    Outcome,
    over_limit,
)

_BY_SCHEDULER = (*MISHAPS, *OVER_LIMIT)
_KILLED = ("killed by signal 9 ", "exit status 137")  # as for memory, which only the queue can tell

# Seconds without a sign of life, after which an attempt is given up although ...
_CRASH_SECONDS, _KILL_SECONDS = 20, 300  # the queue has not said whether the crash was its doing
_UNCONFIRMED_SECONDS = 20  # it is not known whether the job was taken at all
_FILE_LAG_SECONDS = 60  # the job has ended, and NFS may hide its files
_UNLISTED_SECONDS = 180  # the job has not started, and may only be hidden
_STUCK_SECONDS = 900  # the queue has the job as running, or does not answer


class JobWatch:
    def __init__(self, flight: Flight) -> None:
        self.flight = flight
        self.name = f"{JOB_PREFIX}{flight.order.run}-{flight.order.token}"
        self.report: Outcome | None = None
        self.is_cancelled = False
        self.is_certain = False  # that no process of the attempt can be at work
        self._state: JobState | None = None  # None while the queue says nothing that makes sense
        self._last_status, self._has_started = "", False
        self._signs: object = None
        self._sign_at = self._status_at = time.monotonic()

    def has_news(self) -> bool:
        """Look for the worker's report, which costs the scheduler nothing."""
        before, self.report = self.report, self.flight.reported()
        return self.report is not None and self.report != before

    def hear(self, state: JobState | None) -> None:
        self._state, flight = state, self.flight
        if state and state.status != self._last_status:
            self._last_status, self._status_at = state.status, time.monotonic()
        if state and state.job != flight.order.job:
            flight.order = replace(flight.order, job=state.job)
            if flight.order.command:  # one that was recovered from a lease is nothing to run
                flight.ledger.issue(flight.order)

    @property
    def is_ended_by_queue(self) -> bool:
        return self._status in (ENDED, *_BY_SCHEDULER)

    @property
    def is_unheard_of(self) -> bool:
        """Neither the queue nor a worker has ever shown that the job exists."""
        return not (self.flight.order.job or self._has_started)

    @property
    def _status(self) -> str | None:
        return self._state.status if self._state else None

    def conclusion(self) -> Outcome | None:
        """None while the attempt may go on."""
        ledger, order = self.flight.ledger, self.flight.order
        folder = ledger.run_folder(order.run)
        lease = read_lease(folder)
        lease = lease if lease and lease.token == order.token else None
        report = (lease and lease.answer) or self.flight.reported() or self.flight.left_behind()
        if report and report.status == SUCCEEDED:
            return report
        claimed = changed_at(ledger.claim(order))
        # A requeued job is at work again, whatever its first start has reported.
        is_at_work = not lease.outcome if lease else bool(claimed)
        is_alive = lease.is_holder_alive() if lease and is_at_work else None
        signs = claimed, last_sign_of_life(folder), report
        if is_alive or signs != self._signs:
            self._signs, self._sign_at = signs, time.monotonic()
        if is_alive:
            return None
        self.is_certain = not is_at_work or is_alive is False
        if report and report.status == CRASHED:
            return self._after_crash(report)
        silence = time.monotonic() - max(self._sign_at, self._status_at)
        self._has_started |= bool(lease or claimed or report)
        patience = self._patience(has_started=self._has_started)
        return self._mishap(report, has_started=bool(lease or claimed)) if silence >= patience else None

    def _after_crash(self, report: Outcome) -> Outcome | None:
        status = self._status
        if status in _BY_SCHEDULER:
            void_lease(self.flight.ledger.run_folder(report.run))
            return self._mishap(report, has_started=True)
        patience = _KILL_SECONDS if report.reason.startswith(_KILLED) else _CRASH_SECONDS
        return report if status in (ENDED, UNLISTED) or time.monotonic() - self._sign_at >= patience else None

    def _patience(self, *, has_started: bool) -> float:
        status = self._status
        if status == WAITING or (status is None and self._last_status == WAITING and has_started):
            return math.inf
        if not has_started:
            return self._patience_before_start(status)
        if status in (RUNNING, None):
            return SILENT_SECONDS if self.is_certain else _STUCK_SECONDS
        return 0 if self.is_certain else SILENT_SECONDS

    def _patience_before_start(self, status: str | None) -> float:
        if self.is_cancelled or status in _BY_SCHEDULER:
            return 0
        if status == RUNNING:
            return _STUCK_SECONDS
        if status is None:
            return math.inf
        if self._worker_log():
            return 0
        if status == ENDED:
            return _FILE_LAG_SECONDS
        return _UNLISTED_SECONDS if self.flight.order.job else _UNCONFIRMED_SECONDS

    def _mishap(self, report: Outcome | None, *, has_started: bool) -> Outcome:
        order, state = self.flight.order, self._state
        if state and state.status in OVER_LIMIT:
            return replace(over_limit(order, state.status), tail=report.tail if report else "")
        if state and state.status in MISHAPS:
            return Outcome(order.run, state.status, f"the scheduler ended the job: {state.word}")
        if report:
            return report
        if complaint := self._worker_log():
            reason = f"its worker failed: {complaint.splitlines()[-1]}"
            return Outcome(order.run, LOST if has_started else NOT_LAUNCHED, reason, tail=complaint)
        if has_started:
            return Outcome(order.run, LOST, "the job gives no sign of life, and has left no outcome")
        return Outcome(order.run, LOST, "the job never reached its run: do the nodes see this folder?")

    def _worker_log(self) -> str:
        log = self.flight.ledger.worker_log(self.flight.order)
        with suppress(OSError):
            return log.read_text(errors="replace").strip()[-1500:]
        return ""
