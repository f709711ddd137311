"""From a table and the user's conditions to runs to train on, and runs to test on that training never saw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.training import require_enough, require_within_limits
from seatrial.crashes.data.failures import EndingRules, Failure, Outcomes, read_outcomes
from seatrial.crashes.data.folds import setting_ids
from seatrial.crashes.data.replicates import find_replicates, replicates_by_design
from seatrial.crashes.data.roles import Roles, choose_parameters
from seatrial.crashes.findings import Runs
from seatrial.errors import InputError, listing
from seatrial.space.parameters import Parameter
from seatrial.tables.bookkeeping import is_study_label
from seatrial.tables.conditions import Condition, select
from seatrial.tables.parameters import as_numbers, matching_columns, unit_positions


@dataclass(frozen=True)
class Split:
    runs: Runs
    held_out: Flags
    left_out: Mapping[str, str]  # column: why
    notes: Sequence[str]
    outcomes: Outcomes


def counts_by_study(table: pd.DataFrame, runs: Runs) -> dict[str, dict[str, int]]:
    column = next((name for name in table if is_study_label(table[name])), None)
    if column is None:
        return {}
    counts = pd.Series(runs.failed[runs.counted]).groupby(table[column].to_numpy()[runs.counted], sort=False)
    return {str(label): {"runs": len(part), "failures": int(part.sum())} for label, part in counts}


def _holdout(table: pd.DataFrame, condition: str, known: Flags) -> Condition:
    selection = select(table, condition, "--holdout")
    if not selection.met.any() or selection.met[known].all():
        rows = "every run with an outcome" if selection.met.any() else "no row"
        raise InputError(
            f"--holdout {condition!r} matches {rows}", "Hold out some runs, and leave some to train."
        )
    return selection


def split_runs(
    table: pd.DataFrame,
    failed: Failure | None,
    roles: Roles,
    holdout: str | None,
    *,
    is_study: bool,
    endings: EndingRules | None = None,
) -> Split:
    """Only the training runs decide the columns, their ranges and their scales."""
    require_within_limits(runs=len(table))
    outcomes = read_outcomes(
        table, failed, roles.stated_parameters(table), endings or EndingRules(), is_study=is_study
    )
    named = {*outcomes.named, *(("status", "reason") if is_study else ())}
    held_out = np.zeros(len(table), bool)
    if holdout is not None:
        condition = _holdout(table, holdout, outcomes.known)
        held_out = condition.met
        named.update(condition.columns)
    trains = outcomes.known & ~held_out
    require_enough(outcomes.failed[trains], np.flatnonzero(trains))

    failures = [flags[trains] for flags in (outcomes.failed, *outcomes.modes.values())]
    chosen = choose_parameters(table[trains], roles, named, failures, outcomes.status_columns)
    unit = unit_positions(chosen.space, table)
    notes = [*outcomes.notes, *chosen.notes]
    if held_out.any():
        twins, note = _twins_of_held_out(unit, trains, held_out)
        trains, notes = trains & ~twins, notes + note
    replicates = find_replicates(chosen.space, unit[trains], outcomes.failed[trains])
    if replicates.differing:
        notes.append(
            f"Runs that differ only in {listing(replicates.differing, 6)} may give each other's outcome "
            f"away, so each of the {replicates.groups.max() + 1} groups of them stays in one fold."
        )
    if gaps := int(np.isnan(unit[trains]).sum()):
        notes.append(f"{gaps} empty cells of parameters were taken as their column's mean.")
    tests = outcomes.known & held_out
    runs = Runs(
        chosen.space,
        unit,
        {p.name: _own_values(p, table, axis) for p, axis in zip(chosen.space, unit.T, strict=True)},
        outcomes.failed,
        trains,
        tests,
        replicates.groups,
        outcomes.message_modes or outcomes.modes,
        chosen.constants,
    )
    return Split(runs, held_out, chosen.left_out, notes, outcomes)


def _own_values(parameter: Parameter, table: pd.DataFrame, positions: Floats) -> NDArray[Any]:
    if parameter.kind == "categorical":
        return np.where(np.isnan(positions), np.nan, parameter.from_unit(np.nan_to_num(positions)))
    return as_numbers(table[matching_columns(table, [parameter.name])[0]])


def _twins_of_held_out(unit: Floats, trains: Flags, held_out: Flags) -> tuple[Flags, list[str]]:
    """The training runs to leave out, lest they give away a held-out run's outcome, and a note on them."""
    copies, twins = (
        trains & np.isin(groups, groups[held_out])
        for groups in (setting_ids(unit), replicates_by_design(unit))
    )
    notes = []
    if 2 * twins.sum() > trains.sum() and (twins != copies).any():
        twins = copies
        notes.append(
            "Most training runs share their setting with a held-out run, so the held-out skill is no test of "
            "new settings. Hold out whole settings for that."
        )
    if twins.any():
        notes.append(f"Left out {twins.sum()} training runs that repeat the parameters of a held-out run.")
    return twins, notes
