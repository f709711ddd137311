"""A Gaussian process classifier whose kernel is scaled by each parameter's relevance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular
from scipy.special import expit

from seatrial.crashes.arrays import Flags, Floats, base_log_odds
from seatrial.crashes.learners.exponential import clipped_exp
from seatrial.crashes.learners.kernel_matrices import gaussian_exponent, gaussian_kernel
from seatrial.crashes.learners.logistic import INTERCEPT_PRECISION, fit_logistic, with_intercept
from seatrial.crashes.learners.sampling import balanced_sample
from seatrial.runtime.jit import kernel

# Learning the kernel takes the cube of its runs, so it gets a quarter of them, within these limits.
_KERNEL_RUNS = (300, 600)
_MOST_RUNS = 6000  # for the weights, which more runs would hardly move
_UNEXPLAINED_VARIANCE = 0.01  # in log-odds squared: a centre that adds less is dropped
_WEIGHT_TOLERANCE = 0.05  # far below the weights' own uncertainty
_LEVEL_VARIANCE = 10.0  # of the constant term, which takes up the failure rate
_FARTHEST = 500  # an exponent at which a centre has no say, and nothing underflows yet
_SUREST = 15  # log-odds, beyond which a run's curvature would vanish
# Priors. An exponential one on each relevance lets idle parameters fade. The amplitude's is log-normal, and
# high, because crashes are nearly deterministic.
_RELEVANCE_RATE = 2
_FIRST_AMPLITUDE, _TYPICAL_AMPLITUDE, _LOG_AMPLITUDE_VARIANCE = 9.0, 30, 4
# Rprop in the logarithms, with its customary factors (Riedmiller and Braun 1993).
_STEPS = 16
_FIRST_STEP, _LONGEST_STEP, _SHRINK, _GROW = 0.3, 0.5, 0.5, 1.2
_LOG_LIMITS = (-7, 8)


@dataclass(frozen=True)
class GaussianProcess:
    relevance: Floats  # inverse length scales
    centres: Floats  # already scaled by them
    weights: Floats  # the intercept is last

    @classmethod
    def fit(cls, x: Floats, failed: Flags, rng: np.random.Generator) -> GaussianProcess:
        """The kernel is learned on a few hundred runs; thousands then fit a Nyström basis on those."""
        chosen = balanced_sample(failed, int(np.clip(len(x) // 4, *_KERNEL_RUNS)), rng)
        relevance, amplitude = _learn_kernel(x[chosen], failed[chosen])
        centres = x[chosen] * relevance
        # Pivoting keeps only the centres that add something, which for a smooth kernel are few.
        factor, order, rank, _ = lapack.dpstrf(
            gaussian_kernel(centres, centres), tol=_UNEXPLAINED_VARIANCE / amplitude, lower=1
        )
        centres = centres[order[:rank] - 1]
        whitening = solve_triangular(factor[:rank, :rank], np.eye(rank), lower=True).T
        used = balanced_sample(failed, _MOST_RUNS, rng)
        basis = with_intercept(gaussian_kernel(x[used] * relevance, centres) @ whitening)
        precision = np.append(np.full(rank, 1 / amplitude), INTERCEPT_PRECISION)
        weights = fit_logistic(basis, failed[used], precision, tolerance=_WEIGHT_TOLERANCE)
        weights[-1] += base_log_odds(failed) - base_log_odds(failed[used])
        return cls(relevance, centres, np.append(whitening @ weights[:-1], weights[-1]))

    def log_odds(self, x: Floats) -> Floats:
        nearness = clipped_exp(gaussian_exponent(x * self.relevance, self.centres), _FARTHEST)
        return nearness @ self.weights[:-1] + self.weights[-1]


def _learn_kernel(x: Floats, failed: Flags) -> tuple[Floats, float]:
    """Relevances and amplitude that raise the Laplace evidence, by sign-based steps (Rprop)."""
    logs = np.append(np.full(x.shape[1], -0.5 * np.log(2 * x.shape[1])), np.log(_FIRST_AMPLITUDE))
    steps, last = np.full(len(logs), _FIRST_STEP), np.zeros(len(logs))
    latent = np.full(len(x), base_log_odds(failed))
    for step in range(_STEPS):
        scaled = x * np.exp(logs[:-1])
        covariance = clipped_exp(gaussian_exponent(scaled, scaled), _FARTHEST)
        covariance *= np.exp(logs[-1])
        latent, slope = evidence_slope(covariance, failed, latent, newton_steps=1 if step else 4)
        slope *= covariance
        gradient = np.append(
            2 * (scaled * (slope @ scaled)).sum(0) - 2 * slope.sum(0) @ scaled**2, slope.sum()
        )
        amplitude_prior = (logs[-1] - np.log(_TYPICAL_AMPLITUDE)) / _LOG_AMPLITUDE_VARIANCE
        gradient -= np.append(_RELEVANCE_RATE * np.exp(logs[:-1]), amplitude_prior)
        steps = np.minimum(steps * np.where(gradient * last < 0, _SHRINK, _GROW), _LONGEST_STEP)
        last = np.sign(gradient)
        logs = np.clip(logs + last * steps, *_LOG_LIMITS)
    return np.exp(logs[:-1]), float(np.exp(logs[-1]))


def evidence_slope(
    covariance: Floats, failed: Flags, latent: Floats, newton_steps: int
) -> tuple[Floats, Floats]:
    """The posterior mode, and the log evidence's derivative by each entry of the covariance.

    Rasmussen and Williams (2006), algorithms 3.1 and 5.1.
    """
    prior, lower = covariance + _LEVEL_VARIANCE, np.empty(covariance.shape, order="F")
    for _ in range(newton_steps):
        p = expit(np.clip(latent, -_SUREST, _SUREST))
        root = np.sqrt(p * (1 - p))
        _identity_plus_scaled(prior, root, lower.T)
        factor = np.asfortranarray(lapack.dpotrf(lower, lower=1, overwrite_a=1)[0].T)
        pull = root**2 * latent + failed - p
        dual = pull - root * cho_solve((factor, False), root * (prior @ pull), check_finite=False)
        latent = prior @ dual
    inverse = lapack.dpotri(factor, overwrite_c=1)[0]
    # How the mode's own movement changes the log determinant.
    through_mode = -0.5 * (1 - inverse.diagonal()) * (1 - 2 * p)
    _scale_and_mirror(inverse.T, root)
    through_mode -= inverse @ (prior @ through_mode)
    _turn_into_slope(inverse.T, dual / 4 + through_mode / 2, dual)
    return latent, inverse.T


# In NumPy, the temporary matrices of these three took longer than the factorisation.
@kernel
def _identity_plus_scaled(matrix: Floats, scale: Floats, result: Floats) -> None:
    """The lower triangle of I + diag(scale) matrix diag(scale), transposed as LAPACK likes it."""
    for column in range(len(scale)):
        for row in range(column, len(scale)):
            result[column, row] = scale[row] * matrix[row, column] * scale[column]
        result[column, column] += 1


@kernel
def _scale_and_mirror(lower: Floats, scale: Floats) -> None:
    for row in range(len(scale)):
        for column in range(row + 1):
            lower[row, column] = lower[column, row] = lower[row, column] * (scale[row] * scale[column])


@kernel
def _turn_into_slope(inverse: Floats, left: Floats, right: Floats) -> None:
    for row in range(len(left)):
        for column in range(len(left)):
            both = left[row] * right[column] + left[column] * right[row]
            inverse[row, column] = both - inverse[row, column] / 2
