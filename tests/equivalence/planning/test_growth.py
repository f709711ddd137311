import re

import numpy as np
import pytest
import xarray as xr
from model_output import TEMPERATURE, WET, mpas_ensemble, mpas_month, noise
from numpy.testing import assert_allclose

import seatrial
from seatrial import InputError
from seatrial.equivalence.planning.growth import find_plateau, saturation
from seatrial.ocean.experiments import ensemble

TIMES = np.arange(1.0, 61)
LOGISTIC = 1 / (1 + np.exp(30 - TIMES))


@pytest.fixture(scope="module")
def ocean():
    return ensemble(4, series=True)


def test_the_built_in_ocean_levels_off_in_its_second_year(ocean):
    (found,) = seatrial.growth(ocean).ensembles
    assert found.levels_off
    assert 360 < found.plateau_time < 720


@pytest.mark.parametrize("months", [2, 4, 6, 9, 12, 15, 18])
def test_a_run_cut_short_has_no_plateau(ocean, months):
    assert not seatrial.growth(ocean.isel(time=slice(months))).levels_off


@pytest.mark.parametrize(
    ("curve", "state"),
    [
        (LOGISTIC, "level"),
        (LOGISTIC * (1 + 0.3 * np.sin(TIMES * np.pi / 6)), "level"),
        (np.where(TIMES > 12, LOGISTIC, 0), "level"),
        (np.ones(60), "level"),
        (np.exp(0.1 * TIMES), "growing"),
        (TIMES, "growing"),
        (np.where(TIMES > 1, np.sqrt(TIMES), 1e-14), "growing"),
        (np.exp(-0.1 * TIMES), "shrinking"),
        (np.full(60, 1e-14), "round-off"),
        (np.zeros(60), "identical"),
    ],
)
def test_kinds_of_curve(curve, state):
    noisy = (curve * np.exp(0.05 * noise(60, seed)) for seed in range(40))
    assert sum(find_plateau(TIMES, one, 1.0, 2e-16).state == state for one in noisy) >= 38


def test_onset_and_doubling_time_follow_theory():
    plateau = find_plateau(TIMES, LOGISTIC, 1.0, 2e-16)
    assert TIMES[plateau.onset] == np.ceil(30 + np.log(4))
    assert plateau.doubling_time == pytest.approx(np.log(2), rel=1e-3)


@pytest.mark.parametrize("storage", [{}, {"form": "NETCDF4", "zlib": True}])
def test_distances_are_sums_of_absolute_differences(tmp_path, storage):
    mpas_ensemble(tmp_path / "runs", 3, range(6), **storage)
    values = np.array(
        [[mpas_month(n, month)[TEMPERATURE][1][0][WET] for month in range(6)] for n in (1, 2, 3, 9)]
    )
    other = mpas_ensemble(tmp_path / "other", 1, range(6), seed=8)
    for reference, index in ((None, 0), ("2", 1), (str(tmp_path / "runs" / "*_0003*"), 2), (other, 3)):
        curves = seatrial.growth(tmp_path / "runs", reference=reference).ensembles[0].variables[TEMPERATURE]
        members = [member for member in range(3) if member != index]
        assert_allclose(curves.distances, np.abs(values[members] - values[index]).sum(axis=-1))
        assert curves.cells == WET.sum()


def test_the_command_reports_several_ensembles(ocean, tmp_path, cli):
    ocean.to_netcdf(tmp_path / "long.nc")
    ocean.isel(time=slice(12)).to_netcdf(tmp_path / "short.nc")
    outcome = cli("growth", tmp_path / "long.nc", tmp_path / "short.nc", "--json", "--out", tmp_path / "out")
    assert outcome.status == 0
    assert [found["levels_off"] for found in outcome.json["ensembles"]] == [True, False]
    assert "NO PLATEAU" in (tmp_path / "out" / "report.html").read_text()


def test_what_has_no_answer():
    values = noise((4, 5, 2))
    dataset = xr.Dataset({"ssh": (("member", "time", "x"), values)})
    for source, cause in ((dataset.isel(time=0), "time series"), (dataset.isel(member=[0]), "only one run")):
        with pytest.raises(InputError, match=cause):
            seatrial.growth(source)
    values[2, 3, 0] = np.inf
    with pytest.raises(InputError, match=r"member 2 blew up.*Inf.*record 4"):
        seatrial.growth(dataset)


def runs(values, days=30.0):
    time = ("time", days * np.arange(values.shape[1]), {"units": "days since 2000-01-01"})
    return xr.Dataset({"t": (("member", "time", "x"), values)}, {"time": time})


def plateau_of(values, **how):
    return seatrial.growth(runs(values, **how)).ensembles[0].variables["t"].plateau


@pytest.mark.parametrize(
    ("lost", "who"),
    [
        (np.s_[2, 3], "member 2"),
        (np.s_[2, 3:], "member 2"),
        (np.s_[0, 3], "reference"),
        (np.s_[:, 3:], "reference"),
    ],
)
def test_a_field_that_goes_wholly_missing_is_a_blow_up(lost, who):
    values = noise((4, 8, 50))
    values[lost] = np.nan
    with pytest.raises(InputError, match=f"{who}.* blew up: t is wholly missing at 2000-03-31"):
        plateau_of(values)


def test_a_nan_is_a_blow_up_unless_it_is_declared(tmp_path):
    values = noise((4, 24, 50))
    values[2, 3, 7] = values[0, 9, 1] = np.nan
    runs(values).to_netcdf(tmp_path / "declared.nc", encoding={"t": {"_FillValue": -999.0}})
    runs(values).to_netcdf(tmp_path / "undeclared.nc", encoding={"t": {"_FillValue": None}})
    curves = seatrial.growth(tmp_path / "declared.nc").ensembles[0].variables["t"]
    assert_allclose(curves.distances, np.nansum(np.abs(values[1:] - values[0]), axis=-1))
    assert curves.plateau.state == "level"
    with pytest.raises(InputError, match="member 2 blew up"):
        seatrial.growth(tmp_path / "undeclared.nc")


def test_a_field_may_melt_away_in_every_summer():
    values = noise((4, 36, 200))
    values[:, np.arange(36) % 12 > 9] = np.nan
    assert plateau_of(values).state == "level"


def test_no_part_of_a_real_run_takes_its_pause_for_the_plateau(data):
    whole = xr.load_dataset(data / "speedy" / "growth_120_days.nc", decode_times=False)
    for records in range(4, 41):
        (found,) = seatrial.growth(whole.isel(time=slice(records))).ensembles
        onsets = [c.times[c.plateau.onset] for c in found.variables.values() if c.plateau.state == "level"]
        assert all(55 < day < 75 for day in onsets)
    assert found.levels_off


@pytest.mark.parametrize("name", ["growth_uneven.nc", "two_weeks/control.nc"])
def test_a_real_pause_is_called_one(data, name):
    result = seatrial.growth(data / "speedy" / name, variables="ps")
    assert not result.levels_off
    assert re.search(r"ps: paused at \d+% of the variability", result.document().answer)


MONTHS = np.arange(36.0)[:, None]
SHARED = {
    "nothing": 0 * MONTHS,
    "seasons": 100 * np.sin(np.pi * MONTHS / 6),
    "a monsoon": 100.0 * (MONTHS % 12 > 8),
    "a spin-up": 1000 * np.exp(-MONTHS / 10),
    "all three": 100 * np.sin(np.pi * MONTHS / 6) + 100.0 * (MONTHS % 12 > 8) + 1000 * np.exp(-MONTHS / 10),
}


@pytest.mark.parametrize("shared", SHARED)
@pytest.mark.parametrize("cells", [20, 5000])
def test_cycles_and_trends_neither_hide_a_plateau_nor_make_one(shared, cells):
    own, weather = noise((4, 36, cells)) * np.minimum(1, 10 ** (MONTHS - 12)), noise((36, cells), 1)
    assert plateau_of(SHARED[shared] + own).state == "level"
    assert plateau_of(SHARED[shared] + weather + 0.05 * own).state == "paused"


@pytest.mark.parametrize("share", [0.01, 0.3, 1.0])
def test_saturation_follows_theory(share):
    values = share * noise((4, 12, 4000)) + np.sqrt((1 - share**2) / 2) * noise((12, 4000), 1)
    assert saturation(values) == pytest.approx(share, rel=0.05)


def test_under_prescribed_weather_a_plateau_must_last_for_years():
    values = noise((48, 300), 1) + 0.3 * noise((4, 48, 300))
    assert [plateau_of(values, days=days).state for days in (1.0, 30.0)] == ["paused", "level"]


def lorenz_96(forcing, dtype, amplitude):
    """Four members over 100 units of time."""

    def slope(x):
        return (np.roll(x, -1, 1) - np.roll(x, 2, 1)) * np.roll(x, 1, 1) - x + forcing

    x, records = (3 * noise(40) * (1 + amplitude * noise((4, 40), 1))).astype(dtype), []
    for _ in range(2000):
        a = slope(x)
        b = slope(x + 0.025 * a)
        c = slope(x + 0.025 * b)
        x = x + (a + 2 * b + 2 * c + slope(x + 0.05 * c)) / 120
        records.append(x)
    return np.stack(records, axis=1)


@pytest.mark.parametrize("every", [1, 20])
def test_chaos_levels_off_when_its_lyapunov_exponent_says(every):
    plateau = plateau_of(lorenz_96(8.0, float, 1e-14)[:, ::every], days=0.01)
    assert plateau.state == "level"
    assert 0.05 * every * plateau.onset == pytest.approx(np.log(1e14) / 1.68, rel=0.25)


@pytest.mark.parametrize(("dtype", "amplitude"), [(float, 1e-14), (float, 1e-2), (np.float32, 1e-6)])
def test_a_damped_system_has_no_plateau(dtype, amplitude):
    assert plateau_of(lorenz_96(0.5, dtype, amplitude)[:, ::20]).state in ("round-off", "shrinking")
