"""The Gaussian process against scikit-learn's, which uses the same Laplace approximation."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

from seatrial.crashes.learners import gaussian_process
from seatrial.crashes.learners.gaussian_process import GaussianProcess, evidence_slope
from seatrial.crashes.learners.kernel_matrices import gaussian_kernel

RNG = np.random.default_rng(0)
X, FRESH = RNG.normal(size=(2, 200, 3))
FAILED = RNG.random(200) < expit(4 - 3 * X[:, 0] ** 2 - 3 * X[:, 1] ** 2)


def reference(amplitude, relevance, level):
    kernel = ConstantKernel(amplitude) * RBF(1 / relevance) + ConstantKernel(level, "fixed")
    return GaussianProcessClassifier(kernel, optimizer=None).fit(X, FAILED)


def test_the_mode_and_the_slope_of_the_evidence_agree():
    relevance = np.array([0.7, 0.4, 0.2])
    covariance = 5 * gaussian_kernel(X * relevance, X * relevance)
    latent, slope = evidence_slope(covariance, FAILED, np.zeros(200), newton_steps=20)
    theirs = reference(5, relevance, 10)
    _, gradient = theirs.log_marginal_likelihood(theirs.kernel_.theta, eval_gradient=True)
    _, by_setting = theirs.kernel_(X, eval_gradient=True)
    assert latent == pytest.approx(theirs.latent_mean_and_variance(X)[0], abs=1e-4)
    assert np.tensordot(slope, by_setting) == pytest.approx(gradient, abs=1e-4)


def test_the_reduced_basis_predicts_as_the_full_process_does(monkeypatch):
    relevance = np.array([0.7, 0.4, 0.2])
    monkeypatch.setattr(gaussian_process, "_learn_kernel", lambda x, failed: (relevance, 20))
    model = GaussianProcess.fit(X, FAILED, np.random.default_rng(0))
    expected = reference(20, relevance, 100).latent_mean_and_variance(FRESH)[0]
    assert len(model.centres) < 100
    assert expit(model.log_odds(FRESH)) == pytest.approx(expit(expected), abs=0.03)


def test_learning_the_kernel_raises_the_evidence_and_fades_an_idle_parameter():
    relevance, amplitude = gaussian_process._learn_kernel(X, FAILED)
    first, learned = reference(9, np.full(3, 6**-0.5), 10), reference(amplitude, relevance, 10)
    assert learned.log_marginal_likelihood() > first.log_marginal_likelihood() + 3
    assert relevance[2] < relevance[:2].min() / 3
