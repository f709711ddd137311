"""Weights for the learners, chosen on their out-of-fold log loss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from seatrial.crashes.arrays import Flags, Floats, base_log_odds, bounded_logit, log_loss
from seatrial.crashes.learners.logistic import with_intercept
from seatrial.crashes.skill.ranking import auc

# In standard errors of the AUC: a learner is seated if it beats chance clearly, or the leader by a little.
_CLEARLY_BEATS_CHANCE = 3.5  # strict, since five learners try, on predictions that share their folds
_BEATS_LEADER = 0.5
# Imaginary runs for each unit of prior weight: they decide only where failures are few.
_MIXTURE_PRIOR_RUNS = 3
_CALIBRATION_PRIOR = 2.0  # holds the mixture's slope near 1, which is to trust it as it is
_EM_STEPS, _NEWTON_STEPS = 200, 100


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
        seated = _seated(log_odds, failed, int(prior.argmax()))
        weights, shares = np.zeros(len(prior) + 1), np.zeros(len(prior))
        weights[np.append(seated, True)] = _sum_weights(log_odds[:, seated], failed, prior[seated])
        shares[seated] = _mixture_shares(log_odds[:, seated], failed, _MIXTURE_PRIOR_RUNS * prior[seated])
        mixed = bounded_logit(expit(log_odds) @ shares)[:, None]
        return cls(weights, shares, _sum_weights(mixed, failed, np.array([_CALIBRATION_PRIOR])))

    def probability(self, log_odds: Floats) -> Floats:
        slope, intercept = self.calibration
        mixture = expit(slope * bounded_logit(expit(log_odds) @ self.shares) + intercept)
        return (expit(log_odds @ self.weights[:-1] + self.weights[-1]) + mixture) / 2

    @property
    def influence(self) -> Floats:
        """Each learner's share of the whole."""
        return (self.weights[:-1] / self.weights[:-1].sum() + self.shares) / 2


def _seated(log_odds: Floats, failed: Flags, leader: int) -> Flags:
    """Learners that clearly beat chance, or else beat the leader. The rest would only add noise."""
    error = np.sqrt(1 / (12 * len(failed) * failed.var()))  # of the AUC, by chance
    merit = np.array([auc(failed, column) - 0.5 for column in log_odds.T]) / error
    bar = min(merit[leader] + _BEATS_LEADER, _CLEARLY_BEATS_CHANCE)
    return (merit > bar) | (np.arange(len(merit)) == leader)


def _mixture_shares(log_odds: Floats, failed: Flags, prior: Floats) -> Floats:
    """Expectation-maximisation, with ``prior`` as each learner's count of imaginary runs."""
    likelihoods, shares = expit(np.where(failed[:, None], log_odds, -log_odds)), prior / prior.sum()
    for _ in range(_EM_STEPS):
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
    for _ in range(_NEWTON_STEPS):
        p = expit(design @ weights)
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
