"""Stability limits: a run fails when all the conditions of any one mechanism hold.

A condition is a soft half-space, so a power law such as a CFL limit is one condition in log-scaled
parameters. With z the conditions' margins, the odds of failure are sum_mechanisms 1 / sum_conditions exp(-z).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, base_log_odds, bounded_logit
from seatrial.crashes.learners.exponential import clipped_exp
from seatrial.crashes.learners.logistic import INTERCEPT_PRECISION, with_intercept
from seatrial.runtime.jit import kernel

_NETWORKS = 5  # fits from different starts, averaged, since any one may miss a mechanism
_MECHANISMS, _CONDITIONS = 5, 4  # more than most models need; the prior silences the spare ones
_BATCH = 512
_STEPS, _MOST_BATCHES = 300, 25  # the steps grow with the root of the number of batches, up to this many
_RATE = 0.5
_WARM_UP = 0.5  # the share of the steps over which the weights' noise is turned on
_FIRST_MARGIN = 2  # the spread of the random first margins: wide, so that the conditions start apart
_FIRST_CURVATURE = 0.01  # for each run, until the running mean has measured it
_MEAN_RATE, _POWER_RATE = 0.1, 0.02  # of Adam's running means, and of the curvature's
_DECAY_PARTS = 3  # the rate falls to zero over the last of so many parts of the steps
_SETTLING_PARTS, _PRIOR_EVERY = 6, 5  # priors are learned once the weights mean something, every few steps
_OWN_EVIDENCE = 0.35  # the rest is pooled: a parameter that matters in one condition may matter in the others
_LEAST_VARIANCE = 1e-3  # of a prior, so that a silenced weight can return
_WIDEST_MARGIN = 18  # the odds' squares then stay within single precision


@dataclass(frozen=True)
class SharpLimits:
    """Fits first and doubts later, which finds mechanisms that only a few clean failures show."""

    weights: Floats  # (condition, mechanism, network, feature and intercept)

    @classmethod
    def fit(cls, x: Floats, failed: Flags, rng: np.random.Generator) -> Self:
        """Variational fits from several starts at once; each weight's prior variance is learned by EM."""
        runs, features = x.shape
        design, target = with_intercept(x).astype(np.float32), failed.astype(np.float32)
        shape = (_CONDITIONS, _MECHANISMS, _NETWORKS, features + 1)
        weights = rng.standard_normal(shape, np.float32) * np.float32(_FIRST_MARGIN / np.sqrt(features))
        weights[..., -1] += base_log_odds(failed)
        precision = np.ones(shape, np.float32)
        precision[..., -1] = INTERCEPT_PRECISION
        momentum, power = np.zeros_like(weights), np.zeros_like(weights)
        curvature = np.full((*shape[:-1], 1), runs * _FIRST_CURVATURE, np.float32)
        steps = int(_STEPS * np.clip(runs / _BATCH, 1, _MOST_BATCHES) ** 0.5)
        for step in range(steps):
            rows = rng.integers(runs, size=_BATCH) if runs > _BATCH else slice(None)
            batch = design[rows]
            variance = 1 / (curvature + precision)
            noise = min(1, (step + 1) / (_WARM_UP * steps + 1)) * rng.standard_normal(shape, np.float32)
            slopes = _loss_slopes(weights + np.sqrt(variance) * noise, batch, target[rows])
            scale = runs / len(batch)
            gradient = scale * (slopes @ batch).reshape(shape) + precision * weights
            curvature += _MEAN_RATE * (scale * np.vecdot(slopes, slopes).reshape(curvature.shape) - curvature)
            # Adam, with a rate that falls to zero.
            momentum += _MEAN_RATE * (gradient - momentum)
            power += max(_POWER_RATE, 1 / (step + 1)) * (gradient**2 - power)
            rate = _RATE * min(1, _DECAY_PARTS * (1 - step / steps))
            weights -= rate * momentum / (np.sqrt(power) + 1e-6)
            if step > steps // _SETTLING_PARTS and step % _PRIOR_EVERY == 0:
                size = (weights**2 + variance)[..., :-1]
                pooled = _OWN_EVIDENCE * size + (1 - _OWN_EVIDENCE) * size.mean(axis=(0, 1))
                precision[..., :-1] = 1 / (pooled + _LEAST_VARIANCE)
        return cls(weights.astype(np.float64))

    def log_odds(self, x: Floats) -> Floats:
        shortfalls = clipped_exp(_negative_margins(self.weights, with_intercept(x)), _WIDEST_MARGIN)
        odds = (1 / shortfalls.sum(axis=0)).sum(axis=0)
        return bounded_logit((odds / (1 + odds)).mean(axis=0))


def _negative_margins(weights: np.ndarray, design: np.ndarray) -> np.ndarray:
    """As (condition, mechanism, network, run)."""
    return (-weights.reshape(-1, design.shape[1]) @ design.T).reshape(*weights.shape[:-1], -1)


def _loss_slopes(weights: np.ndarray, design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The log loss's derivative by every margin, as (condition of any network, run)."""
    values = _negative_margins(weights, design)
    np.exp(values.clip(-_WIDEST_MARGIN, _WIDEST_MARGIN, out=values), out=values)
    _turn_into_slopes(values, target, np.empty((1 + weights.shape[1], len(design)), values.dtype))
    return values.reshape(-1, len(design))


@kernel
def _turn_into_slopes(shortfalls: np.ndarray, target: np.ndarray, scratch: np.ndarray) -> None:
    """Each exp(-margin) times its mechanism's odds², and times the loss's slope by the network's odds."""
    conditions, mechanisms, networks, runs = shortfalls.shape
    one, whole = np.float32(1), scratch[mechanisms]
    for network in range(networks):
        for run in range(runs):
            whole[run] = 0
        for mechanism in range(mechanisms):
            odds = scratch[mechanism]
            for run in range(runs):
                odds[run] = 0
            for condition in range(conditions):
                for run in range(runs):
                    odds[run] += shortfalls[condition, mechanism, network, run]
            for run in range(runs):
                odds[run] = one / odds[run]
                whole[run] += odds[run]
        for run in range(runs):
            whole[run] = one / (one + whole[run]) - target[run] / whole[run]
        for mechanism in range(mechanisms):
            odds = scratch[mechanism]
            for condition in range(conditions):
                for run in range(runs):
                    shortfalls[condition, mechanism, network, run] *= odds[run] * odds[run] * whole[run]
