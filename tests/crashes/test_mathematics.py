"""The parts of the analysis against theory, SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from seatrial.crashes.data.dependence import find_dependence
from seatrial.crashes.data.folds import assign_folds, setting_ids
from seatrial.crashes.learners.logistic import fit_logistic, with_intercept
from seatrial.crashes.learners.svm import SvmSettings, fit_svm
from seatrial.crashes.sensitivity.expansion import fit_expansion
from seatrial.crashes.sensitivity.sobol import sample_indices
from seatrial.crashes.skill.assessment import measure_skill
from seatrial.crashes.skill.ranking import ThresholdCurve, auc
from seatrial.intervals import wilson_interval
from seatrial.space.designs import latin_hypercube, sobol


def noisy_classes(runs=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((runs, 4))
    return x, x[:, 0] + x[:, 1] + 0.2 * rng.normal(size=runs) > 1.3


def test_sampled_indices_match_the_ishigami_function():
    def ishigami(unit):
        x, y, z = (np.pi * (2 * unit - 1)).T
        return (np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x))[None]

    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
    variance = first + second + joint
    found = sample_indices(ishigami, sobol(4096, 6), interacting=3)
    assert found.main[0] == pytest.approx(np.array([first, second, 0]) / variance, abs=0.015)
    assert found.total[0] == pytest.approx(np.array([first + joint, second, joint]) / variance, abs=0.015)
    assert found.interactions[0, 2][0] == pytest.approx(joint / variance, abs=0.015)


def test_sampled_indices_match_sobols_g_function():
    a = np.array([0, 1, 4.5, 9, 99, 99])
    parts = 1 / (3 * (1 + a) ** 2)
    variance = np.prod(1 + parts) - 1

    def g(unit):
        return np.prod((np.abs(4 * unit - 2) + a) / (1 + a), axis=1)[None]

    found = sample_indices(g, sobol(4096, 12), groups=[[0, 1]])
    group = np.prod(1 + parts[:2]) - 1
    assert found.main[0] == pytest.approx(np.append(parts, group) / variance, abs=0.015)
    assert found.total[0, :6] == pytest.approx(parts * (variance + 1) / (1 + parts) / variance, abs=0.015)


def test_the_expansion_recovers_a_polynomial_and_its_variance():
    unit = latin_hypercube(2000, 3)
    x, y, z = unit.T
    expansion = fit_expansion(unit, (2 + 3 * x**2 + 8 * x * y * z)[None], order=3)
    plain = {term: value for term, value in expansion.plain_polynomial().items() if abs(value) > 1e-8}
    assert plain == pytest.approx({(): 2, ((0, 2),): 3, ((0, 1), (1, 1), (2, 1)): 8})
    assert expansion.adjusted_r2[0] == pytest.approx(1)
    # 8xyz is the product of three factors 1 + P1, and P1 has variance 1/3.
    of_x = 2.5**2 / 3 + 0.5**2 / 5
    variance = of_x + 2 / 3 + 3 / 9 + 1 / 27
    indices = expansion.indices()
    assert indices.main[0] == pytest.approx(np.array([of_x, 1 / 3, 1 / 3]) / variance)
    assert indices.interactions[0, 1, 2][0] == pytest.approx(1 / 27 / variance)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("gaussian", "rbf"), ("linear", "linear"), ("cubic", "poly"), ("tanh", "sigmoid")]
)
def test_svms_decide_as_libsvm_does(ours, theirs):
    x, failed = noisy_classes()
    gram, rows = SvmSettings(ours, 3, 0.3).matrix(x, x), np.arange(len(x))
    decisions = fit_svm(gram, failed, rows[:150], 3).decision(gram, rows[150:])
    reference = SVC(kernel=theirs, C=3, gamma=0.3).fit(x[:150], failed[:150]).decision_function(x[150:])
    assert decisions == pytest.approx(reference, abs=0.02)


def test_logistic_regression_agrees_with_scikit_learn():
    x, failed = noisy_classes()
    reference = LogisticRegression(tol=1e-10).fit(x, failed)
    weights = fit_logistic(with_intercept(x), failed, np.array([1, 1, 1, 1, 0.0]))
    assert weights == pytest.approx([*reference.coef_[0], *reference.intercept_], abs=1e-4)


def test_scores_agree_with_scikit_learn_under_ties():
    x, failed = noisy_classes()
    scores = x[:, 0].round(1)
    assert auc(failed, scores) == pytest.approx(metrics.roc_auc_score(failed, scores))
    precision = metrics.average_precision_score(failed, scores)
    assert ThresholdCurve.of(failed, scores).average_precision == pytest.approx(precision)


def test_the_auc_interval_covers_the_true_area():
    rng, failed = np.random.default_rng(0), np.arange(300) < 40
    true, covered = stats.norm.cdf(1.5 / np.sqrt(2)), []
    for _ in range(400):
        p = stats.norm.cdf(rng.normal(size=300) + 1.5 * failed - 1)
        low, high = measure_skill(failed, p, np.arange(300), 0).auc_interval
        covered.append(low <= true <= high)
    assert 0.91 < np.mean(covered) < 0.99


def test_wilsons_interval_agrees_with_scipy():
    reference = stats.binomtest(7, 120).proportion_ci(method="wilson")
    assert wilson_interval(7 / 120, 120) == pytest.approx(tuple(reference))


def test_repeated_rows_share_a_fold_and_failures_are_dealt_evenly():
    x, failed = noisy_classes()
    fold = assign_folds(np.tile(failed, 2), setting_ids(np.tile(x, (2, 1))), 5, np.random.default_rng(0))
    assert (fold[:200] == fold[200:]).all()
    assert np.ptp(np.bincount(fold[:200], failed)) <= 1


def test_a_screened_design_is_found_dependent():
    unit = latin_hypercube(600, 5)
    assert find_dependence(unit) is None
    link = find_dependence(unit[unit[:, 1] + unit[:, 3] < 1.1])
    assert (link.first, link.second) == (1, 3)
