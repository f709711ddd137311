"""The ocean's fields with their coordinates, as a model would write them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.ocean.basin import COLUMNS, ROWS, SPACING, Array
from seatrial.ocean.model import RECORD_DAYS, Parameters, Variant

if TYPE_CHECKING:
    import xarray as xr

FILL_VALUE = 9.969209968386869e36

_ATTRIBUTES = {
    "ssh": {"long_name": "sea surface height", "units": "m"},
    "u": {"long_name": "eastward velocity", "units": "m s-1"},
    "v": {"long_name": "northward velocity", "units": "m s-1"},
    "temperature": {"long_name": "temperature", "units": "degC"},
    "x": {"long_name": "distance east", "units": "km", "axis": "X"},
    "y": {"long_name": "distance north", "units": "km", "axis": "Y"},
    "time": {"units": "days since 0001-01-01", "calendar": "360_day", "axis": "T"},
}


def _coordinates(records: range | None) -> dict[str, Array]:
    space = {"y": (np.arange(ROWS) + 0.5) * SPACING / 1e3, "x": (np.arange(COLUMNS) + 0.5) * SPACING / 1e3}
    return space if records is None else {"time": (np.array(records) + 0.5) * RECORD_DAYS, **space}


def settings(parameters: Parameters, variant: Variant) -> dict[str, Any]:
    return {"source": "seatrial.ocean", "variant": variant, **asdict(parameters)}


def as_dataset(
    members: Mapping[str, Array], records: range | None, attributes: Mapping[str, Any]
) -> xr.Dataset:
    """Fields of (member, time, y, x), or of (member, y, x) where ``records`` is None."""
    import xarray as xr

    coordinates = _coordinates(records)
    dims = ("member", *coordinates)
    return xr.Dataset(
        {
            name: (dims, values, _ATTRIBUTES[name], {"_FillValue": FILL_VALUE})
            for name, values in members.items()
        },
        {
            name: (name, values, _ATTRIBUTES[name], {"_FillValue": None})
            for name, values in coordinates.items()
        },
        dict(attributes),
    )


def write_history(
    path: Path, fields: Mapping[str, Array], records: range, attributes: Mapping[str, Any]
) -> None:
    """One run's records. Importing xarray for this would take several times as long as the run."""
    import netCDF4

    coordinates = _coordinates(records)
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.setncatts(dict(attributes))
        for name, values in coordinates.items():
            file.createDimension(name, None if name == "time" else values.size)
            file.createVariable(name, "f8", (name,)).setncatts(_ATTRIBUTES[name])
        for name in fields:
            variable = file.createVariable(name, "f8", tuple(coordinates), fill_value=FILL_VALUE)
            variable.setncatts(_ATTRIBUTES[name])
        for name, values in {**coordinates, **fields}.items():
            file[name][:] = np.nan_to_num(values, nan=FILL_VALUE)
