"""``baseline``: a control ensemble, reduced once to one file."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seatrial.api.result import Result
from seatrial.errors import InputError, listing
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.ensembles import EnsembleLike, open_stored
from seatrial.report.render.document import Document, Section, Table, Text
from seatrial.runtime.output import StrPath
from seatrial.store.baseline import FILE_NAME, VERSION, write_baseline


@dataclass(frozen=True, eq=False, repr=False)
class Baseline(Result):
    """A saved baseline. It can stand wherever the path of an ensemble can."""

    path: Path
    _ensemble: StoredEnsemble

    def __fspath__(self) -> str:
        return str(self.path)

    def to_dict(self) -> dict[str, Any]:
        ensemble = self._ensemble
        return {
            "path": self.path,
            "format_version": VERSION,
            "source": ensemble.name,
            "description": ensemble.description,
            "notes": list(ensemble.notes),
            "members": len(ensemble.members),
            "variables": {
                name: {
                    "dims": field.dims,
                    "shape": field.shape,
                    "units": field.units,
                    "period": ensemble.periods[name].label,
                }
                for name, field in ensemble.fields.items()
            },
        }

    def document(self) -> Document:
        ensemble = self._ensemble
        rows = [
            [name, " x ".join(map(str, field.shape)) or "1", field.units]
            for name, field in ensemble.fields.items()
        ]
        notes = [Text(note, warning=True) for note in ensemble.notes]
        return Document(
            title="Baseline",
            answer=f"Saved {len(ensemble.members)} members in {self.path}. Compare with it from now on.",
            tone="good",
            sections=[
                Section(
                    "", [Text(f"{ensemble.description}."), Table(["Field", "Shape", "Units"], rows), *notes]
                )
            ],
            inputs={ensemble.name: ensemble.description},
        )

    def _input_paths(self) -> Iterable[Path]:
        return self._ensemble.paths

    def _write_extras(self, folder: Path) -> None:
        write_baseline(folder / FILE_NAME, self._ensemble)


def baseline(
    control: EnsembleLike,
    out: StrPath,
    *,
    variables: Names | None = None,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
    member_dim: str | None = None,
    files_are: FileRole | None = None,
    header_row: int | None = None,
    allow_missing: bool = False,
) -> Baseline:
    """Write each member's time means to ``out/baseline.nc``, which then compares as the files would.

    Comparisons with the baseline inherit its choices.
    """
    selection = Selection(
        variables=variables,
        period=period,
        stream=stream,
        levels=levels,
        region=region,
        mesh=mesh,
        member_dim=member_dim,
        files_are=files_are,
        header_row=header_row,
        allow_missing=allow_missing,
    )
    (ensemble,) = open_stored([control], selection, ["control"])
    if ensemble.crashed:
        cause = f"member {listing(ensemble.crashed)} crashed ({next(iter(ensemble.crashed.values()))})"
        raise InputError(cause, "A control must be whole; rerun it.", ensemble.name)
    if len(ensemble.members) < 2:
        cause = f"a baseline needs an ensemble, and this is {ensemble.description}"
        raise InputError(cause, "Give all members, or name their dimension with --member-dim.", ensemble.name)
    result = Baseline(Path(out, FILE_NAME), ensemble)
    result.save(out)
    return result
