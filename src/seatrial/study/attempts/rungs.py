"""A study's variants at other amplitudes and run lengths, all with the control's perturbations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from seatrial.study.attempts.members import GrowingEnsemble, borrowing, refuse_unanswered
from seatrial.study.launch.controller import conduct
from seatrial.study.launch.open_folder import RunOptions
from seatrial.study.launch.recipes.command import CommandRecipe
from seatrial.study.spec.file import Study
from seatrial.study.spec.plan import RunPlan


def recipe_at(study: Study, plans: Sequence[RunPlan], **changes: float) -> CommandRecipe:
    """With other values in ``[ensemble]``."""
    assert study.tables.ensemble is not None
    tables = study.tables.model_copy(update={"ensemble": study.tables.ensemble.model_copy(update=changes)})
    recipe = CommandRecipe(replace(study, tables=tables))
    recipe.check(plans)
    return recipe


def _twinned(control: RunPlan, plan: RunPlan, twins: int, after: int) -> RunPlan:
    return borrowing(
        plan, control.designs[0]["seed"], control.variant, list(range(1, twins + 1)), after, twins
    )


def make_rung(
    recipe: CommandRecipe, control: RunPlan, variants: Sequence[RunPlan], twins: int, out: Path
) -> Mapping[str, Path]:
    """The control's members, and twins of its first ones for each variant. Returns each one's folder."""
    plans = [control, *(_twinned(control, plan, twins, control.runs) for plan in variants)]
    conduct(recipe, out, RunOptions(keep_going=True), plans)
    folders = {plan.variant: out / plan.variant for plan in plans}
    for folder in folders.values():
        refuse_unanswered(folder)
    return folders


def challenger(recipe: CommandRecipe, control: RunPlan, plan: RunPlan, out: Path) -> GrowingEnsemble:
    """The runs that `check` would make of a variant."""
    return GrowingEnsemble(recipe, _twinned(control, plan, 1, control.runs), out)
