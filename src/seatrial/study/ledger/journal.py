"""The files in which a study folder keeps its plan, its runs in flight and their outcomes.

Shared file systems promise little: no locks, and no atomic append from two hosts. So every file here has
one writer, and is either replaced by a rename or appended to by the controller alone.

    study.json              the manifest
    ledger/plan.json        each run's values
    ledger/outcomes.jsonl   the journal; a run's last line holds
    ledger/00007.order      from the controller, while run 7 is in flight
    ledger/00007.TOKEN.*    from the worker: its claim, renamed to its outcome; a batch job's log
    runs/00007/             the run's files, and the lease of the attempt that made them

A run moves order -> outcome -> journal, and a file is removed only once the next one holds its news.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from seatrial.errors import InputError
from seatrial.runtime.output import replace_file
from seatrial.store.names import StoredNames
from seatrial.study.ledger.lease import LEASE, clear_away
from seatrial.study.ledger.records import OUTCOME, Order, Outcome, encode, read_order, read_outcome

FORMAT = "seatrial study"
VERSION = 2
MANIFEST = "study.json"
TABLE = "runs.csv"

_SYNC_SECONDS = 1.0


@dataclass(frozen=True)
class Manifest:
    runs: int = 0
    variants: list[str] = field(default_factory=list)  # subfolders; then this folder has no runs itself
    space: list[dict[str, Any]] = field(default_factory=list)
    designs: list[dict[str, Any]] = field(default_factory=list)  # what fixes the runs' values
    model: dict[str, Any] = field(default_factory=dict)  # what fixes their outcomes, with ``files``
    files: dict[str, str] = field(default_factory=dict)  # digests of the program and its inputs
    metrics: dict[str, dict[str, Any]] = field(default_factory=dict)
    crash_on: list[str] = field(default_factory=list)
    halted: bool = False  # the first runs all died alike
    edits: list[list[str]] = field(default_factory=list)  # what changed, each time that results were kept
    format: str = FORMAT
    version: int = VERSION


_MANIFEST_NAMES = StoredNames(
    Manifest,
    runs="runs",
    variants="variants",
    space="space",
    designs="designs",
    model="model",
    files="files",
    metrics="metrics",
    crash_on="crash_on",
    halted="halted",
    edits="edits",
    format="format",
    version="version",
)


def claim_path(order_path: Path, token: str) -> Path:
    return order_path.with_suffix(f".{token}.claim")


def outcome_path(order_path: Path, token: str) -> Path:
    return order_path.with_suffix(f".{token}.outcome")


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = folder / "ledger"
        self._journal = self.files / "outcomes.jsonl"
        self._plan = self.files / "plan.json"
        self._synced = time.monotonic()

    def run_folder(self, run: int) -> Path:
        return self.folder / "runs" / f"{run:05d}"

    def runs_with_folders(self) -> list[int]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return sorted(
                int(path.name) for path in (self.folder / "runs").iterdir() if path.name.isdecimal()
            )
        return []

    def has_plan(self) -> bool:
        """A copy that was cut short is none."""
        with suppress(OSError), self._plan.open("rb") as plan:
            plan.seek(-4, os.SEEK_END)
            return plan.read().rstrip().endswith(b"}")
        return False

    def has_leases(self) -> bool:
        return any((self.run_folder(run) / LEASE).exists() for run in self.runs_with_folders())

    def has_journal(self) -> bool:
        return self._journal.exists()

    def order_path(self, run: int) -> Path:
        return self.files / f"{run:05d}.order"

    def _load(self, path: Path) -> Any:
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError, ValueError:
            remedy = "Restore it from a backup, or run the study into a new folder."
            raise InputError("this file of the study folder is missing or damaged", remedy, path) from None

    def manifest(self) -> Manifest:
        content = self._load(self.folder / MANIFEST)
        if content["version"] > VERSION:
            cause = f"this folder has format version {content['version']}, and this seatrial reads {VERSION}"
            raise InputError(cause, "Upgrade seatrial.", self.folder)
        return _MANIFEST_NAMES.build(content)

    def plan(self, runs: int) -> dict[str, list[Any]]:
        """Columns of values. The file is written before the manifest, so it can hold more than ``runs``."""
        return {name: values[:runs] for name, values in self._load(self._plan).items()}

    def save(self, manifest: Manifest, plan: dict[str, list[Any]] | None = None) -> None:
        if plan is not None:
            replace_file(self._plan, json.dumps(plan).encode(), durable=True)
        content = json.dumps(_MANIFEST_NAMES.record(replace(manifest, version=VERSION)), indent=2)
        replace_file(self.folder / MANIFEST, content.encode(), durable=True)

    def outcomes(self) -> dict[int, Outcome]:
        try:
            lines = self._journal.read_bytes().split(b"\n")[:-1]  # what follows the last newline is torn
        except FileNotFoundError:
            return {}
        try:
            records = json.loads(b"[" + b",".join(lines) + b"]")
        except ValueError:
            remedy = "Delete the lines that are not JSON; the runs' own folders then tell what those held."
            raise InputError("the journal is damaged", remedy, self._journal) from None
        return {record["run"]: OUTCOME.build(record) for record in records}

    def orders(self) -> list[Order]:
        return [order for path in sorted(self.files.glob("*.order")) if (order := read_order(path))]

    def issue(self, order: Order) -> Path:
        path = self.order_path(order.run)
        replace_file(path, encode(order))
        return path

    def claim(self, order: Order) -> Path:
        return claim_path(self.order_path(order.run), order.token)

    def reported(self, order: Order) -> Outcome | None:
        return read_outcome(outcome_path(self.order_path(order.run), order.token))

    def is_at_work(self, order: Order) -> bool:
        """Whether the local worker that has the order still lives."""
        from seatrial.study.ledger.liveness import is_alive

        pulses = self.claim(order), self.run_folder(order.run) / LEASE
        return any(is_alive(order.worker, pulse) for pulse in pulses)

    def worker_log(self, order: Order) -> Path:
        return self.order_path(order.run).with_suffix(f".{order.token}.log")

    def withdraw(self, order: Order) -> None:
        """A job that still starts for this order will find it gone, and do nothing."""
        path = self.order_path(order.run)
        for file in (path, outcome_path(path, order.token), self.claim(order), self.worker_log(order)):
            file.unlink(missing_ok=True)

    def mend(self) -> None:
        """Cut off a line that a kill or a full disk tore. Its outcome file is still there."""
        if self._journal.exists():
            os.truncate(self._journal, self._journal.read_bytes().rfind(b"\n") + 1)

    def record(self, outcomes: Iterable[Outcome]) -> None:
        with self._journal.open("ab") as journal:
            journal.write(b"".join(map(encode, outcomes)))
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                journal.flush()
                os.fsync(journal.fileno())
                self._synced = time.monotonic()

    def set_aside(self, *, keep: bool) -> Path | None:
        """Take the runs so far out of the study; ``keep`` moves them to a folder, with their logs."""
        if not keep:
            for run in self.runs_with_folders():
                clear_away(self.run_folder(run))
            self._journal.unlink(missing_ok=True)
            return None
        aside = next(path for n in count(1) if not (path := self.folder / f"earlier-{n}").exists())
        aside.mkdir()
        for path in (self.folder / TABLE, self.folder / "runs", self._journal):
            if path.exists():
                path.rename(aside / path.name)
        return aside
