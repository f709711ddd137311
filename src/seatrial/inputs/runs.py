"""The table of a crash analysis, opened from files, from Python's objects or from a study folder."""

from __future__ import annotations

import logging
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.data.failures import EndingRules, Failure, conditions_in
from seatrial.crashes.data.preparation import Split, counts_by_study, split_runs
from seatrial.crashes.data.roles import Roles
from seatrial.crashes.findings import Runs
from seatrial.errors import InputError, listing
from seatrial.inputs.joining import join
from seatrial.inputs.study_table import held_study, is_study_table, study_column, study_outputs
from seatrial.runtime.output import StrPath
from seatrial.space.parameters import Space
from seatrial.study.ledger.folder import read_study_folder
from seatrial.study.ledger.records import FAILURE_MODE
from seatrial.tables.bookkeeping import bookkeeping, whole_numbers
from seatrial.tables.conditions import Condition, select
from seatrial.tables.files.arrays import frame_of
from seatrial.tables.files.netcdf import dataset_table
from seatrial.tables.reader import (
    check_size,
    find_column,
    matching_names,
    read_noted_table,
    require_column,
    with_clean_names,
)
from seatrial.tables.status import read_statuses

type TableLike = StrPath | pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | ArrayLike

_log = logging.getLogger("seatrial")


@dataclass(frozen=True)
class TableOfRuns:
    table: pd.DataFrame
    path: Path | None = None
    space: Space | None = None
    notes: Sequence[str] = ()
    keys: Sequence[str] = ()  # the columns by which outputs were joined
    joined: Sequence[str] = ()  # those outputs
    absent: Condition | None = None  # the runs that have none

    @property
    def is_study(self) -> bool:
        return self.space is not None or is_study_table(self.table)

    @property
    def outputs(self) -> list[str]:
        return list(dict.fromkeys([*study_outputs(self.table), *self.joined]))


@dataclass(frozen=True)
class Prepared:
    source: TableOfRuns
    runs: Runs
    held_out: Flags
    declared: bool  # whether the ranges and scales were given, and not inferred
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    condition: str = ""  # what counts as a failure
    outputs: Sequence[str] = ()  # the columns that are known to hold results

    @property
    def studies(self) -> dict[str, dict[str, int]]:
        return counts_by_study(self.source.table, self.runs)

    def results(self, rows: Flags) -> dict[str, Floats]:
        """The numbers that these runs gave."""
        numbers = self.source.table.loc[rows, list(self.outputs)].select_dtypes("number")
        return {
            name: cells.to_numpy(np.float64, na_value=np.nan)
            for name, cells in numbers.items()
            if not ((found := bookkeeping(cells)) and found.is_sure)
        }


def _tell(notes: Sequence[str]) -> None:
    for note in notes:
        _log.info(note)


def open_source(
    table: TableLike, header_row: int | None = None, *, names: Sequence[str] = (), keys: Sequence[str] = ()
) -> TableOfRuns:
    """``names`` are for the columns of a plain array, and ``keys`` tell the runs' dimension in NetCDF."""
    # The result of `run` or `sweep` holds its runs, whose folder may be gone.
    study = held_study(table)
    path = Path(table) if not study and isinstance(table, str | os.PathLike) else None
    notes: Sequence[str] = ()
    if path is not None and path.is_dir():
        study = read_study_folder(path)
    if study:
        notes = [f"The model was not the same in all runs: {study.mixture}."] * bool(study.mixture)
        _tell(notes)
        return TableOfRuns(study.table, study.path, study.space, notes=notes)
    if path is not None:
        frame, notes = read_noted_table(path, header_row, keys)
    elif hasattr(table, "data_vars"):
        frame, notes = dataset_table(table, keys)  # type: ignore[arg-type]
    else:
        frame = with_clean_names(table if isinstance(table, pd.DataFrame) else frame_of(table, names))
        check_size(*frame.shape)
    _tell(notes)
    return TableOfRuns(frame, path, notes=notes)


def open_runs(
    table: TableLike, header_row: int | None = None, *, names: Sequence[str] = (), keys: Sequence[str] = ()
) -> TableOfRuns:
    """The runs, as a copy that later changes to ``table`` do not reach."""
    source = open_source(table, header_row, names=names, keys=keys)
    return replace(source, table=source.table.copy())


def key_names(on: Sequence[str]) -> list[str]:
    """All that ``--on`` may mean, as it takes ``DESIGN=OUTPUTS``."""
    return [name.strip() for text in on for name in (text, *text.split("="))]


def with_outputs(design: TableOfRuns, outputs: TableLike | None, on: Sequence[str]) -> TableOfRuns:
    if outputs is None:  # then the key only names the runs, or their dimension
        table = design.table
        return replace(design, keys=[require_column(table, n, "--on") for n in on if n != table.columns.name])
    try:
        source = open_source(outputs, keys=key_names(on)[::-1])
    except InputError as error:  # the option for the header's line is the design's alone
        remedy = re.sub(r"[^.]*--header-row[^.]*", " The header should be the first line", error.remedy)
        raise InputError(error.cause, remedy.strip(), error.path) from None
    joined = join(design.table, source.table, on)
    _tell(joined.notes)
    where = source.path.name if source.path else "the outputs"
    absent = Condition(f"the run is absent from {where}", "", joined.absent, np.zeros_like(joined.absent))
    notes = [*design.notes, *source.notes, *joined.notes]
    return replace(
        design, table=joined.table, notes=notes, keys=joined.keys, joined=joined.outputs, absent=absent
    )


def open_space(space: Space | StrPath | None) -> Space | None:
    if space is None or isinstance(space, Space):
        return space
    from seatrial.study.spec.file import load_space

    return load_space(space)


def as_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _expanded(source: TableOfRuns, roles: Roles, spared: Collection[str]) -> Roles:
    """Patterns as columns. A whole name beats a pattern, and no pattern makes ``spared`` a parameter."""
    table = source.table
    given = {"--ignore": roles.ignore, "--parameter": roles.parameters, "--categorical": roles.categorical}
    whole = {option: {find_column(table, name) for name in names} for option, names in given.items()}
    found = {
        option: [column for pattern in patterns for column in matching_names(table, pattern, option)]
        for option, patterns in given.items()
    }
    vouched = whole["--parameter"] | whole["--categorical"]
    declared = {find_column(table, name) for name in (roles.space.names if roles.space else ())}
    if outputs := [name for name in source.joined if name in vouched | declared]:
        raise InputError(
            f"{listing(outputs)}: an output is never a parameter", "Move that column to the design."
        )
    ignored = [name for name in found["--ignore"] if name in whole["--ignore"] or name not in vouched]
    parameters, categorical = (
        [name for name in found[option] if name in whole[option] or name not in (*ignored, *spared)]
        for option in ("--parameter", "--categorical")
    )
    return replace(roles, ignore=ignored, parameters=parameters, categorical=categorical)


def _labels(source: TableOfRuns) -> list[str]:
    """One key names the runs. Several, or one of real numbers, may be the very parameters."""
    cells = source.table[source.keys[0]] if len(source.keys) == 1 else None
    return [] if cells is None or (cells.dtype.kind == "f" and whole_numbers(cells) is None) else [cells.name]


def _about_endings(table: pd.DataFrame, failed: Failure | None, holdout: str | None) -> Iterator[str]:
    yield from read_statuses(table).columns
    for text in conditions_in(failed):
        yield from select(table, text, "--failed").columns
    yield from select(table, holdout, "--holdout").columns if holdout else ()


def prepare(
    source: TableOfRuns,
    failed: Failure | None,
    roles: Roles,
    holdout: str | None = None,
    endings: EndingRules | None = None,
) -> Prepared:
    table, labels = source.table, _labels(source)
    roles = _expanded(source, roles, {*labels, *source.outputs, *_about_endings(table, failed, holdout)})
    space = source.space if roles.space is None else roles.space
    roles = replace(roles, space=space, outputs=[*labels, *source.outputs])
    own_modes = study_column(table, FAILURE_MODE) if study_outputs(table) else None
    endings = replace(endings or EndingRules(), absent=source.absent, study_modes=own_modes)
    split = split_runs(table, failed, roles, holdout, is_study=source.is_study, endings=endings)
    unused = [name for name in roles.outputs if name not in split.runs.space] if source.space is None else []
    left_out = {name: "it names the runs" if name in labels else "it is an output" for name in unused}
    notes = [*split.notes, *_gaps_in_outputs(source, split)]
    if outputs := [name for name in unused if name not in labels]:
        notes.append(f"Outputs, and so no parameters: {listing(outputs)}.")
    _tell(notes)
    left_out |= split.left_out
    results = [
        *source.outputs,
        *split.outcomes.named,
        *(n for n, why in left_out.items() if why.endswith("output")),
    ]
    results = [name for name in dict.fromkeys(results) if name not in split.runs.space]
    notes = [*source.notes, *notes]
    return Prepared(
        source,
        split.runs,
        split.held_out,
        space is not None,
        left_out,
        notes,
        split.outcomes.condition,
        results,
    )


def _gaps_in_outputs(source: TableOfRuns, split: Split) -> Iterator[str]:
    """A run may have written some outputs before it failed."""
    numbers = source.table.loc[split.runs.counted & ~split.runs.failed, list(source.joined)].select_dtypes(
        "number"
    )
    gaps = pd.Series(
        (~np.isfinite(numbers.to_numpy(np.float64, na_value=np.nan))).sum(axis=0), numbers.columns
    )
    if len(gaps := gaps[(gaps > 0) & (gaps < len(numbers) / 2)]):
        condition = shlex.quote(f"{gaps.idxmax()} is missing")
        yield (
            f"{gaps.max()} runs count as successes although they have no {gaps.idxmax()}. "
            f"If they failed, add --failed {condition}."
        )
