"""The table that a study writes, in a result or known by its content wherever ``runs.csv`` was copied."""

from __future__ import annotations

import os
from itertools import takewhile
from typing import TYPE_CHECKING

from seatrial.errors import InputError, listing
from seatrial.study.ledger.folder import StudyFolder
from seatrial.study.ledger.records import FAILURE_MODE, STATUSES, WALL_TIME

if TYPE_CHECKING:
    import pandas as pd


def held_study(source: object) -> StudyFolder | None:
    """The one design or ensemble that a result of `run`, `status` or `sweep` holds."""
    if isinstance(source, StudyFolder):
        return source
    variants = getattr(source, "variants", {}) if isinstance(source, os.PathLike) else {}
    if variants and "" not in variants:
        remedy = f"Give one, as in result.variants[{next(iter(variants))!r}]."
        raise InputError(f"this result holds the variants {listing(variants)}", remedy)
    return variants.get("")


def is_study_table(table: pd.DataFrame) -> bool:
    return {"run", "status", "reason"} <= set(table) and bool(table["status"].isin(STATUSES).all())


def study_inputs(table: pd.DataFrame) -> list[str]:
    """What the runs were given stands before their status. Any other table has no such order."""
    return list(takewhile(lambda column: column != "status", table.columns)) if is_study_table(table) else []


def study_column(table: pd.DataFrame, name: str) -> str | None:
    """``failure_mode`` or ``wall_time`` as this table calls it. The first release wrote neither."""
    return next((column for column in reversed(table.columns) if column.rstrip("_") == name), None)


def study_outputs(table: pd.DataFrame) -> list[str]:
    """What the runs gave stands between their reason and their wall time. A user may have added more."""
    names = list(table.columns)
    if not (
        is_study_table(table)
        and study_column(table, FAILURE_MODE)
        and (last := study_column(table, WALL_TIME))
    ):
        return []
    return names[names.index("reason") + 1 : names.index(last) + 1]
