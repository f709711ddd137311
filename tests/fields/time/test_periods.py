import numpy as np
import pytest
import xarray as xr
from model_output import (
    MONTH_DAYS,
    MONTH_EDGES,
    SSH,
    cf_time,
    means,
    mpas_ensemble,
    mpas_month,
    mpas_path,
    noise,
    opened,
    write,
    year_mean,
)
from numpy.testing import assert_allclose, assert_array_equal

from seatrial import InputError

VALUES = noise((2, 48, 3))


def members(folder, months, time=None):
    months = list(months)
    for n, values in enumerate(VALUES):
        write(
            folder / f"m{n}.nc",
            {**(cf_time(months) if time is None else time), "T": ("time x", values[months])},
        )
    return folder


def expected(months):
    return np.average(VALUES[:, months], axis=1, weights=np.tile(MONTH_DAYS, 4)[months])


def stamps(days, calendar="noleap", units="days since 0001-01-01"):
    return {"time": ("time", np.asarray(days, float), {"units": units, "calendar": calendar})}


@pytest.mark.parametrize(
    ("stored", "period", "used"),
    [
        (range(24), None, range(12, 24)),
        (range(30), None, range(12, 24)),
        (range(5), None, range(5)),
        (range(3, 20), None, range(8, 20)),
        (range(30), 1, range(12)),
        (range(30), "0001:0002", range(24)),
        (range(30), "0002-06:0002-08", range(17, 20)),
        (range(30), ("2-06", None), range(17, 30)),
        (range(30), "all", range(30)),
        (range(30), "last", [29]),
        ([0, 1, 5, *range(12, 24)], None, range(12, 24)),
        ([5, 6, 7, 17, 18, 19], "all", [5, 6, 7, 17, 18, 19]),
    ],
)
def test_the_period(tmp_path, stored, period, used):
    assert_allclose(means(opened(members(tmp_path, stored), period=period), "T"), expected(used), atol=1e-15)


@pytest.mark.parametrize(
    "time",
    [
        stamps(MONTH_EDGES[:24]),
        stamps(MONTH_EDGES[1:25]),
        stamps(MONTH_EDGES[:24] + 14.5),
        stamps(24 * (MONTH_EDGES[:24] + 380), units="hours since 0000-01-01 00:00:00"),
        stamps(np.arange(24) + 0.5, units="months since 0001-01-01"),
    ],
)
def test_monthly_stamps_without_bounds(tmp_path, time):
    assert_allclose(
        means(opened(members(tmp_path, range(24), time)), "T"), expected(range(12, 24)), atol=1e-15
    )


@pytest.mark.parametrize(("calendar", "february"), [("standard", 29), ("noleap", 28), ("360_day", None)])
def test_months_weigh_what_the_calendar_says(tmp_path, calendar, february):
    times = xr.date_range("2003-01-01", periods=24, freq="MS", calendar=calendar)
    dataset = xr.Dataset({"T": (("member", "time", "x"), VALUES[:, :24])}, {"time": times})
    dataset.to_netcdf(tmp_path / "a.nc")
    weights = [31, february, *MONTH_DAYS[2:]] if february else None
    for ensemble in opened(dataset, tmp_path / "a.nc"):
        assert_allclose(means(ensemble, "T"), np.average(VALUES[:, 12:24], 1, weights), atol=1e-15)


@pytest.mark.parametrize("first", [0, 0.5, 1])
def test_daily_records(tmp_path, first):
    values = noise((2, 730, 3))
    path = write(
        tmp_path / "a.nc", {**stamps(np.arange(730) + first), "T": ("member time x", values)}, form="NETCDF4"
    )
    assert_allclose(means(opened(path), "T"), values[:, 365:].mean(axis=1), atol=1e-15)


def test_records_without_dates_are_taken_as_they_are(tmp_path):
    assert_allclose(
        means(opened(members(tmp_path, range(30), {})), "T"), VALUES[:, :30].mean(axis=1), atol=1e-15
    )
    assert_allclose(means(opened(tmp_path, period="3:4"), "T"), VALUES[:, 2:4].mean(axis=1))


def test_members_may_count_time_differently(tmp_path):
    members(tmp_path, range(12), stamps(MONTH_EDGES[:12] + 15))
    seconds = stamps((MONTH_EDGES[:12] + 15 - 31) * 86400, "365_day", "seconds since 0001-02-01")
    write(tmp_path / "m1.nc", {**seconds, "T": ("time x", VALUES[1, :12])})
    assert_allclose(means(opened(tmp_path), "T"), expected(range(12)), atol=1e-15)


def test_a_repeated_record_counts_once(tmp_path):
    members(tmp_path, range(12))
    months = [*range(6), *range(4, 12)]
    values = VALUES[1, months]
    values[4:6] = 99  # the restart's records replace these
    write(tmp_path / "m1.nc", {**cf_time(months), "T": ("time x", values)})
    ensemble = opened(tmp_path)
    assert_allclose(means(ensemble, "T"), expected(range(12)), atol=1e-15)
    assert "repeated in m1" in ensemble.notes[0]


@pytest.mark.parametrize(("instances", "month"), [([2], 17), ([1], 12), ([3], 23), ([1, 2, 3], 17)])
def test_a_missing_month_is_named(tmp_path, instances, month):
    mpas_ensemble(tmp_path, 3, range(24))
    for instance in instances:
        mpas_path(tmp_path, instance, month).unlink()
    with pytest.raises(InputError, match=f"member 000{instances[0]} is missing.* 0002-{month - 11:02}"):
        opened(tmp_path)
    first_year = year_mean([mpas_month(1, month)[SSH][1][0] for month in range(12)])
    assert_allclose(means(opened(tmp_path, period=1), SSH)[0], first_year, atol=1e-15)


@pytest.mark.parametrize("other", [range(12), range(23), range(36), range(13, 24)])
def test_both_sides_cover_one_period(tmp_path, other):
    control, test = members(tmp_path / "a", range(24)), members(tmp_path / "b", other)
    with pytest.raises(InputError, match="periods differ"):
        opened(control, test)


@pytest.mark.parametrize(
    ("period", "cause"), [(3, "missing"), (2, "missing"), ("spring", "cannot read"), ("1-13", "cannot read")]
)
def test_a_period_that_is_not_there(tmp_path, period, cause):
    with pytest.raises(InputError, match=cause):
        opened(members(tmp_path, range(18)), period=period)


def test_a_mean_is_over_the_records_that_have_data():
    values = np.ones((2, 4, 3)) * np.arange(4)[:, None]
    values[0, :2, 0] = values[1, 3, 1] = values[1, :, 2] = np.nan
    ensemble = opened(xr.Dataset({"ssh": (("member", "time", "x"), values)}))
    assert_array_equal(means(ensemble, "ssh"), [[2.5, 1.5, 1.5], [1.5, 1, np.nan]])


def test_a_blow_up_in_one_month_reaches_the_mean(tmp_path):
    values = VALUES[:, :3].copy()
    values[0, 0], values[0, 1], values[1, 2, 0] = [np.inf, np.nan, 1], [-np.inf, -1e34, 1], np.nan
    found = means(opened(write(tmp_path / "a.nc", {"T": ("member time x", values)}, form="NETCDF4")), "T")
    assert_array_equal(np.isposinf(found), [[True, True, False], [True, False, False]])
