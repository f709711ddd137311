"""A table as an ensemble: which rows are members, and which columns are their results."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.tables.bookkeeping import RUN_NAME, Kind, bookkeeping, has_label_name, is_unnamed
from seatrial.tables.cells import NUMBER, whole_numbers
from seatrial.tables.parameters import as_numbers
from seatrial.tables.reader import check_size, find_column, index_as_columns, with_clean_names
from seatrial.tables.repeats import Repeats, find_repeats
from seatrial.tables.status import STATUS_REASON, Ending, Statuses, read_statuses
from seatrial.tables.words import spaced_words

EACH_ROW = "row"  # for --member-dim, where no column names the members
_PERTURBATION = re.compile(r"pertlim|pert(urbation)?( size| amplitude)?")


class Spare(NamedTuple):
    """A column that is no result."""

    reason: str
    may_matter: bool = False  # it varies between members, and might be a result after all
    is_label: bool = False
    is_counter: bool = False  # beyond doubt


@dataclass(frozen=True)
class Members:
    names: Sequence[str]
    numbers: Mapping[str, NDArray[np.floating[Any]]]  # every column of numbers, spare ones too
    spare: Mapping[str, Spare]
    settings: Mapping[str, str]  # the words that all members share
    crashed: Mapping[str, str]  # row: why
    notes: Sequence[str]

    @property
    def results(self) -> set[str]:
        return self.numbers.keys() - self.spare.keys()


def read_members(
    frame: pd.DataFrame, member_column: str | None, inputs: Sequence[str] = (), *, allow_missing: bool
) -> Members:
    """``member_column`` is the user's word that each row is a member, and the column that names it.

    ``inputs`` are columns known to hold what the runs were given.
    """
    check_size(*frame.shape)
    if frame.empty:
        raise InputError("the table is empty", "Give a row for each member, and a column for each number.")
    frame = with_clean_names(frame)
    table = _with_row_labels(frame)
    chosen = find_column(table, member_column) if member_column else None
    given = [name for name in table if name == chosen or name not in frame]
    statuses = read_statuses(table, but=[chosen] if chosen else [])
    spare = dict.fromkeys(given, Spare(Kind.LABEL.value, is_label=True))
    spare |= dict.fromkeys(statuses.columns, Spare(STATUS_REASON))
    table = pd.DataFrame({name: cells if name in spare else _typed(cells) for name, cells in table.items()})
    spare |= {name: why for name in table if name not in spare and (why := _why_no_result(table[name]))}
    spare |= {name: Spare("it is an input of the runs", True) for name in inputs if name not in spare}
    labels = [name for name, column in spare.items() if column.is_label]
    if member_column != EACH_ROW:
        _require_one_row_each(table, labels, [name for name in table if name not in spare], chosen)

    is_member, crashed, notes = _finished(statuses, allow_missing=allow_missing)
    labels.sort(key=lambda name: (name != chosen, not RUN_NAME.fullmatch(spaced_words(name))))
    naming = (name for name in labels if table[name].is_unique and not spare[name].may_matter)
    names = next((table[name] for name in naming), frame.index)
    words = [name for name in table if not _holds_numbers(table[name]) and name not in statuses.columns]
    return Members(
        names=[str(name) for name in names[is_member]],
        numbers={name: _values(table[name])[is_member] for name in table if _holds_numbers(table[name])},
        spare=spare,
        settings={name: str(table[name].iloc[0]) for name in words if table[name].nunique(dropna=False) == 1},
        crashed=crashed,
        notes=notes,
    )


def _with_row_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """The row numbers that pandas hands out say nothing, unless they repeat."""
    is_plain = frame.index.names == [None] and frame.index.dtype.kind in "iu" and frame.index.is_unique
    table = (frame.reset_index(drop=True) if is_plain else index_as_columns(frame)).infer_objects()
    for name in table.columns[table.dtypes.map(pd.api.types.is_object_dtype)]:  # lists, paths, anything
        table[name] = table[name].map(str, na_action="ignore")
    return table


def _holds_numbers(cells: pd.Series) -> bool:
    return cells.dtype.kind in "fiubm"


def _values(cells: pd.Series) -> NDArray[np.floating[Any]]:
    cells = cells.dt.total_seconds() if cells.dtype.kind == "m" else cells
    return cells.to_numpy(np.float32 if cells.dtype == np.float32 else np.float64, na_value=np.nan)


def _typed(cells: pd.Series) -> pd.Series:
    """Numbers, if the column is meant as numbers. Labels such as 1, 2, 3 and "base" stay as they are."""
    if cells.dtype.kind not in "OU":
        return cells
    filled = cells.dropna().astype(str)
    numbers = pd.to_numeric(filled[filled.str.fullmatch(NUMBER.pattern)], errors="coerce").dropna()
    if 2 * len(numbers) <= len(filled) and len(filled):
        return cells
    if len(numbers) < len(filled) and bookkeeping(numbers):
        return cells
    try:
        return pd.Series(as_numbers(cells), name=cells.name)
    except InputError as error:
        remedy = "Correct that cell, or remove the column. If that row is the header, use --header-row."
        raise InputError(error.cause, remedy) from None


def _why_no_result(cells: pd.Series) -> Spare | None:
    if not cells.count():
        return Spare("it is empty")
    varies, is_text = cells.nunique() > 1, not _holds_numbers(cells)
    found = bookkeeping(cells)
    if found is None:
        if _PERTURBATION.fullmatch(spaced_words(cells.name)):
            return Spare("it perturbs the runs", is_label=True)
        if is_text and is_unnamed(cells.name):
            return Spare(Kind.LABEL.value, is_label=True)
        return Spare("it holds no real numbers", varies, is_label=True) if is_text else None
    if found.kind == Kind.TIMING:
        return Spare(found.kind.value, varies, is_label=not found.is_sure or is_text)
    is_plain = found.is_sure or (has_label_name(cells.name) and (is_text or whole_numbers(cells) is not None))
    return Spare(
        found.kind.value, varies and not is_plain, True, found.is_sure and found.kind == Kind.COUNTER
    )


def _require_one_row_each(
    table: pd.DataFrame, labels: Sequence[str], results: Sequence[str], chosen: str | None
) -> None:
    if chosen and not table[chosen].is_unique:
        raise _several_rows(table, Repeats(chosen, None, is_sure=True))
    if not chosen and (repeats := find_repeats(table, labels, results)):
        raise _several_rows(table, repeats)


def _several_rows(table: pd.DataFrame, repeats: Repeats) -> InputError:
    label, within = repeats.label, repeats.within
    if label is None:
        cause = f"the rows look like one run's series in time ({within}), and not like members"
    else:
        counts = table[label].value_counts(sort=False, dropna=False)
        where = "the row label" if is_unnamed(label) else label
        has = "has" if repeats.is_sure else "seems to have"
        cause = f"a run {has} several rows: {where} {counts.idxmax()} has {counts.max()}"
        cause += f", one for each {within}" if within and not is_unnamed(within) else ""
    remedy = "Give one row for each run, such as its means over time, and one column for each quantity."
    if not repeats.is_sure:
        remedy += f" Only if each row is an independent run, say so with --member-dim {EACH_ROW}."
    return InputError(cause, remedy)


def _finished(
    statuses: Statuses, *, allow_missing: bool
) -> tuple[NDArray[np.bool_], dict[str, str], list[str]]:
    """The rows that are members, those that crashed, and a note on the rest."""
    endings = statuses.endings
    succeeded, failed = endings == Ending.SUCCEEDED, endings == Ending.FAILED
    said = zip(failed.nonzero()[0], statuses.said(failed), strict=True)
    crashed = {f"row {row + 1}": f"its {column} is {word}" for row, (column, word) in said}
    if (succeeded | failed).all():
        return succeeded, crashed, []
    others = statuses.counted(~succeeded & ~failed)
    # A crash already decides the matter, whatever the other runs will do.
    if not crashed and not (allow_missing and succeeded.any()):
        is_unknown = Ending.UNKNOWN in endings
        remedy = (
            "Write ok or crashed for each (or rename a column that is no status)"
            if is_unknown
            else "Finish these runs"
        )
        remedy += ", or go on without them with --allow-missing." if succeeded.any() else "."
        cause = "it is not clear how some runs ended" if is_unknown else "some runs are unfinished"
        raise InputError(f"{cause}: {others}", remedy)
    return succeeded, crashed, [f"left out the rows that are not known to have finished: {others}."]
