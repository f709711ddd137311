"""NetCDF files on an ensemble's grid, written block by block."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from seatrial.fields.boxes import box_shape, boxes_of_span
from seatrial.fields.ensemble import Columns, Coordinate, Ensemble, Field
from seatrial.fields.formats.container import LIBRARY_LOCK

MEMBER = "member"


class GridFile:
    """A file whose variables appear as they are first written. Threads may write and read meanwhile.

    Positions that are never written read as NaN, unless ``complete`` promises that there are none,
    which saves writing the file twice.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        ensemble: Ensemble,
        attributes: Mapping[str, Any] | None = None,
        *,
        complete: bool = False,
    ) -> None:
        import netCDF4  # slow to load, and most comparisons write nothing

        self._ensemble = ensemble
        self._grids: dict[Columns, dict[str, str]] = {}
        self._variables: dict[str, Any] = {}
        self._coordinates: dict[str, Coordinate] = {}
        with LIBRARY_LOCK:
            self._dataset = netCDF4.Dataset(path, "w")
            self._dataset.setncatts({"Conventions": "CF-1.8", **(attributes or {})})
            if complete:
                self._dataset.set_fill_off()

    def __enter__(self) -> GridFile:
        return self

    def __exit__(self, *_: object) -> None:
        with LIBRARY_LOCK:
            self._dataset.close()

    def write(
        self,
        name: str,
        field: Field | str,
        start: int,
        values: NDArray[Any],
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        """Put ``values`` at flat positions from ``start`` on. Two dimensions mean (member, position)."""
        members = values.shape[:-1]
        with LIBRARY_LOCK:
            self.define(name, field, values.dtype, attributes, by_member=bool(members))
            variable, done = self._variables[name], 0
            for box in boxes_of_span(self._field(field).shape, start, start + values.shape[-1]):
                size = math.prod(box_shape(box))
                variable[(..., *box)] = values[..., done : done + size].reshape((*members, *box_shape(box)))
                done += size

    def define(
        self,
        name: str,
        field: Field | str,
        dtype: DTypeLike,
        attributes: Mapping[str, Any] | None = None,
        *,
        by_member: bool = False,
    ) -> None:
        """Add a variable. ``write`` does so too, but hundreds are added much faster before any is written."""
        field = self._field(field)
        with LIBRARY_LOCK:
            if name in self._variables:
                return
            dims = self._dims(field.dims, field.shape)
            if field.level_coordinate is not None:
                self.add_coordinate(field.level_coordinate)
            if field.columns not in self._grids:
                self._grids[field.columns] = self._grid(field.columns)
            dims = (self._member_dim(), *dims) if by_member else dims
            stored_name = storable(name)
            while stored_name in self._dataset.variables or stored_name in self._dataset.dimensions:
                stored_name += "_"
            fill = np.nan if np.dtype(dtype).kind == "f" else None
            variable = self._dataset.createVariable(
                stored_name, np.dtype(dtype).str[1:], dims, fill_value=fill
            )
            variable.set_auto_maskandscale(False)
            variable.setncatts({**self._grids[field.columns], **(attributes or {})})
            self._variables[name] = variable

    def _field(self, field: Field | str) -> Field:
        return self._ensemble.fields[field] if isinstance(field, str) else field

    def _member_dim(self) -> str:
        if MEMBER not in self._dataset.dimensions:
            self._dataset.createDimension(MEMBER, len(self._ensemble.members))
            self._dataset.createVariable(MEMBER, str, (MEMBER,))[:] = np.array(self._ensemble.members, object)
        return MEMBER

    def _dims(self, names: Sequence[str], shape: Sequence[int]) -> tuple[str, ...]:
        """Streams may use one name for dimensions of different lengths."""
        known, dims = self._dataset.dimensions, []
        for name, size in zip(names, shape, strict=True):
            dim = name if name not in known or len(known[name]) == size else f"{name}_{size}"
            if dim not in known:
                self._dataset.createDimension(dim, size)
            dims.append(dim)
        return tuple(dims)

    def _grid(self, columns: Columns) -> dict[str, str]:
        """Write a grid's variables, and give the attributes that point to them."""
        names = [self.add_coordinate(coordinate) for coordinate in columns.coordinates]
        pointers = {"coordinates": " ".join(name for name in names if name not in self._dataset.dimensions)}
        if columns.area is not None:
            area = Coordinate("cell_area", columns.dims, columns.area.reshape(columns.shape), {})
            pointers["cell_measures"] = f"area: {self.add_coordinate(area)}"
        return {key: value for key, value in pointers.items() if value}

    def add_coordinate(self, coordinate: Coordinate) -> str:
        """Write a grid variable, unless it is there already, and give its name in this file."""
        dims = self._dims(coordinate.dims, coordinate.values.shape)
        name = dims[0] if coordinate.dims == (coordinate.name,) else coordinate.name
        while (known := self._coordinates.get(name)) is not None:
            if known.dims == coordinate.dims and np.array_equal(
                known.values, coordinate.values, equal_nan=True
            ):
                return name
            name = f"{coordinate.name}_{len(self._coordinates)}"
        variable = self._dataset.createVariable(name, np.float64, dims)
        variable.setncatts(dict(coordinate.attributes))
        variable[...] = coordinate.values
        self._coordinates[name] = coordinate
        return name


def storable(name: str) -> str:
    """A name that NetCDF accepts: a table's column may be called "flux (W/m2)"."""
    name = "".join(c if c.isprintable() else "_" for c in name.replace("/", "_per_")).strip()
    return name if name[:1].isalnum() or name[:1] == "_" else f"_{name}"
