"""Time axes as models write them. Each record holds its own number, so a mean says which were used."""

import numpy as np
import pytest
import xarray as xr
from model_output import MONTH_EDGES, means, noise, opened, write
from numpy.testing import assert_allclose

import seatrial
from seatrial import InputError


def numbered(path, times, units="hours since 2020-06-01", bounds=None, methods=None, **attributes):
    times = np.asarray(times)
    values = 2.0 ** np.arange(times.size) if times.size < 40 else noise(times.size)
    variables = {
        "time": ("time", times, {"units": units, **attributes}),
        "t": ("time", values, {"cell_methods": methods} if methods else {}),
    }
    return write(path, variables | ({"time_bnds": ("time nv", bounds)} if bounds is not None else {}))


def used(source, **selection):
    ensemble = opened(source, **selection)
    total = round(float(means(ensemble, "t")[0]) * len(ensemble.records["t"].weights))
    return [record for record in range(40) if total >> record & 1]


@pytest.mark.parametrize(
    ("times", "units"),
    [
        (20200601 + np.arange(10.0), "day as %Y%m%d.%f"),
        (20200601 + np.round(np.arange(10) / 24, 6), "day as %Y%m%d.%f"),
        (1e9 + np.arange(10.0), "steps"),
        (1e-7 * np.arange(10), "s"),
        (1e-4 * np.arange(10), "seconds since 2000-01-01"),
        (np.float32([2 / 3, 2, 6, 12, 24, 48, 72, 120, 168, 480]), "hours since 1982-03-01 00:00:0"),
        (np.float32(1.6e9 + 100 * np.arange(10)), "seconds since 1970-01-01"),
        (np.arange(10, dtype="i4") // 2, "days since 2020-06-01"),
        (np.zeros(10), "days since 2020-06-01"),
        (np.arange(10.0)[::-1], "days since 2020-06-01"),
        ([0.0, 1, 2, 3, 6, 12, 13, 14, 24, 48], "hours since 2020-06-01"),
        (np.arange(10.0), "fortnights since the launch"),
    ],
)
def test_each_record_is_used_once(tmp_path, times, units):
    assert used(numbered(tmp_path / "a.nc", times, units)) == list(range(10))


def test_a_real_uneven_run_keeps_every_record(data):
    path = data / "speedy" / "growth_uneven.nc"
    values = xr.load_dataset(path, decode_times=False)["ps"].values.astype(float)
    curves = seatrial.growth(path).ensembles[0].variables["ps"]
    assert curves.dates[:2] == ["1982-03-01 00:40:00", "1982-03-01 02:00:00"]
    assert_allclose(curves.distances, np.abs(values[1:] - values[0]).sum(axis=(2, 3)))


def test_a_member_that_stopped_early_on_an_absolute_axis_is_named(tmp_path):
    for n in (1, 2, 3, 4):
        numbered(tmp_path / f"m{n}.nc", 20200601 + np.arange(2.0 if n == 3 else 10.0), "day as %Y%m%d.%f")
    with pytest.raises(InputError, match=r"member m3 is missing 2020-06-03 to 2020-06-10"):
        opened(tmp_path)


@pytest.mark.parametrize(
    ("period", "records"),
    [
        ("2020-06-01", range(6)),
        ("2020-06-02", [6, 7]),
        ("2020-06-01T02", [2, 3]),
        ("2020-06-01 02:30", [3]),
        ("2020-06-01T00:40:2020-06-01T06:00", range(1, 5)),
        ("2020-06-01_06:00:00..2020-06-02_00:00:00", range(4, 7)),
        ("2020-06-01T12:", range(5, 9)),
        ("40min", [1]),
        ("2h:24h", range(2, 7)),
        (":0.5d", range(6)),
        ("records=2:4", [1, 2, 3]),
        ("records=-2:", [7, 8]),
        ("record=1", [0]),
    ],
)
def test_periods_of_snapshots(tmp_path, period, records):
    path = numbered(tmp_path / "a.nc", np.float32([0, 2 / 3, 2, 2.5, 6, 12, 24, 36, 48]))
    assert used(path, period=period) == list(records)


@pytest.mark.parametrize("period", ["records=0", "records=10", "7h", "2020-06-09"])
def test_a_period_without_a_record_is_refused(tmp_path, period):
    with pytest.raises(InputError, match="records are missing"):
        opened(numbered(tmp_path / "a.nc", np.arange(9.0) * 6), period=period)


def test_snapshots_end_at_the_last_of_them(tmp_path):
    assert (
        "2020-06-01 to 2020-06-01 18:00:00 (4"
        in opened(numbered(tmp_path / "a.nc", [0.0, 6, 12, 18])).description
    )
    monthly = numbered(
        tmp_path / "b.nc",
        MONTH_EDGES[1:13] * 1.0,
        "days since 0001-01-01",
        None,
        "time: point",
        calendar="noleap",
    )
    assert used(monthly, period="0001-02") == [0]


def test_sides_need_the_same_snapshots_throughout(tmp_path):
    one, other = numbered(tmp_path / "a.nc", [0.0, 1, 6, 24]), numbered(tmp_path / "b.nc", [0.0, 2, 6, 24])
    with pytest.raises(InputError, match="periods differ"):
        opened(one, other)


@pytest.mark.parametrize(
    ("spelled", "name"),
    [
        ("gregorian_proleptic", "proleptic_gregorian"),
        ("360.0 days in every year", "360_day"),
        ("365.25 days in every year", "julian"),
        ("THIRTY_DAY_MONTHS", "360_day"),
        ("NOLEAP", "noleap"),
        ("365_days", "noleap"),
        ("NO_CALENDAR", ""),
    ],
)
def test_calendar_names(tmp_path, spelled, name):
    path = numbered(tmp_path / "a.nc", np.arange(3.0), calendar=spelled)
    assert (opened(path).periods["t"].calendar, used(path)) == (name, [0, 1, 2])


def test_both_calendars_are_named(tmp_path):
    for n, calendar in enumerate(["noleap", "noleap", "360_day"]):
        numbered(tmp_path / f"m{n}.nc", [0.0, 1], calendar=calendar)
    for sources in ([tmp_path], [tmp_path / "m0.nc", tmp_path / "m2.nc"]):
        with pytest.raises(InputError, match=r"360_day.*noleap|noleap.*360_day"):
            opened(*sources)


@pytest.mark.parametrize("pointer", ["climatology", "bounds"])
@pytest.mark.parametrize("files", [1, 12])
def test_every_month_of_a_climatology_counts(tmp_path, pointer, files):
    bounds = np.column_stack([MONTH_EDGES[:12], MONTH_EDGES[1:13] + 365.0 * 29])
    for side in (0, 1):
        for n in range(5):
            values = noise((12, 20), side, n) + 50 * side * (np.arange(12) == 2)[:, None]
            for at, months in enumerate(np.split(np.arange(12), files)):
                axis = {"units": "days since 1981-01-01", "calendar": "noleap", pointer: "spans"}
                variables = {
                    "time": ("time", bounds[months].mean(axis=1), axis),
                    "spans": ("time nv", bounds[months]),
                    "t": ("time x", values[months]),
                }
                write(tmp_path / str(side) / f"m{n}_{at}.nc", variables)
    result = seatrial.compare(tmp_path / "0", tmp_path / "1")
    assert result.variables["t"].change.global_mean.difference == pytest.approx(50 / 12, abs=0.2)
    assert "1981-01 to 2010-12 (12 records" in result.to_dict()["inputs"]["test"]


def test_an_initial_state_among_means_is_named(tmp_path):
    ensemble = opened(numbered(tmp_path / "a.nc", [0.0, 1, 2], bounds=[[0.0, 0], [0, 1], [1, 2]]))
    assert (means(ensemble, "t"), "no weight" in ensemble.notes[0]) == (3, True)


def test_each_group_keeps_its_own_times(tmp_path):
    def group(name, days):
        times = ("time", np.arange(days) + 0.5, {"units": "days since 0001-01-01", "calendar": "noleap"})
        return xr.Dataset({name: (("time", "x"), np.arange(2.0 * days).reshape(days, 2))}, {"time": times})

    group("air", 4).to_netcdf(tmp_path / "a.nc", group="one")
    group("sea", 6).to_netcdf(tmp_path / "a.nc", "a", group="two")
    ensemble = opened(tmp_path / "a.nc")
    assert [means(ensemble, name).tolist() for name in ensemble.fields] == [[[3, 4]], [[5, 6]]]
