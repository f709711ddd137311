"""Members of the current build: first the twin of a baseline member, then ones that the baseline lacks."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seatrial.errors import InputError, listing
from seatrial.fields.provenance import Provenance
from seatrial.study.launch.controller import conduct
from seatrial.study.launch.open_folder import RunOptions
from seatrial.study.launch.recipes.command import CommandRecipe
from seatrial.study.ledger.folder import is_study_folder, read_study_folder
from seatrial.study.ledger.provenance import perturbation_of
from seatrial.study.ledger.records import ANSWERS
from seatrial.study.spec.file import Study
from seatrial.study.spec.plan import RunPlan, plan_runs


def variant_plans(study: Study, command: str) -> dict[str, RunPlan]:
    if study.tables.ensemble is None:
        raise study.error(f"`{command}` needs a study of perturbed members", "Give it an [ensemble] table.")
    return {plan.variant: plan for plan in plan_runs(study)}


def plan_of(study: Study, plans: Mapping[str, RunPlan], variant: str, option: str) -> RunPlan:
    if variant in plans:
        return plans[variant]
    if "" in plans:
        raise study.error(f"the study has no variants, so none is called {variant!r}", f"Drop {option}.")
    cause = f"no variant is called {variant!r}" if variant else "the study has several variants"
    raise study.error(cause, f"Give {option} one of {listing(plans, 20)}.")


def borrowing(plan: RunPlan, seed: int, variant: str, twins: list[int], after: int, members: int) -> RunPlan:
    """The plan with another ensemble's perturbations: those of ``twins``, and then those past ``after``."""
    return plan.of_members(
        members, seed=seed, perturbations={"variant": variant, "twins": twins, "after": after}
    )


def refuse_unlike(recipe: CommandRecipe, plan: RunPlan, baseline: Provenance) -> None:
    """What would make the verdict about the study, and not about the build."""
    study, own = recipe.study, perturbation_of(recipe.model)
    if not recipe.perturbs:
        remedy = "Set ensemble.file and ensemble.variables, or give the model {{ seed }}."
        raise study.error("nothing perturbs the members", remedy)
    remedy = "Set [ensemble] as it was for the baseline, or make a new baseline."
    if _as_sets(own) != _as_sets(baseline.perturbation):
        cause = f"the study perturbs {_in_words(own)}, but the baseline {_in_words(baseline.perturbation)}"
        raise study.error(cause, remedy)
    records = recipe.model.get("records"), baseline.model.get("records")
    if None not in records and records[0] != records[1]:
        raise study.error("the study runs for {} records, but the baseline for {}".format(*records), remedy)
    values = plan.designs[0]["parameters"]
    changed = [name for name, value in values.items() if baseline.parameters.get(name) != value]
    is_named = "variant" in recipe.used
    if (untold := [name for name in changed if name not in recipe.used]) and not is_named:
        cause = f"the study differs from the baseline in {listing(untold)}, but the model is never told"
        raise study.error(cause, f"Use {{{{ {untold[0]} }}}} in the command or a template.")


def _as_sets(perturbation: Mapping[str, Any]) -> tuple[set[str], float | None]:
    return set(perturbation.get("variables", ())), perturbation.get("amplitude")


def _in_words(perturbation: Mapping[str, Any]) -> str:
    what = listing(perturbation.get("variables", ())) or "through the model's own seed"
    return what + (f" by {perturbation['amplitude']:g}" if "amplitude" in perturbation else "")


def differing_settings(before: Provenance, after: Provenance) -> dict[str, tuple[str | None, str | None]]:
    def settings(one: Provenance) -> dict[str, str]:
        model = {
            f"model.{key}": shlex.join(value) if key in ("command", "build") else str(value)
            for key, value in one.model.items()
        }
        files = {f"digest of {name}": digest[:12] for name, digest in one.files.items()}
        facts = {name: fact for name, fact in one.facts.items() if name != "date"}
        return (
            {f"parameters.{name}": str(value) for name, value in one.parameters.items()}
            | model
            | files
            | facts
        )

    old, new = settings(before), settings(after)
    return {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}


class GrowingEnsemble:
    """A study folder that gets members as they are asked for."""

    def __init__(self, recipe: CommandRecipe, plan: RunPlan, out: Path) -> None:
        self._recipe, self._plan, self._out = recipe, plan, out
        self.folder = out / plan.variant

    def grow(self, members: int) -> Path:
        """An interrupted batch is finished whole."""
        planned = len(read_study_folder(self.folder).outcomes) if is_study_folder(self.folder) else 0
        conduct(
            self._recipe,
            self._out,
            RunOptions(keep_going=True),
            [self._plan.of_members(max(members, planned))],
        )
        refuse_unanswered(self.folder)
        return self.folder


def refuse_unanswered(folder: Path) -> None:
    for run in read_study_folder(folder).runs:
        if run.status not in ANSWERS:
            remedy = "Raise run.walltime or run.memory; then the same command resumes."
            raise InputError(f"run {run.number} has no result: {run.reason}", remedy, folder)
