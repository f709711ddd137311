"""A rule like that of MeteoSwiss's probtest, written from its description."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

MEMBERS = 10
FACTOR = 5


def _statistics(fields: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([reduce(fields, axis=(-2, -1)) for reduce in (np.nanmean, np.nanmin, np.nanmax)])


def fails(reference: NDArray[np.float64], members: NDArray[np.float64], test: NDArray[np.float64]) -> bool:
    """Runs are (field, y, x). Reference and test are unperturbed, and the members set the tolerance."""
    usual = _statistics(reference)
    tolerance = np.max([abs(_statistics(member) - usual) for member in members], axis=0)
    return bool((abs(_statistics(test) - usual) > FACTOR * tolerance).any())
