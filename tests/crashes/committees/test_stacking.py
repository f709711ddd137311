"""The learners' weights against SciPy's optimisers and a known risk."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, softmax

from seatrial.crashes.committees import mixed
from seatrial.crashes.committees.predictor import Sample
from seatrial.crashes.committees.stacking import Blend, _mixture_shares, _sum_weights

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(-2, 2, 3000)
FAILED = RNG.random(3000) < expit(TRUTH)
# A noisy learner, one that is right but twice too sure, and one that knows nothing.
OPINIONS = np.column_stack([TRUTH + RNG.normal(0, 2, 3000), 2 * TRUTH, RNG.normal(-2, 1, 3000)])
PRIOR = np.array([0.7, 0.2, 0.1])


def test_the_sums_weights_are_the_posterior_mode():
    opinions, failed = OPINIONS[:200], FAILED[:200]

    def loss(w):
        likelihood = stats.bernoulli.logpmf(failed, expit(opinions @ w[:3] + w[3])).sum()
        return -likelihood - stats.gamma.logpdf(w[:3], 1 + PRIOR, scale=1 / PRIOR.sum()).sum()

    reference = optimize.minimize(loss, [0.2, 0.2, 0.2, 0], bounds=[(1e-6, 2)] * 3 + [(-3, 3)], tol=1e-12)
    assert _sum_weights(opinions, failed, PRIOR) == pytest.approx(reference.x, abs=1e-3)


def test_the_mixtures_shares_are_the_posterior_mode():
    def loss(free):
        shares = softmax(np.append(free, 0))
        likelihood = stats.bernoulli.logpmf(FAILED, expit(OPINIONS) @ shares).sum()
        return -likelihood - stats.dirichlet.logpdf(shares, 1 + PRIOR)

    reference = softmax(np.append(optimize.minimize(loss, [0, 0]).x, 0))
    assert _mixture_shares(OPINIONS, FAILED, PRIOR) == pytest.approx(reference, abs=2e-3)


def test_the_blend_recovers_the_true_risk_and_seats_no_idle_learner():
    blend = Blend.fit(OPINIONS, FAILED, PRIOR)
    assert np.abs(blend.probability(OPINIONS) - expit(TRUTH)).mean() < 0.025
    assert blend.influence[1] > 0.7
    assert blend.influence[2] == 0


def test_no_runs_own_outcome_reaches_its_nested_prediction(monkeypatch):
    x = np.random.default_rng(0).random((80, 3))
    failed, folds = x[:, 0] + x[:, 1] > 1.2, np.arange(80) % 5
    monkeypatch.setattr(mixed, "assign_folds", lambda *_: folds)

    def unseen(outcomes):
        sample = Sample(x, outcomes, np.arange(80))
        return mixed.train_mixed(sample, np.random.default_rng(0), nested=True).unseen.mean

    before, after = unseen(failed), unseen(failed ^ (folds == 2))
    assert (before == after)[folds == 2].all()
    assert (before != after)[folds != 2].all()
