"""Whether a table has several rows for each run, as a series of months or a table in long format has.

A label that repeats may name runs, but also machines, and a result such as a count of storms repeats too.
What gives runs away is order: another label that takes each value once in every group, groups of one size,
or results that are alike within a group.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.tables.bookkeeping import CHANCE, RUN_NAME, has_label_name, is_unnamed
from seatrial.tables.words import spaced_words

_TIME_NAME = re.compile(
    r"((model|sim|simulated|valid|lead) )?"
    r"(t|time|date|datetime|years?|yr|months?|mon|season|weeks?|days?|hours?|(time ?)?step|record)"
    r"( (s|h|d|days?|years?|yr|no|number|index|of \w+))?"
)
_MACHINE_NAME = re.compile(
    r"\b(host(name)?|machine|computer|node(list)?|cluster|platform|partition|queue|compiler|[cg]pu)\b"
)
_FEWEST_RUNS = 4  # fewer groups than this are more likely kinds of run than runs
_FEWEST_REPEATS = 5  # in fewer rows, whole numbers agree by chance too often
_MOST_LABELS = 40  # every pair of them is tried


class Repeats(NamedTuple):
    label: str | None  # the column that tells the runs apart; None if all rows are of one run
    within: str | None  # the column that tells one run's rows apart
    is_sure: bool


@dataclass(frozen=True, eq=False)
class _Groups:
    """The rows, grouped by one column's values."""

    name: str
    codes: NDArray[np.intp]

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.codes)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def is_time(self) -> bool:
        return bool(_TIME_NAME.fullmatch(spaced_words(self.name)))

    @property
    def is_run(self) -> bool:
        return bool(RUN_NAME.fullmatch(spaced_words(self.name)))

    @property
    def is_balanced(self) -> bool:
        return bool(np.ptp(self.sizes) == 0)

    @property
    def is_even(self) -> bool:
        return bool(self.sizes.min() >= max(2, self.sizes.max() / 2))

    @property
    def in_blocks(self) -> bool:
        return bool((np.diff(self.codes) >= 0).all())

    @cached_property
    def is_orderly(self) -> bool:
        """In blocks, or in rounds that keep one order."""
        return self.in_blocks or bool((np.diff(self.turns) >= 0).all() and self.count > 2)

    @cached_property
    def turns(self) -> NDArray[np.intp]:
        """Each row's place within its group."""
        return pd.Series(self.codes).groupby(self.codes).cumcount().to_numpy()

    @property
    def pairs(self) -> float:
        return float(self.sizes @ (self.sizes - 1)) / 2


def find_repeats(table: pd.DataFrame, labels: Collection[str], results: Collection[str]) -> Repeats | None:
    """``labels`` are the columns known to be bookkeeping or words, and ``results`` those to be compared."""
    rows = len(table)
    columns = [
        _Groups(name, pd.factorize(table[name], use_na_sentinel=False)[0])
        for name in table
        if name in labels or name in results
    ]
    values = table[list(results)].astype(float)
    values = values.where(np.isfinite(values))
    repeating = [groups for groups in columns if 1 < groups.count < rows]
    repeating.sort(
        key=lambda g: (not g.is_run, g.is_time, not has_label_name(g.name), not g.is_even, -g.count)
    )
    # Rows that only copy each other are no series.
    repeating = [groups for groups in repeating[:_MOST_LABELS] if _vary_within(groups, values)]
    crossed = [pair for pair in permutations(repeating, 2) if not pair[0].is_time and _are_crossed(*pair)]
    for label, within in crossed:
        if within.is_time:
            return Repeats(label.name, within.name, label.is_run and label.name in labels)
    if named := next((g for g in repeating if g.is_run and g.name in labels), None):
        return Repeats(named.name, next((w.name for g, w in crossed if g is named), None), False)
    if any(groups.is_run and groups.count == rows and groups.name in labels for groups in columns):
        return None
    return next(_unnamed_repeats(table, columns, repeating, crossed, labels, values), None)


def _unnamed_repeats(
    table: pd.DataFrame,
    columns: Sequence[_Groups],
    repeating: Sequence[_Groups],
    crossed: Sequence[tuple[_Groups, _Groups]],
    labels: Collection[str],
    values: pd.DataFrame,
) -> Iterator[Repeats]:
    yield from (Repeats(label.name, within.name, False) for label, within in crossed)
    for groups in repeating:
        if _are_runs(groups, values, is_label=groups.name in labels):
            yield Repeats(None, groups.name, False) if groups.is_time else Repeats(groups.name, None, False)
    for groups in columns:
        cells = table[groups.name]
        is_dated = cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype)
        is_time = groups.is_time or (is_dated and is_unnamed(groups.name))
        if is_time and groups.count == len(table) and _is_time_axis(cells):
            yield Repeats(None, groups.name, False)


def _vary_within(groups: _Groups, values: pd.DataFrame) -> bool:
    others = values.drop(columns=groups.name, errors="ignore").to_numpy()
    firsts = np.unique(groups.codes, return_index=True)[1]
    return not np.array_equal(others, others[firsts][groups.codes], equal_nan=True)


def _are_crossed(one: _Groups, other: _Groups) -> bool:
    """Whether the two are the axes of a grid with a row at each point."""
    rows, points = len(one.codes), one.count * other.count
    if rows > points or len(np.unique(one.codes * other.count + other.codes)) < rows:
        return False
    if other.is_time and (rows == points or (one.is_run and rows > points / 2)):
        return True
    if rows == points and rows >= 8 and (one.in_blocks or other.in_blocks):
        return True
    # Among columns that have nothing to do with each other, this many pairs of rows would agree in both.
    expected = one.pairs * other.pairs / math.comb(rows, 2)
    return expected > -math.log(CHANCE / 100) or (other.is_time and expected > -math.log(CHANCE))


def _are_runs(groups: _Groups, values: pd.DataFrame, *, is_label: bool) -> bool:
    rows, is_many = len(groups.codes), groups.count >= _FEWEST_RUNS
    is_designed = (groups.is_orderly and groups.is_even) or (groups.is_balanced and rows >= 20)
    # Two or three tables that were joined keep their own row numbers.
    is_joined = is_unnamed(groups.name) and not groups.in_blocks and groups.sizes.max() < _FEWEST_RUNS
    is_innocent = is_joined or _MACHINE_NAME.search(spaced_words(groups.name))
    is_named = is_label and has_label_name(groups.name) and rows >= 2 * groups.count
    if is_many and not is_innocent and (is_designed or is_named):
        return True
    if not (is_designed or (is_label and is_many)) or (groups.count == 2 and not groups.is_balanced):
        return False
    others = values.drop(columns=groups.name, errors="ignore")
    return _are_alike(groups.codes, others) or (groups.is_orderly and _are_alike(groups.turns, others))


def _are_alike(codes: NDArray[np.intp], values: pd.DataFrame) -> bool:
    """Whether some result varies far less within groups than between: an analysis of variance on ranks."""
    rows, groups = len(codes), int(codes.max()) + 1
    if groups < 2 or rows - groups < _FEWEST_REPEATS:
        return False
    from scipy.special import betainc

    ranks = values.rank().loc[:, values.nunique() > 1]
    ranks = (ranks - ranks.mean()).fillna(0)
    within = ((ranks - ranks.groupby(codes).transform("mean")) ** 2).sum() / (ranks**2).sum()
    chances = betainc((rows - groups) / 2, (groups - 1) / 2, within.to_numpy(float))
    return bool((chances * len(chances) < CHANCE).any())


def _is_time_axis(cells: pd.Series) -> bool:
    """Evenly spaced, as nearly as months are."""
    if not pd.api.types.is_numeric_dtype(cells):
        dates = pd.to_datetime(cells.astype(str), format="ISO8601", errors="coerce", utc=True)
        cells = (dates - dates.min()).dt.total_seconds()
    steps = np.diff(cells.to_numpy(float, na_value=np.nan))
    return bool(len(steps) > 2 and steps.min() > 0.85 * steps.max() > 0)
