"""The table that a study writes, known by its content wherever ``runs.csv`` was copied."""

from __future__ import annotations

from itertools import takewhile
from typing import TYPE_CHECKING

from seatrial.study.ledger.records import STATUSES

if TYPE_CHECKING:
    import pandas as pd


def is_study_table(table: pd.DataFrame) -> bool:
    return {"run", "status", "reason"} <= set(table) and bool(table["status"].isin(STATUSES).all())


def study_inputs(table: pd.DataFrame) -> list[str]:
    """What the runs were given stands before their status. Any other table has no such order."""
    return list(takewhile(lambda column: column != "status", table.columns)) if is_study_table(table) else []
