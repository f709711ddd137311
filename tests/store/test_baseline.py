import json
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from model_output import SSH, TEMPERATURE, WET, means, mpas_ensemble, mpas_mesh, noise, opened, write
from numpy.testing import assert_array_equal

import seatrial
from seatrial import InputError

SPECIMEN = Path(__file__).with_name("baseline-v1.nc")


def figures(control, test, **options):
    result = json.loads(seatrial.compare(control, test, **options).to_json())
    return {key: value for key, value in result.items() if key not in ("inputs", "notes")}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two years of months, with something other than a fill value below the control's sea floor."""
    folder = tmp_path_factory.mktemp("runs")
    mpas_mesh(mpas_ensemble(folder / "control", 5, range(24), floor=5.0) / "mesh.nc")
    return folder / "control", mpas_ensemble(folder / "test", 5, range(24), seed=50, floor=6.0)


@pytest.mark.parametrize(
    "selection", [{}, {"period": 1, "variables": "temperature"}, {"levels": "1:2", "region": "north"}]
)
def test_a_baseline_compares_as_its_files_do(runs, tmp_path, selection):
    control, test = runs
    saved = seatrial.baseline(control, tmp_path, **selection)
    expected = figures(control, test, **selection)
    for source in (saved, tmp_path, xr.load_dataset(saved.path)):
        assert figures(source, test) == expected
    assert figures(test, saved, **selection) == figures(test, control, **selection)
    assert seatrial.compare(saved, control).to_dict()["bit_for_bit_identical"]


@pytest.mark.parametrize(("name", "test"), [("qg", "drag_6"), ("veros", "gm_999"), ("mpasa", "fixed")])
def test_on_reference_data(data, tmp_path, cli, name, test):
    control, test = data / name / "control.nc", data / name / f"{test}.nc"
    assert cli("baseline", control, "--out", tmp_path, "--json").json["format_version"] == 2
    assert figures(tmp_path, test, permutations=99) == figures(control, test, permutations=99)


def test_on_a_regular_grid_and_a_table(tmp_path):
    def dataset(seed):
        values = noise((6, 3, 2, 8, 9), seed).astype("f4")
        axes = {"lat": np.linspace(-80, 80, 8), "lon": 40.0 * np.arange(9), "lev": [500.0, 900]}
        return xr.Dataset({"T": (("member", "time", "lev", "lat", "lon"), values)}, axes)

    def table(seed):
        return pd.DataFrame(noise((6, 3), seed), columns=["flux (W/m2)", "[x]", "ke"])

    for make in (dataset, table):
        saved = seatrial.baseline(make(1), tmp_path / make.__name__)
        assert figures(saved, make(2)) == figures(make(1), make(2))


def test_another_period_is_refused(runs, tmp_path):
    saved = seatrial.baseline(runs[0], tmp_path / "saved")
    assert seatrial.compare(saved, runs[1], period=2).p_value > 0
    with pytest.raises(InputError, match="holds the mean of 0002-01 to 0002-12"):
        opened(saved, period=1)
    with pytest.raises(InputError, match="periods differ"):
        opened(saved, mpas_ensemble(tmp_path / "short", 2))


def test_a_blow_up_leaves_no_baseline(tmp_path, cli):
    path = write(tmp_path / "a.nc", {"T": ("member x", [[1.0, 2], [np.nan, 3]])})
    outcome = cli("baseline", path, "--out", tmp_path / "out")
    assert (outcome.status, "member 1 blew up" in outcome.err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_the_input_is_not_overwritten(tmp_path):
    path = write(tmp_path / "baseline.nc", {"T": ("member x", noise((3, 2)))})
    before = path.read_bytes()
    with pytest.raises(InputError, match="replace this input"):
        seatrial.baseline(path, tmp_path)
    assert path.read_bytes() == before


def test_version_1_opens_whole(tmp_path):
    saved, files = opened(SPECIMEN, mpas_ensemble(tmp_path, 3))
    assert (saved.members, saved.attributes["config_dt"]) == (files.members, "02:00:00")
    field = saved.fields[TEMPERATURE]
    assert (field.units, field.columns.area[-1], field.level_values[0]) == ("C", 2, 10)
    assert_array_equal(np.isfinite(means(saved, TEMPERATURE)[0]), WET)
    for name in (SSH, TEMPERATURE):
        assert_array_equal(means(saved, name), means(files, name))


def test_a_newer_version_is_refused(tmp_path):
    path = shutil.copy(SPECIMEN, tmp_path / "baseline.nc")
    with netCDF4.Dataset(path, "a") as file:
        file.seatrial_format_version = 3
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        opened(tmp_path)


def test_version_1_gives_means_only_and_says_so(tmp_path):
    result = seatrial.compare(SPECIMEN, mpas_ensemble(tmp_path, 6, seed=50))
    assert "the baseline gives time means only" in result.doubts[0]


def test_version_2_opens_whole(tmp_path):
    saved, files = opened(SPECIMEN.with_name("baseline-v2.nc"), mpas_ensemble(tmp_path, 3))
    assert (saved.members, saved.doubts) == (files.members, [])
    for name in (SSH, TEMPERATURE):
        histories = np.empty((2, 3, 12, saved.fields[name].size))
        saved.read_history(name, 0, histories[0])
        files.read_history(name, 0, histories[1])
        assert_array_equal(*histories)
        assert_array_equal(means(saved, name), means(files, name))
