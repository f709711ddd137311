"""Array types and the logistic function."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

_LEAST_PROBABILITY = 1e-9  # keeps log-odds finite


def sigmoid(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.clip(log_odds, -60, 60)))


def logit(probability: Floats) -> Floats:
    bounded = np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.log(bounded / (1 - bounded))


def log_loss(log_odds: Floats, target: Floats | Flags) -> Floats:
    return np.logaddexp(0, log_odds) - target * log_odds


def base_log_odds(failed: Flags) -> float:
    """Half a run of each kind is added (Jeffreys's prior), so that a fold without failures has some."""
    return float(np.log((failed.sum() + 0.5) / ((~failed).sum() + 0.5)))
