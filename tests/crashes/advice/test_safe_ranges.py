"""What is said of the safe ranges is true of the function behind the runs, and of the runs themselves."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import seatrial
from seatrial.crashes.advice.risk_bound import Tally
from seatrial.space.designs import latin_hypercube


def inside(box, runs):
    return np.all([runs[name].between(r["low"], r["high"]) for name, r in box.ranges.items()], axis=0)


@pytest.mark.parametrize(("failures", "runs"), [(0, 60), (3, 80), (40, 41)])
def test_a_tally_agrees_with_scipys_exact_test(failures, runs):
    tally = Tally.of(np.ones(runs, bool), np.arange(runs) < failures, np.arange(runs))
    exact = stats.binomtest(failures, runs, alternative="less").proportion_ci(0.95)
    assert tally.bound == pytest.approx(exact.high)
    for risk in (0.001, 0.01, 0.03, 0.5):
        assert tally.contradict(risk) == (stats.binom.sf(failures - 1, runs, risk) < 0.15)


def test_replicates_are_no_further_evidence():
    once, often = (
        Tally.of(np.ones(50 * n, bool), np.repeat(np.arange(50) < 2, n), np.repeat(np.arange(50), n))
        for n in (1, 6)
    )
    assert once == often


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.slow
def test_the_bound_allows_for_failures_that_strike_anywhere(tmp_path):
    def risk(runs):
        return np.where(runs["x0"] * runs["x1"] > 0.5, 1, 0.03)

    rng = np.random.default_rng(0)
    runs, anywhere = (pd.DataFrame(latin_hypercube(n, 6, rng=rng)).add_prefix("x") for n in (100, 20_000))
    found = seatrial.analyze_crashes(runs, rng.random(100) < risk(runs), out=tmp_path)
    saved = seatrial.load_model(tmp_path).safe_ranges(0.1)
    for box in (found.safe_ranges, saved):
        assert risk(anywhere)[inside(box, anywhere)].mean() <= box.risk_bound < 0.3
    assert found.to_dict()["advice"]["safe_ranges"]["risk_bound"] == found.safe_ranges.risk_bound
    assert "means over the whole box" in " ".join(repr(found).split())


def test_one_run_with_a_term_switched_off_does_not_hide_its_cause():
    rng = np.random.default_rng(1)
    runs = pd.DataFrame(
        {"drag": rng.random(200), "idle": rng.random(200), "nu": 10 ** rng.uniform(-9, -3, 200)}
    )
    runs.loc[7, "nu"] = 0
    failed = (runs["nu"] < 3e-8) | (runs["drag"] > 0.92)
    found = seatrial.analyze_crashes(runs, failed)
    assert found.drivers[0] == "nu" and found.safe_ranges.ranges["nu"]["low"] > 2e-8
    assert failed[inside(found.safe_ranges, runs)].mean() < 0.02
    assert found.model.predict(runs[7:9], details=True)["outside_range"].tolist() == [True, False]


def test_a_risk_that_the_runs_contradict_is_not_given():
    """The smooth committee cannot see the narrow stripes in which a tenth of the runs fail."""
    runs = pd.DataFrame(np.random.default_rng(2).random((300, 2)), columns=["a", "b"])
    failed = (runs["a"] > 0.7) | (runs["b"] * 400 % 10 < 1)
    model = seatrial.fit_crashes(runs, failed, method="paper")
    assert model.safe_ranges(0.01) is None
    box = model.safe_ranges(0.15)
    held = failed[inside(box, runs)]
    assert stats.binomtest(held.sum(), len(held), box.risk, alternative="greater").pvalue > 0.1
    assert box.risk_bound > held.mean()


def test_held_out_runs_that_fail_inside_have_the_last_word():
    runs = pd.DataFrame(np.random.default_rng(3).random((240, 2)), columns=["a", "b"]).assign(
        late=np.arange(240) >= 160
    )
    failed = (runs["a"] > 0.7) | (runs["late"] & (runs["b"] < 0.3))
    found = seatrial.analyze_crashes(runs, failed, holdout="late", parameters="a", method="paper")
    seen = failed[runs["late"] & inside(found.safe_ranges, runs)].mean()
    assert (
        found.safe_ranges.risk == pytest.approx(seen, abs=0.02) and found.safe_ranges.risk_bound > seen > 0.2
    )
    assert "held-out runs fail more often" in repr(found)


def test_the_safe_end_of_a_range_is_kept_to_the_last_bit():
    rng = np.random.default_rng(4)
    runs = pd.DataFrame({"dt": np.repeat([0.1, 0.2, 0.4, 0.8], 40), "idle": rng.random(160)})
    failed = (runs["dt"] > 0.5) ^ (rng.random(160) < 0.04)
    assert seatrial.fit_crashes(runs, failed).safe_ranges(0.1).ranges["dt"]["low"] == 0.1
