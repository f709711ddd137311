"""The exact null distribution of the two-sample Kolmogorov-Smirnov distance."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.runtime.jit import kernel


@kernel
def _escape_probabilities(
    distances: NDArray[Any], control: int, test: int, work: NDArray[Any], table: NDArray[Any]
) -> None:
    """The share of lattice paths that reach each distance (Hodges 1958).

    Carrying the chance of having left the band, not of staying inside it, keeps tiny p-values exact.
    """
    before, after = work[0], work[1]
    for distance in distances:
        # One anti-diagonal at a time; entry i + 1 is the point with i control members.
        for i in range(before.size):
            before[i] = 1.0
        before[1] = 0.0
        for step in range(1, control + test + 1):
            low = max(0, step - test, (step * control - distance) // (control + test) + 1)
            high = min(step, control, (step * control + distance - 1) // (control + test))
            if low > high:
                before[control + 1] = 1.0
                break
            after[low] = after[high + 2] = 1.0
            for i in range(low, high + 1):
                after[i + 1] = (i * before[i] + (step - i) * before[i + 1]) / step
            before, after = after, before
        table[distance] = min(before[control + 1], 1.0)


@lru_cache(maxsize=16)
def _known_p_values(control: int, test: int) -> NDArray[np.float64]:
    return np.full(control * test + 1, np.nan)


def ks_p_values(distances: NDArray[np.int32], control: int, test: int) -> NDArray[np.float64]:
    """P(D x control x test >= distance) without ties, which can only make it smaller."""
    table = _known_p_values(control, test)
    p_values = table[distances]
    unknown = np.isnan(p_values)
    if unknown.any():
        _escape_probabilities(np.unique(distances[unknown]), control, test, np.empty((2, control + 3)), table)
        p_values = table[distances]
    return p_values
