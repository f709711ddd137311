"""A field's levels, coordinates, areas and sea floor, from its own file or from a mesh."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.ensemble import Columns, Coordinate
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.formats.opening import open_container
from seatrial.fields.variables.catalog import is_latitude, is_longitude, is_vertical, own_name

Sizes = Mapping[str, int]
_PROBE = 1024  # values that nearly always settle a question about millions
_KEPT_ATTRIBUTES = ("units", "long_name", "standard_name", "axis", "positive")


def level_dim(container: Container, dims: tuple[str, ...]) -> str | None:
    dims = tuple(dim for dim in dims if dim != known.TILE_DIM)
    for dim in dims:
        if known.LEVEL_DIMS.fullmatch(own_name(dim)) or is_vertical(container.variables.get(dim)):
            return dim
    others = [dim for dim in dims if not known.COLUMN_DIMS.fullmatch(own_name(dim))]
    if len(dims) == 2 and len(others) == 1:
        return others[0]
    return dims[0] if len(others) == 3 else None


def spread(coordinate: Coordinate, sizes: Sizes) -> NDArray[np.float64]:
    """One value a column."""
    values = coordinate.values.transpose(
        [coordinate.dims.index(dim) for dim in sizes if dim in coordinate.dims]
    )
    shape = [size if dim in coordinate.dims else 1 for dim, size in sizes.items()]
    if values.size < math.prod(sizes.values()):
        values = np.broadcast_to(values.reshape(shape), tuple(sizes.values()))
    flat = values.flatten() if not values.flags.writeable else values.ravel()
    return flat if np.isfinite(flat).all() else np.nan_to_num(flat, posinf=0.0)


def _degrees(coordinate: Coordinate, sizes: Sizes) -> NDArray[np.float64]:
    units = coordinate.attributes.get("units", "")
    is_radians = units.startswith("rad") or (
        "deg" not in units and known.IN_RADIANS.fullmatch(coordinate.name)
    )
    return np.degrees(spread(coordinate, sizes)) if is_radians else spread(coordinate, sizes)


@dataclass(frozen=True)
class _Found:
    container: Container
    variable: Variable


def _is_spare(dim: str, size: int) -> bool:
    """Grid variables may be repeated for each member or record."""
    return size == 1 or bool(known.MEMBER_DIMS.fullmatch(dim) or known.TIME_DIMS.fullmatch(own_name(dim)))


@dataclass(frozen=True)
class _Parts:
    """The variables that a horizontal grid is made from."""

    sizes: tuple[tuple[str, int], ...]
    axes: tuple[Coordinate | None, ...]
    x: Coordinate | None
    y: Coordinate | None
    on_sphere: bool
    area_factors: tuple[Coordinate | None, ...]

    def build(self) -> Columns:
        sizes, x, y = dict(self.sizes), self.x, self.y
        place = _degrees if self.on_sphere else spread
        return Columns(
            dims=tuple(sizes),
            shape=tuple(sizes.values()),
            area=self._area(sizes),
            x=None if x is None else place(x, sizes),
            y=None if y is None else place(y, sizes),
            on_sphere=self.on_sphere,
            x_label="" if x is None else "longitude" if self.on_sphere else _label(x),
            y_label="" if y is None else "latitude" if self.on_sphere else _label(y),
            coordinates=tuple(dict.fromkeys(filter(None, (*self.axes, x, y)))),
        )

    def _area(self, sizes: Sizes) -> NDArray[np.float64] | None:
        if all(self.area_factors):
            area = reduce(np.multiply, (spread(factor, sizes) for factor in self.area_factors if factor))
        elif self.on_sphere and self.y and self.y.values.size > 1 and _is_row_axis(self.y, self.x):
            angles = np.radians(_degrees(self.y, {self.y.dims[0]: self.y.values.size}))
            middles = (angles[1:] + angles[:-1]) / 2
            edges = np.concatenate([2 * angles[:1] - middles[:1], middles, 2 * angles[-1:] - middles[-1:]])
            rows = np.abs(np.diff(np.sin(np.clip(edges, -math.pi / 2, math.pi / 2))))
            area = spread(Coordinate("", self.y.dims, rows, {}), sizes)
        else:
            return None
        return area if area.min() >= 0 and area.max() > 0 else None


class GridPool:
    """Grids already met, so that ensembles on one large mesh hold it only once."""

    def __init__(self) -> None:
        self.columns: dict[object, Columns] = {}
        self._coordinates: list[Coordinate] = []

    def shared(self, new: Coordinate) -> Coordinate:
        for old in self._coordinates:
            is_alike = (old.name, old.dims, old.attributes) == (new.name, new.dims, new.attributes)
            if (
                is_alike
                and old.values.shape == new.values.shape
                and (old.values.view("u8") == new.values.view("u8")).all()
            ):
                return old
        self._coordinates.append(new)
        return new


class GridFinder:
    """Looks in ``--mesh``, then in a stream's own file, then in the files beside it."""

    def __init__(
        self,
        own: Container,
        mesh: Container | None,
        neighbours: list[Path],
        pool: GridPool,
        results: Collection[str],
    ) -> None:
        """``results`` only look like coordinates."""
        self._results = results
        self._own, self._mesh, self._neighbour_paths = own, mesh, neighbours
        self._pool = pool
        self._coordinates: dict[tuple[_Found, tuple[str, ...]], Coordinate] = {}
        self._searches: dict[object, _Found | None] = {}
        self.used: dict[Container, None] = {}  # the meshes that gave something

    @cached_property
    def _neighbours(self) -> list[Container]:
        """One file of each kind: every member may have left its own restart."""
        found = []
        for path in {
            re.sub(r"\d+", "#", path.name): path for path in reversed(self._neighbour_paths)
        }.values():
            try:
                found.append(open_container(path))
            except InputError:
                continue  # nothing is compared in it, so a damaged restart is no reason to stop
        return found[::-1]

    def _containers(self) -> Iterator[Container]:
        yield from filter(None, (self._mesh, self._own))
        yield from self._neighbours

    def _find(self, sizes: Sizes, test: Callable[[Variable], object]) -> _Found | None:
        """The first variable on all of these dimensions, else the one on most of them."""
        best, most = None, 0
        for container in self._containers() if sizes else ():
            for variable in container.variables.values():
                shared = sum(
                    sizes.get(dim) == size for dim, size in zip(variable.dims, variable.shape, strict=True)
                )
                if (
                    shared <= most
                    or not variable.is_numeric
                    or variable.name in self._results
                    or not test(variable)
                ):
                    continue
                if all(sizes[d] == n if d in sizes else _is_spare(d, n) for d, n in variable.sizes.items()):
                    best, most = _Found(container, variable), shared
            if most == len(sizes):
                break
        return best

    def _read(self, found: _Found, sizes: Sizes) -> Coordinate:
        variable = found.variable
        dims = tuple(dim for dim in variable.dims if dim in sizes)
        if (found, dims) not in self._coordinates:
            box = tuple(slice(0, sizes.get(dim, 1)) for dim in variable.dims)
            values = variable.encoding.decode(found.container.read(variable.name, box))
            attributes = {key: variable.text(key) for key in _KEPT_ATTRIBUTES if variable.text(key)}
            coordinate = Coordinate(
                variable.name, dims, values.reshape([sizes[dim] for dim in dims]), attributes
            )
            self._coordinates[found, dims] = self._pool.shared(coordinate)
            if found.container is not self._own:
                self.used[found.container] = None
        return self._coordinates[found, dims]

    def named(self, name: str, sizes: Sizes) -> Coordinate | None:
        key = (name, *sizes.items())
        if key not in self._searches:
            self._searches[key] = self._find(sizes, lambda variable: variable.name == name) if name else None
        found = self._searches[key]
        return self._read(found, sizes) if found else None

    def _of_kind(
        self, test: Callable[[Variable], object], pointed_at: list[str], sizes: Sizes
    ) -> Coordinate | None:
        key = (test, *pointed_at, *sizes.items())
        if key not in self._searches:
            found = self._find(sizes, lambda v: v.name in pointed_at and test(v)) if pointed_at else None
            self._searches[key] = found or self._find(sizes, test)
        found = self._searches[key]
        return self._read(found, sizes) if found else None

    def levels(self, variable: Variable, dim: str) -> Coordinate | None:
        sizes = {dim: variable.sizes[dim]}
        return self.named(dim, sizes) or self.named(known.DEPTHS.get(dim, ""), sizes)

    def columns(self, variable: Variable, sizes: Sizes) -> Columns:
        if self._mesh is not None:
            self._refuse_other_mesh(self._mesh, sizes)
        pointed_at = [
            self._own.resolve(variable, name) or name for name in variable.text("coordinates").split()
        ]
        x, y = (self._of_kind(test, pointed_at, sizes) for test in (is_longitude, is_latitude))
        measure = re.search(r"area:\s*(\S+)", variable.text("cell_measures"))
        area = self.named(
            measure[1] if measure else known.AREA_BY_LATITUDE.get(y.name if y else "", ""), sizes
        )
        area = area or self._of_kind(_is_area, [], sizes)
        sides = () if area else tuple(self.named(name, sizes) for name in known.AREA_SIDES)
        axes = tuple(self.named(dim, {dim: size}) for dim, size in sizes.items())
        # A planar MPAS mesh has latitudes too, all zero.
        on_sphere = y is not None and any(
            one.values.reshape(-1)[:_PROBE].any() or one.values.any() for one in (y, x) if one
        )
        if not on_sphere:
            x, y = self._on_plane(sizes, axes)
        parts = _Parts(tuple(sizes.items()), axes, x, y, on_sphere, (area,) if area else sides)
        if parts not in self._pool.columns:
            self._pool.columns[parts] = parts.build()
        return self._pool.columns[parts]

    def _on_plane(
        self, sizes: Sizes, axes: Sequence[Coordinate | None]
    ) -> tuple[Coordinate | None, Coordinate | None]:
        x, y = (self.named(name, sizes) for name in known.PLANE)
        if x is None and len(sizes) == 2:
            x, y = axes if next(iter(sizes)).lower().startswith("x") else axes[::-1]
        return (x, y) if x and y else (None, None)

    def _refuse_other_mesh(self, mesh: Container, sizes: Sizes) -> None:
        for dim, size in sizes.items():
            if mesh.sizes.get(dim, size) != size:
                cause = f"this mesh has {dim} = {mesh.sizes[dim]:,}, but {self._own.label} has {size:,}"
                raise InputError(cause, "Give the mesh of these runs.", mesh.label)


def _is_row_axis(latitude: Coordinate, longitude: Coordinate | None) -> bool:
    is_own_axis = latitude.dims == (latitude.name,) if longitude is None else longitude.dims != latitude.dims
    return len(latitude.dims) == 1 and is_own_axis


def _is_area(variable: Variable) -> bool:
    return bool(known.AREAS.fullmatch(variable.name)) or variable.text("standard_name") == "cell_area"


def _label(coordinate: Coordinate) -> str:
    units = coordinate.attributes.get("units")
    return f"{coordinate.name} ({units})" if units else coordinate.name
