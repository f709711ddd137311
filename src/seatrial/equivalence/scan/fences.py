"""A tile of cells as anomalies from 0 to 1, without wild ends, round-off, or the shift that is allowed."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.round_off import RANGE_IN_SHIFTS, shift_between
from seatrial.runtime.jit import tile_kernel

LOCATION, SPREAD = 0, 1
_MISSING = np.float32(-1)  # a value of its own, below all the others
# The rows of a tile of fences. There is a width for each kind of score.
_BOTTOM, _TOP, _IGNORED, _WIDTH, _ROUND_OFF, FENCES = 0, 1, 2, 3, 5, 6


class Evidence(NamedTuple):
    """What kernels need of ``CellRanges``."""

    cells: NDArray[np.uint32]
    extremes: NDArray[Any]
    ignored: NDArray[Any]
    terms: NDArray[Any]  # of the round-off

    @classmethod
    def of(cls, found: CellRanges) -> Evidence:
        terms = found.round_off.terms(found.extremes.dtype)
        return cls(found.evidence, found.extremes, found.ignored, terms)


@tile_kernel
def set_fences(evidence: Evidence, start: int, count: int, clips: bool, fences: NDArray[Any]) -> bool:
    """For some cells of evidence, from ``start`` on. Tells whether any of them has a shift to ignore.

    One wild member would swamp the cell's variance and hide a shift of the others, so each end is
    held within the range of the inner members. That uses no labels.
    """
    cells, extremes, ignored, terms = evidence
    cells, ignored = cells[start:], ignored[start:]
    relative, absolute, zero, ranges = terms[0], terms[1], np.float32(0), np.float32(RANGE_IN_SHIFTS)
    for c in range(count):  # the first rows hold the extremes until the fences are known
        at = cells[c]
        fences[0, c], fences[1, c] = extremes[0, at], extremes[1, at]
        fences[2, c], fences[3, c] = extremes[2, at], extremes[3, at]
    is_any_moved = False
    for c in range(count):
        low, next_low, next_high, high = fences[0, c], fences[1, c], fences[2, c], fences[3, c]
        inner = next_high - next_low
        may_clip = clips & (inner > ranges * shift_between(next_low, next_high, relative, absolute))
        bottom = max(low, next_low - inner) if may_clip else low
        top = min(high, next_high + inner) if may_clip else high
        # Of a cell within round-off, only a larger shift may be evidence, or that some members lack it.
        width, round_off = top - bottom, shift_between(bottom, top, relative, absolute)
        resolved, is_moved = width if width > ranges * round_off else zero, ignored[c] != 0
        fences[_BOTTOM, c], fences[_TOP, c], fences[_IGNORED, c] = bottom, top, ignored[c]
        fences[_WIDTH + LOCATION, c] = width if is_moved else resolved
        fences[_WIDTH + SPREAD, c], fences[_ROUND_OFF, c] = resolved, round_off
        is_any_moved |= is_moved
    return is_any_moved


@tile_kernel
def anomalies_between(
    raw: NDArray[Any], fences: NDArray[Any], kind: int, first_moved: int, lanes: int, anomalies: NDArray[Any]
) -> None:
    """From 0 to 1, less the shift to ignore in the members from ``first_moved`` on."""
    for k in range(len(anomalies)):
        is_moved = np.float32(k >= first_moved)
        for c in range(lanes):
            value, bottom, width = raw[k, c], fences[_BOTTOM, c], fences[_WIDTH + kind, c]
            above = min(max(value, bottom), fences[_TOP, c]) - bottom - is_moved * fences[_IGNORED, c]
            anomaly = np.float32(above / width)
            anomalies[k, c] = (anomaly if width > 0 else np.float32(0)) if value == value else _MISSING


@tile_kernel
def to_put_back(fences: NDArray[Any], c: int) -> tuple[np.float32, np.float32]:
    """The shift that would undo a cell's move, as both the least and the most of its leeway.

    Where the cells' noise cancels in a sum, their moves need not, and would be taken for a shift.
    """
    width = fences[_WIDTH + LOCATION, c]
    undone = np.float32(-fences[_IGNORED, c] / width) if width > 0 else np.float32(0)
    return undone, undone


@tile_kernel
def allow(
    anomalies: NDArray[Any], control: int, fences: NDArray[Any], kind: int, c: int, allowance: float
) -> tuple[np.float32, np.float32]:
    """Take off the shift that one cell is allowed, and give the least and most that it still could be.

    Shifts too small to show in any cell add up in a region, and must be allowed there.
    """
    width = fences[_WIDTH + kind, c]
    before = after = in_control = in_test = 0.0
    for k in range(len(anomalies)):
        if anomalies[k, c] != _MISSING and k < control:
            before, in_control = before + anomalies[k, c], in_control + 1
        elif anomalies[k, c] != _MISSING:
            after, in_test = after + anomalies[k, c], in_test + 1
    if not ((width > 0) & (allowance > 0) & (in_control * in_test > 0)):
        return to_put_back(fences, c) if kind == LOCATION else (np.float32(0), np.float32(0))
    # What was taken off the values before was worked out without pulling in their ends.
    allowed = fences.dtype.type(allowance + fences[_ROUND_OFF, c]) / width
    so_far = (kind == LOCATION) * fences[_IGNORED, c] / width
    taken = min(max(after / in_test - before / in_control + so_far, -allowed), allowed)
    for k in range(control, len(anomalies)):
        anomalies[k, c] -= (taken - so_far) * (anomalies[k, c] != _MISSING)
    return np.float32(-allowed - taken), np.float32(allowed - taken)
