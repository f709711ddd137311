"""Where a comparison finds its cells' statistics after the verdict.

Few cells are kept in memory. Many are copied from the file that ``out`` wrote, or else worked out again from
the inputs, and then only if those still have the fingerprint that the verdict was reached with.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.findings import ComparisonFindings, Floats
from seatrial.equivalence.sequential.stopping import sides_at
from seatrial.equivalence.verdict.usable_members import with_allowances
from seatrial.errors import InputError
from seatrial.fields.ensemble import Field
from seatrial.fields.selection import Selection
from seatrial.inputs.ensembles import EnsembleLike, open_ensembles
from seatrial.store.cells import writing_cells
from seatrial.store.saved_file import SavedFile

MOST_KEPT = 250_000  # cells, which take 8 MB


class CellsInMemory:
    """A ``CellSink`` that keeps what it is given."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self.fields = fields
        self.values: dict[tuple[str, str], Floats] = {}

    def __call__(self, field: str, statistic: str, start: int, values: Floats) -> None:
        if (field, statistic) not in self.values:
            self.values[field, statistic] = np.empty(self.fields[field].size)
        self.values[field, statistic][start : start + values.size] = values

    def write(self, path: Path) -> None:
        with writing_cells(path, self.fields) as write:
            for (field, statistic), values in self.values.items():
                write(field, statistic, 0, values)


def repeatable(source: EnsembleLike) -> EnsembleLike:
    """An iterator, such as ``Path.glob`` gives, can be read only once."""
    return list(source) if isinstance(source, Iterator) else source


def _absolute(source: Any) -> Any:
    """Paths that outlast a change of directory, or None for data in memory."""
    if isinstance(source, str | os.PathLike) and getattr(source, "_is_kept", True):
        return Path(source).expanduser().absolute()
    paths = [_absolute(item) for item in source] if isinstance(source, list | tuple) else [None]
    return None if None in paths else paths


@dataclass(frozen=True)
class Rereading:
    """What it takes to go through the inputs again. Data in memory stays out of a pickle."""

    sources: Sequence[EnsembleLike]
    selection: Selection
    seed: int
    look: int | None = None  # the test members that a check compared

    @classmethod
    def of(cls, sources: Sequence[EnsembleLike], selection: Selection, seed: int) -> Rereading:
        anchored = [_absolute(source) or source for source in sources]
        return cls(anchored, replace(selection, mesh=_absolute(selection.mesh)), seed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sources": self.sources if all(map(_absolute, self.sources)) else ()}

    def write(self, path: Path, findings: ComparisonFindings) -> bool:
        """False, with nothing written, unless the inputs are still those that gave ``findings``."""
        if not self.sources:
            return False
        fields = {found.field.name: found.field for found in findings.fields}
        try:
            control, test = open_ensembles(self.sources, self.selection)
            if _shapes(control.fields) != _shapes(fields):
                return False
            allowing = with_allowances(control, {name: field.allowance for name, field in fields.items()})
            sides = sides_at(allowing, test, self.look) if self.look else (allowing, test)
            with writing_cells(path, fields) as sink:
                rng = np.random.default_rng(self.seed)
                again = compare_ensembles(*sides, findings.options, rng, sink=sink)
            if again.fingerprint == findings.fingerprint:
                return True
        except InputError, FileNotFoundError:
            pass
        path.unlink(missing_ok=True)
        return False


def _shapes(fields: Mapping[str, Field]) -> dict[str, tuple[int, ...]]:
    return {name: field.shape for name, field in fields.items()}


@dataclass(frozen=True)
class CellSources:
    kept: CellsInMemory | None = None
    saved: SavedFile | None = None
    rereading: Rereading | None = None

    def write(self, path: Path, findings: ComparisonFindings) -> bool:
        """Whether the cells of ``findings`` could still be had."""
        if not findings.fields:  # crashes or a twin decided, and no cell was tested
            CellsInMemory({}).write(path)
            return True
        if self.kept:
            self.kept.write(path)
            return True
        if self.saved and self.saved.copy_to(path):
            return True
        return self.rereading is not None and self.rereading.write(path, findings)
