"""A NetCDF file, or an xarray dataset, as a table of runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seatrial.errors import InputError, listing
from seatrial.tables.bookkeeping import RUN_NAME
from seatrial.tables.words import fold, spaced_words

if TYPE_CHECKING:
    import xarray as xr

_BLOCK_VALUES = 2**23
# Where a classic file is cut short, the NetCDF library reads zeros, and SciPy refuses it.
_ENGINES = {b"CDF\x01": "scipy", b"CDF\x02": "scipy", b"CDF\x05": "netcdf4", b"\x89HDF": "netcdf4"}


def _signature(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4)


def is_netcdf(file: Path) -> bool:
    return _signature(file) in _ENGINES


def read_netcdf(file: Path, keys: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    import xarray as xr

    try:
        dataset = xr.open_dataset(
            file, engine=_ENGINES[_signature(file)], decode_times=False, decode_timedelta=False
        )
    except (OSError, ValueError, LookupError) as error:
        raise InputError("this is not a whole NetCDF file", "Fetch or write it again.") from error
    with dataset:
        return dataset_table(dataset, keys)


def dataset_table(dataset: xr.Dataset, keys: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """A row for each place along the dimension of the runs, which ``keys`` may name; and notes.

    A variable along named columns gives those. A series or a field gives its mean, minimum and maximum.
    """
    runs = _run_dimension(dataset, keys)
    columns: dict[str, Any] = {}
    summarised, left_out = [], []
    for name, variable in dataset.variables.items():
        others = [dim for dim in variable.dims if dim != runs]
        if runs not in variable.dims:
            left_out += [name] * (name in dataset.data_vars and variable.dtype.kind in "fiub")
        elif not others:
            columns[str(name)] = _cells(variable)
        elif len(others) == 1 and (labels := _labels(dataset, str(others[0]))):
            for label, cells in zip(labels, _cells(variable.transpose(others[0], runs)), strict=True):
                columns[f"{name}_{label}" if label in columns or label in dataset else label] = cells
        elif variable.dtype.kind in "fiub" and variable.size:
            summarised.append(name)
            columns |= _summaries(str(name), variable.transpose(runs, ...))
        else:
            left_out.append(name)
    notes = []
    if summarised:
        notes.append(
            f"{listing(summarised)}: several values a run, given as NAME_mean, NAME_min and NAME_max."
        )
    if left_out:
        notes.append(f"Left out {listing(left_out)}: no values along {runs}, the dimension of the runs.")
    return pd.DataFrame(columns, index=pd.RangeIndex(dataset.sizes[runs])).rename_axis(columns=runs), notes


def _run_dimension(dataset: xr.Dataset, keys: Sequence[str]) -> str:
    for key in map(fold, keys):
        dims: list[tuple[Any, ...]] = [(dim,) for dim in dataset.dims if fold(dim) == key]
        dims += [variable.dims for name, variable in dataset.variables.items() if fold(name) == key]
        if dims and len(dims[0]) == 1:
            return str(dims[0][0])
    used = Counter(str(dim) for variable in dataset.data_vars.values() for dim in variable.dims)
    unlabelled = [dim for dim in used if not _labels(dataset, dim)]
    alone = {str(v.dims[0]) for v in dataset.data_vars.values() if v.ndim == 1 and v.dtype.kind in "fiub"}
    named = [dim for dim in used if RUN_NAME.fullmatch(spaced_words(dim))]
    for candidates in (named, list(used), unlabelled, list(alone)):
        if len(candidates) == 1:
            return candidates[0]
    if not used:
        raise InputError("no variable has a dimension", "Give each a value for each run.")
    raise InputError(
        f"the runs may lie along any of the dimensions {listing(used)}", "Name theirs with --on."
    )


def _cells(variable: xr.Variable) -> np.ndarray:
    values = variable.to_numpy()
    if values.dtype.kind in "SOU":
        text = np.frompyfunc(
            lambda cell: cell.decode(errors="replace") if isinstance(cell, bytes) else cell, 1, 1
        )
        return np.frompyfunc(lambda cell: cell.strip() or None if isinstance(cell, str) else cell, 1, 1)(
            text(values)
        )
    return _without_unwritten(values)


def _without_unwritten(values: np.ndarray) -> np.ndarray:
    """What a run never wrote holds NetCDF's default fill value, whether or not the file declares it."""
    from netCDF4 import default_fillvals

    is_unwritten = values.itemsize > 1 and values == default_fillvals.get(values.dtype.str[1:], np.nan)
    return np.where(is_unwritten, np.nan, values) if np.any(is_unwritten) else values


def _labels(dataset: xr.Dataset, dim: str) -> list[str]:
    """The names along a dimension, if some variable of text gives each place its own."""
    for name in sorted(dataset.variables, key=lambda name: name != dim):
        variable = dataset.variables[name]
        if variable.dims == (dim,) and variable.dtype.kind in "SOU":
            labels = _cells(variable).tolist()
            if len(set(labels)) == len(labels) and all(isinstance(label, str) for label in labels):
                return labels
    return []


def _summaries(name: str, variable: xr.Variable) -> dict[str, np.ndarray]:
    """A run that lacks values where most others have them was cut short or blew up, and gets none."""
    runs = variable.shape[0]
    step = max(1, _BLOCK_VALUES * runs // variable.size)

    def blocks() -> Iterator[np.ndarray]:
        for start in range(0, runs, step):
            values = _without_unwritten(variable[start : start + step].to_numpy())
            yield values.reshape(len(values), -1).astype(np.float64)

    filled = np.sum([(~np.isnan(block)).sum(axis=0) for block in blocks()], axis=0)
    usual = 2 * filled >= filled.max()
    with np.errstate(all="ignore"):
        parts = [[f(block[:, usual], axis=1) for f in (np.mean, np.min, np.max)] for block in blocks()]
    return dict(zip((f"{name}_mean", f"{name}_min", f"{name}_max"), np.hstack(parts), strict=True))
