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

_SMALL = 4096  # values


def _describe(name: str, stored: Any) -> Variable:
    dtype = stored.dtype if isinstance(stored.datatype, np.dtype) else np.dtype(object)
    chunking = stored.chunking()
    chunks = (1,) * stored.ndim if chunking == "contiguous" else tuple(chunking)
    return Variable(name, stored.dimensions, stored.shape, dtype, stored.__dict__, chunks)


def _is_axis(variable: Variable) -> bool:
    """Times and coordinates, which every file is asked for."""
    is_time = variable.name.startswith(("time_", "Time_", TEXT_TIME))
    return (is_time or variable.dims == (variable.name,)) and math.prod(variable.shape) <= _SMALL


class Netcdf4File(Container):
    path: Path

    def __init__(self, path: Path, like: Container | None = None) -> None:
        self.path, self.label = path.absolute(), str(path)
        with self._opened() as dataset:
            self.variables = {name: _describe(name, stored) for name, stored in dataset.variables.items()}
            self._axes = {n: np.asarray(dataset[n][...]) for n, v in self.variables.items() if _is_axis(v)}

    @contextmanager
    def _opened(self) -> Iterator[netCDF4.Dataset]:
        try:
            with LIBRARY_LOCK, netCDF4.Dataset(self.path) as dataset:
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
            return self._axes[name][(*box, ...)]
        with self._opened() as dataset:
            return np.asarray(dataset.variables[name][box or ...])
