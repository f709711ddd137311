"""What the controller and the workers tell each other: an order for one run, and its outcome."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from seatrial.store.names import StoredNames

SUCCEEDED = "succeeded"
CRASHED = "crashed"
OUT_OF_TIME = "out_of_time"
OUT_OF_MEMORY = "out_of_memory"
NOT_LAUNCHED = "not_launched"
LOST = "lost"
RUNNING = "running"
PENDING = "pending"

STATUSES = (SUCCEEDED, CRASHED, OUT_OF_TIME, OUT_OF_MEMORY, NOT_LAUNCHED, LOST, RUNNING, PENDING)
ANSWERS = (SUCCEEDED, CRASHED)  # these say something about the model
OVER_LIMIT = (OUT_OF_TIME, OUT_OF_MEMORY)
MISHAPS = (NOT_LAUNCHED, LOST)  # these are tried again

DISK_FULL = "the disk is full"
CHANGED = "a file of the model has changed or is gone"
HEARTBEAT_SECONDS = 10
SILENT_SECONDS = 12 * HEARTBEAT_SECONDS  # well above the 60 s for which NFS keeps a file's old time
DONE = b"\0"  # what a local worker says after each order
STDOUT = "stdout.log"
STDERR = "stderr.log"
# The last two columns of runs.csv. If a parameter or metric has such a name, ours gets a "_" more.
FAILURE_MODE = "failure_mode"
WALL_TIME = "wall_time"


@dataclass(frozen=True)
class Order:
    """All that a worker needs for one attempt at one run. Paths outside the run's folder are absolute."""

    run: int
    token: str  # names this attempt, in the queue and in its processes' environment
    folder: str
    command: list[str]
    call: dict[str, Any] | None = None  # the arguments of a Python function that ``command`` serves
    launcher: list[str] = field(default_factory=list)
    stdin: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # filled templates, by name in the folder
    executable: list[str] = field(default_factory=list)  # which of those
    copies: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    perturb: dict[str, Any] | None = None
    timeout: float | None = None
    outputs: list[str] = field(default_factory=list)
    error_patterns: list[str] = field(default_factory=list)
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    scheduler: str = "local"
    limits: dict[str, float | None] = field(default_factory=dict)  # by the status of a run that passes one
    worker: str = ""  # the local process that has the order
    job: str = ""  # the scheduler's id, once it is known
    stamp: str = ""  # of the run's values
    digests: dict[str, str] = field(default_factory=dict)  # of the program and its files, by path
    tolerated: list[str] = field(default_factory=list)  # of those, a change only marks the run
    edition: int = 0  # how many edits of the model came before


@dataclass(frozen=True)
class Outcome:
    run: int
    status: str
    reason: str = ""  # "cause" or "cause: detail"
    token: str = ""
    seconds: float = 0.0
    tail: str = ""  # the end of the logs, where the run did not succeed
    outputs: list[str] = field(default_factory=list)
    metrics: dict[str, float | None] = field(default_factory=dict)
    limit: float | None = None  # the wall time or memory that it passed
    readings: dict[str, float | None] = field(default_factory=dict)  # ``metrics``, by their definitions
    edition: int = 0
    changed: list[str] = field(default_factory=list)  # files that were not as its edition had them
    error_line: str = ""  # the line of its logs that an error pattern matched

    @property
    def cause(self) -> str:
        return self.reason.partition(": ")[0]

    def filed(self, keys: Mapping[str, str]) -> Outcome:
        """With its numbers under their metrics' keys, which outlast any edit of the study."""
        if self.metrics.keys().isdisjoint(keys):
            return self
        readings = {key: self.metrics[name] for name, key in keys.items() if name in self.metrics}
        others = {name: value for name, value in self.metrics.items() if name not in keys}
        return replace(self, metrics=others, readings=self.readings | readings)

    def named(self, keys: Mapping[str, str]) -> Outcome:
        """With its numbers under the names that the study gives them now."""
        found = {name: self.readings[key] for name, key in keys.items() if key in self.readings}
        return replace(self, metrics=found | self.metrics) if found else self


def metric_keys(metrics: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """For each name, a key that stands for the metric's definition."""
    texts = {name: json.dumps(metric, sort_keys=True) for name, metric in metrics.items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:10] for name, text in texts.items()}


# The strings belong to the study folder's format. Version 1 lacks those after `job` and after `limit`.
ORDER = StoredNames(
    Order,
    run="run",
    token="token",
    folder="folder",
    command="command",
    call="call",
    launcher="launcher",
    stdin="stdin",
    environment="environment",
    texts="texts",
    executable="executable",
    copies="copies",
    links="links",
    perturb="perturb",
    timeout="timeout",
    outputs="outputs",
    error_patterns="error_patterns",
    metrics="metrics",
    scheduler="scheduler",
    limits="limits",
    worker="worker",
    job="job",
    stamp="stamp",
    digests="digests",
    tolerated="tolerated",
    edition="edition",
)
OUTCOME = StoredNames(
    Outcome,
    run="run",
    status="status",
    reason="reason",
    token="token",
    seconds="seconds",
    tail="tail",
    outputs="outputs",
    metrics="metrics",
    limit="limit",
    readings="readings",
    edition="edition",
    changed="changed",
    error_line="error_line",
)


def over_limit(order: Order, status: str) -> Outcome:
    what = "wall time" if status == OUT_OF_TIME else "memory"
    return Outcome(order.run, status, f"the scheduler ended it for {what}", limit=order.limits.get(status))


def run_ranges(runs: Iterable[int]) -> str:
    """Such as "1-4,7"."""
    spans = ([run for _, run in span] for _, span in groupby(enumerate(sorted(runs)), lambda e: e[1] - e[0]))
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)


def encode(record: Order | Outcome) -> bytes:
    stored = ORDER.record(record) if isinstance(record, Order) else OUTCOME.record(record)
    return json.dumps(stored).encode() + b"\n"


def read_order(path: Path) -> Order | None:
    try:
        return ORDER.build(json.loads(path.read_bytes()))
    except FileNotFoundError, ValueError:  # a power cut can leave an empty file
        return None


def read_outcome(path: Path) -> Outcome | None:
    try:
        return OUTCOME.build(json.loads(path.read_bytes()))
    except FileNotFoundError, ValueError:
        return None
