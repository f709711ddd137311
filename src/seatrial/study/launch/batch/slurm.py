"""Slurm's dialect. A job on a named cluster has the id "NUMBER;CLUSTER", as ``sbatch --parsable`` has it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from seatrial.study.launch.batch.queue import (
    ENDED,
    JOB_PREFIX,
    UNLISTED,
    WAITING,
    JobState,
    Queue,
    QueueError,
    ask,
    quoted,
)
from seatrial.study.ledger.records import LOST, NOT_LAUNCHED, OUT_OF_MEMORY, OUT_OF_TIME, RUNNING

_WORDS = {
    WAITING: """PENDING CONFIGURING SUSPENDED STOPPED
    REQUEUED REQUEUE_HOLD REQUEUE_FED RESV_DEL_HOLD SPECIAL_EXIT""",
    RUNNING: "RUNNING COMPLETING RESIZING SIGNALING STAGE_OUT",
    ENDED: "COMPLETED FAILED",
    OUT_OF_TIME: "TIMEOUT",
    OUT_OF_MEMORY: "OUT_OF_MEMORY",
    NOT_LAUNCHED: "BOOT_FAIL DEADLINE",
    LOST: "CANCELLED NODE_FAIL PREEMPTED",
}
_STATUSES = {word: status for status, words in _WORDS.items() for word in words.split()}
_SUBMITTED = re.compile(r"^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?\s*$", re.MULTILINE)
_ROW = re.compile(r"^ *(\d[^|\n]*)\|(\w+)[^|\n]*\|(.*)$", re.MULTILINE)
_HEADING = re.compile(r"^CLUSTER: .*$", re.MULTILINE)


def _on(cluster: str) -> list[str]:
    return ["-M", cluster] if cluster else []


class Slurm(Queue):
    submitter = "sbatch"

    def directives(self, name: str, seconds: int) -> Iterator[str]:
        settings = self.settings
        hours, minutes = divmod(seconds // 60, 60)
        amounts = {
            "nodes": settings.nodes,
            "ntasks": settings.ranks,
            "ntasks-per-node": settings.ranks // settings.nodes,
            "cpus-per-task": settings.cores_per_rank,
            "gpus-per-task": settings.gpus_per_rank,
            "mem": settings.memory and f"{settings.memory // 1024}K",
            "time": f"{hours}:{minutes}:{seconds % 60}",
            "output": os.devnull,
            "export": "ALL",
        }
        yield from (f"#SBATCH --{key}={amount}" for key, amount in amounts.items() if amount)
        places = {"partition": settings.queue, "account": settings.account}
        # Of two like options the last holds.
        for key, text in (
            *(item for item in places.items() if item[1]),
            *self.own_directives(),
            ("job-name", name),
        ):
            flag, joint = (f"-{key}", " ") if len(key) == 1 else (f"--{key}", "=")
            yield f"#SBATCH {flag}" if text is None else f"#SBATCH {flag}{joint}{quoted(text)}"

    def submit(self, script: Path) -> str:
        found = _SUBMITTED.findall(ask("sbatch", str(script)))
        return ";".join(filter(None, found[-1])) if found else ""

    def _located(self, job: str) -> tuple[str, str]:
        """The job's number and cluster. Without its id, the clusters to which it may have gone."""
        number, _, cluster = job.partition(";")
        if number.isdecimal():
            return number, cluster
        asked = [text for key, text in self.own_directives() if key in ("M", "cluster", "clusters")]
        return "", os.environ.get("SBATCH_CLUSTERS") or ",".join(filter(None, asked))

    def states(self, jobs: Mapping[str, str]) -> dict[str, JobState]:
        by_cluster: dict[str, dict[str, str]] = {}
        for name, job in jobs.items():
            number, clusters = self._located(job)
            for cluster in clusters.split(","):
                by_cluster.setdefault(cluster, {})[name] = number
        heard: dict[str, JobState] = {}
        for cluster, numbers in by_cluster.items():
            heard |= _ask_cluster(cluster, numbers)
        states = {name: heard.get(name, JobState(job, UNLISTED)) for name, job in jobs.items()}
        return {name: state for name, state in states.items() if state.status}

    def cancel(self, name: str, job: str) -> None:
        number, cluster = self._located(job)
        ask(
            "scancel",
            "-Q",
            *_on(cluster),
            number or f"--name={name}",
            tolerate="Invalid job id|already complet",
        )


def _ask_cluster(cluster: str, numbers: Mapping[str, str]) -> dict[str, JobState]:
    listed = ask("squeue", "--me", "--all", "--noheader", "--states=all", "--format=%i|%T|%j", *_on(cluster))
    if _HEADING.sub("", listed).strip() and not _ROW.search(listed):
        raise QueueError(f"squeue answered {listed}")
    states = _read_rows(listed, cluster, numbers)
    if forgotten := [number for name, number in numbers.items() if number and name not in states]:
        with suppress(QueueError):  # not every site keeps accounts
            fields, which = "--format=JobID,State,JobName", ",".join(forgotten)
            accounts = _read_rows(
                ask("sacct", "-nPX", fields, "--jobs", which, *_on(cluster)), cluster, numbers
            )
            # The accounts can lag, and show a job as queued or running for good.
            states |= {
                name: state for name, state in accounts.items() if state.status not in ("", WAITING, RUNNING)
            }
    return states


def _read_rows(text: str, cluster: str, numbers: Mapping[str, str]) -> dict[str, JobState]:
    by_number = {number: name for name, number in numbers.items()}
    states = {}
    for number, word, listed_name in _ROW.findall(text):
        # By number too, since a site can rename jobs; but not where it has passed to another of our jobs.
        name = listed_name if listed_name.startswith(JOB_PREFIX) else by_number.get(number, "")
        if name in numbers:
            states[name] = JobState(f"{number};{cluster}".rstrip(";"), _STATUSES.get(word, ""), word)
    return states
