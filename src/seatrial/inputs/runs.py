"""From a table or a study folder, and the user's conditions, to runs that can be learned from."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seatrial.crashes.arrays import Flags
from seatrial.crashes.committees.training import require_enough, require_within_limits
from seatrial.crashes.data.columns import is_study_label
from seatrial.crashes.data.folds import setting_ids
from seatrial.crashes.data.roles import Roles, choose_parameters
from seatrial.crashes.findings import Runs
from seatrial.errors import InputError, listing
from seatrial.runtime.output import StrPath
from seatrial.space.parameters import Space
from seatrial.study.ledger.records import ANSWERS, CRASHED
from seatrial.tables.cells import fold
from seatrial.tables.conditions import Condition, select
from seatrial.tables.parameters import unit_positions
from seatrial.tables.reader import check_size, read_table, with_clean_names

TableLike: TypeAlias = StrPath | pd.DataFrame
Failure = str | Sequence[str] | ArrayLike

_log = logging.getLogger("seatrial")


@dataclass(frozen=True)
class TableOfRuns:
    table: pd.DataFrame
    path: Path | None = None
    space: Space | None = None

    @property
    def is_study(self) -> bool:
        """A study's ``runs.csv`` is one too, wherever it was copied."""
        return {"run", "status", "reason"} <= set(self.table) and (
            self.space is not None or bool(self.table["status"].isin(ANSWERS).any())
        )


@dataclass(frozen=True)
class Prepared:
    source: TableOfRuns
    runs: Runs
    held_out: Flags
    declared: bool  # whether the ranges and scales were given, and not inferred
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def studies(self) -> dict[str, dict[str, int]]:
        table, counted = self.source.table, self.runs.counted
        column = next((name for name in table if is_study_label(table[name])), None)
        if column is None:
            return {}
        counts = pd.Series(self.runs.failed[counted]).groupby(table[column].to_numpy()[counted], sort=False)
        return {str(label): {"runs": len(part), "failures": int(part.sum())} for label, part in counts}


@contextmanager
def blaming(path: Path | None) -> Iterator[None]:
    """Name the table in the errors of code that never saw its path."""
    try:
        yield
    except InputError as error:
        if error.path is not None or path is None:
            raise
        raise InputError(error.cause, error.remedy, path) from None


def open_source(table: TableLike, header_row: int | None = None) -> TableOfRuns:
    if isinstance(table, pd.DataFrame):
        check_size(*table.shape)
        return TableOfRuns(with_clean_names(table))
    if Path(table).is_dir():
        from seatrial.study.ledger.folder import read_study_folder

        folder = read_study_folder(table)
        return TableOfRuns(folder.table, Path(table), folder.space)
    return TableOfRuns(read_table(table, header_row), Path(table))


def open_space(space: Space | StrPath | None) -> Space | None:
    if space is None or isinstance(space, Space):
        return space
    from seatrial.study.spec.file import load_space

    return load_space(space)


def as_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def conditions_in(failed: Failure | None) -> list[str]:
    """The conditions, if that is what ``failed`` holds."""
    if isinstance(failed, str):
        return [failed]
    return [item for item in failed if isinstance(item, str)] if isinstance(failed, list | tuple) else []


def _given_flags(table: pd.DataFrame, failed: Failure) -> Condition:
    if np.ndim(failed) != 1 or np.size(failed) != len(table):
        raise InputError(
            f"failed has the shape {np.shape(failed)}, but there are {len(table)} runs",
            "Give one flag for each run.",
        )
    flags = pd.Series(failed)
    if isinstance(failed, pd.Series) and flags.index.is_unique and flags.index.isin(table.index).all():
        flags = flags.reindex(table.index)
    unknown = flags.isna().to_numpy()
    if not flags[~unknown].map(lambda flag: flag in (0, 1)).all():
        raise InputError(
            "failed holds other values than true and false",
            'Give flags, such as table["status"] == "crashed".',
        )
    met = flags.astype(object).where(~unknown, False).to_numpy(bool)
    # The column that the flags were taken from is no cause of them.
    own = flags.name if flags.name in table.columns and table[flags.name].nunique() <= 2 else ""
    return Condition("failed", str(own), met, unknown)


def _selections(source: TableOfRuns, failed: Failure | None) -> list[Condition]:
    table = source.table
    if conditions := conditions_in(failed):
        return [select(table, text, "--failed") for text in dict.fromkeys(conditions)]
    if failed is not None:
        return [_given_flags(table, failed)]
    if not source.is_study:
        raise InputError(
            "nothing says which runs failed",
            'Add a condition such as --failed "status == crashed". '
            f"The columns are {listing(table.columns, 40)}.",
        )
    crashed = table["status"].isin([CRASHED]).to_numpy()
    return [Condition(f"status == {CRASHED}", "status", crashed, np.zeros(len(table), bool))]


def _known(source: TableOfRuns, selections: Sequence[Condition], failed: Flags, notes: list[str]) -> Flags:
    known = np.ones(len(failed), bool)
    if source.is_study:
        status = source.table["status"]
        known = status.isin(ANSWERS).to_numpy().copy()
        if not known.all():
            counts = listing(
                f"{count} {word}" for word, count in status[~known].value_counts(dropna=False).items()
            )
            notes.append(f"Left out runs that say nothing about the model: {counts}.")
    for selection in selections:
        if (unknown := selection.unknown & known & ~failed).any():
            known &= ~unknown
            remedy = (
                f' If they failed, add --failed "{selection.column} is missing".' if selection.column else ""
            )
            notes.append(
                f"Left out {unknown.sum()} runs for which {selection.text!r} meets an empty cell.{remedy}"
            )
    if not known.any():
        raise InputError("no run has a known outcome", "Finish the runs, or check the failure condition.")
    return known


def _other_words(table: pd.DataFrame, selections: Sequence[Condition], succeeded: Flags) -> Iterator[str]:
    """A status may be a failure under another name."""
    for column in dict.fromkeys(selection.column for selection in selections if selection.column):
        if not pd.api.types.is_numeric_dtype(table[column]):
            counts = table[column][succeeded].dropna().map(fold).value_counts()
            if len(counts) > 1:
                words = listing(f"{word} ({count})" for word, count in counts.items())
                yield f"Counted as successes: {column} {words}. Repeat --failed for any that is a failure."


def _holdout(table: pd.DataFrame, condition: str, known: Flags) -> Condition:
    selection = select(table, condition, "--holdout")
    if not selection.met.any() or selection.met[known].all():
        rows = "every run with an outcome" if selection.met.any() else "no row"
        raise InputError(
            f"--holdout {condition!r} matches {rows}", "Hold out some runs, and leave some to train."
        )
    return selection


def prepare(
    source: TableOfRuns, failed: Failure | None, roles: Roles, holdout: str | None = None
) -> Prepared:
    """Only the training runs decide the columns, their ranges and their scales."""
    table, notes = source.table, list[str]()
    roles = replace(roles, space=source.space if roles.space is None else roles.space)
    require_within_limits(runs=len(table))
    selections = _selections(source, failed)
    any_failure = np.any([selection.met for selection in selections], axis=0)
    known = _known(source, selections, any_failure, notes)
    notes += _other_words(table, selections, known & ~any_failure)
    modes = {selection.text: selection.met for selection in selections} if len(selections) > 1 else {}
    held_out = np.zeros(len(table), bool)
    if holdout is not None:
        selections.append(_holdout(table, holdout, known))
        held_out = selections[-1].met
    trains = known & ~held_out
    require_enough(any_failure[trains], np.flatnonzero(trains))

    named = {selection.column for selection in selections} | (
        {"status", "reason"} if source.is_study else set()
    )
    outcomes = [flags[trains] for flags in (any_failure, *modes.values())]
    chosen = choose_parameters(table[trains], roles, named, outcomes)
    unit = unit_positions(chosen.space, table)
    notes += chosen.notes
    settings = setting_ids(unit)
    if (twins := trains & np.isin(settings, settings[held_out])).any():
        trains &= ~twins
        notes.append(f"Left out {twins.sum()} training runs that repeat the parameters of a held-out run.")
    if gaps := int(np.isnan(unit[trains]).sum()):
        notes.append(f"{gaps} empty cells of parameters were taken as their column's mean.")
    for note in notes:
        _log.info(note)
    runs = Runs(chosen.space, unit, any_failure, trains, known & held_out, modes, chosen.constants)
    return Prepared(source, runs, held_out, roles.space is not None, chosen.left_out, notes)
