"""Seeds that can be stored, and that differ between members and between variants."""

from __future__ import annotations

import zlib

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


def run_seed(seed: int, variant: str, run: int) -> int:
    """Positive, and never the same for two runs of one variant."""
    return (zlib.crc32(f"{seed} {variant}".encode()) + 7919 * run) % _LARGEST + 1


def run_entropy(seed: int, variant: str, run: int) -> list[int]:
    """For NumPy, which takes more than 31 bits."""
    return [seed, zlib.crc32(variant.encode()), run]
