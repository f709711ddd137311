from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from seatrial import ocean
from seatrial.ocean import basin, dynamics, model
from seatrial.ocean.__main__ import main


def distance(one, other):
    return np.nanmean(abs(one["ssh"] - other["ssh"]), axis=(1, 2))


def test_volume_is_conserved_and_temperature_stays_between_the_airs_extremes():
    run = ocean.simulate()
    assert abs(np.nanmean(run["ssh"], axis=(1, 2))).max() < 1e-12 < 0.05 < np.nanmax(run["ssh"])
    assert 22 < np.nanmin(run["temperature"]) < np.nanmax(run["temperature"]) < 29
    assert (np.isnan(run["u"][0]) == ~basin.wet_cells()).all()


def test_weak_wind_gives_sverdrups_interior_flow():
    weak = ocean.Parameters(wind=0.002, viscosity=2000, drag=1e-8)
    row = 8
    northward = (row - 0.5) / (basin.ROWS - 2)
    curl = -weak.wind * 2 * np.pi * np.sin(2 * np.pi * northward) / ((basin.ROWS - 2) * basin.SPACING)
    sverdrup = curl / (model.SEA_WATER_DENSITY * weak.depth * basin.BETA)
    assert ocean.simulate(weak)["v"][-12:, row, 10:18].mean() == pytest.approx(sverdrup, rel=0.1)


@pytest.mark.parametrize("change", [{"rng": 1}, {"variant": "reordered"}])
def test_round_off_grows_until_it_saturates_before_the_last_year(change):
    apart = distance(ocean.simulate(), ocean.simulate(**change))
    assert apart[0] < 1e-14
    assert apart[22:].min() > 2e-3
    assert apart[22:29].mean() == pytest.approx(apart[29:].mean(), rel=0.5)


def test_the_bug_is_no_larger_than_the_noise_between_two_runs():
    run = ocean.simulate()
    bug, noise = (distance(run, ocean.simulate(**change)) for change in ({"variant": "bug"}, {"rng": 1}))
    assert bug[0] > 1e-5
    assert bug[-12:].mean() < 1.5 * noise[-12:].mean()


def test_gravity_waves_blow_up_at_the_schemes_stability_limit():
    fastest = 1.78 * basin.SPACING / (dynamics.STEP * 8**0.5)
    depths = (fastest * np.array([0.97, 1.03])) ** 2 / 0.02
    runs = pd.DataFrame({"depth": depths, "reduced_gravity": 0.02, "wind": 0.01, "note": "ignored"})
    assert list(ocean.crashed(runs)) == [False, True]


@pytest.mark.slow
def test_about_a_tenth_of_the_parameter_space_crashes():
    assert 0.06 < ocean.crashed(ocean.design(300)).mean() < 0.15


def test_threads_change_no_member():
    with ThreadPoolExecutor(2) as pool:
        xr.testing.assert_identical(ocean.ensemble(3), ocean.ensemble(3, mapper=pool.map))


def test_command_writes_the_last_year(tmp_path):
    main(["--wind", "0.1", "--seed", "3", "--out", str(tmp_path / "history.nc")])
    with xr.open_dataset(tmp_path / "history.nc") as history:
        np.testing.assert_array_equal(
            history.ssh, ocean.simulate(ocean.Parameters(wind=0.1), rng=3)["ssh"][24:]
        )
        assert set(history.time.dt.year.values) == {3}


def test_command_reports_a_blow_up_and_leaves_no_file(tmp_path):
    with pytest.raises(SystemExit, match="ERROR: the ocean blew up on day"):
        main(["--depth", "2000", "--out", str(tmp_path / "history.nc")])
    assert not list(tmp_path.iterdir())
