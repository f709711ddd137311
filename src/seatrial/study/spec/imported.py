"""A design that comes from a table."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.space.parameters import Parameter
from seatrial.study.spec.file import Study, typed

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("seatrial")

_SLACK = 1e-9  # of the range: a spreadsheet rounds the limits themselves


def imported_runs(study: Study, name: str) -> dict[str, list[Any]]:
    """The table's columns for the study's parameters, each value in its parameter's type."""
    from seatrial.tables.reader import read_table

    path = study.locate(name)
    frame = read_table(path)
    names = [name for name in study.tables.parameters if name in frame]
    if not names:
        cause = f"none of its columns ({listing(frame.columns)}) is a parameter of the study"
        raise InputError(cause, "Give each parameter a [parameters.NAME] table.", path)
    if others := [name for name in frame.columns if name not in names]:
        log.info(f"{path}: not parameters of the study, so left out: {listing(others)}")
    if absent := [name for name in study.space.names if name not in names and name in study.defaults]:
        log.info(f"{path}: not in the table, so at their defaults: {listing(absent)}")
    columns = {}
    for name in names:
        if name in study.space:
            values, fits = _values(study.space[name], frame[name])
        else:
            values = [typed(study.tables.parameters[name], value) for value in frame[name].tolist()]
            fits = frame[name].notna().to_numpy()
            if name in study.space.rules.derived:
                fits = fits & np.array([not isinstance(value, str) for value in values])
        if not fits.all():
            row = int(np.argmin(fits))
            cause = f"run {row + 1} has {name} = {frame[name].tolist()[row]!r}, which {_misfit(study, name)}"
            raise InputError(cause, "Correct the table, or the parameter in the study file.", path)
        columns[name] = values
    return columns


def _values(parameter: Parameter, column: pd.Series) -> tuple[list[Any], np.ndarray]:
    import pandas as pd

    if parameter.kind == "categorical":
        unit = parameter.to_unit(column)
        return parameter.from_unit(np.nan_to_num(unit)).tolist(), ~np.isnan(unit)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    fits = abs(parameter.to_unit(numbers) - 0.5) <= 0.5 + _SLACK
    if parameter.kind == "integer":
        fits &= numbers == np.round(numbers)
        return np.where(fits, numbers, 0).astype(np.int64).tolist(), fits
    return numbers.tolist(), fits


def _misfit(study: Study, name: str) -> str:
    if name not in study.space:
        return "is no value"
    parameter = study.space[name]
    if parameter.kind == "categorical":
        return f"is none of {listing(parameter.choices)}"
    number = "whole number" if parameter.kind == "integer" else "number"
    return f"is no {number} from {parameter.low:g} to {parameter.high:g}"
