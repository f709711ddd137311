"""Only true causes are named, and on the side on which they act."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import seatrial
from seatrial import Parameter, Space
from seatrial.crashes.data.history import History
from seatrial.crashes.sensitivity.evidence import evidence_for
from seatrial.crashes.ties.possible import PossibleRuns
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


def test_the_evidence_for_an_idle_parameter_is_standard_normal_whatever_the_model_makes_of_it():
    def risk(_member, unit):
        return expit(8 * (unit[:, 0] - 0.7) + 3 * (unit[:, 1] - 0.5))

    predictor, rows, rng = SimpleNamespace(member_risk=risk), np.arange(150), np.random.default_rng(4)
    space, evidence = Space((Parameter("cause"), Parameter("idle"))), []
    for unit in rng.random((300, 150, 2)):
        history = History(unit, (unit[:, 0] > 0.7) ^ (rng.random(150) < 0.1), rows % 5, rows, unit[:0])
        evidence.append(
            [evidence_for(predictor, history, PossibleRuns(space, unit), rows, axis) for axis in (0, 1)]
        )
    cause, idle = np.transpose(evidence)
    assert cause.min() > 4 and abs(idle.mean()) < 0.2 and 0.85 < idle.std() < 1.15


@pytest.mark.slow
def test_bad_nodes_do_not_inherit_the_cause_of_another_mode():
    rng = np.random.default_rng(3)
    runs = pd.DataFrame(rng.random((300, 2)), columns=["dt", "idle"])
    runs["end"] = np.select([rng.random(300) < 0.12, runs["dt"] > 0.55], ["node", "unstable"], "ok")
    found = seatrial.analyze_crashes(runs, ["end == node", "end == unstable"], parameters="dt")
    assert not found.findings.modes["end == node"].skill.has_skill
    assert [limit.mode for limit in found.limits] == ["end == unstable"]
