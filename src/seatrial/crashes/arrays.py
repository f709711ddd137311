"""Array types and log-odds."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

_LEAST_PROBABILITY = 1e-9  # keeps log-odds finite


def bounded_logit(probability: Floats) -> Floats:
    return logit(np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def log_loss(log_odds: Floats, target: Floats | Flags) -> Floats:
    return np.logaddexp(0, log_odds) - target * log_odds


def base_log_odds(failed: Flags) -> float:
    """Half a run of each kind is added (Jeffreys's prior), so that a fold without failures has some."""
    return float(np.log((failed.sum() + 0.5) / ((~failed).sum() + 0.5)))
