"""Changes that the time mean hides, and when a change starts."""

import numpy as np
import pytest
import xarray as xr
from climates import answer, climate
from scipy import stats

import seatrial


@pytest.mark.parametrize(
    ("change", "evidence"),
    [({"cycle": 4}, "cycle"), ({"cycle": -5}, "cycle"), ({"variability": 1.5}, "variability")],
)
def test_changes_that_keep_the_mean_are_found(change, evidence):
    results = [seatrial.compare(climate(seed), climate(100 + seed, **change)) for seed in range(10)]
    assert not any(results)
    assert sum(evidence in result.variables["tas"].evidence for result in results) >= 5


def test_a_flip_from_record_to_record_is_found_where_records_are_grouped():
    control, test = climate(1, months=96), climate(2, months=96)
    test["tas"] += xr.DataArray(2 * (-1.0) ** np.arange(96), dims="time")
    assert not seatrial.compare(control, test, period="all")


def test_the_same_values_in_another_order_are_not_identical():
    control = climate(1)
    result = seatrial.compare(control, control.copy(data={"tas": control["tas"].values[:, ::-1]}))
    assert (result.passed, result.findings.identical) == (False, False)


def test_identical_names_its_fields_and_period():
    result = seatrial.compare(climate(1, months=36), climate(1, months=36), period=2002)
    assert "identical in tas, over 12 records from 2002-01" in answer(result)


def test_runs_that_agree_in_their_last_year_alone_are_not_identical():
    control, test = climate(1, months=36), climate(1, months=36)
    assert "36 records" in answer(seatrial.compare(control, test))
    test["tas"][:, :24] += 50
    result = seatrial.compare(control, test)
    assert (result.passed, result.findings.identical, result.onset.record) == (False, False, 0)


def test_an_integer_field_that_differs_is_not_identical():
    control = climate(1).assign(count=lambda side: side["tas"].astype("i4"))
    assert seatrial.compare(control, control.assign(count=2 * control["count"])).at_fault == ["count"]


def test_the_source_of_a_change_comes_first():
    control, test = (climate(seed).assign(wind=climate(seed + 10)["tas"]) for seed in (1, 2))
    test["wind"][:, 4:] += 1
    test["tas"][:, 7:] += 20
    result = seatrial.compare(control, test, alpha=0.01)
    assert result.at_fault == ["wind", "tas"]
    assert result.to_dict()["onset"] == {
        "record": 4,
        "last_record": 4,
        "time": "2001-05-16",
        "fields": ["wind"],
    }
    assert "first shows at 2001-05-16, in wind" in answer(result)
    assert result.variables["tas"].history.deviations[7:] == pytest.approx(20, rel=0.05)


def test_records_are_counted_from_the_start_of_the_run():
    test = climate(2, months=24)
    test["tas"][:, 15:] += 3
    assert seatrial.compare(climate(1, months=24), test, alpha=0.01).onset.record == 15


def test_an_onset_among_many_records_is_a_group():
    test = climate(2, months=120)
    test["tas"][:, 52:] += 3
    onset = seatrial.compare(climate(1, months=120), test, period="all", alpha=0.01).onset
    assert (onset.record, onset.last_record) == (50, 54)


def test_an_onset_is_seldom_too_early():
    def onset(seed):
        test = climate(1000 + seed, members=8, shape=(4, 4))
        test["tas"][:, 9:] += 5
        return seatrial.compare(climate(seed, members=8, shape=(4, 4)), test).onset.record

    records = np.array([onset(seed) for seed in range(80)])
    assert records.max() == 9
    assert np.count_nonzero(records < 9) <= stats.binom(80, 0.05).ppf(0.999)


def test_a_pass_has_no_onset():
    assert seatrial.compare(climate(1), climate(2), alpha=0.002).to_dict()["onset"] is None


def test_a_baseline_keeps_the_records(tmp_path):
    control, test = climate(1), climate(2, cycle=4)
    result = seatrial.compare(seatrial.baseline(control, tmp_path), test)
    assert (result.passed, result.onset) == (False, seatrial.compare(control, test).onset)


def test_a_side_of_means_makes_a_pass_say_so():
    result = seatrial.compare(climate(1).mean("time"), climate(2, cycle=-5), alpha=0.002)
    assert "time means only" in answer(result)


@pytest.mark.slow
def test_the_verdict_is_uniform_with_records():
    found = seatrial.calibrate(climate(0, members=40, shape=(4, 6)), members=10, trials=1000).calibration
    assert stats.kstest(found.p_values, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("run", "build", "record", "source"),
    [
        ("round_off", "drag", 0, "u"),
        ("round_off", "stale", 4, None),
        ("two_weeks", "drag", 0, "u"),
        ("two_weeks", "stale", 5, None),
    ],
)
def test_bugs_of_a_real_atmosphere_start_when_they_did(data, run, build, record, source):
    onset = seatrial.compare(
        data / "speedy" / run / "control.nc", data / "speedy" / run / f"{build}.nc"
    ).onset
    assert onset.record == record
    assert source in (None, onset.fields[0])


@pytest.mark.parametrize("run", ["round_off", "two_weeks", "three_steps"])
def test_reordered_sums_of_a_real_atmosphere_pass(data, run):
    assert seatrial.compare(
        data / "speedy" / run / "control.nc", data / "speedy" / run / "reorder.nc", alpha=0.01
    )
