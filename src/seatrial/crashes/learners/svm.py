"""C-support vector machines on rows of one shared kernel matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.learners.kernel_matrices import gaussian_kernel
from seatrial.runtime.jit import kernel

SvmKernel = Literal["gaussian", "linear", "cubic", "tanh"]
_TOLERANCE = 1e-3  # LIBSVM's


@dataclass(frozen=True)
class SvmSettings:
    """The defaults are those of Lucas et al. (2013)."""

    kernel: SvmKernel = "gaussian"
    penalty: float = 3.0
    gamma: float = 0.1

    def matrix(self, left: Floats, right: Floats) -> Floats:
        if self.kernel == "gaussian":
            return gaussian_kernel(left * np.sqrt(2 * self.gamma), right * np.sqrt(2 * self.gamma))
        products = left @ right.T
        if self.kernel == "linear":
            return products
        products *= self.gamma
        return products * products * products if self.kernel == "cubic" else np.tanh(products)


@dataclass(frozen=True)
class SupportVectorMachine:
    support: Indices
    coefficients: Floats
    offset: float

    def decision(self, gram: Floats, rows: Indices) -> Floats:
        return self.coefficients @ gram[np.ix_(self.support, rows)] + self.offset


def fit_svm(gram: Floats, failed: Flags, rows: Indices, penalty: float) -> SupportVectorMachine:
    if failed[rows].all() or not failed[rows].any():
        return SupportVectorMachine(rows[:0], np.zeros(0), 1.0 if failed[rows].any() else -1.0)
    coefficients, scratch = np.zeros(len(rows)), np.empty((3, len(rows)))
    offset = _solve(gram, rows.astype(np.uint32), failed[rows], float(penalty), scratch, coefficients)
    used = coefficients != 0
    return SupportVectorMachine(rows[used], coefficients[used], offset)


@kernel
def _solve(
    gram: Floats, rows: np.ndarray, failed: Flags, penalty: float, scratch: Floats, coefficient: Floats
) -> float:
    """Sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin 2005).

    The unknowns are the signed coefficients y·alpha, and ``residual`` is y less the kernel sum.
    """
    size = len(rows)
    upper, residual, diagonal = scratch[0], scratch[1], scratch[2]
    for at in range(size):
        upper[at] = penalty if failed[at] else 0.0
        residual[at] = 1.0 if failed[at] else -1.0
        diagonal[at] = gram[rows[at], rows[at]]
    highest = lowest = 0.0
    for _ in range(200 * size + 10_000):
        up, highest = 0, -np.inf
        for at in range(size):
            if residual[at] > highest and coefficient[at] < upper[at]:
                up, highest = at, residual[at]
        up_row = gram[rows[up]]
        down, lowest, best, step = 0, np.inf, 0.0, 0.0
        for at in range(size):
            if coefficient[at] > upper[at] - penalty:
                lowest = min(lowest, residual[at])
                gap = highest - residual[at]
                curvature = max(diagonal[up] + diagonal[at] - 2 * up_row[rows[at]], 1e-12)
                if gap > 0 and gap * gap > best * curvature:
                    down, best, step = at, gap * gap / curvature, gap / curvature
        if highest - lowest < _TOLERANCE:
            break
        room_up, room_down = upper[up] - coefficient[up], coefficient[down] - (upper[down] - penalty)
        step = min(step, room_up, room_down)
        coefficient[up] = upper[up] if step == room_up else coefficient[up] + step
        coefficient[down] = upper[down] - penalty if step == room_down else coefficient[down] - step
        down_row = gram[rows[down]]
        for at in range(size):
            residual[at] -= step * (up_row[rows[at]] - down_row[rows[at]])
    return (highest + lowest) / 2
