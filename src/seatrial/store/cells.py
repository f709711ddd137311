"""``cells.nc``: each cell's statistics, as ``FIELD_ks``, ``FIELD_ks_p`` and so on, on the input's grid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.survey import CellSink
from seatrial.fields.ensemble import Ensemble, Field
from seatrial.fields.writer import GridFile
from seatrial.runtime.cores import LIBRARY_LOCK

if TYPE_CHECKING:
    import xarray

FILE_NAME = "cells.nc"


@contextmanager
def writing_cells(path: Path, fields: Mapping[str, Field]) -> Iterator[CellSink]:
    grids = cast(Ensemble, SimpleNamespace(fields=fields))  # nothing here is by member
    with GridFile(path, grids, {"title": "Tests of single cells"}, complete=True) as file:

        def write(field: str, statistic: str, start: int, values: Floats) -> None:
            file.write(f"{field}_{statistic}", field, start, values, {"field": field, "statistic": statistic})

        yield write


def read_cells(path: Path) -> xarray.Dataset:
    """Under the fields' own names, some of which a NetCDF file cannot hold."""
    import xarray

    with LIBRARY_LOCK:
        cells = xarray.load_dataset(path, engine="netcdf4", decode_times=False, decode_timedelta=False)
    own_names = {
        name: "{field}_{statistic}".format(**variable.attrs)
        for name, variable in cells.data_vars.items()
        if "statistic" in variable.attrs
    }
    return cells.rename_vars(own_names)
