"""The table of a crash analysis, opened from a file, a DataFrame or a study folder."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from seatrial.crashes.arrays import Flags
from seatrial.crashes.data.failures import Failure
from seatrial.crashes.data.preparation import counts_by_study, split_runs
from seatrial.crashes.data.roles import Roles
from seatrial.crashes.findings import Runs
from seatrial.errors import blaming as blaming
from seatrial.inputs.study_table import is_study_table
from seatrial.runtime.output import StrPath
from seatrial.space.parameters import Space
from seatrial.study.ledger.folder import read_study_folder
from seatrial.tables.reader import check_size, read_noted_table, with_clean_names

TableLike: TypeAlias = StrPath | pd.DataFrame

_log = logging.getLogger("seatrial")


@dataclass(frozen=True)
class TableOfRuns:
    table: pd.DataFrame
    path: Path | None = None
    space: Space | None = None
    notes: Sequence[str] = ()

    @property
    def is_study(self) -> bool:
        return self.space is not None or is_study_table(self.table)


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
        return counts_by_study(self.source.table, self.runs)


def _tell(notes: Sequence[str]) -> None:
    for note in notes:
        _log.info(note)


def open_source(table: TableLike, header_row: int | None = None) -> TableOfRuns:
    if isinstance(table, pd.DataFrame):
        check_size(*table.shape)
        return TableOfRuns(with_clean_names(table))
    if Path(table).is_dir():
        folder = read_study_folder(table)
        return TableOfRuns(folder.table, Path(table), folder.space)
    frame, notes = read_noted_table(table, header_row)
    _tell(notes)
    return TableOfRuns(frame, Path(table), notes=notes)


def open_space(space: Space | StrPath | None) -> Space | None:
    if space is None or isinstance(space, Space):
        return space
    from seatrial.study.spec.file import load_space

    return load_space(space)


def as_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def prepare(
    source: TableOfRuns, failed: Failure | None, roles: Roles, holdout: str | None = None
) -> Prepared:
    roles = replace(roles, space=source.space if roles.space is None else roles.space)
    split = split_runs(source.table, failed, roles, holdout, is_study=source.is_study)
    notes = [*source.notes, *split.notes]
    _tell(split.notes)
    return Prepared(source, split.runs, split.held_out, roles.space is not None, split.left_out, notes)
