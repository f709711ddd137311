"""One study folder under a controller, and what an edited study may do to the runs that it holds."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, listing
from seatrial.store.parameters import space_records
from seatrial.study.launch.recipes.recipe import Recipe
from seatrial.study.ledger.folder import StudyFolder, is_study_folder, snapshot
from seatrial.study.ledger.journal import Ledger, Manifest
from seatrial.study.ledger.lease import read_lease, void_lease
from seatrial.study.ledger.records import (
    ANSWERS,
    CHANGED,
    CRASHED,
    OVER_LIMIT,
    PENDING,
    RUNNING,
    SUCCEEDED,
    Order,
    Outcome,
    metric_keys,
)
from seatrial.study.ledger.recovery import (
    can_rebuild,
    forgotten_runs,
    recover,
    refusal_to_forget,
    refusal_without_plan,
)
from seatrial.study.spec.plan import RunPlan, continue_plan
from seatrial.study.worker.metrics import read_metrics

log = logging.getLogger("seatrial")


@dataclass(frozen=True)
class RunOptions:
    limit: int | None = None  # start at most this many runs
    keep_going: bool = False  # although the first runs all died alike
    keep_results: bool = False  # although the model's description or files have changed
    reread: bool = False  # read the metrics again, and start no run
    variant: str | None = None  # make this one's runs alone
    rerun: Sequence[str] = ()  # choices of finished runs to make again


@dataclass(frozen=True)
class Revision:
    """What a folder is to become. Making one writes nothing."""

    plan: RunPlan
    manifest: Manifest
    starts_over: bool


@dataclass(eq=False)
class OpenFolder:
    ledger: Ledger
    plan: RunPlan
    manifest: Manifest = field(default_factory=Manifest)
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    flying: set[int] = field(default_factory=set)
    _amended: set[int] = field(default_factory=set)  # runs whose outcomes the journal does not have yet

    @classmethod
    def open(cls, folder: Path, plan: RunPlan) -> OpenFolder:
        ledger = Ledger(folder)
        if not is_study_folder(folder):
            return cls(ledger, plan)
        manifest = ledger.manifest()
        if not ledger.has_plan():  # ``check_ledger`` has allowed this
            ledger.save(manifest, plan.columns)
        ledger.mend()
        opened = cls(ledger, plan, manifest, ledger.outcomes())
        if manifest.version == 1 and (keys := metric_keys(manifest.metrics)):  # it kept the numbers by name
            opened._amend([outcome.filed(keys) for outcome in opened.outcomes.values()])
        return opened

    def orders_in_flight(self) -> list[Order]:
        """Those that an earlier controller issued. What the ledger has lost comes from the runs' folders."""
        orders = []
        for order in self.ledger.orders():
            if (recorded := self.outcomes.get(order.run)) and recorded.token == order.token:
                self.ledger.withdraw(order)
            else:
                orders.append(order)
        if self.manifest.runs:
            plan, flying = self.ledger.plan(self.manifest.runs), {order.run for order in orders}
            found = recover(self.ledger, self.manifest, plan, self.outcomes, flying)
            if found.outcomes:
                log.info(
                    f"The ledger lacked {len(found.outcomes)} finished runs. Their folders have told of them."
                )
            self._amend(found.outcomes.values())
            orders += found.orders
        self.flying.update(order.run for order in orders)
        return orders

    def _amend(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            self.outcomes[outcome.run] = outcome
            self._amended.add(outcome.run)

    def reopen(self, runs: set[int]) -> int:
        """Make these runs pending again, but for those in flight. Returns how many had ended."""
        made = {*self.outcomes, *self.ledger.runs_with_folders(), *self.forgotten()}
        ended = sorted(run for run in runs & made - self.flying)
        self._amend(
            Outcome(run, PENDING, token=self.outcomes.get(run, Outcome(run, "")).token) for run in ended
        )
        return len(ended)

    def forgotten(self) -> list[int]:
        return forgotten_runs(self.ledger, self.manifest.runs, {*self.outcomes, *self.flying})

    def withheld(self, outcome: Outcome) -> Outcome | None:
        """What the model made of a run during which its files changed."""
        lease = read_lease(self.ledger.run_folder(outcome.run)) if outcome.cause == CHANGED else None
        return lease.outcome if lease and lease.is_void and lease.token == outcome.token else None

    def has(self, *statuses: str) -> bool:
        return any(outcome.status in statuses for outcome in self.outcomes.values())

    def snapshot(self) -> StudyFolder:
        running = {run: Outcome(run, RUNNING) for run in self.flying}
        return snapshot(self.ledger.folder, self.manifest, self.plan.columns, self.outcomes | running)

    def record(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            if outcome.status == PENDING:
                void_lease(self.ledger.run_folder(outcome.run))
        self.ledger.record(outcomes)
        self.outcomes.update((outcome.run, outcome) for outcome in outcomes)

    def is_due(self, run: int, limits: dict[str, float | None]) -> bool:
        outcome = self.outcomes.get(run)
        if run in self.flying or (outcome and outcome.status in ANSWERS):
            return False
        # With the same limit, it would only be ended again.
        return not (outcome and outcome.status in OVER_LIMIT and outcome.limit == limits.get(outcome.status))

    def revise(self, recipe: Recipe, options: RunOptions) -> Revision:
        if forgotten := self.forgotten():
            chosen = [run for run in self._amended if self.outcomes[run].status == PENDING]
            raise refusal_to_forget(self.ledger, forgotten, chosen)
        if options.keep_results:
            self._amend(filter(None, list(map(self.withheld, self.outcomes.values()))))
        old, plan, edits = self.manifest, self.plan, []
        files = recipe.digests(plan, self.ledger.folder)
        is_idle = not self.flying and not self.has(SUCCEEDED)
        # Runs that all died alike tell of a fault in the set-up, which may since have been mended outside.
        starts_over = is_idle and (
            not self.has(CRASHED, PENDING, *OVER_LIMIT)
            or (old.halted and not (options.keep_going or options.reread))
        )
        if not starts_over:
            redesigned = _design_changes(old.designs, plan.designs)
            continued = None if redesigned else continue_plan(recipe.study, plan, self.ledger.plan(old.runs))
            changes = [f"model.{key}" for key in _differing(old.model, recipe.model)]
            changes += [name for name, digest in files.items() if old.files.get(name, digest) != digest]
            if continued and (options.keep_results or not changes):
                plan, files, edits = continued, old.files | files, [*old.edits, *filter(None, [changes])]
            elif is_idle:
                starts_over = True
            elif continued:
                raise self._refusal(changes, " If the change cannot alter a result, add --keep-results.")
            else:
                way_out = " For further runs, put the constraints in a new [[design]]." * (
                    "constraints" in redesigned
                )
                raise self._refusal(redesigned or ["the design (runs were dropped or altered)"], way_out)
        manifest = Manifest(
            runs=plan.runs,
            space=space_records(plan.space),
            designs=plan.designs,
            model=recipe.model,
            files=files,
            metrics=recipe.metrics,
            crash_on=list(recipe.study.tables.run.crash_on),
            edits=edits,
        )
        return Revision(plan, manifest, starts_over)

    def _refusal(self, changes: list[str], way_out: str) -> InputError:
        cause = f"the study has changed since this folder's runs were made: {listing(changes)}"
        return InputError(cause, f"Undo the change, or choose another --out.{way_out}", self.ledger.folder)

    def apply(self, revision: Revision, options: RunOptions) -> None:
        if revision.starts_over and self.manifest.runs:
            aside = self.ledger.set_aside(keep=self.has(CRASHED, PENDING, *OVER_LIMIT))
            if aside:
                log.info(
                    f"The study starts over, as it has no success to keep. The earlier runs are in {aside}."
                )
            self.outcomes, self._amended = {}, set()
        halted = self.manifest.halted and options.reread
        self.plan, self.manifest = revision.plan, replace(revision.manifest, halted=halted)
        keys = metric_keys(self.manifest.metrics)
        read = [(o, self.with_metrics(o, keys, anew=options.reread)) for o in self.outcomes.values()]
        self._amend(after for before, after in read if after != before)
        if self._amended:
            self.record([self.outcomes[run] for run in sorted(self._amended)])
        self._amended.clear()
        self.ledger.save(self.manifest, self.plan.columns)

    def with_metrics(self, outcome: Outcome, keys: dict[str, str], *, anew: bool = False) -> Outcome:
        """Reads those that are new. No number is dropped, since the output may have been cleared away."""
        wanted = {
            key: self.manifest.metrics[n] for n, key in keys.items() if anew or key not in outcome.readings
        }
        if not wanted or outcome.status not in (*ANSWERS, *OVER_LIMIT):
            return outcome
        read = read_metrics(self.ledger.run_folder(outcome.run), wanted)
        found = {key: outcome.readings.get(key) if value is None else value for key, value in read.items()}
        return replace(outcome, readings=outcome.readings | found)

    def halt(self) -> None:
        self.manifest = replace(self.manifest, halted=True)
        self.ledger.save(self.manifest)


def check_ledger(folder: Path, plan: RunPlan, options: RunOptions) -> None:
    """Refuse a folder that has lost its plan, unless its runs show that this is the one."""
    ledger = Ledger(folder)
    if is_study_folder(folder) and not ledger.has_plan():
        manifest = ledger.manifest()
        is_rebuildable = not _design_changes(manifest.designs, plan.designs) and can_rebuild(
            ledger, manifest, plan.columns
        )
        if not (is_rebuildable and options.keep_results):
            raise refusal_without_plan(ledger, is_rebuildable=is_rebuildable)


def _differing(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    # By their spelling, since 1, 1.0 and true are equal in Python but not in a namelist.
    return [key for key in old | new if _spelling(old.get(key)) != _spelling(new.get(key))]


def _spelling(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _design_changes(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> list[str]:
    changes = ["a design is gone"] if len(new) < len(old) else []
    for before, after in zip(old, new, strict=False):
        for key in _differing(before, after):
            if isinstance(before.get(key), dict) and isinstance(after.get(key), dict):
                changes += [f"parameters.{name}" for name in _differing(before[key], after[key])]
            else:
                changes.append(key)
    return list(dict.fromkeys(changes))
