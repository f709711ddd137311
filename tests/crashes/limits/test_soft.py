"""The soft model against its definition, minimised by SciPy."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from seatrial.crashes.limits.soft import Edge, Mechanism, fit_soft, promise_of_terms, soft_probability


def probability(w, x):
    corner = expit(w[0] * x[0] + w[1] * x[1] + w[2]) * expit(w[3] * x[2] + w[4]) * expit(w[5])
    threshold = expit(w[6] * x[3] + w[7]) * expit(w[8])
    return 1 - (1 - corner) * (1 - threshold) * (1 - expit(w[9]))


TRUE = np.array([3, 2, -1, -4, 1, 3, 5, -6, 2, -3.5])
X = np.vstack([np.random.default_rng(0).normal(size=(5, 1500)), np.ones(1500)])
FAILED = np.random.default_rng(1).random(1500) < probability(TRUE, X)
THRESHOLD = Mechanism((Edge((3,), np.array([2.0, -2])),))
SECOND_EDGE = Edge((2,), np.array([-2.0, 0]))


def test_the_fit_reaches_the_posterior_mode():
    means, deviations = (
        np.array([0, 0, 0, 0, 0, 4, 0, 0, 4, -5]),
        [60, 60, 200, 60, 200, 2.5, 60, 200, 2.5, 2.5],
    )

    def loss(w):
        return (((w - means) / deviations) ** 2).sum() / 2 - stats.bernoulli.logpmf(
            FAILED, probability(w, X)
        ).sum()

    reference = optimize.minimize(loss, TRUE)
    fit = fit_soft((Mechanism((Edge((0, 1), np.array([1.0, 1, 0])), SECOND_EDGE)), THRESHOLD), -3, X, FAILED)
    assert fit.loss == pytest.approx(reference.fun, abs=0.1)
    assert soft_probability(fit, X) == pytest.approx(probability(reference.x, X), abs=0.03)


def test_the_score_test_names_the_missing_term():
    fit = fit_soft((Mechanism((Edge((0,), np.array([1.0, 0])), SECOND_EDGE)), THRESHOLD), -3, X, FAILED)
    weights, promise = promise_of_terms(fit, 0, fit.mechanisms[0].edges[0], X, FAILED)
    assert weights[1] > 0
    assert promise[1] > 30 > 5 > promise[4]
