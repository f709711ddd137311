"""A result is a value: it pickles, and what happens to its inputs afterwards cannot change it."""

import json
import pickle
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import seatrial
import seatrial.api.compare


def ensemble(seed, members=12, cells=40, names=("t",)):
    rng = np.random.default_rng(seed)
    fields = {name: (("member", "lat"), rng.normal(size=(members, cells))) for name in names}
    return xr.Dataset(fields, {"lat": ("lat", np.linspace(-60, 60, cells), {"units": "degrees_north"})})


def series(seed=0):
    noise = np.random.default_rng(seed).normal(size=(6, 30, 50))
    size = np.minimum(1e-6 * 4.0 ** np.arange(30), 1)[:, None]
    time = ("time", np.arange(30.0), {"units": "days since 2000-01-01"})
    return xr.Dataset({"t": (("member", "time", "x"), 10 + size * noise)}, {"time": time})


def scipy_ks():
    return stats.ks_2samp(ensemble(1)["t"], ensemble(2)["t"]).statistic


@pytest.fixture
def files(tmp_path):
    for seed in (1, 2):
        ensemble(seed).to_netcdf(tmp_path / f"{seed}.nc")
    return tmp_path / "1.nc", tmp_path / "2.nc"


@pytest.fixture
def many_cells(monkeypatch):
    monkeypatch.setattr(seatrial.api.compare, "MOST_KEPT", 39)


SPOILERS = {
    "rewritten": lambda path: ensemble(3).to_netcdf(path),
    "regridded": lambda path: [ensemble(3, cells=7).to_netcdf(one) for one in path.parent.glob("*.nc")],
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.usefixtures("blank_figures")
def test_cells_are_scipys_on_the_inputs_grid(files, tmp_path):
    result = seatrial.compare(*files, out=tmp_path / "out")
    np.testing.assert_allclose(result.cells["t_ks"], scipy_ks())
    np.testing.assert_array_equal(result.cells["lat"], ensemble(1)["lat"])
    xr.testing.assert_identical(result.cells, xr.load_dataset(tmp_path / "out/cells.nc"))


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_few_cells_outlast_their_files(files, tmp_path, spoil):
    result = seatrial.compare(*files)
    spoil(files[1])
    saved = pickle.loads(pickle.dumps(result)).save(tmp_path / "out")
    np.testing.assert_allclose(xr.load_dataset(saved / "cells.nc")["t_ks"], scipy_ks())


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
@pytest.mark.usefixtures("blank_figures")
def test_many_cells_are_never_taken_from_changed_files(files, tmp_path, many_cells, spoil):
    result = seatrial.compare(*files)
    seatrial.compare(ensemble(5), ensemble(6), out=tmp_path / "out")
    spoil(files[1])
    with pytest.raises(seatrial.InputError, match="keep_cells=True"):
        _ = result.cells
    with pytest.warns(UserWarning, match="cells.nc is not written"):
        result.save(tmp_path / "out")
    assert (tmp_path / "out/result.json").read_text() == result.to_json()
    assert not (tmp_path / "out/cells.nc").exists()


def test_many_cells_are_read_again_from_anywhere(files, tmp_path, many_cells, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = seatrial.compare("1.nc", iter(["2.nc"]))
    monkeypatch.chdir(tmp_path.parent)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(result)).cells["t_ks"], scipy_ks())


@pytest.mark.usefixtures("blank_figures")
def test_many_cells_come_from_out_only_while_that_is_this_verdicts(files, tmp_path, many_cells):
    first, second = (seatrial.compare(*files, out=tmp_path / name) for name in ("first", "second"))
    files[1].unlink()
    first.save(tmp_path / "first")
    np.testing.assert_allclose(first.cells["t_ks"], scipy_ks())
    seatrial.compare(ensemble(5), ensemble(6), out=tmp_path / "second")
    with pytest.raises(seatrial.InputError, match="changed"):
        _ = second.cells


def test_arrays_that_change_in_place(many_cells):
    control, test = ensemble(1), ensemble(2)
    kept, early, late = (seatrial.compare(control, test, keep_cells=keep) for keep in (True, None, None))
    np.testing.assert_allclose(early.cells["t_ks"], scipy_ks())
    test["t"].values[3, 7] += 5
    np.testing.assert_allclose(kept.cells["t_ks"], scipy_ks())
    with pytest.raises(seatrial.InputError, match="changed"):
        _ = late.cells


def test_a_baseline_saves_what_it_was_made_from(files, tmp_path):
    made = pickle.loads(pickle.dumps(seatrial.baseline(files[0], tmp_path / "made")))
    ensemble(3).to_netcdf(files[0])
    made.save(tmp_path / "made")
    assert seatrial.compare(made.save(tmp_path / "copy"), ensemble(1)).findings.identical
    seatrial.baseline(files[0], tmp_path / "made", overwrite=True)
    with pytest.raises(seatrial.InputError, match="has changed"):
        made.save(tmp_path / "other")
    shutil.rmtree(tmp_path / "made")
    assert list(made.to_dataframe()["shape"]) == [(40,)]


ANALYSES = {
    "compare": lambda a, b, **options: seatrial.compare(a, b, keep_cells=False, **options),
    "calibrate": lambda a, b, **options: seatrial.calibrate(a, members=5, trials=4, **options),
    "power": lambda a, b, **options: seatrial.power(a, b, members=np.int64(5), trials=4, **options),
}


@pytest.mark.parametrize("analyse", ANALYSES.values(), ids=ANALYSES)
def test_results_save_pickle_and_take_numpy_seeds(analyse, tmp_path):
    pools = [ensemble(seed, 100, 1000) for seed in (1, 2)]
    result = analyse(*pools, rng=np.int64(1), out=tmp_path)
    pickled = pickle.dumps(result)
    assert len(pickled) < pools[0].nbytes / 5
    assert (tmp_path / "result.json").read_text() == pickle.loads(pickled).to_json()
    assert result.to_json() == analyse(*pools, rng=1).to_json()


def test_tables_hold_what_the_json_holds(tmp_path):
    control, test = ensemble(1, names="ab"), ensemble(2, names="ab")
    test["b"] += 2
    result = seatrial.compare(control, test)
    fields, saved = result.to_dataframe(), result.to_dict()["variables"]
    assert list(fields["p_value"].items()) == [(name, saved[name]["p_value"]) for name in "ba"]
    assert list(fields.index[fields["at_fault"]]) == result.at_fault
    by_area = (test - control)["a"].weighted(np.cos(np.radians(control["lat"]))).mean()
    assert fields.loc["a", "difference"] == pytest.approx(float(by_area), rel=1e-3)
    alarms = seatrial.calibrate(control, trials=5)
    assert alarms.to_dataframe().to_dict("index") == alarms.to_dict()["false_alarms"]
    power = seatrial.power(control, {"warm": test}, members=[5, 6], trials=5).to_dataframe()
    assert power.query("rule == 'permutation'")[["test", "members", "power"]].values.tolist() == [
        ["warm", 5, 1.0],
        ["warm", 6, 1.0],
    ]
    growth = pickle.loads(pickle.dumps(seatrial.growth(series(), out=tmp_path)))
    (row,) = growth.to_dataframe().itertuples()
    saved = json.loads((tmp_path / "result.json").read_text())["ensembles"][0]
    assert (row.field, row.state, row.plateau_time) == ("t", "level", saved["plateau_time"])


def test_growth_names_a_field_that_it_cannot_follow():
    data = series().assign(depth=(("member", "x"), np.random.default_rng(0).random((6, 50))))
    result = seatrial.growth(data, variables=["t", "depth"])
    assert list(result.to_dict()["ensembles"][0]["not_compared"]) == ["time", "depth"]
    assert "Not measured: depth" in repr(result)


def test_names_may_hold_slashes_and_dots(tmp_path):
    names = ["ocean/sst", "psi.real", "ocean_per_sst"]
    control, test = ensemble(1, names=names), ensemble(2, names=names) + 3
    result = seatrial.compare(control, test, out=tmp_path)
    assert sorted(json.loads((tmp_path / "result.json").read_text())["at_fault"]) == sorted(names)
    cases = ElementTree.parse(tmp_path / "junit.xml").iterfind(".//testcase[failure]")
    assert {case.get("name") for case in cases} == {"same climate", *names}
    for name in names:
        expected = stats.ks_2samp(control[name], test[name]).statistic
        np.testing.assert_allclose(result.cells[f"{name}_ks"], expected)
    assert all(result.figure(name).axes for name in result.figure_names)


def test_a_verdict_of_crashes_alone_has_no_cells_and_no_rows():
    control = pd.DataFrame({"e": np.random.default_rng(0).random(10), "status": "ok"})
    result = seatrial.compare(control, control[:2].assign(status=["ok", "crashed"]))
    assert (result.passed, len(result.to_dataframe()), len(result.cells)) == (False, 0, 0)
