"""What we ask of a batch system, whichever it is."""

from __future__ import annotations

import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from seatrial.study.spec.schema import RunTable

JOB_PREFIX = "seatrial-"

# Beside a run's statuses, for a job that the scheduler has ended or that is running.
WAITING = "waiting"  # queued, held, suspended or requeued: it may give no sign of life for days
ENDED = "ended"  # of itself, so the worker's outcome stands
UNLISTED = "unlisted"  # the queue answers, and does not know the job

_ANSWER_SECONDS = 180  # sbatch itself tries for two minutes
# These filter or reshape the answers, and can hide our jobs.
_USER_SETTINGS = ("SQUEUE_", "SACCT_", "SCANCEL_")


@dataclass(frozen=True)
class JobState:
    job: str
    status: str
    word: str = ""  # the scheduler's own


class QueueError(Exception):
    """A command failed, or its answer made no sense. That says nothing about any job."""

    def __init__(self, words: str) -> None:
        super().__init__(" ".join(words.split())[:300])


def ask(*command: str, tolerate: str | None = None) -> str:
    """The command's output. ``tolerate`` matches the lines of complaint that are an answer too."""
    environment = {name: text for name, text in os.environ.items() if not name.startswith(_USER_SETTINGS)}
    try:
        answer = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=_ANSWER_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise QueueError(str(error)) from error
    complaints = answer.stderr.strip().splitlines()
    if answer.returncode and not (
        tolerate and complaints and all(re.search(tolerate, c) for c in complaints)
    ):
        words = f"{answer.stdout[-100:]} {answer.stderr}".strip()
        raise QueueError(words or f"{command[0]} ended with status {answer.returncode}")
    return answer.stdout


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


class Queue(ABC):
    """A job is known by its name, and by its id unless that is "": we may never have learnt it."""

    submitter: str

    def __init__(self, settings: RunTable) -> None:
        self.settings = settings

    def own_directives(self) -> Iterator[tuple[str, str | None]]:
        """The study's options, each with its value or with None."""
        for key, given in self.settings.directives.items():
            for value in given if isinstance(given, list) else [given]:
                if value is not False:
                    yield key.lstrip("-"), value if isinstance(value, str) and value else None

    @abstractmethod
    def directives(self, name: str, seconds: int) -> Iterator[str]:
        """The head of a job's script."""

    @abstractmethod
    def submit(self, script: Path) -> str:
        """The job's id."""

    @abstractmethod
    def states(self, jobs: Mapping[str, str]) -> dict[str, JobState]:
        """By name, from the ids by name. A job is left out if the answer about it made no sense."""

    @abstractmethod
    def cancel(self, name: str, job: str) -> None:
        """It is no error if the job has ended."""
