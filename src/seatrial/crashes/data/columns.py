"""Which of a table's columns can be causes. Outputs, counters and labels cannot."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.skill.ranking import auc
from seatrial.tables.cells import fold
from seatrial.tables.parameters import MAX_CHOICES

_CHANCE = 1e-3  # a pattern less likely than this by chance is taken as meant
_SUFFIX = r"(?:[ _.-]?(?:id|no|nr|num|number|index|name|#))?"
_STUDY_NAME = re.compile(rf"(?:study|batch|wave|ensemble|experiment|design|campaign){_SUFFIX}")
_COUNTER_NAME = re.compile(
    rf"(?:run|row|id|index|member|job|case|sample|sim|simulation|trial|seed|#){_SUFFIX}"
)
_OWN_COLUMNS = ("p_fail", "p_fail_std", "risky", "outside_range", "missing_values", "smallest_change")


def is_study_label(cells: pd.Series) -> bool:
    return bool(_STUDY_NAME.fullmatch(fold(cells.name))) and cells.nunique() <= max(len(cells) // 5, 1)


def why_no_cause(cells: pd.Series, outcomes: Sequence[Flags]) -> str | None:
    """Why a column should be left out, if it should. ``outcomes`` are the failures, whole and by mode."""
    numbers = _numbers(cells)
    missing = cells.isna().to_numpy() if numbers is None else ~np.isfinite(numbers)
    if cells.name in _OWN_COLUMNS:
        return "it is an earlier prediction"
    for failed in outcomes:
        if _marks(missing, failed):
            return "it is missing just where runs failed, so it is an output"
        if _marks(~missing, failed):
            return "it is filled just where runs failed, so it is an output"
    if is_study_label(cells):
        return "it labels the studies"
    if numbers is None:
        words = cells.nunique()
        return "it labels the rows" if words > MAX_CHOICES or words > max(10, cells.count() / 2) else None
    return "it counts the rows" if _counts_rows(fold(cells.name), numbers[~missing]) else None


def _numbers(cells: pd.Series) -> Floats | None:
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
    return ways - _log_ways(len(rows), marked) < math.log(_CHANCE / 10)


def _counts_rows(name: str, numbers: Floats) -> bool:
    if len(numbers) < 3 or (numbers != numbers.round()).any():
        return False
    distinct = len(np.unique(numbers))
    if _COUNTER_NAME.fullmatch(name) and distinct > 10:
        return True
    in_step = max(np.mean(np.diff(numbers) == step) for step in (1, -1))
    # A short cycle, such as 1 to 10 over and over, is the fastest axis of a grid of parameters.
    return bool(in_step > 0.95 or (distinct == len(numbers) and np.ptp(numbers) < 1.5 * len(numbers)))


def separates(cells: pd.Series, failed: Flags) -> bool:
    """Whether this column alone tells every failure from every success."""
    known = cells.notna().to_numpy()
    cells, failed = cells[known], failed[known]
    if _log_ways(len(failed), int(failed.sum())) < -math.log(_CHANCE / 1000):
        return False
    numbers = _numbers(cells)
    if numbers is None or cells[failed].nunique() == 1:
        return not cells[failed].isin(cells[~failed]).any()
    # Blown-up outputs lie above the healthy ones, or below, or on both sides.
    healthy = numbers[~failed]
    return not ((numbers[failed] >= healthy.min()) & (numbers[failed] <= healthy.max())).any()


def nearly_separates(cells: pd.Series, failed: Flags) -> bool:
    numbers = _numbers(cells)
    return numbers is not None and abs(auc(failed[cells.notna()], numbers[cells.notna()]) - 0.5) > 0.48
