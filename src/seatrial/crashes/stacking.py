"""Weights for the learners, chosen on their out-of-fold log loss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, base_log_odds, log_loss, logit, sigmoid
from seatrial.crashes.learners.logistic import with_intercept


@dataclass(frozen=True)
class Blend:
    """Half a weighted sum of the learners' log-odds, and half a mixture of their probabilities.

    The sum is sharp where the learners agree. The mixture keeps the doubt of one that sees a rare cause.
    """

    weights: Floats  # of the sum; the intercept is last
    shares: Floats  # of the mixture
    calibration: Floats  # the slope and intercept of the mixture's log-odds

    @classmethod
    def fit(cls, log_odds: Floats, failed: Flags, prior: Floats) -> Blend:
        shares = _mixture_shares(log_odds, failed, 3 * prior)
        mixed = logit(sigmoid(log_odds) @ shares)[:, None]
        return cls(
            _sum_weights(log_odds, failed, prior), shares, _sum_weights(mixed, failed, np.array([2.0]))
        )

    def probability(self, log_odds: Floats) -> Floats:
        slope, intercept = self.calibration
        mixture = sigmoid(slope * logit(sigmoid(log_odds) @ self.shares) + intercept)
        return (sigmoid(log_odds @ self.weights[:-1] + self.weights[-1]) + mixture) / 2

    @property
    def influence(self) -> Floats:
        """Each learner's share of the whole."""
        return (self.weights[:-1] / self.weights[:-1].sum() + self.shares) / 2


def _mixture_shares(log_odds: Floats, failed: Flags, prior: Floats) -> Floats:
    """Expectation-maximisation, with ``prior`` as each learner's count of imaginary runs."""
    likelihoods, shares = sigmoid(np.where(failed[:, None], log_odds, -log_odds)), prior / prior.sum()
    for _ in range(200):
        counts = shares * (1 / (likelihoods @ shares) @ likelihoods) + prior
        shares = counts / counts.sum()
    return shares


def _sum_weights(log_odds: Floats, failed: Flags, prior: Floats) -> Floats:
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
