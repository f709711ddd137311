"""Every variable is compared, or listed with its reason."""

import json

import netCDF4
import numpy as np
import pytest
import xarray as xr
from model_output import cf_time, means, noise, opened, write
from numpy.testing import assert_allclose

import seatrial

MEMBERS = 8
CELLS = ("member", "time", "x")


def dataset(side, **more):
    times = ("time", 15.0 + 30 * np.arange(3), {"units": "days since 0001-01-01", "calendar": "360_day"})
    return xr.Dataset({"tas": (CELLS, noise((MEMBERS, 3, 20), side)), **more}, {"time": times})


def as_files(data, folder):
    folder.mkdir(parents=True)
    for n in range(MEMBERS):
        data.isel(member=n).to_netcdf(folder / f"m{n}.nc", auto_complex=True)
    return folder


def results(side):
    def values(*shape):
        return 10 * side + noise((MEMBERS, *shape), side, len(shape))

    return {
        "ens": (CELLS, values(3, 20)),
        "number": (CELLS[:2], values(3)),
        "timestep": (CELLS[:2], values(3)),
        "seed": (CELLS, values(3, 20)),
        "melt_onset": (CELLS[::2], values(20), {"units": "days since 2000-01-01"}),
        "area": (CELLS, 50 + values(3, 20)),
        "psi": (CELLS, values(3, 20) * 1j),
        "storms": (CELLS[:2], np.round(10 * values(3)).astype(int)),
        "is_frozen": (CELLS, values(3, 20) > 1),
        "lat": (CELLS[:2], values(3), {"units": "degrees_north"}),
        "depth": ("x", 100.0 + side + np.arange(20)),
        "coast": ("x", np.arange(20) < 10 + side),
        "co2vmr": ("time", 400.0 + side + np.arange(3)),
        "warnings": (CELLS[:2], np.full((MEMBERS, 3), 3 * side)),
    }


@pytest.mark.parametrize("form", ["dataset", "files", "baseline"])
@pytest.mark.parametrize("name", results(0))
def test_whatever_differs_is_compared(tmp_path, name, form):
    control, test = (dataset(side, **{name: results(side)[name]}) for side in (0, 1))
    if form == "files":
        control, test = as_files(control, tmp_path / "a"), as_files(test, tmp_path / "b")
    if form == "baseline":
        control = seatrial.baseline(control, tmp_path)
    assert seatrial.compare(control, test).at_fault[0] == name + ".imag" * (name == "psi")


@pytest.mark.parametrize("form", ["dataset", "files", "baseline"])
def test_bookkeeping_is_listed_and_named_where_it_differs(tmp_path, cli, form):
    def bookkeeping(side):
        return dataset(
            side,
            wall_time=(CELLS[:2], 100 - 20 * side + noise((MEMBERS, 3), side)),
            seed=("member", np.random.default_rng(side).integers(10**6, size=MEMBERS)),
            host=("member", [f"node{side}{n}" for n in range(MEMBERS)]),
            tick=("time", (1 + side) * 720 * np.arange(1, 4)),
            realization=("member", 30 * side + np.arange(MEMBERS)),
            draw=("member", 30 * side + np.arange(MEMBERS)),
            volume=("x", np.linspace(1, 2, 20) * (1 + 1e-15 * side), {}),
            mask=("x", np.arange(20) % 2),
        ).assign(tas=lambda data: data["tas"].assign_attrs(cell_measures="volume: volume"))

    control, test = bookkeeping(0), bookkeeping(1)
    if form != "dataset":
        control, test = as_files(control, tmp_path / "a"), as_files(test, tmp_path / "b")
    if form == "baseline":
        control = seatrial.baseline(control, tmp_path / "saved")
    result = seatrial.compare(control, test)
    assert list(result.variables) == ["tas"]
    assert result.not_compared.keys() == bookkeeping(0).variables.keys() - {"tas"}
    assert set(result.to_dict()["may_differ"]) == {"wall_time", "seed", "host", "tick", "volume"}
    assert all(name in result.document().answer for name in result.to_dict()["may_differ"])
    if form != "baseline":
        assert seatrial.compare(control, test, variables="wall_time").at_fault == ["wall_time"]


def test_a_timeless_field_may_vary_in_one_cell_of_one_member(tmp_path):
    for side in (0, 1):
        ice = np.zeros((MEMBERS, 700, 900), "f4")
        ice[5, -1, -1] = 1
        dataset(side, ice=(("member", "row", "column"), ice)).to_netcdf(tmp_path / f"{side}.nc")
    assert "ice" in opened(tmp_path / "0.nc", tmp_path / "1.nc")[0].fields


def test_a_timeless_field_counts_in_every_file(tmp_path):
    for n in (0, 1):
        for month in (0, 1):
            variables = {
                **cf_time([month]),
                "t": ("time x", noise((1, 3), n)),
                "peak": ("x", noise(3, n, month)),
            }
            write(tmp_path / f"m{n}_{month}.nc", variables)
    expected = [np.average([noise(3, n, month) for month in (0, 1)], 0, [31, 28]) for n in (0, 1)]
    assert_allclose(means(opened(tmp_path), "peak"), expected)


def test_what_was_not_chosen_is_named():
    control, test = (dataset(side, wind=(CELLS, noise((MEMBERS, 3, 20), side, 1))) for side in (0, 1))
    result = seatrial.compare(control, test, variables="tas")
    assert result.document().answer.endswith("Not compared: wind.")
    assert "Not compared" not in seatrial.compare(control, test).document().answer


@pytest.mark.parametrize("name", ["exec_time", "runtime_seconds", "timePerStep", "max_rss", "sypd"])
def test_what_a_run_cost_is_no_field(name):
    cost = [(CELLS[:2], 100 + 50 * side + noise((MEMBERS, 3), side)) for side in (0, 1)]
    result = seatrial.compare(*(dataset(side, **{name: cost[side]}) for side in (0, 1)))
    assert (list(result.variables), result.to_dict()["may_differ"]) == (["tas"], [name])


@pytest.mark.parametrize("name", ["ISEEDARR_SPPT", "perturbation_seed", "slurm_job_id", "mpi_rank"])
def test_whole_numbers_that_set_a_run_up_are_no_fields(name):
    numbers = [(CELLS[::2], np.arange(MEMBERS * 20).reshape(-1, 20) + 999 * side) for side in (0, 1)]
    result = seatrial.compare(*(dataset(side, **{name: numbers[side]}) for side in (0, 1)))
    assert (list(result.variables), result.to_dict()["may_differ"]) == (["tas"], [name])


def test_a_coordinate_that_the_sides_differ_in_is_named():
    sides = (dataset(side).assign_coords(height=("x", np.arange(20.0) + side)) for side in (0, 1))
    assert seatrial.compare(*sides).to_dict()["may_differ"] == ["height"]


@pytest.mark.parametrize("dims", [("time", "drifter"), ("lon",)])
def test_latitudes_that_are_results_do_not_place_the_cells(tmp_path, dims):
    def with_latitudes(side):
        shape = (MEMBERS, *[3] * len(dims))
        latitudes = ("member", *dims), 9 * side + noise(shape, side), {"units": "degrees_north"}
        data = dataset(side, north=latitudes).assign_coords(lon=[0.0, 120, 240])
        return as_files(data, tmp_path / str(side))

    assert seatrial.compare(with_latitudes(0), with_latitudes(1)).at_fault[0] == "north"


def test_the_surest_name_of_several_is_the_member_dimension():
    data = dataset(0).expand_dims(number=3, realization=1)
    assert len(opened(data).members) == MEMBERS


@pytest.mark.parametrize(
    ("times", "slack"), [([20000101.0, 20000102, 20000103], 20), ([0, 0.01, 5, 10], 0.25)]
)
def test_a_first_baseline_that_confused_its_records_is_refused(tmp_path, times, slack):
    def run(side):
        return xr.Dataset({"tas": (CELLS, noise((MEMBERS, len(times), 20), side))}, {"time": times})

    seatrial.baseline(run(0), tmp_path)
    with netCDF4.Dataset(tmp_path / "baseline.nc", "a") as file:
        contents, facts = json.loads(file.seatrial_contents), json.loads(file["tas"].seatrial_field)
        del contents["left_out"]
        file.seatrial_contents = json.dumps(contents)
    assert list(seatrial.compare(tmp_path, run(1)).variables) == ["tas"]
    with netCDF4.Dataset(tmp_path / "baseline.nc", "a") as file:
        facts["period"]["slack"] = slack
        file["tas"].seatrial_field = json.dumps(facts)
    with pytest.raises(seatrial.InputError, match="misread"):
        seatrial.compare(tmp_path, run(1))


def test_heights_of_levels_that_differ_between_members_are_a_field(tmp_path):
    data = dataset(0, u=(("member", "lev", "x"), noise((MEMBERS, 2, 20), 1)))
    data = data.assign_coords(height=(("member", "lev", "x"), noise((MEMBERS, 2, 20), 2)))
    assert_allclose(means(opened(as_files(data, tmp_path / "a")), "height"), data["height"])
