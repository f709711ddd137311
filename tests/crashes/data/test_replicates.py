"""Replicates stay in one fold, however their rows are told apart."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import seatrial
from seatrial.crashes.data.preparation import split_runs
from seatrial.crashes.data.roles import Roles
from seatrial.crashes.skill.assessment import rank_sum_p

SETTING = np.repeat(np.arange(64), 4)
MEMBER = np.tile(np.arange(4), 64)
TOSS = (np.random.default_rng(0).random(64) < 0.3)[SETTING]
DESIGNS = {
    "sampled": np.random.default_rng(1).random((64, 5)),
    "rounded": np.random.default_rng(1).random((64, 5)).round(1),
    "one parameter": np.random.default_rng(1).random((64, 1)),
    "grid": np.array(list(product([0.1, 0.2, 0.3, 0.4], repeat=3))),
}
MARKS = {
    "a number": {"member": MEMBER + 1},
    "an unknown name": {"glied": MEMBER},
    "a perturbation": {"pertlim": np.random.default_rng(2).normal(0, 1e-14, len(SETTING))},
    "both": {"e": MEMBER, "pertlim": 1e-14 * (MEMBER + 1)},
}


def split(runs, failed, holdout=None):
    return split_runs(runs, failed, Roles(), holdout, is_study=False)


def repeated(design="sampled", **marks):
    return pd.DataFrame(DESIGNS[design][SETTING]).add_prefix("p").assign(**marks)


def are_whole(groups):
    return (pd.Series(groups).groupby(SETTING).nunique() == 1).all()


@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize("design", DESIGNS)
def test_the_replicates_of_a_setting_are_one_group(design, marks):
    groups = split(repeated(design, **MARKS[marks]), TOSS).runs.groups
    assert are_whole(groups) and len(set(groups)) >= 55


def test_perturbed_parameters_are_one_setting():
    runs = repeated() * np.random.default_rng(3).normal(1, 1e-6, (len(SETTING), 5))
    assert are_whole(split(runs, TOSS).runs.groups)


def test_a_few_runs_that_were_tried_again_are_found():
    runs = pd.DataFrame(np.random.default_rng(4).random((100, 4))).add_prefix("p")
    runs = pd.concat([runs, runs[:12]], ignore_index=True).assign(noise=np.random.default_rng(5).random(112))
    groups = split(runs, np.arange(112) % 100 < 20).runs.groups
    assert (groups[:12] == groups[100:]).all() and len(set(groups)) == 100


@pytest.mark.parametrize("digits", [1, 2, 8])
def test_independent_runs_are_not_grouped(digits):
    runs = pd.DataFrame(np.random.default_rng(6).random((400, 6)).round(digits)).add_prefix("p")
    found = split(runs, (runs["p0"] + runs["p1"] > 1.3).to_numpy())
    assert len(set(found.runs.groups)) >= (400 if digits > 1 else 60)


def test_a_toss_for_each_setting_is_no_skill_and_the_folds_are_given():
    found = seatrial.analyze_crashes(repeated(**MARKS["a perturbation"], member=MEMBER), TOSS)
    assert not found.has_skill and found.skill.auc < 0.7
    assert are_whole(found.findings.folds) and set(found.findings.folds) == {1, 2, 3, 4, 5}


def test_a_cause_that_varies_within_the_groups_still_shows():
    scores = MEMBER + np.random.default_rng(7).normal(size=len(MEMBER))
    assert rank_sum_p(MEMBER == 3, scores, SETTING) < 1e-6
    rng = np.random.default_rng(8)
    chance = [rank_sum_p(rng.random(len(MEMBER)) < 0.3, scores, SETTING) for _ in range(400)]
    assert 0.02 < np.mean(np.array(chance) < 0.05) < 0.08


def test_replicates_of_held_out_runs_do_not_train():
    runs = repeated(glied=MEMBER, test=(SETTING < 10) & (MEMBER == 0))
    assert not split(runs, TOSS, "test").runs.trains[SETTING < 10].any()


def test_columns_that_follow_each_other_make_no_replicates():
    rng = np.random.default_rng(9)
    runs = pd.DataFrame({"nx": rng.integers(20, 120, 150), "a": rng.random(150), "b": rng.random(150)})
    found = split(runs.assign(ny=2 * runs["nx"], dx=1 / runs["nx"]), rng.random(150) < 0.3)
    assert len(set(found.runs.groups)) == 150
