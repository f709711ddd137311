"""Runs as Slurm or PBS jobs, which PSI/J writes, submits and cancels."""

from __future__ import annotations

import logging
import math
import shlex
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from seatrial.errors import InputError
from seatrial.study.launch.backend import DEFAULT_JOBS, WORKER, Flight
from seatrial.study.launch.queues import ENDED, JOB_PREFIX, STATES, JobState, QueueError
from seatrial.study.ledger.records import (
    LOST,
    NOT_LAUNCHED,
    OUT_OF_TIME,
    OVER_LIMIT,
    RUNNING,
    SUCCEEDED,
    Outcome,
    over_limit,
)
from seatrial.study.spec.schema import RunTable

log = logging.getLogger("seatrial")


_SUBMITTERS = {"slurm": "sbatch", "pbs": "qsub"}
_NAME_DIRECTIVES = {"slurm": "slurm.job-name", "pbs": "pbs.N"}
_SHORTEST_POLL, _LONGEST_POLL = 0.5, 30.0  # seconds between questions to the queue
_FILE_LAG_SECONDS = 60  # NFS can hide a new file from other hosts this long
_FULL_QUEUE_SECONDS = 60
_NEVER = 10**9


def _job_name(flight: Flight) -> str:
    return f"{JOB_PREFIX}{flight.order.run}-{flight.order.token}"


def _executor(scheduler: str, scripts: Path) -> Any:
    try:
        import psij
        from psij.executors.batch.batch_scheduler_executor import BatchSchedulerExecutorConfig
    except ImportError:
        raise InputError("batch schedulers need PSI/J", "Install seatrial's batch extra.") from None
    if shutil.which(_SUBMITTERS[scheduler]) is None:
        remedy = "Start the study on the cluster's login node, or use --scheduler local."
        raise InputError(
            f"the study uses {scheduler}, but {_SUBMITTERS[scheduler]} is not on the PATH", remedy
        )
    config = BatchSchedulerExecutorConfig(work_directory=scripts, initial_queue_polling_delay=_NEVER)
    return psij.JobExecutor.get_instance(scheduler, config=config)


class BatchBackend:
    def __init__(self, scheduler: str, settings: RunTable, ledger: Path) -> None:
        # PSI/J's shell scripts break in a folder with a space in its path; then they go to its usual place.
        scripts = (
            ledger / "psij" if shlex.quote(str(ledger)) == str(ledger) else Path.home() / ".psij" / "work"
        )
        self._latest_script = ledger / "latest.job"
        self.capacity = settings.jobs or DEFAULT_JOBS
        self._scheduler, self._settings = scheduler, settings
        self._executor = _executor(scheduler, scripts)
        self._scripts = scripts / scheduler
        self._flights: list[Flight] = []
        self._refused: list[Flight] = []
        self._last_seen: dict[Flight, float] = {}
        self._asked = self._full_since = -math.inf
        self._interval = _SHORTEST_POLL
        self._complaint = ""

    def _job(self, flight: Flight) -> Any:
        import psij

        settings, order = self._settings, flight.order
        walltime = order.limits.get(OUT_OF_TIME) or 0
        directives = {
            f"{self._scheduler}.{key.lstrip('-')}": text for key, text in settings.directives.items()
        }
        directives[_NAME_DIRECTIVES[self._scheduler]] = _job_name(flight)  # PSI/J drops a JobSpec's name
        spec = psij.JobSpec(
            executable=WORKER[0],
            arguments=[*WORKER[1:], str(flight.ledger.order_path(order.run)), order.token],
            stderr_path=self._scripts / f"{order.token}.log",
            resources=psij.ResourceSpecV1(
                node_count=settings.nodes,
                processes_per_node=settings.ranks // settings.nodes,
                cpu_cores_per_process=settings.cores_per_rank,
                gpu_cores_per_process=settings.gpus_per_rank,
                memory=settings.memory,
            ),
            attributes=psij.JobAttributes(
                duration=timedelta(seconds=math.ceil(walltime)),
                queue_name=settings.queue,
                account=settings.account,
                custom_attributes=dict(directives),
            ),
        )
        return psij.Job(spec)

    def start(self, flight: Flight) -> bool:
        import psij

        if self._flights and time.monotonic() - self._full_since < _FULL_QUEUE_SECONDS:
            return False
        # The order comes first. If we die before the id is written, the job's name finds it again.
        flight.ledger.issue(flight.order)
        job = self._job(flight)
        try:
            self._executor.submit(job)
        except psij.SubmitException as error:
            words = " ".join(str(error.message).split())
            if self._flights:  # such jobs were taken before, so this is a limit on queued jobs, or passing
                self._complain(f"The queue takes no more jobs for now ({words}).")
                flight.ledger.withdraw(flight.order)
                self._full_since = time.monotonic()
                return False
            flight.outcome = Outcome(flight.order.run, NOT_LAUNCHED, f"the queue refused the job: {words}")
            self._refused.append(flight)
            return True
        finally:
            with suppress(OSError):
                shutil.move(self._scripts / f"{job.id}.job", self._latest_script)
        flight.order = replace(flight.order, job=job.native_id)
        flight.ledger.issue(flight.order)
        self._flights.append(flight)
        self._last_seen[flight] = time.monotonic()
        self._interval = _SHORTEST_POLL
        return True

    def adopt(self, flight: Flight) -> None:
        self._flights.append(flight)

    def _complain(self, words: str) -> None:
        if words != self._complaint:
            log.warning(words)
        self._complaint = words

    def wait(self, seconds: float) -> list[Flight]:
        if self._refused:
            refused, self._refused = self._refused, []
            return refused
        time.sleep(seconds)
        waited = time.monotonic() - self._asked
        if not self._flights or waited < _SHORTEST_POLL:
            return []
        # Looking at our files costs the scheduler nothing, and shows when a question is worth asking.
        if waited < self._interval and (self._complaint or not any(f.reported() for f in self._flights)):
            return []
        self._asked, self._interval = time.monotonic(), min(self._interval * 1.3, _LONGEST_POLL)
        try:
            states = STATES[self._scheduler]({_job_name(f): f.order.job for f in self._flights})
        except QueueError as error:
            self._complain(f"The queue does not answer ({error}). Still trying.")
            return []
        for flight in self._flights:
            flight.outcome = self._conclude(flight, states.get(_job_name(flight)))
        ended = [flight for flight in self._flights if flight.outcome]
        self._flights = [flight for flight in self._flights if not flight.outcome]
        for flight in ended:
            self._tidy(flight)
            self._full_since, self._interval = -math.inf, _SHORTEST_POLL
        return ended

    def _conclude(self, flight: Flight, state: JobState | None) -> Outcome | None:
        order = flight.order
        if state and state.job != order.job:
            order = flight.order = replace(order, job=state.job)
            flight.ledger.issue(order)
        if state and state.status == RUNNING:
            self._last_seen[flight] = time.monotonic()
            return None
        reported = flight.reported()
        if reported and (reported.status == SUCCEEDED or state is None or state.status == ENDED):
            return reported
        if state and state.status in OVER_LIMIT:
            return replace(over_limit(order, state.status), tail=reported.tail if reported else "")
        if state and state.status != ENDED:
            return Outcome(order.run, state.status, f"the scheduler ended the job: {state.word}")
        if complaint := self._worker_log(flight):
            status = LOST if flight.ledger.claim(order).exists() else NOT_LAUNCHED
            return Outcome(
                order.run, status, f"its worker failed: {complaint.splitlines()[-1]}", tail=complaint
            )
        if time.monotonic() - self._last_seen.get(flight, -math.inf) < _FILE_LAG_SECONDS:
            return None
        return Outcome(order.run, LOST, "the job left the queue without an outcome")

    def _worker_log(self, flight: Flight) -> str:
        with suppress(OSError):
            return (self._scripts / f"{flight.order.token}.log").read_text(errors="replace").strip()[-1500:]
        return ""

    def _tidy(self, flight: Flight) -> None:
        self._last_seen.pop(flight, None)
        names = [f"{flight.order.job}.{suffix}" for suffix in ("out", "ec", "nodefile")]
        for name in (f"{flight.order.token}.log", *names):
            (self._scripts / name).unlink(missing_ok=True)

    def cancel(self, flights: Collection[Flight]) -> None:
        import psij

        for flight in flights:
            job = psij.Job()
            self._executor.attach(job, flight.order.job or "unknown")
            with suppress(psij.SubmitException):  # it has ended meanwhile
                self._executor.cancel(job)
        self._interval = _SHORTEST_POLL

    def close(self) -> None:
        """The jobs stay in the queue, for the next controller."""
