"""Submits jobs, and asks the queue after them no more often than it must."""

from __future__ import annotations

import logging
import math
import re
import shlex
import shutil
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from seatrial.errors import InputError
from seatrial.runtime.output import replace_file
from seatrial.study.launch.backend import DEFAULT_JOBS, WORKER, Flight
from seatrial.study.launch.batch.pbs import Pbs
from seatrial.study.launch.batch.queue import JobState, Queue, QueueError
from seatrial.study.launch.batch.slurm import Slurm
from seatrial.study.launch.batch.watch import JobWatch
from seatrial.study.ledger.records import ANSWERS, NOT_LAUNCHED, OUT_OF_TIME, SUCCEEDED, Outcome
from seatrial.study.spec.schema import RunTable

log = logging.getLogger("seatrial")


_QUEUES: dict[str, type[Queue]] = {"slurm": Slurm, "pbs": Pbs}
_SHORTEST_POLL, _LONGEST_POLL = 1.0, 60.0  # seconds between questions to the queue, and between refusals
_LOOK_SECONDS = 0.25  # between looks for reports, and more for many jobs
_FIRST_ANSWER_SECONDS = 10.0
_WEIGH_SECONDS = 10.0  # between looks at the runs' folders while the queue is slow to answer

_MAY_HAVE_BEEN_TAKEN = re.compile(r"(?i)timed out|Zero Bytes|End of File")
_PASSING = re.compile(
    r"(?i)(Max|Grp)SubmitJob|would exceed .*limit|Maximum number of jobs|temporarily|try again"
    r"|Unable to contact|cannot connect"
)
# How long refusals are borne while no job of ours is in the queue: the user's other jobs may fill it.
_PASSING_SECONDS, _UNEXPECTED_SECONDS = 86400, 60


class _Errand[Answer]:
    """A command that runs in the background. A queue can take minutes, and neither runs nor Ctrl-C wait."""

    def __init__(self, work: Callable[[], Answer]) -> None:
        self.done = threading.Event()
        self._answer: Answer | Exception = QueueError("timed out")
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def _run(self, work: Callable[[], Answer]) -> None:
        try:
            self._answer = work()
        except Exception as error:
            self._answer = error
        self.done.set()

    def answer(self) -> Answer:
        if isinstance(self._answer, Exception):
            raise self._answer
        return self._answer


class BatchBackend:
    def __init__(
        self, scheduler: str, settings: RunTable, ledger: Path, is_interrupted: Callable[[], bool]
    ) -> None:
        self._is_interrupted = is_interrupted
        self._queue = _QUEUES[scheduler](settings)
        if shutil.which(self._queue.submitter) is None:
            cause = f"the study uses {scheduler}, but {self._queue.submitter} is not on the PATH"
            raise InputError(cause, "Start the study on the cluster's login node, or use --scheduler local.")
        self.capacity = settings.jobs or DEFAULT_JOBS
        self._script = ledger / "latest.job"
        self._watches: dict[Flight, JobWatch] = {}
        self._refused: list[Flight] = []
        self._question: _Errand[dict[str, JobState]] | None = None
        self._asked_after: list[JobWatch] = []
        self._unconfirmed: set[Flight] = set()
        self._began = self._news_at = self._asked = time.monotonic()
        self._next_look = self._next_weighing = self._next_submission = -math.inf
        self._refused_since: float | None = None
        self._has_submitted = False
        self._complaints: set[str] = set()

    def _await[Answer](self, work: Callable[[], Answer]) -> Answer:
        errand = _Errand(work)
        while not errand.done.is_set():
            errand.done.wait(1)
            if self._is_interrupted():
                break
        return errand.answer()

    def _write_script(self, watch: JobWatch) -> None:
        ledger, order = watch.flight.ledger, watch.flight.order
        command = shlex.join([*WORKER, str(ledger.order_path(order.run)), order.token])
        lines = [
            "#!/bin/bash",
            *self._queue.directives(watch.name, math.ceil(order.limits.get(OUT_OF_TIME) or 0)),
            f"exec {command} < /dev/null >> {shlex.quote(str(ledger.worker_log(order)))} 2>&1\n",
        ]
        replace_file(self._script, "\n".join(lines).encode(errors="surrogateescape"))

    def start(self, flight: Flight) -> bool:
        if time.monotonic() < self._next_submission:
            return False
        watch = JobWatch(flight)
        self._write_script(watch)
        # The order comes first. If we never learn the job's id, its name finds it again.
        flight.ledger.issue(flight.order)
        try:
            flight.order = replace(flight.order, job=self._await(lambda: self._queue.submit(self._script)))
        except QueueError as error:
            if not _MAY_HAVE_BEEN_TAKEN.search(str(error)):
                return self._meet_refusal(flight, str(error))
            self._complain(f"The queue may not have taken a job ({error}).")
            self._unconfirmed.add(flight)
            self._next_submission = time.monotonic() + self._pause()
        else:
            self._has_submitted, self._refused_since = True, None
            flight.ledger.issue(flight.order)
        self._watches[flight], self._news_at = watch, time.monotonic()
        return True

    def _meet_refusal(self, flight: Flight, words: str) -> bool:
        now = time.monotonic()
        if self._refused_since is None or self._watches:
            self._refused_since = now
        patience = _PASSING_SECONDS if _PASSING.search(words) else _UNEXPECTED_SECONDS * self._has_submitted
        if self._watches or now - self._refused_since < patience:
            self._complain(f"The queue takes no more jobs for now ({words}). Still trying.")
            flight.ledger.withdraw(flight.order)
            self._next_submission = now + self._pause()
            return False
        flight.outcome = Outcome(flight.order.run, NOT_LAUNCHED, f"the queue refused the job: {words}")
        self._refused.append(flight)
        return True

    def adopt(self, flight: Flight) -> None:
        self._watches[flight] = JobWatch(flight)
        self._asked = -math.inf  # what an edit may do to the study depends on whether its jobs have ended

    def _complain(self, words: str) -> None:
        if (kind := re.sub(r"\d+", "", words)) not in self._complaints:
            log.warning(words)
        self._complaints.add(kind)

    def _pause(self) -> float:
        """Short after news, and in a study's first minutes. It grows for as long as nothing happens."""
        now = time.monotonic()
        floor = min((now - self._began) / 30, _LONGEST_POLL / 3)
        return min(max(_SHORTEST_POLL, floor, (now - self._news_at) / 2), _LONGEST_POLL)

    def wait(self, seconds: float) -> list[Flight]:
        if self._refused:
            refused, self._refused = self._refused, []
            return refused
        time.sleep(seconds)
        if time.monotonic() >= self._next_look:
            self._take_successes()
        open_watches = [watch for watch in self._watches.values() if not watch.flight.outcome]
        if self._question is None and open_watches and time.monotonic() - self._asked >= self._pause():
            jobs = {watch.name: watch.flight.order.job for watch in open_watches}
            self._question, self._asked_after = _Errand(lambda: self._queue.states(jobs)), open_watches
            if self._asked == -math.inf:
                self._question.done.wait(_FIRST_ANSWER_SECONDS)
        if self._take_answer() or time.monotonic() >= self._next_weighing:
            self._weigh()
        ended = [flight for flight in self._watches if flight.outcome]
        for flight in ended:
            del self._watches[flight]
            self._news_at = time.monotonic()
            self._next_submission = min(self._next_submission, self._news_at + _SHORTEST_POLL)
        return ended

    def _take_successes(self) -> None:
        for watch in self._watches.values():
            if watch.has_news() and watch.report:
                self._news_at = time.monotonic()
                if watch.report.status == SUCCEEDED:
                    watch.flight.outcome = watch.report
        self._next_look = time.monotonic() + _LOOK_SECONDS * (1 + len(self._watches) / 50)

    def _take_answer(self) -> bool:
        question = self._question
        if question is None or not question.done.is_set():
            return False
        self._question, self._asked, states = None, time.monotonic(), {}
        try:
            states = question.answer()
        except QueueError as error:
            self._complain(f"The queue does not answer ({error}). The runs go on.")
        for watch in self._asked_after:
            if watch.flight.outcome is None:
                watch.hear(states.get(watch.name))
        return True

    def _weigh(self) -> None:
        for watch in self._watches.values():
            if watch.flight.outcome or not (outcome := watch.conclusion()):
                continue
            # The queue may have lied, or may requeue the job. So it is cancelled before any retry.
            is_out = outcome.status in ANSWERS or self._cancel(watch)
            if is_out or watch.is_certain or watch.is_ended_by_queue:
                watch.flight.outcome = outcome
                watch.flight.was_never_taken = watch.flight in self._unconfirmed and watch.is_unheard_of
        self._next_weighing = time.monotonic() + _WEIGH_SECONDS * (1 + len(self._watches) / 200)

    def _cancel(self, watch: JobWatch) -> bool:
        try:
            self._await(lambda: self._queue.cancel(watch.name, watch.flight.order.job))
        except QueueError as error:
            self._complain(f"A job could not be cancelled ({error}).")
            return False
        watch.is_cancelled = True
        return True

    def cancel(self, flights: Collection[Flight]) -> None:
        for flight in flights:
            if flight in self._watches:
                self._cancel(self._watches[flight])
                self._news_at = time.monotonic()

    def close(self) -> None:
        """The jobs stay in the queue, for the next controller."""
