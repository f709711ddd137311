"""Array types and the logistic function."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def sigmoid(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -60, 60)))


def logit(probability: Floats) -> Floats:
    bounded = np.clip(probability, 1e-9, 1 - 1e-9)
    return np.log(bounded / (1 - bounded))


def log_loss(log_odds: Floats, target: Floats | Flags) -> Floats:
    return np.logaddexp(0, log_odds) - target * log_odds


def base_log_odds(failed: Flags) -> float:
    return float(np.log((failed.sum() + 0.5) / ((~failed).sum() + 0.5)))
