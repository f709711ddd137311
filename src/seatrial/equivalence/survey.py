"""A first look at a block: which positions are cells, and which of those can be evidence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.runtime.jit import kernel

# Relative ranges, in machine epsilons of the stored type.
ROUND_OFF = 4
_NEAR_ROUND_OFF = {4: 64, 8: 100_000}
_SPAN = 1024


@dataclass(frozen=True)
class Survey:
    """Of the pooled members, so that nothing here depends on the labels."""

    extremes: NDArray[np.floating[Any]]  # rows: lowest, next lowest, next highest, highest
    present: NDArray[np.int32]  # members with data
    cells: int
    varying: NDArray[np.uint32]  # positions where any two members differ
    evidence: NDArray[np.uint32]  # ... by more than round-off
    near_round_off: int  # varying cells whose range is still close to it
    floor: float  # relative range up to which a cell is round-off


@kernel
def _find_extremes(
    values: NDArray[Any], rows: NDArray[Any], extremes: NDArray[Any], present: NDArray[Any]
) -> None:
    for start in range(0, values.shape[1], _SPAN):
        stop = start + _SPAN
        low, next_low = extremes[0, start:stop], extremes[1, start:stop]
        next_high, high = extremes[2, start:stop], extremes[3, start:stop]
        count = present[start:stop]
        for c in range(count.size):
            low[c] = next_low[c] = np.inf
            high[c] = next_high[c] = -np.inf
        for row in rows:
            member = values[row, start:stop]
            # Comparisons with NaN are false, so a missing value changes nothing.
            for c in range(count.size):
                value, lowest, following = member[c], low[c], next_low[c]
                following = value if value < following else following
                next_low[c] = lowest if value < lowest else following
                low[c] = value if value < lowest else lowest
            for c in range(count.size):
                value, highest, following = member[c], high[c], next_high[c]
                following = value if value > following else following
                next_high[c] = highest if value > highest else following
                high[c] = value if value > highest else highest
                count[c] += value == value


def survey(values: NDArray[np.floating[Any]], rows: NDArray[np.intp], stored: np.dtype[Any]) -> Survey:
    extremes = np.empty((4, values.shape[1]), values.dtype)
    present = np.zeros(values.shape[1], np.int32)
    _find_extremes(values, rows, extremes, present)
    low, high = extremes[0], extremes[3]
    # Whole numbers have no round-off of their own.
    precision = np.finfo(stored if stored.kind == "f" else np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        width = high - low
        unit = np.maximum(np.abs(low), np.abs(high)) * precision.eps + precision.smallest_subnormal
    is_patchy = (present > 0) & (present < rows.size)
    is_varying = (width > 0) | is_patchy
    is_evidence = (width > ROUND_OFF * unit) | is_patchy
    is_near = (width > 0) & (width <= _NEAR_ROUND_OFF.get(precision.dtype.itemsize, 0) * unit)
    return Survey(
        extremes,
        present,
        int(np.count_nonzero(present)),
        is_varying.nonzero()[0].astype(np.uint32),
        is_evidence.nonzero()[0].astype(np.uint32),
        int(np.count_nonzero(is_near)),
        ROUND_OFF * float(precision.eps),
    )
