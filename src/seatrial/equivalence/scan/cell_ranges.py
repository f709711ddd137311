"""A first look at a block: which positions are cells, and which of those can be evidence."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.fetching import fetch
from seatrial.equivalence.scan.lanes import SORT_WIDTH, take_extremes, tile
from seatrial.fields.ensemble import UNROUNDED, Rounding
from seatrial.runtime.jit import kernel

# Relative ranges, in machine epsilons of the stored type. A time mean and its storage each round a value.
ROUND_OFF = 4
# By the type's bytes; this only warns. In float64, a perturbation starts at some hundreds of epsilons.
_NEAR_ROUND_OFF = {4: 64, 8: 100_000}


@dataclass(frozen=True)
class CellRanges:
    """Of the pooled members, so that nothing here depends on the labels."""

    extremes: NDArray[np.floating[Any]]  # rows: lowest, next lowest, next highest, highest
    present: NDArray[np.int32]  # members with data
    cells: int
    varying: NDArray[np.uint32]  # positions where any two members differ
    evidence: NDArray[np.uint32]  # ... by more than round-off
    near_round_off: int  # varying cells whose range is still close to it
    floor: float  # relative range up to which a cell is round-off
    step: float  # of the packing, if any

    def round_off(self, low: NDArray[Any], high: NDArray[Any]) -> NDArray[Any]:
        """The range up to which values between these limits are round-off."""
        return self.floor * np.maximum(np.abs(low), np.abs(high)) + ROUND_OFF * self.step


@kernel
def _find_extremes(
    values: NDArray[Any],
    rows: NDArray[Any],
    scratch: tuple[NDArray[Any], ...],
    extremes: NDArray[Any],
    present: NDArray[Any],
) -> None:
    keys, ends, counts, picked = scratch
    for start in range(0, values.shape[1], SORT_WIDTH):
        count = min(SORT_WIDTH, values.shape[1] - start)
        for c in range(count):
            picked[c] = start + c
        fetch(values, rows, picked[:count], counts[0], keys)
        take_extremes(keys, rows.size, ends, counts)
        for end in range(4):
            into = extremes[end, start:]
            for c in range(count):
                into[c] = ends[end, c]
        for c in range(count):
            present[start + c] = counts[0, c]


@kernel
def _sort_out(
    extremes: NDArray[Any], present: NDArray[Any], members: int, limits: NDArray[Any], lists: NDArray[Any]
) -> tuple[int, int, int]:
    """List the cells that vary and those that are evidence; count them, and those near round-off."""
    relative, absolute, near_relative, near_absolute = limits[0], limits[1], limits[2], limits[3]
    varying = evidence = near_round_off = 0
    for c in range(present.size):
        low, high = extremes[0, c], extremes[3, c]
        width, size = high - low, max(abs(low), abs(high))
        is_patchy = (present[c] > 0) & (present[c] < members)
        lists[0, varying] = lists[1, evidence] = c
        varying += (width > 0) | is_patchy
        evidence += (width > ROUND_OFF * (size * relative + absolute)) | is_patchy
        near_round_off += (width > 0) & (width <= size * near_relative + near_absolute)
    return varying, evidence, near_round_off


def measure_ranges(
    values: NDArray[np.floating[Any]],
    rows: NDArray[np.intp],
    stored: np.dtype[Any],
    rounding: Rounding = UNROUNDED,
) -> CellRanges:
    extremes = np.empty((4, values.shape[1]), values.dtype)
    present = np.empty(values.shape[1], np.int32)
    scratch = (
        tile(rows.size + 1, SORT_WIDTH, values.dtype),
        tile(4, SORT_WIDTH, values.dtype),
        tile(1, SORT_WIDTH, np.int32),
        np.empty(SORT_WIDTH, np.uint32),
    )
    _find_extremes(values, rows, scratch, extremes, present)
    # Whole numbers have no round-off of their own.
    precision = np.finfo(stored if stored.kind == "f" else np.float64)
    near = _NEAR_ROUND_OFF.get(precision.dtype.itemsize, 0)
    epsilon, tiny = float(precision.eps), float(precision.smallest_subnormal)
    relative = max(epsilon, rounding.relative)
    limits = np.array([relative, max(tiny, rounding.absolute), near * epsilon, near * tiny])
    lists = np.empty((2, present.size), np.uint32)
    varying, evidence, near_round_off = _sort_out(extremes, present, rows.size, limits, lists)
    return CellRanges(
        extremes,
        present,
        int(np.count_nonzero(present)),
        lists[0, :varying],
        lists[1, :evidence],
        near_round_off,
        ROUND_OFF * relative,
        rounding.absolute,
    )
