"""A Gaussian process classifier whose kernel is scaled by each parameter's relevance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from seatrial.crashes.arrays import Flags, Floats, Indices, base_log_odds, sigmoid
from seatrial.crashes.learners.kernel_matrices import gaussian_kernel
from seatrial.crashes.learners.logistic import INTERCEPT_PRECISION, fit_logistic, with_intercept

_STEPS = 16
_LEVEL_VARIANCE = 10.0
_MOST_RUNS = 6000


@dataclass(frozen=True)
class GaussianProcess:
    relevance: Floats  # inverse length scales
    centres: Floats  # already scaled by them
    weights: Floats  # the intercept is last

    @classmethod
    def fit(cls, x: Floats, failed: Flags, rng: np.random.Generator) -> GaussianProcess:
        """The kernel is learned on a few hundred runs; thousands then fit a Nyström basis on those."""
        chosen = _balanced_sample(failed, int(np.clip(len(x) // 4, 300, 600)), rng)
        relevance, amplitude = _learn_kernel(x[chosen], failed[chosen])
        centres = x[chosen] * relevance
        # Pivoting keeps only the centres that add something, which for a smooth kernel are few.
        factor, order, rank, _ = lapack.dpstrf(
            gaussian_kernel(centres, centres), tol=0.01 / amplitude, lower=1
        )
        centres = centres[order[:rank] - 1]
        whitening = solve_triangular(factor[:rank, :rank], np.eye(rank), lower=True).T
        used = _balanced_sample(failed, _MOST_RUNS, rng)
        basis = with_intercept(gaussian_kernel(x[used] * relevance, centres) @ whitening)
        precision = np.append(np.full(rank, 1 / amplitude), INTERCEPT_PRECISION)
        weights = fit_logistic(basis, failed[used], precision, tolerance=0.05)
        weights[-1] += base_log_odds(failed) - base_log_odds(failed[used])
        return cls(relevance, centres, np.append(whitening @ weights[:-1], weights[-1]))

    def log_odds(self, x: Floats) -> Floats:
        return gaussian_kernel(x * self.relevance, self.centres) @ self.weights[:-1] + self.weights[-1]


def _balanced_sample(failed: Flags, size: int, rng: np.random.Generator) -> Indices:
    rare, common = sorted((np.flatnonzero(failed), np.flatnonzero(~failed)), key=len)
    rare = rng.permutation(rare)[: size // 2]
    return np.concatenate([rare, rng.permutation(common)[: size - len(rare)]])


def _learn_kernel(x: Floats, failed: Flags) -> tuple[Floats, float]:
    """Relevances and amplitude that raise the Laplace evidence, by sign-based steps (Rprop)."""
    logs = np.append(np.full(x.shape[1], -0.5 * np.log(2 * x.shape[1])), np.log(9.0))
    steps, last = np.full(len(logs), 0.3), np.zeros(len(logs))
    latent = np.full(len(x), base_log_odds(failed))
    for step in range(_STEPS):
        scaled = x * np.exp(logs[:-1])
        covariance = np.exp(logs[-1]) * gaussian_kernel(scaled, scaled)
        latent, slope = evidence_slope(covariance, failed, latent, newton_steps=1 if step else 4)
        slope *= covariance
        gradient = np.append(
            2 * (scaled * (slope @ scaled)).sum(0) - 2 * slope.sum(0) @ scaled**2, slope.sum()
        )
        # Priors: exponential on each relevance, log-normal on the amplitude.
        gradient -= np.append(2 * np.exp(logs[:-1]), (logs[-1] - np.log(30)) / 4)
        steps = np.minimum(steps * np.where(gradient * last < 0, 0.5, 1.2), 0.5)
        last = np.sign(gradient)
        logs = np.clip(logs + last * steps, -7, 8)
    return np.exp(logs[:-1]), float(np.exp(logs[-1]))


def evidence_slope(
    covariance: Floats, failed: Flags, latent: Floats, newton_steps: int
) -> tuple[Floats, Floats]:
    """The posterior mode, and the log evidence's derivative by each entry of the covariance.

    Rasmussen and Williams (2006), algorithms 3.1 and 5.1.
    """
    prior = covariance + _LEVEL_VARIANCE
    for _ in range(newton_steps):
        p = sigmoid(np.clip(latent, -15, 15))
        root = np.sqrt(p * (1 - p))
        factor = np.linalg.cholesky(np.eye(len(p)) + root[:, None] * prior * root).T
        pull = root**2 * latent + failed - p
        dual = pull - root * cho_solve((factor, False), root * (prior @ pull), check_finite=False)
        latent = prior @ dual
    inverse = lapack.dpotri(factor)[0]
    inverse += np.triu(inverse, 1).T
    # How the mode's own movement changes the log determinant.
    through_mode = -0.5 * (1 - inverse.diagonal()) * (1 - 2 * p)
    inverse *= root[:, None] * root
    through_mode -= inverse @ (prior @ through_mode)
    one_sided = np.outer(dual / 4 + through_mode / 2, dual)
    return latent, one_sided + one_sided.T - inverse / 2
