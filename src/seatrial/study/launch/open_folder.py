"""One study folder under a controller, and what an edited study may do to the runs that it holds."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, listing
from seatrial.store.parameters import space_records
from seatrial.study.launch.recipe import Recipe
from seatrial.study.ledger.folder import StudyFolder, is_study_folder, snapshot
from seatrial.study.ledger.journal import Ledger, Manifest
from seatrial.study.ledger.records import ANSWERS, CRASHED, MISHAPS, OVER_LIMIT, RUNNING, SUCCEEDED, Outcome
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

    @classmethod
    def open(cls, folder: Path, plan: RunPlan) -> OpenFolder:
        ledger = Ledger(folder)
        if not is_study_folder(folder):
            return cls(ledger, plan)
        manifest = ledger.manifest()
        ledger.mend()
        return cls(ledger, plan, manifest, ledger.outcomes())

    def has(self, *statuses: str) -> bool:
        return any(outcome.status in statuses for outcome in self.outcomes.values())

    def snapshot(self) -> StudyFolder:
        running = {run: Outcome(run, RUNNING) for run in self.flying}
        return snapshot(self.ledger.folder, self.manifest, self.outcomes | running)

    def record(self, outcomes: list[Outcome]) -> None:
        self.ledger.record(outcomes)
        self.outcomes.update((outcome.run, outcome) for outcome in outcomes)

    def is_due(self, run: int, limits: dict[str, float | None]) -> bool:
        outcome = self.outcomes.get(run)
        if run in self.flying or (outcome and outcome.status in ANSWERS):
            return False
        # With the same limit, it would only be ended again.
        return not (outcome and outcome.status in OVER_LIMIT and outcome.limit == limits.get(outcome.status))

    def revise(self, recipe: Recipe, options: RunOptions) -> Revision:
        old, plan = self.manifest, self.plan
        files = recipe.digests(plan, self.ledger.folder)
        is_idle = not self.flying and not self.has(SUCCEEDED)
        # Runs that all died alike tell of a fault in the set-up, which may since have been mended outside.
        starts_over = is_idle and (
            not self.has(CRASHED, *OVER_LIMIT) or (old.halted and not (options.keep_going or options.reread))
        )
        if not starts_over:
            redesigned = _design_changes(old.designs, plan.designs)
            continued = None if redesigned else continue_plan(recipe.study, plan, self.ledger.plan(old.runs))
            changes = [f"model.{key}" for key in _differing(old.model, recipe.model)]
            changes += [name for name, digest in files.items() if old.files.get(name, digest) != digest]
            if continued and (options.keep_results or not changes):
                plan, files = continued, old.files | files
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
        )
        return Revision(plan, manifest, starts_over)

    def _refusal(self, changes: list[str], way_out: str) -> InputError:
        cause = f"the study has changed since this folder's runs were made: {listing(changes)}"
        return InputError(cause, f"Undo the change, or choose another --out.{way_out}", self.ledger.folder)

    def apply(self, revision: Revision, options: RunOptions) -> None:
        if revision.starts_over and self.outcomes:
            aside = self.ledger.set_aside(keep=self.has(CRASHED, *OVER_LIMIT))
            if aside:
                log.info(f"No run had succeeded, so the study starts over. The earlier runs are in {aside}.")
            self.outcomes = {}
        if options.reread or revision.manifest.metrics != self.manifest.metrics:
            finished = [outcome for outcome in self.outcomes.values() if outcome.status not in MISHAPS]
            self.record([self.reread(o, self.manifest.metrics, revision.manifest.metrics) for o in finished])
        halted = self.manifest.halted and options.reread
        self.plan, self.manifest = revision.plan, replace(revision.manifest, halted=halted)
        self.ledger.save(self.manifest, self.plan.columns)

    def reread(self, outcome: Outcome, old: dict[str, Any], new: dict[str, Any]) -> Outcome:
        """Where the output has been cleared away, a number that was read in the same way is kept."""
        metrics = read_metrics(self.ledger.run_folder(outcome.run), new)
        for name in new:
            if metrics[name] is None and old.get(name) == new[name]:
                metrics[name] = outcome.metrics.get(name)
        return replace(outcome, metrics=metrics)

    def halt(self) -> None:
        self.manifest = replace(self.manifest, halted=True)
        self.ledger.save(self.manifest)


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
