"""Columns that look as if they only kept track of the runs. Their names hint, and their content decides."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.data.columns.outputs import numbers_in
from seatrial.crashes.skill.ranking import mid_ranks
from seatrial.tables.bookkeeping import CHANCE, Bookkeeping, Kind, bookkeeping, has_label_name, is_unnamed
from seatrial.tables.parameters import MAX_CHOICES
from seatrial.tables.words import spaced_words

_MAY_COUNT = re.compile(r"[ijkn]|no|nr|num|number|idx|index|n?ens|ensemble")
_BINS = (2, 8)  # halves show a trend soonest, and eighths any other shape
_LINK = 0.01  # lenient: to keep a label costs little, and to drop a cause costs the answer
_IN_ORDER = 0.9  # of the steps from row to row
_FEWEST_STRATIFIED = 30


def find_labels(
    columns: Mapping[str, pd.Series], doubted: Sequence[str], outcomes: Sequence[Flags]
) -> dict[str, str]:
    """Why each of the ``doubted`` columns is left out, for those that are."""
    looks = {name: found for name in doubted if (found := _looks_like(columns[name]))}
    others = pd.DataFrame({name: cells for name, cells in columns.items() if name not in looks})
    reasons = {name: _reason(columns[name], found, others, outcomes) for name, found in looks.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def _looks_like(cells: pd.Series) -> Bookkeeping | None:
    found = bookkeeping(cells)
    if found and found.is_sure:
        return found
    if numbers_in(cells) is None and cells.nunique() > min(MAX_CHOICES, max(10, cells.count() / 2)):
        return Bookkeeping(Kind.LABEL, True)
    return found if found and found.kind is Kind.LABEL else None


def _reason(cells: pd.Series, found: Bookkeeping, others: pd.DataFrame, outcomes: Sequence[Flags]) -> str:
    numbers, distinct = numbers_in(cells), cells.nunique()
    if numbers is not None and _is_stratified(numbers):
        return ""
    is_one_a_run = distinct > max(10, cells.count() / 2)
    if found.kind is Kind.TIMING or (numbers is None and (is_one_a_run or distinct > MAX_CHOICES)):
        return found.kind.value
    is_linked = any(_link_p(cells, failed.astype(float)) < _LINK for failed in outcomes)
    if not found.is_sure:
        return "it numbers the repeats of a setting" if not is_linked and others.duplicated().any() else ""
    if not (is_one_a_run and (has_label_name(cells.name) or is_unnamed(cells.name))):
        is_shuffled = found.kind is Kind.COUNTER and numbers is not None and not _is_in_order(numbers)
        if is_shuffled and not _MAY_COUNT.fullmatch(spaced_words(cells.name)):
            return ""
        if is_linked and not _stands_for_others(cells, others):
            return ""
    return found.kind.value + (", though the failures vary with it" if is_linked else "")


def _is_in_order(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    return bool(max(np.mean(steps > 0), np.mean(steps < 0)) > _IN_ORDER)


def _is_stratified(numbers: Floats) -> bool:
    """One real value in each equal part of the range, as a Latin hypercube gives and no measurement does."""
    values = np.sort(numbers)
    if len(values) < _FEWEST_STRATIFIED or not np.isfinite(values).all() or (values == values.round()).all():
        return False
    if values[0] == values[-1] or _is_in_order(numbers):
        return False
    return any(
        np.abs((points - points[0]) / np.ptp(points) * (len(points) - 1) - np.arange(len(points))).max() < 1.5
        for points in ([values, np.log(values)] if values[0] > 0 else [values])
    )


def _stands_for_others(cells: pd.Series, others: pd.DataFrame) -> bool:
    """Whether other columns vary with this one, as in a sorted table, or a later study of narrower ranges."""
    ranks = (mid_ranks(pd.factorize(others[name], sort=True)[0].astype(float)) for name in _sortable(others))
    return any(_link_p(cells, values) < CHANCE / others.shape[1] for values in ranks)


def _sortable(table: pd.DataFrame) -> list[str]:
    return [name for name in table if numbers_in(table[name]) is not None]


def _link_p(cells: pd.Series, values: Floats) -> float:
    """The chance that the mean of ``values`` would differ so much between the levels of ``cells``."""
    numbers = numbers_in(cells)
    if numbers is None or cells.nunique() <= 2 * _BINS[-1]:
        binnings = [pd.factorize(cells, use_na_sentinel=False)[0]]
    else:
        binnings = [(mid_ranks(np.nan_to_num(numbers)) * bins).astype(np.intp) for bins in _BINS]
    return len(binnings) * min(_between_levels_p(level, values) for level in binnings)


def _between_levels_p(level: Indices, values: Floats) -> float:
    """Pearson's test for flags, and Kruskal and Wallis's for ranks."""
    sizes, sums = np.bincount(level), np.bincount(level, values - values.mean())
    if values.var() == 0 or np.count_nonzero(sizes) < 2:
        return 1.0
    return float(chdtrc(np.count_nonzero(sizes) - 1, (sums**2 / np.maximum(sizes, 1)).sum() / values.var()))
