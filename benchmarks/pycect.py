"""The rule of NCAR's PyCECT, with its settings for MPAS-Atmosphere, written from its description."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

COMPONENTS = 26
SIGMAS = 2
FAILING_RUNS = 2  # of three, in which a component lies outside
FAILING_COMPONENTS = 3


def fails(control: NDArray[np.float64], test: NDArray[np.float64], sigmas: float = SIGMAS) -> bool:
    """From global means as (member, field), in the principal components of the standardised control."""
    mean, deviation = control.mean(axis=0), control.std(axis=0, ddof=1)
    before, after = (control - mean) / deviation, (test - mean) / deviation
    axes = np.linalg.svd(before, full_matrices=False).Vh[:COMPONENTS].T
    is_outside = np.abs(after @ axes) > sigmas * (before @ axes).std(axis=0, ddof=1)
    return np.count_nonzero(is_outside.sum(axis=0) >= FAILING_RUNS) >= FAILING_COMPONENTS
