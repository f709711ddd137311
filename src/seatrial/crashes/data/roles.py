"""The parameter space of a table, from what the user says of its columns and what they show."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Flags
from seatrial.crashes.committees.training import require_within_limits
from seatrial.crashes.data.columns import nearly_separates, separates, why_no_cause
from seatrial.errors import InputError, listing
from seatrial.space.parameters import Parameter, Space, Value
from seatrial.tables.parameters import infer_parameter, matching_columns, typed, unit_positions
from seatrial.tables.reader import find_column, require_column
from seatrial.tables.status import STATUS_REASON


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns."""

    ignore: Sequence[str] = ()
    parameters: Sequence[str] = ()
    space: Space | None = None
    trusted: bool = False  # every column is a parameter

    def stated_parameters(self, table: pd.DataFrame) -> set[str]:
        names = [*self.parameters, *(self.space.names if self.space else ())]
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
    vouched = {require_column(table, name, "--parameter") for name in roles.parameters}
    if both := ignored & vouched:
        raise InputError(f"{listing(sorted(both))} is given to both --ignore and --parameter", "Choose one.")
    declared = {}
    if roles.space is not None:
        declared = dict(zip(matching_columns(table, roles.space.names), roles.space, strict=True))
    candidates = table.columns if roles.space is None else dict.fromkeys([*declared, *sorted(vouched)])
    parameters, left_out, constants, notes = [], {}, {}, list[str]()
    for name in candidates:
        if name in ignored or (name in named and name not in vouched):
            continue
        certain = roles.trusted or name in declared or name in vouched
        cells = table[name] if name in declared else typed(table[name])
        if not cells.count():
            left_out[name] = "it is empty"
        elif name in statuses and not certain:
            left_out[name] = STATUS_REASON
        elif not certain and (reason := why_no_cause(cells, outcomes)):
            left_out[name] = reason
        elif cells.nunique() == 1:
            left_out[name], value = "it is constant", cells.dropna().head(1).tolist()[0]
            constants[name] = value if isinstance(value, Value) else str(value)
        elif name in declared:
            notes += _misfits(declared[name], table, cells)
            parameters.append(declared[name])
        else:
            notes += () if certain else _doubts(cells, outcomes)
            parameters.append(infer_parameter(cells))
    notes += [f"Left out the column {name}: {reason}." for name, reason in left_out.items()]
    if not parameters:
        raise InputError(
            "no column is left to be a parameter",
            " ".join([*notes[-3:], "Give a table whose parameters vary, or name them with --parameter."]),
        )
    require_within_limits(features=len(parameters))
    return Chosen(Space(tuple(parameters)), left_out, constants, notes)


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
