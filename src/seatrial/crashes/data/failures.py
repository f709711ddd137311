"""Which runs failed, which succeeded, and which say nothing about the model."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seatrial.crashes.arrays import Flags
from seatrial.errors import InputError, listing
from seatrial.tables.conditions import Condition, select
from seatrial.tables.status import Ending, Statuses, read_statuses
from seatrial.tables.words import fold

Failure = str | Sequence[str] | ArrayLike


@dataclass(frozen=True)
class Outcomes:
    failed: Flags
    known: Flags
    modes: Mapping[str, Flags]  # by condition, where there are several
    named: Collection[str]  # the columns of the conditions
    status_columns: Collection[str]
    notes: Sequence[str]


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


def _conditions(table: pd.DataFrame, failed: Failure | None) -> list[Condition]:
    if failed is None:
        raise InputError(
            "nothing says which runs failed",
            'Add a condition such as --failed "status == crashed". '
            f"The columns are {listing(table.columns, 40)}.",
        )
    texts = dict.fromkeys(conditions_in(failed))
    return [select(table, text, "--failed") for text in texts] or [_given_flags(table, failed)]


def read_outcomes(
    table: pd.DataFrame, failed: Failure | None, parameters: Collection[str], *, is_study: bool
) -> Outcomes:
    """``parameters`` are columns that say nothing of a run's end, whatever they are called or hold."""
    statuses = read_statuses(table[["status"]]) if is_study else read_statuses(table, but=parameters)
    endings = statuses.endings
    if is_study and failed is None:
        crashed = endings == Ending.FAILED
        conditions = [Condition("status == crashed", "status", crashed, np.zeros(len(table), bool))]
    else:
        conditions = _conditions(table, failed)
    met = np.any([condition.met for condition in conditions], axis=0)
    asked_for = [c.met for c in conditions if c.names_value and c.column in statuses.columns]
    # A study decides for itself whether a run that ran out of time has crashed.
    unfinished = np.isin(endings, [Ending.WAITING, Ending.STOPPED] if is_study else [Ending.WAITING])
    unfinished &= ~np.any([np.zeros(len(table), bool), *asked_for], axis=0)
    unwell = np.isin(endings, [Ending.STOPPED, Ending.FAILED]) & ~met & ~unfinished
    if met[~unfinished & ~unwell].all() and Ending.SUCCEEDED in endings[met]:
        unwell[:] = False  # the user asks the other way round: what makes a run succeed?
    notes = list(_left_out(statuses, unfinished, unwell))
    known = ~unfinished & ~unwell
    for condition in conditions:
        if (unknown := condition.unknown & known & ~met).any():
            known &= ~unknown
            remedy = (
                f' If they failed, add --failed "{condition.column} is missing".' if condition.column else ""
            )
            notes.append(
                f"Left out {unknown.sum()} runs for which {condition.text!r} meets an empty cell.{remedy}"
            )
    if not known.any():
        raise InputError("no run has a known outcome", "Finish the runs, or check the failure condition.")
    if unwell.any() and met[known].all():
        raise InputError("no run is known to have succeeded", notes[int(unfinished.any())])
    named = list(dict.fromkeys(condition.column for condition in conditions if condition.column))
    notes += _other_words(statuses, table, named, known & ~met)
    modes = {condition.text: condition.met for condition in conditions} if len(conditions) > 1 else {}
    # Numbers that might mean anything are left to the rules for other columns.
    understood = [name for name, said in statuses.columns.items() if (said != Ending.UNKNOWN).any()]
    return Outcomes(met, known, modes, named, understood, notes)


def _left_out(statuses: Statuses, unfinished: Flags, unwell: Flags) -> Iterator[str]:
    if unfinished.any():
        yield f"Left out runs that say nothing about the model: {statuses.counted(unfinished)}."
    if unwell.any():
        condition = shlex.quote(" == ".join(statuses.said(unwell)[0]))
        yield (
            f"Left out runs that neither succeeded nor meet --failed: {statuses.counted(unwell)}. "
            f"To count them as failures, repeat --failed, as in --failed {condition}."
        )


def _other_words(
    statuses: Statuses, table: pd.DataFrame, named: Collection[str], succeeded: Flags
) -> Iterator[str]:
    """A word that we do not know may be a failure under another name."""
    for column in dict.fromkeys([*named, *statuses.columns]):
        is_unknown = column in statuses.columns and Ending.UNKNOWN in statuses.columns[column][succeeded]
        if not pd.api.types.is_numeric_dtype(table[column]) or (is_unknown and column not in named):
            counts = table[column][succeeded].dropna().map(fold).value_counts()
            if len(counts) > 1 or (is_unknown and len(counts)):
                words = listing((f"{word} ({count})" for word, count in counts.items()), 12)
                yield f"Counted as successes: {column} {words}. Repeat --failed for any that is a failure."
