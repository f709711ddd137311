"""A part of a large table that keeps what there is of the rarer outcome."""

from __future__ import annotations

import numpy as np

from seatrial.crashes.arrays import Flags, Indices


def balanced_sample(failed: Flags, size: int, rng: np.random.Generator) -> Indices:
    rare, common = sorted((np.flatnonzero(failed), np.flatnonzero(~failed)), key=len)
    rare = rng.permutation(rare)[: size // 2]
    return np.concatenate([rare, rng.permutation(common)[: size - len(rare)]])
