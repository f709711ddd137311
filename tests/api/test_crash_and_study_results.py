"""The results of the crash and study commands are values, and their tables come out as DataFrames."""

import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import seatrial
from seatrial.space.parameters import Parameter, Space

STUDY = """
parameters.dt = {low = 1.0, high = 3.0}
design.runs = 4
model.command = ["sh", "-c", "[ $0 != 2 ]", "{{ run }}", "{{ dt }}"]
"""


def table_of_runs():
    runs = pd.DataFrame(np.random.default_rng(0).random((80, 3)), columns=["dt", "wind", "albedo"])
    return runs.assign(failed=runs["dt"] * runs["wind"] > 0.3)


def analyze(table, **options):
    return seatrial.analyze_crashes(table, "failed", method="paper", **options)


@pytest.fixture(scope="module")
def model():
    runs = table_of_runs()
    return seatrial.fit_crashes(runs.drop(columns="failed"), runs["failed"])


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "inputs"
    folder.mkdir()
    table_of_runs().to_csv(folder / "runs.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    xr.Dataset({"t": ("cell", [1.0, 2.0])}).to_netcdf(folder / "restart.nc")
    return folder


def begun(home, rng):
    return seatrial.run(home / "study.toml", home / f"study-{type(rng).__name__}", limit=3, rng=rng)


ANALYSES = {
    "crashes": lambda home, model, **options: analyze(home / "runs.csv", next_runs=5, **options),
    "predict": lambda home, model, **options: seatrial.predict(
        model, home / "runs.csv", changes=2, **options
    ),
    "design": lambda home, model, **options: seatrial.design(home / "study.toml", **options),
    "status": lambda home, model, rng, **options: seatrial.status(begun(home, rng), run=2, **options),
}
COMMANDS = ANALYSES | {
    "run": lambda home, model, rng: begun(home, rng),
    "sweep": lambda home, model, rng: seatrial.sweep(lambda dt: dt, {"dt": (0.0, 1.0)}, runs=3, rng=rng),
    "perturb": lambda home, model, rng: seatrial.perturb(
        home / "restart.nc", "t", out=home / "members", members=2, rng=rng
    ),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_result_pickles_and_outlives_its_inputs(command, home, model, tmp_path):
    result = COMMANDS[command](home, model, rng=1)
    untouched = pickle.dumps(result)
    expected = result.to_json(), repr(result), result.to_dataframe()
    shutil.rmtree(home)
    again = pickle.loads(untouched)
    assert (again.to_json(), repr(again)) == expected[:2]
    pd.testing.assert_frame_equal(again.to_dataframe(), expected[2])
    assert (again.save(tmp_path / "out") / "result.json").read_text() == expected[0]


@pytest.mark.parametrize("command", ANALYSES)
@pytest.mark.usefixtures("blank_figures")
def test_out_saves_and_a_numpy_seed_is_that_integer(command, home, model, tmp_path):
    plain, numpy = (
        ANALYSES[command](home, model, rng=rng, out=tmp_path / type(rng).__name__) for rng in (1, np.int64(1))
    )
    assert (tmp_path / "int/result.json").read_text() == plain.to_json()
    tables = (each.to_dataframe().drop(columns="wall_time", errors="ignore") for each in (plain, numpy))
    pd.testing.assert_frame_equal(*tables)
    if command != "status":  # whose two folders differ in name and timings
        assert (plain.to_json(), plain.document().inputs) == (numpy.to_json(), numpy.document().inputs)


def test_a_model_pickles(model):
    runs = table_of_runs()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).predict(runs), model.predict(runs))


def test_a_model_of_a_space_given_as_a_list_is_saved(tmp_path):
    runs = table_of_runs()
    space = Space([Parameter("dt"), Parameter("wind")])
    seatrial.fit_crashes(runs[space.names], runs["failed"], space=space, method="paper", out=tmp_path / "new")
    assert seatrial.load_model(tmp_path / "new").space == space


def test_later_edits_of_a_dataframe_do_not_reach_a_result(model):
    runs = table_of_runs()
    analysis, prediction = analyze(runs), seatrial.predict(model, runs, changes=0)
    runs.iloc[:, 0] = -1.0
    handed_out = prediction.to_dataframe()
    handed_out.iloc[:, 0] = -1.0
    for table in (analysis.predictions, prediction.table):
        assert table["dt"].equals(table_of_runs()["dt"])


def test_the_table_of_an_analysis_agrees_with_its_json():
    analysis = analyze(table_of_runs())
    table, data = analysis.to_dataframe(), analysis.to_dict()
    assert table["total"].to_dict() == data["sensitivity"]["total"]
    assert list(table.index[table["driver"]]) == analysis.drivers
    safe = table.dropna(subset="safe_high")["safe_high"].to_dict()
    assert safe == {name: kept["high"] for name, kept in analysis.safe_ranges.ranges.items()} != {}


def test_without_skill_the_table_has_the_parameters_and_no_shares():
    table = analyze(table_of_runs().assign(failed=np.arange(80) % 3 == 0)).to_dataframe()
    assert list(table.index) == ["dt", "wind", "albedo"]
    assert table["total"].isna().all() and not table["driver"].any()


def test_a_sweep_that_kept_no_folder_can_be_analysed():
    ranges = {"dt": (0.0, 1.0), "wind": (0.0, 1.0)}
    result = seatrial.sweep(lambda dt, wind: np.nan if dt * wind > 0.3 else dt, ranges, runs=60)
    assert not result.folder.exists()
    assert set(seatrial.analyze_crashes(result, method="paper").drivers) == {"dt", "wind"}


@pytest.mark.usefixtures("blank_figures")
def test_header_row_reaches_the_reader(cli, home, tmp_path):
    table = home / "runs.csv"
    table.write_text("a,b,c,d\n" + table.read_text())
    options = ["--header-row", 2, "--json"]
    found = cli(
        "crashes", table, "--failed", "failed", "--method", "paper", "--out", tmp_path / "m", *options
    )
    assert list(found.json["parameters"]) == ["dt", "wind", "albedo"]
    assert cli("predict", tmp_path / "m", table, "--changes", 0, *options).json["runs"] == 80
