"""``growth``: has round-off had time to spread through the ensemble?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.equivalence.planning.growth import Curves, EnsembleGrowth
from seatrial.errors import InputError
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.ensembles import EnsembleLike
from seatrial.inputs.reference import open_with_reference
from seatrial.report.comparison.growth import growth_document
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Growth(Result):
    """Each ensemble's distances from its reference run, and where they level off."""

    ensembles: Sequence[EnsembleGrowth]
    _paths: Sequence[Path]

    @property
    def levels_off(self) -> bool:
        """Whether every ensemble has reached its plateau."""
        return all(ensemble.levels_off for ensemble in self.ensembles)

    def to_dict(self) -> dict[str, Any]:
        return {"levels_off": self.levels_off, "ensembles": [_ensemble_dict(e) for e in self.ensembles]}

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each ensemble and field: whether, when and where its distances level off."""
        import pandas as pd

        return pd.DataFrame(
            {"ensemble": ensemble.name, "field": name, **_plateau_dict(curves)}
            for ensemble in self.ensembles
            for name, curves in ensemble.variables.items()
        )

    def document(self) -> Document:
        return growth_document(self.ensembles)

    def _input_paths(self) -> Iterable[Path]:
        return self._paths


def _plateau_dict(curves: Curves) -> dict[str, Any]:
    plateau = curves.plateau
    return {
        "state": plateau.state,
        "levels_off": plateau.onset is not None,
        "plateau_time": None if plateau.onset is None else curves.times[plateau.onset],
        "plateau_date": None if plateau.onset is None else curves.dates[plateau.onset],
        "plateau_distance": plateau.level,
        "saturation": plateau.saturation,
        "doubling_time": plateau.doubling_time,
        "units": curves.units,
        "cells": curves.cells,
        "time_units": curves.time_units,
    }


def _curves_dict(curves: Curves) -> dict[str, Any]:
    return {
        **_plateau_dict(curves),
        "times": curves.times,
        "dates": curves.dates,
        "median": curves.median,
        "distances": curves.distances,
    }


def _ensemble_dict(ensemble: EnsembleGrowth) -> dict[str, Any]:
    return {
        "name": ensemble.name,
        "description": ensemble.description,
        "notes": ensemble.notes,
        "not_compared": ensemble.not_compared,
        "reference": ensemble.reference,
        "members": ensemble.members,
        "levels_off": ensemble.levels_off,
        "plateau_time": ensemble.plateau_time,
        "plateau_date": ensemble.plateau_date,
        "variables": {name: _curves_dict(curves) for name, curves in ensemble.variables.items()},
    }


@writes()
def growth(
    *ensembles: EnsembleLike,
    variables: Names | None = None,
    reference: EnsembleLike | int | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
    member_dim: str | None = None,
    files_are: FileRole | None = None,
    header_row: int | None = None,
    allow_missing: bool = False,
) -> Growth:
    """Measure each member's L1 distance from a reference run over time, and find when it levels off.

    Parameters
    ----------
    *ensembles : path, list of paths or xarray.Dataset
        Ensembles with many records in time.
    reference : str, int, path or xarray.Dataset, optional
        A member's name, or one run of its own. By default each ensemble's first member.
    out : path, optional
        A folder for ``result.json`` and ``report.html``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.
    variables, period, stream, levels, region, mesh, member_dim, files_are, header_row, allow_missing
        Choose the data, as for `compare`. The default period is all there is.

    Returns
    -------
    Growth

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> seatrial.growth(ocean.ensemble(5, series=True)).levels_off
    True
    """
    if (
        len(ensembles) == 1
        and isinstance(ensembles[0], list | tuple)
        and any(hasattr(e, "coords") for e in ensembles[0])
    ):
        ensembles = tuple(ensembles[0])
    if not ensembles:
        raise InputError("no ensemble was given", "Give at least one.")
    selection = Selection(
        variables=variables,
        period="all" if period in (None, "") else period,
        stream=stream,
        levels=levels,
        region=region,
        mesh=mesh,
        member_dim=member_dim,
        files_are=files_are,
        header_row=header_row,
        allow_missing=allow_missing,
    )
    measurements = [
        open_with_reference(source, f"ensemble {number}", reference, selection)
        for number, source in enumerate(ensembles, 1)
    ]
    paths = [path for m in measurements for path in (*m.ensemble.paths, *m.reference.paths)]
    return Growth([measurement.run() for measurement in measurements], paths)._saved_in(out, overwrite)
