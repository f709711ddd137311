"""A study folder as the analyses and ``status`` read it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.errors import InputError, listing
from seatrial.runtime.output import StrPath, replacing
from seatrial.study.ledger.journal import FORMAT, MANIFEST, TABLE, Ledger, Manifest
from seatrial.study.ledger.modes import failure_modes
from seatrial.study.ledger.records import (
    ANSWERS,
    CRASHED,
    FAILURE_MODE,
    MISHAPS,
    PENDING,
    RUNNING,
    SUCCEEDED,
    WALL_TIME,
    Outcome,
    metric_keys,
    run_ranges,
)
from seatrial.study.ledger.recovery import forgotten_runs, recover, refusal_to_forget, refusal_without_plan

if TYPE_CHECKING:
    import pandas as pd

    from seatrial.space.parameters import Space


@dataclass(frozen=True)
class Run:
    number: int
    status: str  # "succeeded", "crashed", or another word for a run that says nothing about the model
    reason: str
    folder: Path
    outputs: tuple[Path, ...]  # the files that matched the study's ``outputs``


@dataclass(frozen=True, eq=False)
class StudyFolder:
    """The ledger at one moment. ``runs.csv`` is a copy of ``table``, which can lag behind it."""

    path: Path
    manifest: Manifest
    outcomes: Sequence[Outcome]  # one for each run, in order
    plan: Mapping[str, list[Any]]  # columns of the runs' values

    def __fspath__(self) -> str:
        """So that the analyses take one variant of a result."""
        return str(self.path)

    @cached_property
    def runs(self) -> list[Run]:
        ledger = Ledger(self.path)
        runs = []
        for outcome in self.outcomes:
            folder = ledger.run_folder(outcome.run)
            outputs = tuple(folder / name for name in outcome.outputs)
            runs.append(Run(outcome.run, outcome.status, outcome.reason, folder, outputs))
        return runs

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(outcome.status for outcome in self.outcomes)

    @property
    def is_complete(self) -> bool:
        """Whether running the study again would start nothing."""
        return not any(self.counts[status] for status in (*MISHAPS, RUNNING, PENDING))

    def unread_metrics(self) -> Counter[str]:
        """For each metric, the number of runs that succeeded and yet lack it."""
        succeeded = [outcome for outcome in self.outcomes if outcome.status == SUCCEEDED]
        return Counter(
            name for name in self.manifest.metrics for o in succeeded if o.metrics.get(name) is None
        )

    def kept_runs(self) -> list[tuple[list[int], list[str]]]:
        """The results from each earlier edition of the model, and what has changed since."""
        edits = self.manifest.edits
        runs = [
            [o.run for o in self.outcomes if o.status in ANSWERS and o.edition == n]
            for n in range(len(edits))
        ]
        changes = [sorted({name for edit in edits[n:] for name in edit}) for n in range(len(edits))]
        return [kept for kept in zip(runs, changes, strict=True) if kept[0]]

    def marked_runs(self) -> list[tuple[list[int], list[str]]]:
        """The results for which some of the model's files were not as before, and those files."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for outcome in self.outcomes:
            if outcome.changed and outcome.status in ANSWERS:
                groups.setdefault(tuple(outcome.changed), []).append(outcome.run)
        return [(runs, list(files)) for files, runs in groups.items()]

    def changes_in_words(self) -> list[str]:
        """Such as "runs 1-4 were made before a change to ocean.exe"."""
        return [
            f"run{'s' * (len(runs) > 1)} {run_ranges(runs)} {'were' if len(runs) > 1 else 'was'} made {when} "
            f"a change to {listing(changes)}"
            for when, groups in (("before", self.kept_runs()), ("during or after", self.marked_runs()))
            for runs, changes in groups
        ]

    @cached_property
    def mixture(self) -> str:
        """Empty if all results come from one model."""
        models = {(o.edition, *o.changed) for o in self.outcomes if o.status in ANSWERS}
        return "; ".join(self.changes_in_words()) if len(models) > 1 else ""

    @cached_property
    def modes(self) -> list[str]:
        """Each run's failure mode; "" unless it has ended badly."""
        return failure_modes(self.outcomes)

    def failures(self) -> list[list[Outcome]]:
        """The runs that ended badly, by status and mode; the largest group first."""
        groups: dict[tuple[str, str], list[Outcome]] = {}
        for outcome, mode in zip(self.outcomes, self.modes, strict=True):
            if outcome.status not in (SUCCEEDED, RUNNING, PENDING):
                groups.setdefault((outcome.status, mode), []).append(outcome)
        return sorted(groups.values(), key=len, reverse=True)

    def values(self, run: int) -> dict[str, Any]:
        return {name: column[run - 1] for name, column in self.plan.items() if name != "study"}

    @cached_property
    def space(self) -> Space:
        """The parameters that the design varies, under the last design's rules; none in an ensemble."""
        from seatrial.store.parameters import space_from_records
        from seatrial.store.rules import rules_from_record

        rules = rules_from_record(self.manifest.designs[-1] if self.manifest.designs else {})
        last = {name: values[-1] for name, values in self.plan.items()}
        space = space_from_records(self.manifest.space)
        return replace(
            space, rules=rules.within(space.names, {n: v for n, v in last.items() if n not in rules.derived})
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """``run``, ``study`` where there are several, the parameters, ``status``, ``reason``, the metrics,
        ``failure_mode`` and ``wall_time``.
        """
        import pandas as pd

        columns: dict[str, Any] = {"run": range(1, len(self.outcomes) + 1)}
        columns |= self.plan
        if len(self.manifest.designs) == 1:
            del columns["study"]
        columns["status"] = [outcome.status for outcome in self.outcomes]
        columns["reason"] = [outcome.reason for outcome in self.outcomes]
        found = dict.fromkeys(name for outcome in self.outcomes for name in outcome.metrics)
        for name in {**self.manifest.metrics, **found}:
            columns[name] = pd.Series([outcome.metrics.get(name) for outcome in self.outcomes], dtype=float)
        seconds = pd.Series([outcome.seconds or None for outcome in self.outcomes], dtype=float)
        for name, values in ((FAILURE_MODE, self.modes), (WALL_TIME, seconds)):
            while name in columns:
                name += "_"
            columns[name] = values
        return pd.DataFrame(columns)


def is_study_folder(path: object) -> bool:
    try:
        with Path(path, MANIFEST).open("rb") as manifest:  # type: ignore[arg-type]
            return f'"format": "{FORMAT}"'.encode() in manifest.read()
    except OSError, TypeError, ValueError:
        return False


def read_study_folder(path: StrPath) -> StudyFolder:
    """One design or one ensemble. A folder of several variants is refused, with their names."""
    folders = read_variants(path)
    if "" not in folders:
        paths = listing(folder.path for folder in folders.values())
        raise InputError("this folder holds the variants of an ensemble", f"Name one of {paths}.", path)
    return folders[""]


def read_variants(path: StrPath) -> dict[str, StudyFolder]:
    """The folder's variants by name; a study without variants has the name ""."""
    if not is_study_folder(path):
        cause = f"this is no study folder (it has no {MANIFEST})" if Path(path).exists() else "no such folder"
        raise InputError(cause, "Give the --out folder of `seatrial run`.", path)
    names = Ledger(Path(path)).manifest().variants or [""]
    return {name: _read(Ledger(Path(path, name))) for name in names}


def _read(ledger: Ledger) -> StudyFolder:
    manifest = ledger.manifest()
    if not ledger.has_plan():
        raise refusal_without_plan(ledger, is_rebuildable=False)
    plan = ledger.plan(manifest.runs)
    # In the order in which a run moves through the files, so that a live controller hides none.
    in_flight = [(order, ledger.reported(order)) for order in ledger.orders()]
    outcomes = ledger.outcomes()
    found = recover(ledger, manifest, plan, outcomes, {order.run for order, _ in in_flight})
    outcomes |= found.outcomes
    in_flight += [(order, None) for order in found.orders]
    if not ledger.has_journal():
        lost = forgotten_runs(ledger, manifest.runs, {*outcomes, *(order.run for order, _ in in_flight)})
        if lost and not ledger.has_journal():  # which a live controller may have begun meanwhile
            raise refusal_to_forget(ledger, lost)
    for order, reported in in_flight:
        recorded = outcomes.get(order.run)
        if recorded and (recorded.token == order.token or recorded.status in ANSWERS):
            continue
        # A batch job's failure is not yet a crash: the scheduler may have caused it.
        if reported and (order.scheduler == "local" or reported.status == SUCCEEDED):
            outcomes[order.run] = reported
        elif order.scheduler != "local":
            outcomes[order.run] = Outcome(order.run, RUNNING, f"with {order.scheduler}: job {order.job}")
        elif ledger.is_at_work(order):
            outcomes[order.run] = Outcome(order.run, RUNNING)
    return snapshot(ledger.folder, manifest, plan, outcomes)


def controller_at_work(path: Path, folders: Mapping[str, StudyFolder]) -> str | None:
    """The process that runs an unfinished study, in words."""
    if all(folder.is_complete for folder in folders.values()):
        return None
    from seatrial.study.ledger.liveness import controllers, describe

    return next(map(describe, controllers(Ledger(path).files)), None)


def snapshot(
    path: Path, manifest: Manifest, plan: Mapping[str, list[Any]], known: Mapping[int, Outcome]
) -> StudyFolder:
    keys = metric_keys(manifest.metrics)
    outcomes = [(known.get(run) or Outcome(run, PENDING)).named(keys) for run in range(1, manifest.runs + 1)]
    counted = [replace(o, status=CRASHED) if o.status in manifest.crash_on else o for o in outcomes]
    return StudyFolder(path, manifest, counted, plan)


def joint_table(folders: Mapping[str, StudyFolder]) -> pd.DataFrame:
    import pandas as pd

    if "" in folders:
        return folders[""].table
    tables = {name: folder.table for name, folder in folders.items()}
    last = list(next(iter(tables.values())))[-2:]
    joint = pd.concat(tables, names=["variant"]).reset_index("variant").reset_index(drop=True)
    return joint[[*joint.columns.drop(last), *last]]


def write_tables(path: Path, folders: Mapping[str, StudyFolder]) -> None:
    """Bring ``runs.csv`` up to date, in the study's folder and in each variant's."""
    from seatrial.tables.writer import write_csv

    tables = {folder.path: folder.table for folder in folders.values()} | {path: joint_table(folders)}
    for where, table in tables.items():
        with replacing(where / TABLE) as partial:
            write_csv(table, partial)
