import numpy as np
import pytest
import xarray as xr
from model_output import TEMPERATURE, WET, mpas_ensemble, mpas_month, noise
from numpy.testing import assert_allclose

import seatrial
from seatrial import InputError
from seatrial.equivalence.planning.growth import find_plateau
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
    for bad in (np.inf, np.nan):
        values[2, 3, 0] = bad
        with pytest.raises(InputError, match=r"member 2 blew up.*record 4"):
            seatrial.growth(dataset)
