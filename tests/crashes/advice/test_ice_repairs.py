"""Repairs of a real solver's runs, tried on that solver."""

import pytest
from study.test_ice_sheet import RANGES, ice_cap

import seatrial


def survives(run):
    try:
        ice_cap(**run)
    except ValueError:
        return False
    return True


@pytest.mark.slow
def test_repaired_ice_caps_survive_and_no_next_run_breaks_the_limit(tmp_path):
    seatrial.sweep(ice_cap, RANGES, runs=250, jobs=1, out=tmp_path / "runs")
    found = seatrial.analyze_crashes(tmp_path / "runs", next_runs=100)
    assert (found.next_runs["t_snow"] < found.next_runs["t_rain"]).all()
    repaired = seatrial.predict(found.model, tmp_path / "runs", changes=60).repaired
    assert len(repaired) == 60
    assert sum(not survives(run) for run in repaired[list(RANGES)].to_dict("records")) <= 3
