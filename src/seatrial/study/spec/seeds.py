"""Seeds that can be stored, and that differ between members and between variants."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from seatrial.errors import InputError
from seatrial.space.designs import Rng

_LARGEST = 2**31 - 1  # a prime, and the largest default integer in Fortran


def as_seed(rng: Rng) -> int:
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(_LARGEST))
    if not isinstance(rng, int | np.integer) or rng < 0:
        raise InputError(f"the seed is {rng!r}", "Give a whole number from 0 up, or a NumPy generator.")
    return int(rng)


class Identity(NamedTuple):
    """All that a run's perturbation follows from."""

    study_seed: int
    variant: str
    number: int

    @classmethod
    def of(cls, design: Mapping[str, Any], variant: str, run: int) -> Identity:
        """A design may take over another ensemble's perturbations: some twins, and then unused ones."""
        if (borrowed := design.get("perturbations")) is None:
            return cls(design["seed"], variant, run)
        twins = borrowed["twins"]
        number = twins[run - 1] if run <= len(twins) else borrowed["after"] + run - len(twins)
        return cls(design["seed"], borrowed["variant"], number)

    @property
    def seed(self) -> int:
        """Positive, and never the same for two runs of one variant."""
        return (zlib.crc32(f"{self.study_seed} {self.variant}".encode()) + 7919 * self.number) % _LARGEST + 1

    @property
    def entropy(self) -> list[int]:
        """For NumPy, which takes more than 31 bits."""
        return [self.study_seed, zlib.crc32(self.variant.encode()), self.number]
