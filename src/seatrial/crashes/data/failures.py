"""Which runs failed, which succeeded, and which say nothing about the model."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seatrial.crashes.arrays import Flags
from seatrial.crashes.data.modes import find_mode_column, modes_in
from seatrial.errors import InputError, listing
from seatrial.tables.conditions import Condition, select
from seatrial.tables.reader import require_column
from seatrial.tables.status import Ending, Statuses, read_statuses
from seatrial.tables.words import fold

Failure = str | Sequence[str] | ArrayLike


@dataclass(frozen=True)
class EndingRules:
    """What is known about how runs ended, beside the failure conditions."""

    succeeded: Sequence[str] = ()  # conditions for runs whose status word we do not know
    modes: str | None = None  # the column that tells failures apart
    absent: Condition | None = None  # the runs that a file of outputs lacks
    study_modes: str | None = None  # a study's own column, which is grouped already


@dataclass(frozen=True)
class Outcomes:
    failed: Flags
    known: Flags
    modes: Mapping[str, Flags]  # by condition, where there are several
    named: Collection[str]  # the columns of the conditions
    status_columns: Collection[str]
    notes: Sequence[str]
    condition: str  # what counts as a failure, in words
    message_modes: Mapping[str, Flags] = field(default_factory=dict)  # by the group of a message or status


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
    return Condition("the run is flagged", str(own), met, unknown)


def _conditions(
    table: pd.DataFrame, failed: Failure | None, given: EndingRules, statuses: Statuses, *, is_study: bool
) -> list[Condition]:
    nowhere, crashed = np.zeros(len(table), bool), statuses.endings == Ending.FAILED
    if failed is not None:
        texts = dict.fromkeys(conditions_in(failed))
        conditions = [select(table, t, "--failed") for t in texts] or [_given_flags(table, failed)]
    elif is_study:
        conditions = [Condition("status == crashed", "status", crashed, nowhere)]
    elif given.absent is not None and (crashed & ~given.absent.met).any():
        column = statuses.said(crashed)[0][0]
        conditions = [Condition(f"{column} says that the run failed", column, crashed, nowhere)]
    elif given.absent is not None and given.absent.met.any():
        conditions = []
    else:
        raise InputError(
            "nothing says which runs failed" + ", as every run has outputs" * (given.absent is not None),
            f'Add a condition such as --failed "status == crashed". '
            f"The columns are {listing(table.columns, 40)}.",
        )
    covered = np.any([nowhere, *(condition.met for condition in conditions)], axis=0)
    return conditions + [absent for absent in [given.absent] if absent and (absent.met & ~covered).any()]


def read_outcomes(
    table: pd.DataFrame,
    failure: Failure | None,
    parameters: Collection[str],
    given: EndingRules,
    *,
    is_study: bool,
) -> Outcomes:
    """``parameters`` are columns that say nothing of a run's end, whatever they are called or hold."""
    statuses = read_statuses(table[["status"]]) if is_study else read_statuses(table, but=parameters)
    conditions = _conditions(table, failure, given, statuses, is_study=is_study)
    vouching = [select(table, text, "--succeeded") for text in given.succeeded]
    nowhere = np.zeros(len(table), bool)
    met, vouched = (np.any([nowhere, *(c.met for c in some)], axis=0) for some in (conditions, vouching))
    endings = np.where(vouched, Ending.SUCCEEDED, statuses.endings)
    spelled = [rows for c in conditions for name, rows in c.spelled_out.items() if name in statuses.columns]
    spelled_out = np.any([nowhere, *spelled], axis=0)
    # A study decides for itself whether a run that ran out of time has crashed.
    unfinished = np.isin(endings, [Ending.WAITING, Ending.STOPPED] if is_study else [Ending.WAITING])
    unfinished &= ~(spelled_out & met)
    unwell = np.isin(endings, [Ending.STOPPED, Ending.FAILED]) & ~met & ~unfinished
    if met[~unfinished & ~unwell].all() and Ending.SUCCEEDED in endings[met]:
        unwell[:] = False  # the user asks the other way round: what makes a run succeed?
    notes = list(_left_out(statuses, unfinished, unwell))
    known = ~unfinished & ~unwell
    for condition in conditions:
        if (unknown := condition.unknown & known & ~met & ~vouched).any():
            known &= ~unknown
            empty = [name for name in condition.columns if table[name][unknown].isna().any()]
            remedy = f' If they failed, add --failed "{empty[0]} is missing".' if empty else ""
            notes.append(
                f"Left out {unknown.sum()} runs for which {condition.text!r} meets an empty cell.{remedy}"
            )
    if not known.any():
        raise InputError("no run has a known outcome", "Finish the runs, or check the failure condition.")
    if unwell.any() and met[known].all():
        raise InputError("no run is known to have succeeded", notes[int(unfinished.any())])
    failed, succeeded = known & met, known & ~met
    _ask_about_words(statuses, failed, succeeded, succeeded & (spelled_out | vouched))
    named = list(dict.fromkeys(name for condition in (*conditions, *vouching) for name in condition.columns))
    notes += _other_words(statuses, table, named, succeeded & ~vouched)
    modes = {condition.text: condition.met for condition in conditions} if len(conditions) > 1 else {}
    # Numbers that might mean anything are left to the rules for other columns.
    understood = [name for name, said in statuses.columns.items() if (said != Ending.UNKNOWN).any()]
    outcomes = Outcomes(met, known, modes, named, understood, notes, ", or ".join(c.text for c in conditions))
    return _with_message_modes(outcomes, table, given, {*statuses.columns}, parameters)


def _with_message_modes(
    outcomes: Outcomes,
    table: pd.DataFrame,
    given: EndingRules,
    statuses: Collection[str],
    parameters: Collection[str],
) -> Outcomes:
    """Several conditions are the modes themselves, unless the user names a column."""
    failed, succeeded = outcomes.known & outcomes.failed, outcomes.known & ~outcomes.failed
    column = given.modes and require_column(table, given.modes, "--modes")
    if not (column or outcomes.modes):
        words = [name for name in outcomes.named if not pd.api.types.is_numeric_dtype(table[name])]
        column = given.study_modes or find_mode_column(
            table, failed, succeeded, {*statuses, *words}, parameters
        )
    if not column:
        return outcomes
    modes = modes_in(table[column], failed, is_grouped=column == given.study_modes)
    note = f"The column {column} shows {len(modes) or 'no different'} failure modes."
    notes = [*outcomes.notes, note] if column != given.study_modes else outcomes.notes
    return replace(outcomes, named=[*outcomes.named, column], notes=notes, message_modes=modes)


def _ask_about_words(statuses: Statuses, failed: Flags, succeeded: Flags, settled: Flags) -> None:
    """A status word that we do not know may be a failure under another name. The table may settle it."""
    for column, endings in statuses.columns.items():
        cells = statuses.table[column]
        if pd.api.types.is_numeric_dtype(cells):
            continue
        doubted = succeeded & ~settled & (endings == Ending.UNKNOWN) & cells.notna().to_numpy()
        words = cells.map(fold).to_numpy()
        surely = succeeded & ~doubted
        if not surely.any() and len(set(words[doubted])) == 1:  # some word must stand for success
            continue
        open_words = [
            word
            for word in dict.fromkeys(words[doubted])
            if not _ran_to_the_end(statuses.table, doubted & (words == word), surely, failed)
        ]
        if open_words:
            counts = listing(f"{word} ({(doubted & (words == word)).sum()} runs)" for word in open_words)
            condition = shlex.quote(f"{column} == {open_words[0]}")
            raise InputError(
                f"{column} holds {counts}, which may be a success or a failure",
                f"For a failure, add another --failed {condition}. "
                f"For a success, add --succeeded {condition}.",
            )


def _ran_to_the_end(table: pd.DataFrame, rows: Flags, successes: Flags, failures: Flags) -> bool:
    """Whether these runs have every result that successes have and failures lack, and there is one."""
    filled = np.isfinite(table.select_dtypes("number").to_numpy(np.float64, na_value=np.nan))
    is_result = filled[successes].all(axis=0) & (2 * filled[failures].sum(axis=0) < failures.sum())
    return bool(is_result.any() and filled[rows][:, is_result].all())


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
    for column in dict.fromkeys([*named, *statuses.columns]):
        is_unknown = column in statuses.columns and Ending.UNKNOWN in statuses.columns[column][succeeded]
        if not pd.api.types.is_numeric_dtype(table[column]) or (is_unknown and column not in named):
            counts = table[column][succeeded].dropna().map(fold).value_counts()
            if len(counts) > 1 or (is_unknown and len(counts)):
                words = listing((f"{word} ({count})" for word, count in counts.items()), 12)
                yield f"Counted as successes: {column} {words}. Repeat --failed for any that is a failure."
