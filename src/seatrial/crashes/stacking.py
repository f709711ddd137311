"""Weights for the learners, chosen on their out-of-fold log loss."""

from __future__ import annotations

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, base_log_odds, log_loss, sigmoid
from seatrial.crashes.learners.logistic import with_intercept


def fit_stack(log_odds: Floats, failed: Flags, prior: Floats) -> Floats:
    """Positive weights on the columns of ``log_odds``, then an intercept.

    The weights need not add up to one, so the same fit calibrates the probabilities. Gamma priors, whose
    modes are the shares of ``prior``, decide where the failures are too few to.
    """
    centre = log_odds.mean(axis=0)
    design = with_intercept(log_odds - centre)

    def loss(weights: Floats) -> float:
        if weights[:-1].min() <= 0:
            return np.inf
        penalty = prior.sum() * weights[:-1].sum() - prior @ np.log(weights[:-1])
        return float(log_loss(design @ weights, failed).sum() + penalty)

    weights = np.append(prior / prior.sum(), base_log_odds(failed))
    for _ in range(100):
        p = sigmoid(design @ weights)
        gradient = design.T @ (p - failed) + np.append(prior.sum() - prior / weights[:-1], 0)
        curvature = (design.T * (p * (1 - p))) @ design + np.diag(np.append(prior / weights[:-1] ** 2, 1e-6))
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < 1e-8:
            break
        before = loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights = weights - step
    return np.append(weights[:-1], weights[-1] - centre @ weights[:-1])
