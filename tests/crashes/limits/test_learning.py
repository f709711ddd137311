"""Planted rules come back. pandas evaluates what is planted and what is printed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from seatrial import Space


def where(runs, texts):
    return np.any([runs.eval(text.replace("true", "True")) for text in texts], axis=0)


@pytest.mark.parametrize(
    "planted",
    [
        ["snow > rain"],
        ["dt * wind**0.5 / dx > 9"],
        ["dt * nu > dx**2"],
        ["dt * wind**0.5 / dx > 4 and nu < 20"],
        ["a + 2 * b - c > 1.8"],
        ["log(nu) + snow > 4.5"],
        ["rho > 1028.5"],
        ["a > 0.4 and a < 0.6"],
        ["a < 0.1", "a > 0.9"],
        ["dt > 60 and scheme == 'ppm'"],
        ["snow - rain > -1 and scheme != 'upwind'"],
        ["dt * levels > 3000 and tides == true"],
        ["dt * wind / dx > 50", "snow > rain", "nu < 1.5"],
        ["a > 0.6 and b > 0.6", "c < 0.3 and levels > 45", "wind > 24 and scheme == 'upwind'"],
    ],
    ids=" or ".join,
)
def test_a_planted_rule_is_found_in_its_own_shape(lab, planted):
    runs, fresh = lab.runs(500), lab.runs(4000, seed=1)
    found = [rule.text() for rule in lab.rules(runs, where(runs, planted))]

    def shapes(texts):
        return sorted(
            sorted(word for word in text.split() if not word[-1].isdigit() or "*" in word) for text in texts
        )

    assert shapes(found) == shapes(planted)
    truth, called = where(fresh, planted), where(fresh, found)
    assert (truth & called).sum() > 0.9 * (truth | called).sum()


@pytest.mark.parametrize("seed", range(3))
def test_odd_exponents_survive_linear_sampling_and_wrong_labels(lab, seed):
    runs = lab.runs(500, seed)
    score = runs.eval("dt**1.3 * wind**0.8 / levels**1.9")
    failed = (score > score.quantile(0.8)) ^ (np.random.default_rng([seed, 1]).random(500) < 0.02)
    ((law,),) = (rule.conditions for rule in lab.rules(runs, failed))
    exponents = {term.parameter.name: weight for term, weight in zip(law.terms, law.weights, strict=True)}
    assert law.is_power_law
    ratios = {name: 1.3 * exponent / exponents["dt"] for name, exponent in exponents.items()}
    assert ratios == pytest.approx({"dt": 1.3, "wind": 0.8, "levels": -1.9}, rel=0.15)


def test_a_law_that_holds_for_several_choices_is_given_for_each(lab):
    runs = lab.runs(500).assign(grid=np.resize(list("ABCDEFGH"), 500))
    found = lab.rules(runs, runs.eval("dt * wind > 600 and grid in ['A', 'C', 'F']"))
    assert sorted(rule.conditions[1].text() for rule in found) == [f"grid == '{one}'" for one in "ACF"]


def test_a_broad_faint_mechanism_does_not_hide_a_strong_one_within_it(lab):
    runs = lab.runs(20_000)[["scheme", "tides", "a"]]
    risk = 0.02 * runs["tides"] + 0.12 * runs.eval("tides and scheme == 'ppm'")
    (rule,) = lab.rules(runs, np.random.default_rng(1).random(20_000) < risk)
    assert rule.text() == "scheme == 'ppm' and tides == true"


@pytest.mark.parametrize("seed", range(3))
def test_the_replicates_of_an_unlucky_setting_get_no_rule_of_their_own(lab, seed):
    settings, groups = lab.runs(120, seed), np.repeat(np.arange(120), 6)
    failed = (settings["dt"] > 70).to_numpy() ^ (np.arange(120) < 5)
    (rule,) = lab.rules(settings.iloc[groups], failed[groups], groups=groups)
    assert [parameter.name for parameter in rule.parameters] == ["dt"]


def test_ties_on_a_grid_fall_on_the_right_side(lab):
    grid = pd.MultiIndex.from_product([np.arange(-3, 4) / 2] * 3, names=["snow", "rain", "idle"]).to_frame()
    for text in ("snow >= rain", "snow > rain"):
        assert [rule.text() for rule in lab.rules(grid, grid.eval(text))] == [text]


@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_other_units_change_only_the_bound(lab, unit):
    runs = lab.runs(400)
    failed = runs.eval("dt * wind / dx > 30")
    (rule,) = lab.rules(runs.assign(dt=runs["dt"] * unit), failed)
    left, bound = rule.text().split(" > ")
    assert (left, float(bound)) == ("dt * wind / dx", pytest.approx(30 * unit, rel=0.05, abs=0))


def test_a_zero_a_code_and_a_gap_do_not_hide_a_power_law(lab):
    runs = lab.runs(400)
    space = Space(tuple(replace(p, low=0, scale="linear") if p.name == "dx" else p for p in lab.space(runs)))
    runs.loc[0, "dx"] = 0
    failed = runs.eval("dt * wind > 30 * dx")
    runs.loc[1, "dt"], runs.loc[2, "wind"] = -999, np.nan
    (rule,) = lab.rules(runs, failed, space)
    assert rule.text() == "dt * wind > 30 * dx"  # and nothing is divided by zero


def test_failures_that_strike_anywhere_do_not_move_a_sharp_limit(lab):
    runs = lab.runs(600)
    (rule,) = lab.rules(runs, (runs["dt"] > 80) | (np.random.default_rng(1).random(600) < 0.2))
    assert rule.parameters[0].name == "dt"
    assert rule.conditions[0].bound == pytest.approx(80, abs=3)


def test_the_cost_of_a_crash_places_a_blurred_limit(lab):
    runs = lab.runs(6000)[["a", "b", "c"]]  # more than the search takes, so its sample favours failures
    failed = np.random.default_rng(1).logistic(size=6000) < 15 * (runs["a"] - 0.85)
    for cost in (1, 5, 30):
        (rule,) = lab.rules(runs, failed, cost_ratio=cost)
        assert rule.conditions[0].bound == pytest.approx(0.85 - np.log(cost) / 15, abs=0.03)
    (rule,) = lab.rules(runs, failed, catch=0.8)
    assert rule.holds(lab.columns(runs))[failed].mean() == pytest.approx(0.8, abs=0.06)
