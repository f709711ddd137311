"""Whatever a user calls an ensemble, opened and checked."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from seatrial.errors import InputError, listing
from seatrial.fields.assembly import assemble
from seatrial.fields.conventions import SUFFIXES
from seatrial.fields.discovery import expand, files_in
from seatrial.fields.ensemble import Ensemble
from seatrial.fields.formats.arrays import from_xarray
from seatrial.fields.formats.opening import is_netcdf, is_zarr, open_container
from seatrial.fields.reader import StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.fields.survey import Survey, survey_container, survey_files
from seatrial.fields.table import from_table
from seatrial.runtime.output import StrPath

if TYPE_CHECKING:
    import pandas as pd
    import xarray

Source: TypeAlias = Union[StrPath, Sequence[StrPath], "xarray.Dataset", "xarray.DataArray", "pd.DataFrame"]

_FORMS = "Give a folder, a quoted glob, a file with a member dimension, a table or a baseline."


def open_ensembles(sources: Sequence[Source], selection: Selection | None = None) -> list[Ensemble]:
    """Ensembles with the same fields, grids, units and period, and their cells in the same order."""
    return list(open_stored(sources, selection or Selection()))


def open_stored(sources: Sequence[Source], selection: Selection) -> list[StoredEnsemble]:
    labels = ["control", "test"] if len(sources) == 2 else [f"ensemble {n + 1}" for n in range(len(sources))]
    surveys = [_survey(source, label, selection) for source, label in zip(sources, labels, strict=True)]
    return assemble(surveys, selection)


def _survey(source: Any, label: str, selection: Selection) -> Survey:
    if isinstance(source, str | os.PathLike):
        return _survey_path(os.fspath(source), selection)
    if hasattr(source, "coords"):
        return survey_container(from_xarray(source, label), selection)
    if hasattr(source, "columns"):
        return survey_container(from_table(source, label, selection.member_dim), selection)
    paths = list(source) if hasattr(source, "__iter__") else []
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"{label} is an empty list or no ensemble ({type(source).__name__})", _FORMS)
    name = f"{os.fspath(paths[0])} and {len(paths) - 1} more"
    return survey_files(name, files_in(Path(path).expanduser() for path in paths), selection)


def _survey_path(name: str, selection: Selection) -> Survey:
    path = Path(name).expanduser()
    if not name or not path.exists():
        matches = expand(str(path)) if glob.has_magic(name) else []
        if not matches:
            raise InputError(
                "no file matches" if glob.has_magic(name) else "no such file or folder", _FORMS, name
            )
        return survey_files(name, files_in(matches), selection)
    if path.is_dir() and not is_zarr(path):
        from seatrial.study.folder import is_study_folder

        if is_study_folder(path):
            return _survey_study(name, path, selection)
        return survey_files(name, files_in([path]), selection, path)
    if path.is_dir() or path.suffix.lower() in SUFFIXES or is_netcdf(path):
        return survey_container(open_container(path), selection)
    from seatrial.tables.reader import read_table

    return survey_container(from_table(read_table(path), name, selection.member_dim, path), selection)


def _survey_study(name: str, path: Path, selection: Selection) -> Survey:
    from seatrial.study.folder import read_study_folder
    from seatrial.study.records import CRASHED, SUCCEEDED

    study = read_study_folder(path)
    done = [run for run in study.runs if run.status == SUCCEEDED]
    files = files_in(run.folder for run in done)
    survey = survey_files(name, files, replace(selection, allow_missing=True))
    survey.crashed = {run.folder.name: run.reason for run in study.runs if run.status == CRASHED}
    return survey
