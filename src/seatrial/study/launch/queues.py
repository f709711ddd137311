"""What a batch queue says of our jobs.

PSI/J has a poller, but it cannot tell a job that ran out of memory from one whose node failed, cannot find a
job by name, and gives up every job when one answer is unfamiliar. A resumed study needs all three.
"""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from seatrial.study.ledger.records import LOST, NOT_LAUNCHED, OUT_OF_MEMORY, OUT_OF_TIME, RUNNING

JOB_PREFIX = "seatrial-"
ENDED = "ended"  # of itself, so the worker's outcome stands

_SLURM_ENDINGS = {
    "COMPLETED": ENDED,
    "FAILED": ENDED,
    "TIMEOUT": OUT_OF_TIME,
    "OUT_OF_MEMORY": OUT_OF_MEMORY,
    "BOOT_FAIL": NOT_LAUNCHED,
    "DEADLINE": NOT_LAUNCHED,
    "CANCELLED": LOST,
    "NODE_FAIL": LOST,
    "PREEMPTED": LOST,
}
# PBS gives a negative Exit_status for its own doings, and 256 + the signal for a deleted job.
_PBS_ENDINGS = {-29: OUT_OF_TIME, -28: OUT_OF_TIME, -27: OUT_OF_MEMORY, -26: OUT_OF_MEMORY}


@dataclass(frozen=True)
class JobState:
    job: str
    status: str  # RUNNING while queued too; ENDED; or a run's status
    word: str  # the scheduler's own


class QueueError(Exception):
    """The queue did not answer, which says nothing about any job."""


def _ask(*command: str, tolerate: str | None = None) -> str:
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=120, start_new_session=True
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise QueueError(str(error)) from error
    if answer.returncode and not (tolerate and tolerate in answer.stderr):
        raise QueueError(answer.stderr.strip() or f"{command[0]} ended with status {answer.returncode}")
    return answer.stdout


def _slurm_lines(text: str, jobs: Mapping[str, str]) -> dict[str, JobState]:
    rows = (row for line in text.splitlines() if len(row := line.split("|", 2)) == 3)
    by_id = {job: name for name, job in jobs.items()}
    # By id too, since a site can rename jobs; but not where the id has passed to another of our jobs.
    named = ((name if name.startswith(JOB_PREFIX) else by_id.get(job), job, word) for job, word, name in rows)
    words = {name: (job, word.split()[0]) for name, job, word in named if name and name in jobs}
    return {
        name: JobState(job, _SLURM_ENDINGS.get(word, RUNNING), word) for name, (job, word) in words.items()
    }


def slurm_states(jobs: Mapping[str, str]) -> dict[str, JobState]:
    listed = _ask("squeue", "--me", "--all", "--noheader", "--states=all", "--format=%i|%T|%j")
    states = _slurm_lines(listed, jobs)
    if forgotten := [job for name, job in jobs.items() if job and name not in states]:
        with suppress(QueueError):  # not every site keeps accounts
            accounts = _ask("sacct", "-nPX", "--format=JobID,State,JobName", "--jobs", ",".join(forgotten))
            states |= {n: s for n, s in _slurm_lines(accounts, jobs).items() if s.status != RUNNING}
    return states


def pbs_states(jobs: Mapping[str, str]) -> dict[str, JobState]:
    ids = {name: job or _ask("qselect", "-x", "-N", name).strip() for name, job in jobs.items()}
    if not any(ids.values()):
        return {}
    listed = _ask("qstat", "-x", "-f", "-F", "json", *filter(None, ids.values()), tolerate="Unknown Job Id")
    try:
        reports = json.loads(listed or "{}").get("Jobs", {})
    except ValueError as error:
        raise QueueError(f"qstat gave no JSON ({error})") from error
    states = {}
    for name, job in ids.items():
        if (report := reports.get(job)) is None:
            continue
        code = report.get("Exit_status")
        if report["job_state"] not in "FX":
            states[name] = JobState(job, RUNNING, report["job_state"])
        else:
            status = ENDED if code is not None and 0 <= code < 256 else _PBS_ENDINGS.get(code, LOST)
            states[name] = JobState(job, status, "deleted" if code is None else f"exit status {code}")
    return states


# From each job's name and id ("" where a controller died before it learnt that) to the states by name.
STATES: dict[str, Callable[[Mapping[str, str]], dict[str, JobState]]] = {
    "slurm": slurm_states,
    "pbs": pbs_states,
}
