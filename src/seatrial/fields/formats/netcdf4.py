"""NetCDF-4 files."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box
from seatrial.fields.conventions import TEXT_TIME
from seatrial.fields.formats.container import LIBRARY_LOCK, Container, Variable, damaged
from seatrial.fields.formats.hdf5 import chunk_map
from seatrial.fields.formats.raw import mapped

_SMALL = 4096  # values


def _chunks(stored: Any, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    chunking = stored.chunking()
    if not isinstance(chunking, list):
        return None
    long = next((axis for axis, length in enumerate(chunking) if length > 1), len(chunking))
    is_flat_range = tuple(chunking[long + 1 :]) == shape[long + 1 :]
    is_cheap = is_flat_range and math.prod(chunking) >= min(_SMALL, math.prod(shape[1:]))
    return None if is_cheap and not any(stored.filters().values()) else tuple(chunking)


def _describe(name: str, stored: Any, sizes: Mapping[str, int], known: Variable | None) -> Variable:
    """Files share one description wherever they can, which keeps a large ensemble small."""
    dtype = stored.dtype if isinstance(stored.datatype, np.dtype) else np.dtype(object)
    dims = stored.dimensions
    shape = tuple(sizes[dim] for dim in dims)
    found = Variable(name, dims, shape, dtype, stored.__dict__, _chunks(stored, shape))
    return known if known and _identity(known) == _identity(found) else found


def _identity(variable: Variable) -> tuple[Any, ...]:
    texts = [
        (k, v if isinstance(v, str) else np.asarray(v).tobytes()) for k, v in variable.attributes.items()
    ]
    return variable.dims, variable.shape, variable.dtype, variable.chunks, texts


def _is_axis(variable: Variable) -> bool:
    """Times and coordinates, which every file is asked for."""
    is_time = variable.name.startswith(("time_", "Time_", TEXT_TIME))
    return (is_time or variable.dims == (variable.name,)) and math.prod(variable.shape) <= _SMALL


class Netcdf4File(Container):
    path: Path
    reads_parts_of_chunks = True

    def __init__(self, path: Path, like: Container | None = None) -> None:
        self.path, self.label = path.absolute(), str(path)
        self._stamp = path.stat().st_mtime_ns
        known = like.variables if like else {}
        with self._opened() as dataset:
            # Asked once: the library looks at every variable to find an unlimited dimension's length.
            sizes = {name: len(dim) for name, dim in dataset.dimensions.items()}
            self.variables = {
                n: _describe(n, stored, sizes, known.get(n)) for n, stored in dataset.variables.items()
            }
            self._axes = {n: np.asarray(dataset[n][...]) for n, v in self.variables.items() if _is_axis(v)}

    @contextmanager
    def _opened(self) -> Iterator[netCDF4.Dataset]:
        try:
            # Given a path, the library reads 4 MB of every file just to tell its format.
            with LIBRARY_LOCK, netCDF4.Dataset("mapped", memory=mapped(self.path)) as dataset:
                dataset.set_auto_maskandscale(False)
                dataset.set_auto_chartostring(False)
                yield dataset
        except (OSError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise damaged(
                self.label, f"the file is truncated, damaged or still being written ({cause})"
            ) from error

    def attributes(self) -> Mapping[str, Any]:
        with self._opened() as dataset:
            return dict(dataset.__dict__)

    def read(self, name: str, box: Box) -> NDArray[Any]:
        if name in self._axes:
            return np.asarray(self._axes[name][box])
        if chunks := chunk_map(self.path, self._stamp, self.variables[name]):
            return chunks.read(box)
        with self._opened() as dataset:
            return np.asarray(dataset.variables[name][box or ...])

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        variable = self.variables[name]
        chunks = None if variable.chunks else chunk_map(self.path, self._stamp, variable)
        return chunks.span(start, count) if chunks else super().span(name, start, count)
