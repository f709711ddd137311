"""Trees against brute force and scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

from seatrial.crashes.learners.tree_loops import grow, walk
from seatrial.crashes.learners.trees import BoostedTrees, ExtraTrees, Forest, _rule


def predictions(tree, x):
    links, numbers = tree
    feature, child = links.T[:2].astype(np.uint32, "C")
    return walk(np.ascontiguousarray(x, float), np.zeros(1, np.uint32), feature, child, *numbers.T.copy())


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_is_scikit_learns_tree(seed):
    rng = np.random.default_rng(seed)
    codes, weight = rng.integers(40, size=(4, 300), dtype=np.uint8), rng.uniform(1, 2, 300)
    target = np.sin(codes[0] / 6) * (codes[1] > 20) / 3 + rng.normal(size=300)
    tree = grow(codes, np.arange(300), weight * target, weight, _rule(depth=3, tries=4, lightest=25), seed)
    reference = DecisionTreeRegressor(max_depth=3, min_weight_fraction_leaf=25 / weight.sum())
    reference.fit(codes.T, target, weight)
    assert predictions(tree, codes.T) == pytest.approx(reference.predict(codes.T))


@pytest.mark.parametrize("seed", range(5))
def test_a_stump_with_a_ridge_is_the_best_of_all_cuts(seed):
    rng = np.random.default_rng(seed)
    codes, slope, weight = rng.integers(12, size=(3, 60), dtype=np.uint8), rng.normal(size=60), rng.random(60)

    def leaves(left):
        left_value, right_value = (slope[side].sum() / (weight[side].sum() + 2) for side in (left, ~left))
        return np.where(left, left_value, right_value)

    best = max((leaves(row <= cut) for row in codes for cut in np.unique(row)[:-1]), key=lambda v: v @ slope)
    tree = grow(codes, np.arange(60), slope, weight, _rule(depth=1, tries=3, lightest=1e-9, ridge=2), seed)
    assert predictions(tree, codes.T) == pytest.approx(best)


def risk(x):
    return np.where((x[:, 0] > 0.3) & (x[:, 1] < 0.2) | (x[:, 2] > 1.2), 0.9, 0.03)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Forest, ensemble.RandomForestClassifier(60, min_samples_leaf=3, random_state=0)),
        (ExtraTrees, ensemble.ExtraTreesClassifier(60, random_state=0)),
        (BoostedTrees, ensemble.GradientBoostingClassifier(random_state=0)),
    ],
)
def test_an_ensemble_is_as_near_the_true_risk_as_scikit_learns(ours, theirs):
    rng, errors = np.random.default_rng(0), []
    for _ in range(6):  # on one table, either may win by chance
        x, fresh = rng.normal(size=(500, 6)), rng.normal(size=(1000, 6))
        failed = rng.random(500) < risk(x)
        model = ours.fit(x, failed, rng)
        assert model.is_sound(6)
        both = expit(model.log_odds(fresh)), theirs.fit(x, failed).predict_proba(fresh)[:, 1]
        errors.append(np.mean((both - risk(fresh)) ** 2, axis=1))
    our_error, their_error = np.mean(errors, axis=0)
    assert our_error < 1.1 * their_error
