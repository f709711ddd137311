"""A first look at a block: which positions are cells, and which of those can be evidence."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.round_off import RANGE_IN_SHIFTS, RoundOff
from seatrial.runtime.jit import kernel, tile, tile_kernel

# In a cell whose range is this many times the round-off, that is too little to be worth taking off.
_NEGLIGIBLE = 256
RANGE_IN_DEVIATIONS = 4
_STRIP = 512


@dataclass(frozen=True)
class CellRanges:
    extremes: NDArray[np.floating[Any]]  # rows: lowest, next lowest, next highest, highest
    present: NDArray[np.int32]  # members with data
    cells: int
    varying: NDArray[np.uint32]  # positions where any two members differ
    evidence: NDArray[np.uint32]  # ... by more than round-off
    ignored: NDArray[np.floating[Any]]  # for each of those, the part of its shift that is harmless
    resolved: int  # cells that vary by more than their storage rounds them
    near_round_off: int  # varying cells whose range is still close to it
    round_off: RoundOff
    allowed: NDArray[np.float64]  # the shift that the user allows at each position; empty if none is

    @property
    def blur(self) -> NDArray[np.float64]:
        """For each cell of evidence, the square of what is ignored, over about its variance."""
        blur = np.zeros(self.ignored.size)
        if (moved := (self.ignored != 0).nonzero()[0]).size:
            low, high = self.extremes[::3, self.evidence[moved]]
            blur[moved] = (RANGE_IN_DEVIATIONS * self.ignored[moved] / (high - low)) ** 2
        return blur


@tile_kernel
def _find_extremes(
    values: NDArray[Any],
    rows: NDArray[Any],
    ends: NDArray[Any],
    extremes: NDArray[Any],
    present: NDArray[Any],
) -> None:
    """Comparisons with NaN are false, so a missing value changes nothing."""
    for start in range(0, values.shape[1], _STRIP):
        first, count = max(start, 0), min(_STRIP, values.shape[1] - start)
        for c in range(count):
            ends[0, c] = ends[1, c] = np.inf
            ends[2, c] = ends[3, c] = -np.inf
            present[first + c] = 0
        for k in range(rows.size):
            for c in range(count):
                value, low, high = values[rows[k], first + c], ends[0, c], ends[3, c]
                ends[0, c], ends[1, c] = min(low, value), min(ends[1, c], max(value, low))
                ends[3, c], ends[2, c] = max(high, value), max(ends[2, c], min(value, high))
                present[first + c] += value == value
        for end in range(4):
            for c in range(count):
                extremes[end, first + c] = ends[end, c]


@kernel
def _shift(values: NDArray[Any], rows: NDArray[Any], control: int, c: int, low: float) -> float:
    before = after = 0.0
    in_control = in_test = 0
    for k in range(rows.size):
        above = values[rows[k], c] - low
        if above == above and k < control:
            before, in_control = before + above, in_control + 1
        elif above == above:
            after, in_test = after + above, in_test + 1
    return after / in_test - before / in_control if in_control and in_test else 0.0


@tile_kernel
def _sort_out(
    members: tuple[NDArray[Any], NDArray[Any], int],
    extremes: NDArray[Any],
    present: NDArray[Any],
    limits: NDArray[Any],
    allowed: NDArray[Any],
    lists: NDArray[Any],
    ignored: NDArray[Any],
) -> tuple[int, int, int, int]:
    """List the cells that vary and those that are evidence; count them, the resolved, and the near."""
    values, rows, control = members
    relative, stored, computed, near = limits[0], limits[1], limits[2], limits[3]
    varying = evidence = resolved = near_round_off = 0
    for c in range(present.size):
        low, high = extremes[0, c], extremes[3, c]
        width, size = high - low, max(abs(low), abs(high))
        is_patchy = (present[c] > 0) & (present[c] < rows.size)
        bound, shift = size * relative + stored + computed, 0.0
        allowance = allowed[c] if allowed.size else 0.0
        matters = ((width <= _NEGLIGIBLE * bound) & (present[c] == rows.size)) | (allowance > 0)
        if (width > bound) & matters:
            shift = _shift(values, rows, control, c, low)
        lists[0, varying] = lists[1, evidence] = c
        ignored[evidence] = min(max(shift, -bound - allowance), bound + allowance)
        varying += (width > 0) | is_patchy
        # Cells within their allowance count too, or those that chance has carried past it would stand alone.
        evidence += (width > RANGE_IN_SHIFTS * bound) | (abs(shift) > bound) | is_patchy
        resolved += width > 2 * (size * relative + stored)
        near_round_off += (width > 0) & (width <= size * near + RANGE_IN_SHIFTS * computed)
    return varying, evidence, resolved, near_round_off


def measure_ranges(
    values: NDArray[np.floating[Any]],
    rows: NDArray[np.intp],
    control: int,
    round_off: RoundOff,
    allowances: Sequence[float] = (),
) -> CellRanges:
    """The first ``control`` of the rows are the control. They matter only where a shift is ignored.

    ``allowances`` are for equal stretches of the positions.
    """
    allowed = np.zeros(0)
    if any(allowances):
        allowed = np.repeat(np.array(allowances, np.float64), values.shape[1] // len(allowances))
    extremes = np.empty((4, values.shape[1]), values.dtype)
    present = np.empty(values.shape[1], np.int32)
    _find_extremes(values, rows, tile(4, _STRIP, values.dtype), extremes, present)
    limits = np.array([round_off.relative, round_off.stored, round_off.computed, round_off.near])
    lists, ignored = np.empty((2, present.size), np.uint32), np.empty(present.size, values.dtype)
    varying, evidence, resolved, near = _sort_out(
        (values, rows, control), extremes, present, limits, allowed, lists, ignored
    )
    cells = int(np.count_nonzero(present))
    return CellRanges(
        extremes,
        present,
        cells,
        lists[0, :varying],
        lists[1, :evidence],
        ignored[:evidence],
        resolved,
        near,
        round_off,
        allowed,
    )
