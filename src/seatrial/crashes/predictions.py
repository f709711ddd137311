"""A trained model's predictions for a table of runs, with marks on those that are guesses."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from seatrial.crashes.advice.repair import Repair
from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.findings import CrashFindings
from seatrial.tables.parameters import differs_from, matching_columns, unit_positions
from seatrial.tables.reader import find_column

PROBABILITIES = ["p_fail", "p_fail_std"]
MARKS = ["risky", "outside_range", "missing_values"]


def predict_table(fitted: FittedModel, table: pd.DataFrame) -> pd.DataFrame:
    """The columns ``PROBABILITIES`` and ``MARKS``, with the table's index."""
    space = fitted.predictor.space
    unit = unit_positions(space, table)
    votes = fitted.predictor.votes(unit)
    empty = table[matching_columns(table, space.names)].isna().to_numpy()
    columns = {
        "p_fail": votes.mean,
        "p_fail_std": votes.std,
        "risky": votes.mean >= fitted.threshold,
        "outside_range": _outside(fitted, table, unit, empty),
        "missing_values": empty.any(axis=1),
    }
    return pd.DataFrame(columns, index=table.index)


def _outside(fitted: FittedModel, table: pd.DataFrame, unit: Floats, empty: Flags) -> Flags:
    unknown_choice = np.isnan(unit) & ~empty
    outside: Flags = np.count_nonzero(fitted.beyond_training(unit) | unknown_choice, axis=1) > 0
    for name, value in fitted.constants.items():
        if (column := find_column(table, name)) is not None:
            outside |= differs_from(table[column], value)
    return outside


def rows_to_repair(fitted: FittedModel, predicted: pd.DataFrame, most: int) -> list[int]:
    """The positions of the risky runs, the riskiest first. A model without skill has no advice."""
    risky = predicted["risky"].sum() if fitted.has_skill else 0
    return np.argsort(-predicted["p_fail"].to_numpy(), kind="stable")[: min(max(most, 0), risky)].tolist()


def repaired_table(
    fitted: FittedModel, table: pd.DataFrame, changes: Mapping[int, Repair | None]
) -> pd.DataFrame:
    """``changes`` are by row, from 1. Each run found keeps its number as ``from_row``."""
    space, found = fitted.predictor.space, {row: change for row, change in sorted(changes.items()) if change}
    runs = table.iloc[[row - 1 for row in found]]
    columns = {}
    for name, column in zip(space.names, matching_columns(table, space.names), strict=True):
        cells = zip(found.values(), runs[column], strict=True)
        columns[name] = pd.Series([change.new.get(name, old) for change, old in cells]).to_numpy()
    for name, value in fitted.constants.items():
        given = find_column(table, name)
        columns[name] = np.full(len(runs), value) if given is None else runs[given].to_numpy()
    risks = [change.p_fail for change in found.values()]
    return pd.DataFrame({"from_row": list(found), **columns, **space.rules.derive(columns), "p_fail": risks})


def unseen_predictions(findings: CrashFindings, table: pd.DataFrame, held_out: Flags) -> pd.DataFrame:
    """The held-out rows, or else all, each predicted by models that did not train on it."""
    shown = held_out if held_out.any() else np.ones_like(held_out)
    values = np.column_stack([findings.votes.mean, findings.votes.std])
    return with_columns(table, pd.DataFrame(values, columns=PROBABILITIES))[shown]


def fold_table(findings: CrashFindings) -> pd.DataFrame:
    """Each row of the table, from 1, with its fold, from 1; or with 0 if it did not train."""
    return pd.DataFrame({"row": np.arange(len(findings.folds)) + 1, "fold": findings.folds})


def with_columns(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Row for row. An earlier prediction's columns give way to the new ones."""
    return table.drop(columns=added.columns, errors="ignore").assign(
        **{name: added[name].to_numpy() for name in added}
    )
