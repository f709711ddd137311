"""Columns that count, name or time the runs. They are neither a run's result nor a cause of its crash."""

from __future__ import annotations

import math
import re
from enum import Enum
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.tables.cells import any_of, whole_numbers
from seatrial.tables.words import TIME_UNIT, TIMER, spaced_words

CHANCE = 1e-3  # a pattern less likely than this by chance is taken as meant

_SUFFIX = r"( ?(id|no|nr|num|number|index|idx|name|label))?"
RUN_NAME = re.compile(
    rf"((ens|ensemble) ?)?(member|run|instance|reali[sz]ation|simulation|replicate){_SUFFIX}"
)
_LABEL_NAME = re.compile(rf"{RUN_NAME.pattern}|(job|case|id|name){_SUFFIX}|(.* )?i?seed|random state")
# With real values these are results: "sim" may stand beside "obs", and "ens" may be the enstrophy.
_SERIAL_NAME = re.compile(rf"(row|sample|sim|trial|eval|mem|inst){_SUFFIX}|.* id")
_COUNTER_NAME = re.compile(rf"{_SERIAL_NAME.pattern}|(index|n?ens|ensemble|number){_SUFFIX}")
_STUDY_NAME = re.compile(rf"(study|batch|wave|ensemble|experiment|design|campaign){_SUFFIX}")
_UNNAMED = re.compile(r"|column \d+|unnamed.*")

# These time the computer in most tables, but may also be the length of the simulation, or a result.
_LIKELY_TIMER = any_of(
    rf"((total|run|model|init|setup|step|start|end|finish|submit).?)?(time|duration|seconds|secs)(.({TIME_UNIT}))?",
    r"(\w+.)*runtime(.\w+)? (time|s|secs?|seconds).(per.\w+|taken|total|used) date(.?time)? throughput",
    r"(started|finished|ended|created|submitted)(.at)? t.?(wall|cpu)",
)


class Kind(Enum):
    COUNTER = "it counts the rows"
    LABEL = "it labels the rows"
    STUDY = "it labels the studies"
    TIMING = "it times the runs"


class Bookkeeping(NamedTuple):
    kind: Kind
    is_sure: bool  # if not, it might be a result or a parameter after all


def is_unnamed(name: object) -> bool:
    return bool(_UNNAMED.fullmatch(spaced_words(name)))


def has_label_name(name: object) -> bool:
    return any(names.fullmatch(spaced_words(name)) for names in (_LABEL_NAME, _SERIAL_NAME))


def is_study_label(cells: pd.Series) -> bool:
    return bool(_STUDY_NAME.fullmatch(spaced_words(cells.name))) and cells.nunique() <= max(
        len(cells) // 5, 1
    )


def bookkeeping(cells: pd.Series) -> Bookkeeping | None:
    """What a column keeps track of, if that is all it does."""
    name, numbers = spaced_words(cells.name), whole_numbers(cells)
    is_text = not pd.api.types.is_numeric_dtype(cells)
    if is_study_label(cells):
        return Bookkeeping(Kind.STUDY, True)
    if numbers is not None and (counter := _counter(cells.name, numbers)):
        return counter
    if timing := _timing(name, cells):
        return timing
    can_label = is_text or numbers is not None
    if _LABEL_NAME.fullmatch(name):
        return Bookkeeping(Kind.LABEL, can_label and cells.nunique() > 10)
    if _SERIAL_NAME.fullmatch(name) and can_label:
        return Bookkeeping(Kind.LABEL, cells.nunique() > max(10, len(cells) / 2))
    return None


def _timing(name: str, cells: pd.Series) -> Bookkeeping | None:
    if cells.dtype.kind in "mM":
        return Bookkeeping(Kind.TIMING, cells.dtype.kind == "M" or bool(TIMER.search(name)))
    if cells.dtype.kind in "fi" and _are_unix_times(cells.dropna().to_numpy(np.float64)):
        return Bookkeeping(Kind.TIMING, False)
    is_timer = bool(TIMER.search(name))
    if not (is_timer or _LIKELY_TIMER.fullmatch(name)) or (cells.dtype.kind in "fi" and (cells < 0).any()):
        return None
    # A measured time takes many values. A few round ones are a limit that someone chose.
    return Bookkeeping(Kind.TIMING, is_timer and cells.nunique() > min(10, cells.count() / 2))


def _are_unix_times(numbers: NDArray[np.float64]) -> bool:
    """Seconds since 1970, of these decades, that rise from row to row."""
    return (
        len(numbers) > 6 and 1.4e9 < numbers[0] < numbers[-1] < 2.6e9 and bool((np.diff(numbers) > 0).all())
    )


def _counter(name: object, numbers: NDArray[np.float64]) -> Bookkeeping | None:
    count, distinct, steps = len(numbers), len(np.unique(numbers)), np.diff(numbers)
    is_named = has_label_name(name) or is_unnamed(name) or bool(_COUNTER_NAME.fullmatch(spaced_words(name)))
    if count < (2 if is_named else 3):
        return None
    # A short cycle, such as 1 to 10 over and over, is the fastest axis of a grid of parameters.
    if max(np.mean(steps == step) for step in (1, -1)) > 0.95:
        return Bookkeeping(Kind.COUNTER, is_named or count > 4)
    span = float(np.ptp(numbers)) + 1
    if distinct < count:
        is_counted_again = is_named and distinct > 10 and span == distinct and distinct <= count / 2
        is_even = is_counted_again and np.ptp(np.unique(numbers, return_counts=True)[1]) <= 1
        return Bookkeeping(Kind.COUNTER, True) if is_even else None
    if span <= 1.5 * count:
        # The chance that so many draws from this span all differ.
        log_chance = math.lgamma(span + 1) - math.lgamma(span - count + 1) - count * math.log(span)
        is_sure = is_named or log_chance < math.log(CHANCE)
        return Bookkeeping(Kind.COUNTER, is_sure) if is_sure or span == count else None
    if count > 5 and (steps > 0).all():
        # Numbers with gaps, in even strides, or large and close as those of batch jobs are.
        is_serial = np.median(steps) <= 2 or np.ptp(steps) == 0 or span < numbers[0] / 100
        return Bookkeeping(Kind.COUNTER, is_named) if is_serial or is_named else None
    return None
