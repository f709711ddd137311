"""NetCDF files on an ensemble's grid, written block by block."""

from __future__ import annotations

import math
import os
import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from seatrial.fields.boxes import box_shape, boxes_of_span
from seatrial.fields.ensemble import Columns, Coordinate, Ensemble, Field
from seatrial.fields.formats.raw import write_at
from seatrial.fields.stored_names import MEMBER, PLANE, StoredNames
from seatrial.runtime.cores import LIBRARY_LOCK


class ReservedArray(NamedTuple):
    """The room of a variable in a closed file. Any number of processes can fill it at once."""

    path: Path
    offset: int
    dtype: np.dtype[Any]
    cells: int

    def write(self, start: int, values: NDArray[Any]) -> None:
        """``values`` has all members and planes, and flat positions from ``start`` on."""
        rows = np.ascontiguousarray(values, self.dtype).reshape(-1, values.shape[-1])
        with self.path.open("r+b", buffering=0) as file:
            for index, row in enumerate([rows] if rows.shape[1] == self.cells else rows):
                write_at(file.fileno(), self.offset + (index * self.cells + start) * self.dtype.itemsize, row)


def reserved_arrays(path: Path, cells: Mapping[str, int]) -> dict[str, ReservedArray]:
    """``cells`` has the size of each variable's field, under the name that ``GridFile.reserve`` gave."""
    from seatrial.fields.formats.hdf5 import plain

    with plain.opened(path) as file:
        stored = {name: plain.stored_dataset(file.id, name) for name in cells}
        return {
            name: ReservedArray(path, one.get_offset(), one.dtype, cells[name])
            for name, one in stored.items()
        }


class GridFile:
    """A file whose variables appear as they are first written. Threads may write and read meanwhile.

    Positions that are never written read as NaN, unless ``complete`` promises that there are none,
    which saves writing the file twice. ``keep_groups`` makes dimensions and coordinates read back under
    their own names; without it the file is flat, so that any tool shows all of it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        ensemble: Ensemble,
        attributes: Mapping[str, Any] | None = None,
        *,
        complete: bool = False,
        keep_groups: bool = False,
    ) -> None:
        import netCDF4  # slow to load, and most comparisons write nothing

        self._ensemble = ensemble
        self._names = StoredNames(ensemble.fields.values(), keep_groups=keep_groups)
        self._grids: dict[Columns, tuple[list[str], str | None]] = {}
        self._dimensions: dict[str, Any] = {}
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
        """Put ``values`` at flat positions from ``start`` on. Members and planes may be its first axes."""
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
        planes: int = 0,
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
            dims = (*self._dims([PLANE], [planes]), *dims) if planes else dims
            dims = (self._member_dim(), *dims) if by_member else dims
            path = self._names.variable(name, field)
            fill = np.nan if np.dtype(dtype).kind == "f" else None
            variable = self._dataset.createVariable(path, np.dtype(dtype).str[1:], dims, fill_value=fill)
            variable.set_auto_maskandscale(False)
            variable.setncatts({**self._pointers(path, field.columns), **(attributes or {})})
            self._variables[name] = variable

    def reserve(self, name: str) -> str:
        """Give a defined variable its room in the file, for ``reserved_arrays``, which takes the result."""
        variable = self._variables[name]
        with LIBRARY_LOCK:
            variable[(0,) * variable.ndim] = 0
            return posixpath.join(variable.group().path, variable.name)[1:]

    def _field(self, field: Field | str) -> Field:
        return self._ensemble.fields[field] if isinstance(field, str) else field

    def _member_dim(self) -> Any:
        if MEMBER not in self._dataset.dimensions:
            self._dataset.createDimension(MEMBER, len(self._ensemble.members))
            self._dataset.createVariable(MEMBER, str, (MEMBER,))[:] = np.array(self._ensemble.members, object)
        return self._dataset.dimensions[MEMBER]

    def _dims(self, names: Sequence[str], shape: Sequence[int]) -> tuple[Any, ...]:
        dims = []
        for name, size in zip(names, shape, strict=True):
            path = self._names.dimension(name, size)
            if path not in self._dimensions:
                group, own = posixpath.split(path)
                owner = self._dataset.createGroup(group) if group else self._dataset
                self._dimensions[path] = owner.createDimension(own, size)
            dims.append(self._dimensions[path])
        return tuple(dims)

    def _grid(self, columns: Columns) -> tuple[list[str], str | None]:
        """Write a grid's variables, and give the paths of its further coordinates and of its areas."""
        paths = [self.add_coordinate(coordinate) for coordinate in columns.coordinates]
        further = [path for path in paths if path not in self._dimensions]
        if columns.area is None:
            return further, None
        area = Coordinate("cell_area", columns.dims, columns.area.reshape(columns.shape), {})
        return further, self.add_coordinate(area)

    def _pointers(self, path: str, columns: Columns) -> dict[str, str]:
        def seen_from_here(target: str) -> str:
            group, own = posixpath.split(target)
            return own if group == posixpath.dirname(path) else f"/{target}"

        further, area = self._grids[columns]
        pointers = {"coordinates": " ".join(map(seen_from_here, further))} if further else {}
        return pointers | ({"cell_measures": f"area: {seen_from_here(area)}"} if area else {})

    def add_coordinate(self, coordinate: Coordinate) -> str:
        """Write a grid variable, unless it is there already, and give its path in this file."""
        for path, known in self._coordinates.items():
            is_alike = (known.name, known.dims) == (coordinate.name, coordinate.dims)
            if is_alike and np.array_equal(known.values, coordinate.values, equal_nan=True):
                return path
        is_axis = coordinate.dims == (coordinate.name,)
        path = self._names.dimension(coordinate.name, coordinate.values.size) if is_axis else ""
        if not path or path in self._coordinates:
            path = self._names.coordinate(coordinate.name, coordinate.dims)
        dims = self._dims(coordinate.dims, coordinate.values.shape)
        variable = self._dataset.createVariable(path, np.float64, dims)
        variable.setncatts(dict(coordinate.attributes))
        variable[...] = coordinate.values
        self._coordinates[path] = coordinate
        return path
