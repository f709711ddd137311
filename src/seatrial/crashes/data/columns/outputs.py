"""Which of a table's columns are outputs of the runs, and so no causes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.skill.ranking import auc
from seatrial.tables.bookkeeping import CHANCE

_OWN_COLUMNS = ("p_fail", "p_fail_std", "risky", "outside_range", "missing_values", "smallest_change")


def why_an_output(cells: pd.Series, outcomes: Sequence[Flags]) -> str | None:
    """Why a column should be left out, if it should. ``outcomes`` are the failures, whole and by mode."""
    numbers = numbers_in(cells)
    missing = cells.isna().to_numpy() if numbers is None else ~np.isfinite(numbers)
    if cells.name in _OWN_COLUMNS:
        return "it is an earlier prediction"
    for failed in outcomes:
        if _marks(missing, failed):
            return "it is missing just where runs failed, so it is an output"
        if _marks(~missing, failed):
            return "it is filled just where runs failed, so it is an output"
    return None


def numbers_in(cells: pd.Series) -> Floats | None:
    numeric = pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)
    return cells.to_numpy(np.float64, na_value=np.nan) if numeric else None


def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def _marks(rows: Flags, failed: Flags) -> bool:
    """Whether these rows are mostly failures, and far more so than chance would have it."""
    marked, hits, failures = int(rows.sum()), int((rows & failed).sum()), int(failed.sum())
    if hits == 0 or hits / marked < (1 + failed.mean()) / 2:
        return False
    ways = _log_ways(failures, hits) + _log_ways(len(rows) - failures, marked - hits)
    return ways - _log_ways(len(rows), marked) < math.log(CHANCE / 10)


def separates(cells: pd.Series, failed: Flags) -> bool:
    """Whether this column alone tells every failure from every success."""
    known = cells.notna().to_numpy()
    cells, failed = cells[known], failed[known]
    if _log_ways(len(failed), int(failed.sum())) < -math.log(CHANCE / 1000):
        return False
    numbers = numbers_in(cells)
    if numbers is None or cells[failed].nunique() == 1:
        return not cells[failed].isin(cells[~failed]).any()
    # Blown-up outputs lie above the healthy ones, or below, or on both sides.
    healthy = numbers[~failed]
    return not ((numbers[failed] >= healthy.min()) & (numbers[failed] <= healthy.max())).any()


def nearly_separates(cells: pd.Series, failed: Flags) -> bool:
    numbers = numbers_in(cells)
    return numbers is not None and abs(auc(failed[cells.notna()], numbers[cells.notna()]) - 0.5) > 0.48
