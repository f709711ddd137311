"""How far apart the two sides' means are at each step, beside what chance would give."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_differences import Sides
from seatrial.runtime.jit import tile_kernel

_CLEAR = 6  # standard errors


@dataclass(frozen=True)
class StepShifts:
    """One value a plane, over the cells that every member has."""

    cells: Floats
    squares: Floats  # of the differences, summed
    variances: Floats  # within the sides, summed
    largest: Floats  # difference that is clear by itself
    error_share: float  # of the variance, that a difference of means has

    def __add__(self, other: StepShifts) -> StepShifts:
        return StepShifts(
            self.cells + other.cells,
            self.squares + other.squares,
            self.variances + other.variances,
            np.maximum(self.largest, other.largest),
            self.error_share,
        )

    @property
    def noise(self) -> Floats:
        """The root mean square of the cells' standard deviations."""
        return np.sqrt(self.variances / self.cells.clip(1))

    @property
    def excess(self) -> Floats:
        """The root mean square of the differences, less the part that is chance."""
        return np.sqrt((self.squares - self.error_share * self.variances).clip(0) / self.cells.clip(1))

    @property
    def beyond_chance(self) -> Floats:
        return np.maximum(self.excess, self.largest)


@tile_kernel
def _sum_up(sides: Sides, width: int, members: int, clear: float, out: Floats) -> None:
    difference, before, after = sides
    for plane in range(len(out)):
        cells = squares = variances = largest = 0.0
        for c in range(max(plane * width, 0), (plane + 1) * width):
            square, variance = difference[c] * difference[c], (before[c] + after[c]) / (members - 2)
            if square + variance < np.inf:
                cells, squares, variances = cells + 1, squares + square, variances + variance
                largest = max(largest, square if square > clear * variance else 0.0)
        out[plane, 0], out[plane, 1], out[plane, 2] = cells, squares, variances
        out[plane, 3] = math.sqrt(largest)


def step_shifts(views: list[Sides], width: int, control: int, members: int) -> StepShifts:
    """Each view holds one or more planes of ``width`` positions. They follow one another in the result."""
    share = 1 / control + 1 / (members - control)
    parts = [np.empty((sides.difference.size // width, 4)) for sides in views]
    for sides, part in zip(views, parts, strict=True):
        _sum_up(sides, width, members, _CLEAR**2 * share, part)
    cells, squares, variances, largest = np.concatenate(parts).T
    return StepShifts(cells, squares, variances, largest, share)
