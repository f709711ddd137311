"""The parameter space of a table, from what the user says of its columns and what they show."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Flags
from seatrial.crashes.committees.training import require_within_limits
from seatrial.crashes.data.columns.codes import find_codes
from seatrial.crashes.data.columns.labels import find_labels
from seatrial.crashes.data.columns.outputs import nearly_separates, numbers_in, separates, why_an_output
from seatrial.crashes.data.columns.scales import as_choices, infer_parameter
from seatrial.errors import InputError, listing
from seatrial.space.parameters import Parameter, Space, Value
from seatrial.tables.parameters import matching_columns, typed, unit_positions
from seatrial.tables.reader import find_column, require_column
from seatrial.tables.status import STATUS_REASON


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns."""

    ignore: Sequence[str] = ()
    parameters: Sequence[str] = ()
    space: Space | None = None
    trusted: bool = False  # every column is a parameter
    categorical: Sequence[str] = ()  # parameters whose values are choices, even if they are numbers
    outputs: Collection[str] = ()

    def stated_parameters(self, table: pd.DataFrame) -> set[str]:
        names = [*self.parameters, *self.categorical, *(self.space.names if self.space else ())]
        return set(table) if self.trusted else {name for n in names if (name := find_column(table, n))}


@dataclass(frozen=True)
class Chosen:
    space: Space
    left_out: Mapping[str, str]  # column: why
    constants: Mapping[str, Value]
    notes: Sequence[str]


def choose_parameters(
    table: pd.DataFrame,
    roles: Roles,
    named: Collection[str],
    outcomes: Sequence[Flags],
    statuses: Collection[str],
) -> Chosen:
    """``named`` are the columns of conditions, and ``statuses`` those that say how runs ended.

    ``outcomes`` are the failures, whole and by mode.
    """
    ignored = {require_column(table, name, "--ignore") for name in roles.ignore}
    categorical = {require_column(table, name, "--categorical") for name in roles.categorical}
    vouched = {require_column(table, name, "--parameter") for name in roles.parameters} | categorical
    if both := ignored & vouched:
        option = "--categorical" if both & categorical else "--parameter"
        raise InputError(f"{listing(sorted(both))} is given to both --ignore and {option}", "Choose one.")
    declared = {}
    if roles.space is not None:
        declared = dict(zip(matching_columns(table, roles.space.names), roles.space, strict=True))
    candidates = table.columns if roles.space is None else dict.fromkeys([*declared, *sorted(vouched)])
    skipped = ignored | ({*named, *roles.outputs} - vouched)
    columns = {n: table[n] if n in declared else typed(table[n]) for n in candidates if n not in skipped}
    doubted = [] if roles.trusted else [name for name in columns if name not in {*declared, *vouched}]
    left_out, constants = _no_parameters(columns, doubted, outcomes, statuses)
    parameters, notes = {}, list[str]()
    for name, cells in columns.items():
        if name in left_out:
            continue
        notes += _doubts(cells, outcomes) if name in doubted else ()
        if name in categorical and (name not in declared or declared[name].kind != "categorical"):
            parameters[name] = as_choices(cells)
        elif name in declared:
            notes += _misfits(declared[name], table, cells)
            parameters[name] = declared[name]
        else:
            parameters[name] = infer_parameter(cells)
    inferred = {name: parameters[name] for name in parameters if name not in declared}
    if codes := find_codes(inferred, columns, outcomes):
        parameters |= {name: as_choices(columns[name]) for name in codes}
        notes.append(
            f"Took the numbers in {listing(codes, 12)} for codes of choices, since the failures do not "
            "follow their order. --space declares them otherwise."
        )
    notes += [note for name in inferred for note in _odd_values(parameters[name], columns[name])]
    for reason in dict.fromkeys(left_out.values()):
        first, *more = (name for name in left_out if left_out[name] == reason)
        others = f" Likewise {listing(more, 20)}." if more else ""
        notes.append(f"Left out the column {first}: {reason}.{others}")
    if not parameters:
        raise InputError(
            "no column is left to be a parameter",
            " ".join([*notes[-3:], "Give a table whose parameters vary, or name them with --parameter."]),
        )
    require_within_limits(features=len(parameters))
    space = Space(tuple(parameters.values()))
    if roles.space is not None:
        space = replace(space, rules=roles.space.rules.within(space.names, constants))
    return Chosen(space, left_out, constants, notes)


def _no_parameters(
    columns: Mapping[str, pd.Series],
    doubted: Collection[str],
    outcomes: Sequence[Flags],
    statuses: Collection[str],
) -> tuple[dict[str, str], dict[str, Value]]:
    """Why columns are left out, and the values of those that are constant."""
    reasons, constants = {}, {}
    for name, cells in columns.items():
        if not cells.count():
            reasons[name] = "it is empty"
        elif name in doubted and name in statuses:
            reasons[name] = STATUS_REASON
        elif name in doubted and (reason := why_an_output(cells, outcomes)):
            reasons[name] = reason
    rest = {name: cells for name, cells in columns.items() if name not in reasons}
    reasons |= find_labels(rest, [name for name in rest if name in doubted], outcomes)
    for name, cells in rest.items():
        if name not in reasons and cells.nunique() == 1:
            reasons[name], value = "it is constant", cells.dropna().head(1).tolist()[0]
            constants[name] = value if isinstance(value, Value) else str(value)
    return {name: reasons[name] for name in columns if name in reasons}, constants


def _odd_values(parameter: Parameter, cells: pd.Series) -> Iterator[str]:
    if parameter.kind == "categorical" or (numbers := numbers_in(cells)) is None:
        return
    if len(odd := numbers[(numbers < parameter.low) | (numbers > parameter.high)]):
        yield (
            f"{cells.name} is {listing(f'{value:g}' for value in np.unique(odd))} in {len(odd)} "
            f"run{'s' * (len(odd) > 1)}, far from its other values. Such runs train, but its range of "
            f"{parameter.low:g} to {parameter.high:g} and its {parameter.scale} scale come from the others."
        )


def _doubts(cells: pd.Series, outcomes: Sequence[Flags]) -> Iterator[str]:
    name = shlex.quote(str(cells.name))
    if any(separates(cells, failed) for failed in outcomes):
        raise InputError(
            f"column {cells.name!r} alone separates the failures from the successes perfectly",
            f"If it is an output of the runs, add --ignore {name}. If it is a parameter, and so the "
            f"cause, add --parameter {name} or list it in --space.",
        )
    if nearly_separates(cells, outcomes[0]):
        yield f"{cells.name} alone predicts nearly every outcome. If it is an output, add --ignore {name}."


def _misfits(parameter: Parameter, table: pd.DataFrame, cells: pd.Series) -> Iterator[str]:
    positions = unit_positions(Space((parameter,)), table)[:, 0]
    outside = cells[cells.notna().to_numpy() & ~(np.abs(positions - 0.5) <= 0.501)]
    if outside.empty:
        return
    if parameter.kind == "categorical":
        raise InputError(
            f"{cells.name} holds '{outside.iloc[0]}', which is not among its choices",
            f"The choices are {listing(parameter.choices)}; add it to them.",
        )
    limits = f"its range of {parameter.low:g} to {parameter.high:g}"
    if 2 * len(outside) > len(cells):
        raise InputError(
            f"most values of {cells.name}, such as {outside.iloc[0]}, lie outside {limits}",
            "Give the ranges in the table's own units; a table scaled to [0, 1] needs low = 0 and high = 1.",
        )
    yield (
        f"{len(outside)} runs have {cells.name} outside {limits}. "
        "They train; causes and advice keep to the range."
    )
