"""Logistic regression, and its sparse form that learns how much each parameter matters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from seatrial.crashes.arrays import Flags, Floats, base_log_odds, log_loss

INTERCEPT_PRECISION = 0.01  # a standard deviation of 10 in log-odds: any failure rate is plausible
_ROUNDS = 25
# The squared scale of the Cauchy prior: it starts with small weights, and never pins them to zero.
_FIRST_SCALE, _LEAST_SCALE = 0.1, 1e-3
_MOST_NEWTON_STEPS, _MOST_HALVINGS = 50, 20


def newton_step(design: Floats, target: Floats | Flags, precision: Floats, weights: Floats) -> Floats:
    """Better weights under independent normal priors; the step is halved until the loss falls."""
    log_odds = design @ weights
    p = expit(log_odds)
    step = np.linalg.solve(_curvature(design, p, precision), design.T @ (target - p) - precision * weights)
    before = log_loss(log_odds, target).sum() + precision @ weights**2 / 2
    for _ in range(_MOST_HALVINGS):
        moved = weights + step
        if log_loss(design @ moved, target).sum() + precision @ moved**2 / 2 <= before:
            return moved
        step /= 2
    return weights


def _curvature(design: Floats, p: Floats, precision: Floats) -> Floats:
    weighted = design * np.sqrt(p * (1 - p))[:, None]
    return weighted.T @ weighted + np.diag(precision)


def fit_logistic(
    design: Floats, target: Floats | Flags, precision: Floats, tolerance: float = 1e-6
) -> Floats:
    weights = np.zeros(design.shape[1])
    for _ in range(_MOST_NEWTON_STEPS):
        previous, weights = weights, newton_step(design, target, precision, weights)
        if np.abs(weights - previous).max() < tolerance:
            break
    return weights


def with_intercept(x: Floats) -> Floats:
    return np.column_stack([x, np.ones(len(x))])


@dataclass(frozen=True)
class SparseLogistic:
    weights: Floats  # the intercept is last

    @classmethod
    def fit(cls, x: Floats, failed: Flags, rng: np.random.Generator) -> SparseLogistic:
        """Variational EM under a Cauchy prior whose scale is learned, so no penalty needs tuning."""
        design = with_intercept(x)
        weights = np.append(np.zeros(x.shape[1]), base_log_odds(failed))
        precision = np.append(np.ones(x.shape[1]), INTERCEPT_PRECISION)
        typical = _FIRST_SCALE
        for _ in range(_ROUNDS):
            weights = newton_step(design, failed, precision, weights)
            variance = np.linalg.inv(_curvature(design, expit(design @ weights), precision)).diagonal()
            precision[:-1] = 2 / (typical + (weights**2 + variance)[:-1])
            typical = max(1 / precision[:-1].mean(), _LEAST_SCALE)
        return cls(weights)

    def log_odds(self, x: Floats) -> Floats:
        return x @ self.weights[:-1] + self.weights[-1]
