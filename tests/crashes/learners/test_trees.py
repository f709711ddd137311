"""Trees against brute force and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

from seatrial.crashes.learners.tree_loops import Growth, grow, walk
from seatrial.crashes.learners.trees import BoostedTrees, ExtraTrees, Forest


def predictions(tree, x):
    links, numbers = tree
    feature, child = links.T[:2].astype(np.uint32, "C")
    cut = np.minimum(numbers[:, 0], 255).astype(np.uint8)
    return walk(np.ascontiguousarray(x.T), np.zeros(1, np.uint32), feature, child, cut, numbers[:, 1].copy())


@pytest.mark.parametrize(("runs", "distinct_cuts"), [(60, False), (2500, False), (2500, True)])
def test_small_and_deep_trees_give_the_leaves_that_a_plain_descent_reaches(runs, distinct_cuts):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(runs, 3))
    trees = Forest.fit(x, rng.random(runs) < 0.3, rng)
    if distinct_cuts:  # more than a byte can number
        trees = replace(trees, cut=trees.cut + rng.normal(0, 0.01, len(trees.cut)))
    on_cuts = rng.choice(trees.cut[np.isfinite(trees.cut)], (30, 3))
    points = np.vstack([x[:37], on_cuts, [[np.nan, np.inf, -np.inf]]])

    def leaf(node, point):
        while trees.child[node] != node:
            node = trees.child[node] + (point[trees.feature[node]] > trees.cut[node])
        return trees.value[node]

    expected = [trees.base + sum(leaf(root, point) for root in trees.roots) for point in points]
    assert expit(trees.log_odds(points)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_a_tree_is_scikit_learns_tree(seed):
    rng = np.random.default_rng(seed)
    codes, weight = rng.integers(40, size=(4, 300), dtype=np.uint8), rng.uniform(1, 2, 300)
    target = np.sin(codes[0] / 6) * (codes[1] > 20) / 3 + rng.normal(size=300)
    tree = grow(codes, np.arange(300), weight * target, weight, Growth(depth=3, tries=4, lightest=25.0), seed)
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
    tree = grow(codes, np.arange(60), slope, weight, Growth(depth=1, tries=3, lightest=1e-9, ridge=2.0), seed)
    assert predictions(tree, codes.T) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_stump_holds_the_means_of_its_two_sides(seed):
    rng = np.random.default_rng(seed)
    codes, target = rng.integers(10, 50, size=(1, 80), dtype=np.uint8), rng.normal(size=80)
    rule = Growth(depth=1, tries=1, lightest=1.0, at_random=True)
    tree = grow(codes, np.arange(80), target, np.ones(80), rule, seed)
    chance = np.random.RandomState(seed).random(2)[1]  # the first picks the feature
    left = codes[0] <= codes.min() + chance * np.ptp(codes)
    assert predictions(tree, codes.T) == pytest.approx(
        np.where(left, target[left].mean(), target[~left].mean())
    )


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
