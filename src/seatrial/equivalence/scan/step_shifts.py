"""How far apart the two sides' means are at each step, beside what chance would give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_differences import Sides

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


def step_shifts(views: list[Sides], width: int, control: int, members: int) -> StepShifts:
    """Each view holds one or more planes of ``width`` positions. They follow one another in the result."""
    share, parts = 1 / control + 1 / (members - control), []
    for difference, before, after in views:
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.square(difference).reshape(-1, width)
            variances = ((before + after) / (members - 2)).reshape(-1, width)
            whole = np.isfinite(squares + variances)
            clear = squares.max(axis=1, initial=0, where=whole & (squares > _CLEAR**2 * share * variances))
            sums = (part.sum(axis=1, where=whole) for part in (squares, variances))
            parts.append([whole.sum(axis=1), *sums, np.sqrt(clear)])
    cells, squares, variances, largest = np.hstack(parts)
    return StepShifts(cells, squares, variances, largest, share)
