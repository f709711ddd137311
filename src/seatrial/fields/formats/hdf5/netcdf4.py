"""NetCDF-4 files, and any other HDF5."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.boxes import Box, box_shape, whole, within
from seatrial.fields.conventions import ASKED_OF_EVERY_FILE
from seatrial.fields.formats.container import Container, Variable, unreadable
from seatrial.fields.formats.hdf5 import plain
from seatrial.fields.formats.hdf5.chunks import (
    ChunkMap,
    Places,
    Storage,
    own_dataset,
    places_at,
    places_of,
    storage_of,
)
from seatrial.fields.formats.hdf5.header import (
    SMALL,
    Header,
    known_headers,
    library_attributes,
    listed_variables,
    shared_header,
    shared_variable,
    unlisted_variables,
)
from seatrial.fields.formats.hdf5.signature import signature
from seatrial.fields.formats.raw import WINDOW_BYTES, mapped
from seatrial.runtime.cores import LIBRARY_LOCK
from seatrial.runtime.memory import address_limit

_TINY = 64  # values, which are read much sooner than the file is opened again
_SMALL_TEXT = 1 << 15  # characters
_FEW_ATTRIBUTES = 256  # MPAS's 900 would take longer to read than the rest of its header


@lru_cache(maxsize=1 << 13)
def _many_places(path: Path, _stamp: int, name: str, storage: Storage) -> NDArray[np.int64] | None:
    with plain.opened(path) as file:
        places = places_of(own_dataset(file, name), storage)
    return None if places is None else np.array(places, np.int64)


class Netcdf4File(Container):
    """It is opened once, for its header and the places of its chunks. Values are read from those."""

    path: Path
    reads_parts_of_chunks = True
    opens_slowly = True
    _attribute_names: frozenset[str]

    def __init__(self, path: Path, like: Container | None = None) -> None:
        self.path, self.label = path.absolute(), str(path)
        self._stamp = path.stat().st_mtime_ns
        self._attributes: dict[str, Any] | None = None
        self._axes: dict[str, NDArray[Any]] = {}
        with plain.opened(path) as file:
            names = frozenset(plain.attribute_names(file))
            is_known = isinstance(like, Netcdf4File) and like._attribute_names == names
            self._attribute_names = like._attribute_names if is_known else names  # type: ignore[union-attr]
            # What NetCDF did not write may refer to other files, which HDF5 looks for beside this one.
            self._by_name = "_NCProperties" not in names
            if self._by_name:
                with self._as_hdf5() as by_name:
                    self._survey(by_name, like)
            else:
                self._survey(file, like)

    def _survey(self, file: Any, like: Container | None) -> None:
        # Versions of HDF5 disagree on whether addresses count a user block.
        self._has_places = not file.userblock_size
        signed = None if self._by_name else signature(file)
        digest = signed.digest if signed else None
        self._header = known_headers.get(digest) or self._read_header(file, digest, like)
        places: Places = []
        for name, row in self._header.rows.items():
            storage, found = self._header.storages[name], None
            if signed:
                found = places_at(file.descriptor, plain.among(signed.addresses, name), storage)
            elif self._has_places:
                found = places_of(own_dataset(file, name), storage)
            places += found or [(0, 0)] * (row.stop - row.start)
        self._places = np.array(places, np.int64).reshape(-1, 2)
        self._read_axes(file)
        self._markers = {
            name: plain.attribute(file, name) for name in ASKED_OF_EVERY_FILE & self._attribute_names
        }

    def _read_header(self, file: Any, digest: bytes | None, like: Container | None) -> Header:
        try:
            with self._opened() as dataset:
                listed, unlimited = listed_variables(dataset)
                if like is None and len(self._attribute_names) <= _FEW_ATTRIBUTES:
                    self._attributes = library_attributes(dataset)
        except InputError:  # one dataset that it does not know makes the library refuse them all
            listed, unlimited, digest = {}, frozenset(), None
            self._attributes = plain.attributes(file)
        unlisted = unlisted_variables(file, listed)
        variables = {name: shared_variable(one, like) for name, one in {**listed, **unlisted}.items()}
        storages = {name: found for name, one in variables.items() if (found := storage_of(file, one))}
        return shared_header(digest, variables, unlimited, frozenset(unlisted), storages)

    @property
    def variables(self) -> Mapping[str, Variable]:  # type: ignore[override]
        return self._header.variables

    @property
    def unlimited(self) -> frozenset[str]:  # type: ignore[override]
        return self._header.unlimited

    @property
    def sizes(self) -> dict[str, int]:
        return self._header.sizes

    def _as_hdf5(self) -> AbstractContextManager[Any]:
        return plain.opened(self.path, by_name=self._by_name)

    def _is_asked_of_all(self, variable: Variable) -> bool:
        """Small times, coordinates and constants."""
        size, units = math.prod(variable.shape), variable.text("units")
        if size > (SMALL if variable.is_numeric else _SMALL_TEXT) or variable.dtype.kind not in "fiuS":
            return False
        is_time = " since " in units or " as %" in units
        is_axis = variable.dims == (variable.name,) or variable.shape[1:] == (2,)
        is_constant = size <= _TINY and self.unlimited.isdisjoint(variable.dims)
        return is_time or is_axis or is_constant or variable.dtype.kind == "S"

    def _read_axes(self, file: Any) -> None:
        """Those that would take opening the file again, and which the library is for, in one go."""
        rows, known = self._header.rows, self._places[:, 0].tolist()
        left = []
        for name, variable in self.variables.items():
            is_at_hand = name in rows and known[rows[name].start]
            if is_at_hand or name in self._header.unlisted or not self._is_asked_of_all(variable):
                continue
            if (dataset := plain.as_library_reads(file, variable)) is not None:
                self._axes[name] = plain.read_filled(dataset, variable, whole(variable.shape))
            elif not self._may_be_ragged(variable):
                left.append(name)
        if left:
            with self._opened() as library:
                self._axes |= {name: np.asarray(library[name][...]) for name in left}

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import netCDF4

        try:
            with LIBRARY_LOCK:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "WARNING: .*unsupported")  # ``plain`` has those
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
        except (OSError, RuntimeError, AttributeError) as error:  # the last for HDF5's errors too
            raise unreadable(self.label, error) from error

    def attributes(self) -> Mapping[str, Any]:
        if self._attributes is not None:
            return self._attributes
        with self._opened() as dataset:
            return library_attributes(dataset)

    def attribute(self, name: str) -> Any:
        if name not in self._attribute_names:
            return None
        if name in self._markers:
            return self._markers[name]
        with self._as_hdf5() as file:
            return plain.attribute(file, name)

    def chunk_map(self, name: str) -> ChunkMap | None:
        """None for what is left to a library, such as rare filters, and chunks never written."""
        storage, row = self._header.storages.get(name), self._header.rows.get(name)
        if storage is None or not self._has_places:
            return None
        places = self._places[row] if row else _many_places(self.path, self._stamp, name, storage)
        return (
            None if places is None or not places[0, 0] else ChunkMap(self.path, self._stamp, storage, places)
        )

    def read(self, name: str, box: Box) -> NDArray[Any]:
        if name in self._axes:
            return np.asarray(self._axes[name][box])
        if chunks := self.chunk_map(name):
            return chunks.read(box)
        variable = self.variables[name]
        with self._as_hdf5() as file:
            ends = None if name in self._header.unlisted else plain.library_extent(file, name)
            if ends is not None and (dataset := plain.as_library_reads(file, variable)) is not None:
                return plain.read_filled(dataset, variable, box)
        if ends is None:
            return plain.read(self.path, variable, box)
        if self._may_be_ragged(variable):
            return self._read_padded(variable, box, ends)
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
        out = plain.unwritten(variable, box)
        if min(box_shape(inside)) > 0:
            out[within(inside, box)] = self._read_with_library(variable.name, inside)
        return out

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        chunks = None if self.variables[name].chunks else self.chunk_map(name)
        return chunks.span(start, count) if chunks else super().span(name, start, count)
