"""The dialect of OpenPBS and PBS Pro."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from seatrial.study.launch.batch.queue import (
    ENDED,
    UNLISTED,
    WAITING,
    JobState,
    Queue,
    QueueError,
    ask,
    quoted,
)
from seatrial.study.ledger.records import LOST, OUT_OF_MEMORY, OUT_OF_TIME, RUNNING

_STATUSES = dict.fromkeys("QHWTSUM", WAITING) | dict.fromkeys("REB", RUNNING) | dict.fromkeys("FX", ENDED)
# PBS gives a negative Exit_status for its own doings, and 256 + the signal for a deleted job.
_ENDINGS = {-29: OUT_OF_TIME, -28: OUT_OF_TIME, -27: OUT_OF_MEMORY, -26: OUT_OF_MEMORY}
_NOT_THERE = "Unknown Job Id|Job has finished|job history"
_ID = re.compile(r"^(\d+(?:\.\S+)?)\s*$", re.MULTILINE)
# qstat's JSON is often invalid, for values such as 005 or an exported shell function. So it is searched.
_JOB = re.compile(r'"(\d+)(?:\.[^"\s]*)?"\s*:\s*\{')
_STATE = re.compile(r'"job_state"\s*:\s*"(\w)"')
_EXIT = re.compile(r'"Exit_status"\s*:\s*(-?\d+)')


class Pbs(Queue):
    submitter = "qsub"

    def directives(self, name: str, seconds: int) -> Iterator[str]:
        settings = self.settings
        ranks = settings.ranks // settings.nodes
        hours, minutes = divmod(seconds // 60, 60)
        each_node = {
            "ncpus": ranks * (settings.cores_per_rank or 1),
            "mpiprocs": ranks,
            "ngpus": ranks * (settings.gpus_per_rank or 0),
            "mem": settings.memory,
        }
        resources = {
            "select": f"{settings.nodes}" + "".join(f":{key}={n}" for key, n in each_node.items() if n),
            "place": "scatter:shared",
            "walltime": f"{hours}:{minutes}:{seconds % 60}",
        }
        own = [(key, text) for key, text in self.own_directives() if key != "N"]
        taken = {key for key, _ in own}
        taken |= {name for key, text in own if key == "l" for name in re.findall(r"(\w+)=", text or "")}
        options = {"N": name, "A": settings.account, "q": settings.queue, "e": os.devnull, "o": os.devnull}
        yield "#PBS -V"
        yield from (f"#PBS -l {key}={text}" for key, text in resources.items() if key not in taken)
        yield from (f"#PBS -{key} {text}" for key, text in options.items() if text and key not in taken)
        yield from (f"#PBS -{key}" if text is None else f"#PBS -{key} {quoted(text)}" for key, text in own)

    def submit(self, script: Path) -> str:
        return ["", *_ID.findall(ask("qsub", str(script)))][-1]

    def states(self, jobs: Mapping[str, str]) -> dict[str, JobState]:
        ids = {name: job or _find(name) for name, job in jobs.items()}
        reports = _reports([job for job in ids.values() if job])
        # Only now the history: where there is none, which is the default, -x lists no job at all.
        with suppress(QueueError):
            reports |= _reports([job for job in ids.values() if job and _number(job) not in reports], "-x")
        states = {name: _state(job, reports.get(_number(job))) for name, job in ids.items()}
        return {name: state for name, state in states.items() if state}

    def cancel(self, name: str, job: str) -> None:
        if job := job or _find(name):
            ask("qdel", job, tolerate=_NOT_THERE)


def _number(job: str) -> str:
    """The commands spell the server's name in several ways."""
    return job.partition(".")[0]


def _find(name: str) -> str:
    return ["", *_ID.findall(ask("qselect", "-N", name))][-1]


def _reports(jobs: list[str], *options: str) -> dict[str, str]:
    """The text about each job, by its number."""
    listed = ask("qstat", *options, "-f", "-F", "json", *jobs, tolerate=_NOT_THERE).strip() if jobs else ""
    if listed and not ("{" in listed and listed.endswith("}")):
        raise QueueError(f"qstat answered {listed}")
    _, *parts = _JOB.split(listed)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _state(job: str, report: str | None) -> JobState | None:
    if report is None:
        return JobState(job, UNLISTED)
    if not (letter := _STATE.search(report)) or letter[1] not in _STATUSES:
        return None
    if _STATUSES[letter[1]] != ENDED:
        return JobState(job, _STATUSES[letter[1]], letter[1])
    if not (ending := _EXIT.search(report)):
        return JobState(job, LOST, "deleted")
    code = int(ending[1])
    return JobState(job, ENDED if 0 <= code < 256 else _ENDINGS.get(code, LOST), f"exit status {code}")
