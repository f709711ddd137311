"""The learner of soft limits against its formula, finite differences and a known risk."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from seatrial.crashes.learners.limits import SharpLimits, _loss_slopes
from seatrial.crashes.learners.logistic import with_intercept

RNG = np.random.default_rng(0)
WEIGHTS, X = RNG.normal(size=(2, 3, 2, 4)), RNG.normal(size=(30, 3))
FAILED = RNG.random(30) < 0.4


def probability(network, run):
    margins = network @ np.append(run, 1)
    odds = sum(1 / sum(np.exp(-margin) for margin in mechanism) for mechanism in margins.T)
    return odds / (1 + odds)


def test_the_prediction_is_the_mean_of_the_networks():
    expected = [np.mean([probability(WEIGHTS[:, :, one], run) for one in range(2)]) for run in X]
    assert expit(SharpLimits(WEIGHTS).log_odds(X)) == pytest.approx(expected)


def test_the_slopes_are_those_of_the_log_loss():
    def loss(flat):
        networks = np.moveaxis(flat.reshape(WEIGHTS.shape), 2, 0)
        return sum(
            log_loss(FAILED, [probability(one, run) for run in X], normalize=False) for one in networks
        )

    design = with_intercept(X)
    gradient = _loss_slopes(WEIGHTS, design, FAILED) @ design
    assert gradient.ravel() == pytest.approx(approx_fprime(WEIGHTS.ravel(), loss), abs=1e-4)


@pytest.mark.parametrize("runs", [400, 2000])  # all at once, and in batches
def test_two_mechanisms_are_learned(runs):
    def fails(x):
        return (x[:, 0] + x[:, 1] / 2 > 0.8) & (x[:, 2] < 0.3) | (x[:, 3] - x[:, 4] > 2)

    rng = np.random.default_rng(1)
    x, fresh = rng.normal(size=(runs, 10)), rng.normal(size=(3000, 10))
    p = expit(SharpLimits.fit(x, fails(x), rng).log_odds(fresh))
    assert roc_auc_score(fails(fresh), p) > 0.99
    assert p.mean() == pytest.approx(fails(fresh).mean(), abs=0.02)
