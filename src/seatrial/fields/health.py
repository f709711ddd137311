"""Whether one run's output is whole and free of blow-ups."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.boxes import tile_shape, tiles, whole
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.formats.opening import is_output, open_container

_TILE = 1 << 21  # values


def stored_tiles(container: Container, variable: Variable) -> Iterator[NDArray[Any]]:
    """A variable's raw values, in parts that fit in memory."""
    tile = tile_shape(variable.shape, variable.chunks or (1,) * len(variable.shape), _TILE)
    return (np.atleast_1d(container.read(variable.name, box)) for box in tiles(whole(variable.shape), tile))


def _blow_up_in(container: Container, variable: Variable) -> str | None:
    for stored in stored_tiles(container, variable):
        suspects = stored[~np.isfinite(stored)]
        if variable.encoding.nan_is_fill:
            suspects = suspects[np.isinf(suspects)]
        suspects = suspects[~np.isin(suspects, variable.encoding.fills)]
        if suspects.size:
            return f"{'Inf' if np.isinf(suspects).any() else 'NaN'} in {variable.name}"
    # xarray declares NaN as every variable's fill value, but a field of nothing else is no land mask.
    if 0 not in variable.shape and all(np.isnan(part).all() for part in stored_tiles(container, variable)):
        return f"nothing but NaN in {variable.name}"
    return None


def find_blow_up(path: str | os.PathLike[str]) -> str | None:
    """What is wrong with a NetCDF file or Zarr store, such as "NaN in temp"; None if nothing is.

    Output of any other kind is not judged.
    """
    path = Path(path)
    try:
        if not is_output(path):
            return None
        container = open_container(path)
        floats = (variable for variable in container.variables.values() if variable.dtype.kind == "f")
        return next(filter(None, (_blow_up_in(container, variable) for variable in floats)), None)
    except InputError as error:
        return error.cause
