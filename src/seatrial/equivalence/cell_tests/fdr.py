"""False discovery rate control on counts by p-value, whose size does not grow with the mesh."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.options import Correction

_COARSE_STEPS = 256  # for p-values above alpha, which are only drawn
_MOST_TERMS = 100  # past this the series for a harmonic sum is right to ten digits


@dataclass(frozen=True)
class Tally:
    """How many cells have each p-value. Those above alpha can't reject, and are rounded up coarsely."""

    p_values: NDArray[np.float64]  # rising
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, p_values: NDArray[np.float64], alpha: float, ones: int = 0) -> Tally:
        """``ones`` further cells have p = 1."""
        is_small = p_values <= alpha
        small, counts = np.unique(p_values[is_small], return_counts=True)
        steps = np.ceil(p_values * _COARSE_STEPS).astype(np.intp)
        steps[is_small] = 0
        coarse = np.bincount(steps, minlength=_COARSE_STEPS + 1)
        coarse[0] = 0
        coarse[-1] += ones
        used = coarse.nonzero()[0]
        return cls(np.concatenate([small, used / _COARSE_STEPS]), np.concatenate([counts, coarse[used]]))

    def __add__(self, other: Tally) -> Tally:
        p_values, position = np.unique(np.concatenate([self.p_values, other.p_values]), return_inverse=True)
        counts = np.bincount(position, np.concatenate([self.counts, other.counts]))
        return Tally(p_values, counts.astype(np.int64))

    @property
    def cells(self) -> int:
        return int(self.counts.sum())

    def rejected(self, alpha: float) -> int:
        return int(self.counts[self.p_values <= alpha].sum())

    def _adjusted(self, correction: Correction) -> NDArray[np.float64]:
        penalty = dependence_penalty(self.cells) if correction == "by" else 1.0
        return self.p_values * (self.cells * penalty / self.counts.cumsum())

    def rejected_fdr(self, alpha: float, correction: Correction = "bh") -> int:
        """Cells that survive Benjamini-Hochberg, or Benjamini-Yekutieli."""
        surviving = (self._adjusted(correction) <= alpha).nonzero()[0]
        return int(self.counts[: surviving[-1] + 1].sum()) if surviving.size else 0

    def smallest_adjusted(self, correction: Correction = "bh") -> float:
        """The lowest FDR level at which any cell survives."""
        return float(self._adjusted(correction).min(initial=1.0))


def adjusted_family(p_values: NDArray[np.float64], correction: Correction) -> NDArray[np.float64]:
    """FDR-adjusted p-values along the last axis.

    Fields of one number each, such as global means, are corrected together as the cells of one field.
    """
    tests = p_values.shape[-1]
    order = p_values.argsort(axis=-1)
    scaled = np.take_along_axis(p_values, order, -1) * tests / np.arange(1, tests + 1)
    scaled *= dependence_penalty(tests) if correction == "by" else 1.0
    rising = np.minimum.accumulate(scaled[..., ::-1], axis=-1)[..., ::-1]
    return np.take_along_axis(rising, order.argsort(axis=-1), -1).clip(max=1)


def dependence_penalty(tests: int) -> float:
    """Benjamini and Yekutieli's 1 + 1/2 + ... + 1/tests."""
    if tests < _MOST_TERMS:
        return sum(1 / k for k in range(1, tests + 1))
    return math.log(tests) + float(np.euler_gamma) + 1 / (2 * tests) - 1 / (12 * tests**2)
