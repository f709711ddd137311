"""Ensemble members that differ by round-off: T' = (1 + x) T, with x uniform and independent in each cell."""

from __future__ import annotations

import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields.boxes import Box, tile_shape, tiles, whole
from seatrial.fields.formats.encoding import Encoding
from seatrial.fields.formats.opening import open_container
from seatrial.runtime.cores import LIBRARY_LOCK

_TILE = 2**21  # values in memory at a time
# Some fifty units in the last place, as the published 1e-14 is for doubles.
_WORKING_AMPLITUDES = {4: "5e-6", 8: "1e-14"}


@dataclass(frozen=True)
class Perturbation:
    source: Path
    variables: tuple[str, ...]
    amplitude: float

    def check(self) -> None:
        """Refuse a perturbation that would leave the members alike."""
        if not 0 < self.amplitude < 1:
            raise InputError(f"the amplitude is {self.amplitude:g}", "Give a relative size between 0 and 1.")
        open_container(self.source)  # refuses a file that is cut short, which the library would pad
        with self._open(self.source, "r") as dataset:
            for name in self.variables:
                variable = self._variable(dataset, name)
                self._check_type(variable)
                if not any(_movable(variable, box)[1].any() for box in _boxes(variable)):
                    cause = (
                        f"{name} is zero or missing everywhere, so a relative perturbation changes nothing"
                    )
                    raise InputError(cause, "Perturb another variable, such as temperature.", self.source)

    def _variable(self, dataset: netCDF4.Dataset, name: str) -> Any:
        try:
            found = dataset[name]
        except LookupError:
            found = None
        if not isinstance(found, netCDF4.Variable):
            remedy = f"Choose from {listing(_float_names(dataset), 20)}."
            raise InputError(f"no variable {name!r}", remedy, self.source)
        return found

    def _check_type(self, variable: Any) -> None:
        dtype = np.dtype(variable.dtype)
        if dtype.kind != "f":
            cause = f"{variable.name} is stored as {dtype.name}, which rounds any small perturbation away"
            raise InputError(cause, "Perturb a floating-point variable, or unpack this one.", self.source)
        if self.amplitude < np.finfo(dtype).eps:
            cause = (
                f"{variable.name} is {dtype.name}, which would round an amplitude of {self.amplitude:g} away"
            )
            raise InputError(
                cause, f"Use an amplitude of {_WORKING_AMPLITUDES[dtype.itemsize]}.", self.source
            )

    @contextmanager
    def _open(self, path: Path, mode: Any) -> Iterator[netCDF4.Dataset]:
        with LIBRARY_LOCK:
            try:
                dataset = netCDF4.Dataset(path, mode)
            except OSError as error:
                cause = f"the NetCDF library cannot edit this file ({error.strerror})"
                raise InputError(cause, "Convert it with nccopy.", self.source) from error
            with dataset:
                dataset.set_auto_maskandscale(False)
                yield dataset

    def write(self, target: Path, entropy: Sequence[int]) -> float:
        """Edit a copy in place, which keeps the format and every other byte of data.

        Returns the smallest share, among the variables, of movable cells that did change.
        """
        shutil.copyfile(self.source, target)
        with self._open(target, "r+") as dataset:
            return min(self._perturb(dataset[name], entropy) for name in dict.fromkeys(self.variables))

    def _perturb(self, variable: Any, entropy: Sequence[int]) -> float:
        # A stream for each variable, so that naming a second one leaves the first as it was.
        rng = np.random.default_rng([*entropy, zlib.crc32(variable.name.encode())])
        changed = movable = 0
        for box in _boxes(variable):
            stored, size = _movable(variable, box)
            # T + xT, since 1 + x would keep only two digits of x = 1e-14.
            step = size * rng.uniform(-self.amplitude, self.amplitude, stored.shape)
            variable[box] = np.where(size != 0, stored + step, stored).astype(stored.dtype)
            changed += int(np.count_nonzero((variable[box] != stored) & (size != 0)))
            movable += int(np.count_nonzero(size))
        # Packing and quantization round more coarsely than the type does. Otherwise half the cells change.
        if movable >= 100 and changed < movable / 4:
            cause = f"the file's packing or quantization of {variable.name} rounds the perturbation away"
            raise InputError(cause, "Store it at full precision, or raise the amplitude.", self.source)
        return changed / max(movable, 1)


def _float_names(group: Any) -> list[str]:
    own = [name for name, variable in group.variables.items() if np.dtype(variable.dtype).kind == "f"]
    return own + [f"{key}/{name}" for key, inner in group.groups.items() for name in _float_names(inner)]


def _boxes(variable: Any) -> Iterator[Box]:
    chunks = variable.chunking()
    chunks = chunks if isinstance(chunks, list) else (1,) * variable.ndim
    return tiles(whole(variable.shape), tile_shape(variable.shape, chunks, _TILE))


def _movable(variable: Any, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """The stored values, and T in their units: zero wherever a value must stay as it is."""
    stored = np.asarray(variable[box])
    encoding = Encoding.of(variable.__dict__, stored.dtype)
    values = encoding.decode(stored)
    return stored, np.where(np.isfinite(values), values / encoding.scale, 0)
