"""NetCDF-4 files, and any other HDF5."""

from __future__ import annotations

import math
import posixpath
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.boxes import Box, box_shape, within
from seatrial.fields.formats import plain_hdf5
from seatrial.fields.formats.container import LIBRARY_LOCK, Container, Variable, unreadable
from seatrial.fields.formats.hdf5 import chunk_map
from seatrial.fields.formats.raw import WINDOW_BYTES, mapped
from seatrial.runtime.memory import address_limit

_SMALL = 4096  # values
_TINY = 64  # values, which are read much sooner than the file is opened again
_SMALL_TEXT = 1 << 15  # characters
_FEW_ATTRIBUTES = 128  # MPAS's 900 would take longer to read than the rest of its header


def _chunks(stored: Any, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    chunking = stored.chunking()
    if not isinstance(chunking, list):
        return None
    long = next((axis for axis, length in enumerate(chunking) if length > 1), len(chunking))
    is_flat_range = tuple(chunking[long + 1 :]) == shape[long + 1 :]
    is_cheap = is_flat_range and math.prod(chunking) >= min(_SMALL, math.prod(shape[1:]))
    return None if is_cheap and not any(stored.filters().values()) else tuple(chunking)


def _attributes(owner: Any) -> dict[str, Any]:
    found = {}
    for name in owner.ncattrs():
        with suppress(KeyError):  # of a type that the library cannot read
            found[name] = owner.getncattr(name)
    return found


def _full_name(group: Any, name: str) -> str:
    return posixpath.join(group.path, name)[1:]


def _groups(group: Any, inherited: Mapping[str, str]) -> Iterator[tuple[Any, dict[str, str]]]:
    """A group and those below it, each with the full names of the dimensions that it can use."""
    scope = {**inherited, **{dim: _full_name(group, dim) for dim in group.dimensions}}
    yield group, scope
    for child in group.groups.values():
        yield from _groups(child, scope)


def _describe(name: str, stored: Any, scope: Mapping[str, str], sizes: Mapping[str, int]) -> Variable:
    dtype = np.dtype(object) if isinstance(stored.datatype, netCDF4.VLType) else stored.dtype
    dims = tuple(scope[dim] for dim in stored.dimensions)
    shape = tuple(sizes[dim] for dim in dims)
    return Variable(name, dims, shape, dtype, _attributes(stored), _chunks(stored, shape))


def _identity(variable: Variable) -> tuple[Any, ...]:
    texts = [
        (k, v if isinstance(v, str) else np.asarray(v).tobytes()) for k, v in variable.attributes.items()
    ]
    return variable.dims, variable.shape, variable.dtype, variable.chunks, texts


def _shared(variable: Variable, like: Container | None) -> Variable:
    """Files share one description wherever they can, which keeps a large ensemble small."""
    known = like.variables.get(variable.name) if like else None
    return known if known and _identity(known) == _identity(variable) else variable


class Netcdf4File(Container):
    path: Path
    reads_parts_of_chunks = True
    _attribute_names: frozenset[str]

    def __init__(self, path: Path, like: Container | None = None) -> None:
        self.path, self.label = path.absolute(), str(path)
        self._stamp = path.stat().st_mtime_ns
        self._axes: dict[str, NDArray[Any]] = {}
        self._attributes: dict[str, Any] | None = None  # kept if they are few
        with plain_hdf5.opened(path) as file:
            names = frozenset(plain_hdf5.attribute_names(file))
        is_known = isinstance(like, Netcdf4File) and like._attribute_names == names
        self._attribute_names = like._attribute_names if is_known else names  # type: ignore[union-attr]
        # What NetCDF did not write may refer to other files, which HDF5 looks for beside this one.
        self._by_name = "_NCProperties" not in names
        try:
            self._read_header()
        except InputError:  # one dataset that it does not know makes the library refuse them all
            with self._as_hdf5() as file:
                self.variables, self._attributes = {}, plain_hdf5.attributes(file)
        unlisted = self._find_unlisted()
        self._unlisted = frozenset(unlisted)
        self.variables = {name: _shared(v, like) for name, v in {**self.variables, **unlisted}.items()}

    def _as_hdf5(self) -> AbstractContextManager[Any]:
        return plain_hdf5.opened(self.path, by_name=self._by_name)

    def _find_unlisted(self) -> dict[str, Variable]:
        """What the library passes over, or takes for strings because it lacks the type, as with float16."""
        understood = {name for name, variable in self.variables.items() if variable.dtype != object}
        unlisted = {}
        with self._as_hdf5() as file:
            for found in plain_hdf5.unlisted(file, understood):
                listed = self.variables.get(found.name)
                if listed is None:
                    unlisted[found.name] = found
                elif found.is_numeric and found.shape == listed.shape:
                    unlisted[found.name] = replace(found, dims=listed.dims)
        return unlisted

    def _read_header(self) -> None:
        variables: dict[str, Variable] = {}
        sizes: dict[str, int] = {}
        with self._opened() as dataset:
            for group, scope in _groups(dataset, {}):
                # Asked once: the library looks at every variable to find an unlimited dimension's length.
                sizes |= {scope[name]: len(dim) for name, dim in group.dimensions.items()}
                self.unlimited |= {scope[name] for name, dim in group.dimensions.items() if dim.isunlimited()}
                for name, stored in group.variables.items():
                    name = _full_name(group, name)
                    variables[name] = _describe(name, stored, scope, sizes)
            self.variables = variables
            self._axes = {name: np.asarray(dataset[name][...]) for name in self._axis_names()}
            if len(self._attribute_names) <= _FEW_ATTRIBUTES:
                self._attributes = _attributes(dataset)

    def _axis_names(self) -> list[str]:
        """Small times, coordinates and constants, which every file is asked for."""
        axes, pointers = [], set()
        for name, variable in self.variables.items():
            units = variable.text("units")
            is_time = " since " in units or " as %" in units
            is_bounds = variable.shape[1:] == (2,) and variable.dims[0] in self.unlimited
            is_constant = math.prod(variable.shape) <= _TINY and self.unlimited.isdisjoint(variable.dims)
            if is_time or is_bounds or is_constant or variable.dims == (name,) or variable.dtype.kind == "S":
                axes.append(variable)
            group = posixpath.dirname(name)
            for key in ("bounds", "climatology", "coordinates"):
                pointers.add((group and name, variable.text(key)))
        for owner, words in pointers:
            targets = (self.variables[to] for word in words.split() if (to := self.resolve(owner, word)))
            axes += [target for target in targets if target.shape[1:] in ((), (2,))]
        small = (v for v in axes if math.prod(v.shape) <= (_SMALL if v.is_numeric else _SMALL_TEXT))
        return list(
            {
                variable.name
                for variable in small
                if variable.dtype.kind in "fiuS" and not self._may_be_ragged(variable)
            }
        )

    @contextmanager
    def _opened(self) -> Iterator[netCDF4.Dataset]:
        try:
            with LIBRARY_LOCK:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "WARNING: .*unsupported")  # plain_hdf5 has those
                    # Given a path, the library reads 4 MB of every file just to tell its format.
                    dataset = (
                        netCDF4.Dataset(self.path)
                        if self._by_name or (address_limit() and self.path.stat().st_size > WINDOW_BYTES)
                        else netCDF4.Dataset("mapped", memory=mapped(self.path))
                    )
                with dataset:
                    dataset.set_auto_maskandscale(False)
                    dataset.set_auto_chartostring(False)
                    yield dataset
        except (
            OSError,
            RuntimeError,
            AttributeError,
        ) as error:  # netCDF4 raises the last for HDF5's errors too
            raise unreadable(self.label, error) from error

    def attributes(self) -> Mapping[str, Any]:
        if self._attributes is not None:
            return self._attributes
        with self._opened() as dataset:
            return _attributes(dataset)

    def attribute(self, name: str) -> Any:
        if self._attributes is not None:
            return self._attributes.get(name)
        if name not in self._attribute_names:
            return None
        with self._as_hdf5() as file:
            return plain_hdf5.attribute(file, name)

    def read(self, name: str, box: Box) -> NDArray[Any]:
        if name in self._axes:
            return np.asarray(self._axes[name][box])
        if chunks := chunk_map(self.path, self._stamp, self.variables[name]):
            return chunks.read(box)
        with self._as_hdf5() as file:
            ends = None if name in self._unlisted else plain_hdf5.library_extent(file, name)
        if ends is None:
            return plain_hdf5.read(self.path, self.variables[name], box)
        if self._may_be_ragged(self.variables[name]):
            return self._read_padded(self.variables[name], box, ends)
        return self._read_with_library(name, box)

    def _read_with_library(self, name: str, box: Box) -> NDArray[Any]:
        with self._opened() as dataset:
            return np.asarray(dataset[name][box or ...])

    def _may_be_ragged(self, variable: Variable) -> bool:
        return not self.unlimited.isdisjoint(variable.dims[1:])

    def _read_padded(self, variable: Variable, box: Box, ends: tuple[int, ...]) -> NDArray[Any]:
        """Beyond a variable's end along a later unlimited dimension, the library returns stray memory."""
        inside = tuple(slice(side.start, min(side.stop, end)) for side, end in zip(box, ends, strict=True))
        if inside == box:
            return self._read_with_library(variable.name, box)
        default = netCDF4.default_fillvals.get(variable.dtype.str[1:], np.zeros((), variable.dtype))
        out = np.full(box_shape(box), variable.attributes.get("_FillValue", default), variable.dtype)
        if min(box_shape(inside)) > 0:
            out[within(inside, box)] = self._read_with_library(variable.name, inside)
        return out

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        variable = self.variables[name]
        chunks = None if variable.chunks else chunk_map(self.path, self._stamp, variable)
        return chunks.span(start, count) if chunks else super().span(name, start, count)
