"""Only true causes are named, and on the side on which they act."""

import numpy as np
import pandas as pd
import pytest

import seatrial
from seatrial.report.crashes.labels import risky_side


def side(found, name):
    return risky_side(found.findings.causes, name)


@pytest.mark.slow
def test_effects_that_turn_are_described_where_they_are():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(
        {
            "scheme": rng.integers(1, 4, 500),
            "nlev": rng.choice([20, 40, 60], 500),
            "bump": rng.random(500),
            "valley": rng.random(500),
            "idle": rng.random(500),
        }
    )
    causes = [
        runs["scheme"] == 2,
        runs["nlev"] == 40,
        runs["bump"].between(0.4, 0.65),
        abs(runs["valley"] - 0.5) > 0.33,
    ]
    found = seatrial.analyze_crashes(runs, sum(causes) >= 2)
    assert set(found.drivers) == {"scheme", "nlev", "bump", "valley"}
    assert (side(found, "scheme"), side(found, "valley")) == ("2", "both ends")
    for name, within in (("bump", (0.35, 0.7)), ("nlev", (21, 59))):
        ((low, high),) = found.findings.causes.effects[name].risky
        assert within[0] < low <= high < within[1]


def test_the_runs_overrule_a_committee_that_smooths_a_peak_away():
    rng = np.random.default_rng(1)
    runs = pd.DataFrame({"nlev": rng.choice([10, 20, 30, 40], 300), "idle": rng.random(300)})
    failed = rng.random(300) < runs["nlev"].map({10: 0.02, 20: 0.1, 30: 0.8, 40: 0.4})
    found = seatrial.analyze_crashes(runs, failed, method="paper", kernel="linear")
    assert side(found, "nlev") == "30"


@pytest.mark.slow
def test_a_mode_is_not_blamed_on_what_lets_runs_get_that_far():
    runs = pd.DataFrame(np.random.default_rng(2).random((250, 3)), columns=["gate", "dt", "idle"])
    runs["end"] = np.select([runs["gate"] > 0.7, runs["dt"] > 0.7], ["refused", "unstable"], "ok")
    modes = seatrial.analyze_crashes(
        runs, ["end == refused", "end == unstable"], parameters=["gate", "dt"]
    ).findings.modes
    assert [mode.causes.drivers for mode in modes.values()] == [["gate"], ["dt"]]


@pytest.mark.slow
def test_idle_parameters_are_seldom_named():
    idle = named = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        runs = pd.DataFrame(rng.random((120, 12))).add_prefix("p")
        drivers = set(seatrial.analyze_crashes(runs, (runs["p0"] > 0.75) ^ (rng.random(120) < 0.1)).drivers)
        idle, named = idle + bool(drivers - {"p0"}), named + ("p0" in drivers)
    assert idle <= 1 and named == 10
