"""What is a blow-up, and what is data."""

import numpy as np
import pytest
import xarray as xr
from climates import answer, climate, of_members
from scipy import stats

import seatrial
from seatrial import InputError
from seatrial.testing import assert_same_climate


def blown(result):
    assert (result.passed, result.p_value) == (False, 0)
    return [(one.member, one.field) for one in result.findings.blow_ups]


@pytest.mark.parametrize(
    ("field", "where", "value"),
    [
        ("tas", np.s_[:], 3e12),
        ("tas", np.s_[:], np.nan),
        ("tas", np.s_[7:], np.nan),
        ("tas", np.s_[3], np.nan),
        ("frazil", np.s_[:, 2, 2], 1e30),
        ("index", np.s_[9:], np.nan),
    ],
)
def test_one_broken_member_fails_the_test_side_and_leaves_the_control_without_an_answer(field, where, value):
    healthy, broken = (
        side.assign(frazil=0 * side["tas"], index=side["tas"].mean(["lat", "lon"]))
        for side in map(climate, (1, 2))
    )
    broken[field].values[4][where] = value
    assert blown(seatrial.compare(healthy, broken)) == [("4", field)]
    if field != "index":
        with pytest.raises(InputError, match=f"member 4 blew up: {field}"):
            seatrial.compare(broken, healthy)


def test_a_blow_up_has_an_onset():
    test = climate(2)
    test["tas"][3, 8:, 0, 0] = np.inf
    assert seatrial.compare(climate(1), test, alpha=0.01).onset.record == 8


@pytest.mark.parametrize("value", [np.inf, np.nan, 1e6])
@pytest.mark.parametrize("period", [None, 2001])
@pytest.mark.parametrize("seed", [1, 2])
def test_a_blow_up_after_the_period_fails(value, period, seed):
    test = climate(seed, months=23)
    test["tas"][:2, 15:] = value
    assert blown(seatrial.compare(climate(1, months=23), test, period=period)) == [("0", "tas"), ("1", "tas")]


def test_a_late_blow_up_of_the_control_is_named():
    control = climate(1, months=23)
    control["tas"][0, 20:] = np.inf
    assert "in the control too" in answer(seatrial.compare(control, climate(2, months=23), alpha=0.002))


def test_runs_that_stopped_early_need_a_chosen_period(tmp_path):
    control, test = climate(1, months=23), climate(2)
    for source in (control, seatrial.baseline(control, tmp_path)):
        with pytest.raises(InputError, match="stopped at 2001-12"):
            seatrial.compare(source, test)
        assert seatrial.compare(source, test, period=2001).p_value > 0


@pytest.mark.parametrize("members", [4, 15])
@pytest.mark.parametrize("value", [0, 1e4, 1e10])
def test_one_wild_member_fails(members, value):
    test = climate(2, members)
    test["tas"][2] = value
    assert blown(seatrial.compare(climate(1, members), test, alpha=0.03)) == [("2", "tas")]


def test_wild_test_members_never_give_a_plain_pass():
    control, test = climate(1, members=30), climate(2, members=30)
    test["tas"][:2] += 50
    assert blown(seatrial.compare(control, test)) == [("0", "tas"), ("1", "tas")]
    test["tas"][:2] -= 49
    result = seatrial.compare(control, test, alpha=0.002)
    assert "far apart in tas" in answer(result)


def test_gaps_on_the_test_side_alone_are_data_and_are_named():
    test = climate(2)
    test["tas"][3, 5, 2, 2] = np.nan
    result = seatrial.compare(climate(1), test, alpha=0.002)
    assert (result.passed, result.variables["tas"].has_gaps) == (True, True)
    with pytest.warns(UserWarning, match="PASS.*but the fill values of tas"):
        assert_same_climate(climate(1), test, alpha=0.002)


def rare_gaps(rng):
    return np.where(rng.random((24, 100)) < 5e-4, np.nan, rng.normal(size=(24, 100)))


def drying(rng):
    height = rng.normal(size=(24, 100))
    return np.where(height < np.linspace(-6, 1, 100), np.nan, height)


def heavy_tails(rng):
    return rng.standard_cauchy((24, 100))


def mostly_zeros(rng):
    return np.where(rng.random((24, 100)) < 0.02, rng.lognormal(0, 3, (24, 100)), 0)


@pytest.mark.parametrize("make", [rare_gaps, drying, heavy_tails, mostly_zeros])
@pytest.mark.slow
def test_awkward_fields_raise_no_more_alarms_than_alpha(make):
    rng = np.random.default_rng(0)
    failures = sum(
        not seatrial.compare(*(of_members(f=side) for side in np.split(make(rng), 2))) for _ in range(80)
    )
    assert failures <= stats.binom(80, 0.05).ppf(0.999)


@pytest.mark.parametrize("members", [5, 15])
@pytest.mark.slow
def test_heavy_tails_of_single_numbers_are_no_blow_ups(members):
    draws = np.random.default_rng(0).standard_cauchy((60, 2, 4, members))
    sides = ([of_members(**dict(zip("abcd", side, strict=True))) for side in pair] for pair in draws)
    assert sum(bool(seatrial.compare(*pair).findings.blow_ups) for pair in sides) <= 1


def test_cells_that_dry_in_some_records_are_data():
    sides = (side.where(side["tas"] > 274.5) for side in map(climate, (1, 2)))
    assert not seatrial.compare(*sides).findings.blow_ups


def test_members_copied_from_the_control_cannot_hide_the_others():
    control, moved = climate(1, members=30), climate(2, members=3) + 3
    result = seatrial.compare(control, xr.concat([control.isel(member=slice(27)), moved], "member"))
    assert (result.passed, len(result.findings.test_members)) == (False, 3)


@pytest.mark.parametrize(
    ("fresh", "doubt"), [(10, "5 of the 15 test members are copies"), (0, "every test member")]
)
def test_members_copied_from_the_control_never_give_a_plain_pass(fresh, doubt):
    control = climate(1)
    test = xr.concat([control.isel(member=slice(5)), climate(2, members=fresh)], "member")
    assert doubt in answer(seatrial.compare(control, test, alpha=0.002))


@pytest.mark.parametrize(
    ("months", "period", "where", "value"),
    [
        (23, None, np.s_[:, 15:], 1e6),
        (23, None, np.s_[:, 15:], 0),
        (23, None, np.s_[3, 15:], 1e4),
        (120, "all", np.s_[3, -1], np.nan),
        (12, None, np.s_[3, 4:6], [[[260]], [[300]]]),
    ],
)
def test_records_that_the_mean_hides_give_no_plain_pass(months, period, where, value):
    test = climate(2, months=months)
    test["tas"].values[where] = value
    result = seatrial.compare(climate(1, months=months), test, period=period, alpha=0.002)
    assert result.findings.blow_ups or "far apart" in answer(result)


def test_values_in_a_field_that_is_zero_in_the_control_give_no_plain_pass():
    control, test = (side.assign(frazil=0 * side["tas"]) for side in map(climate, (1, 2)))
    test["frazil"][:2, 3, 1, 1] = 5
    assert "far apart in frazil" in answer(seatrial.compare(control, test, alpha=0.002))
