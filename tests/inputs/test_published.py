"""Tables as people publish them: in two files, packed, as NetCDF, or with messages."""

import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from seatrial import InputError
from seatrial.crashes.data.failures import EndingRules
from seatrial.crashes.data.roles import Roles
from seatrial.inputs.runs import open_source, prepare, with_outputs
from seatrial.tables.reader import read_table

RNG = np.random.default_rng(0)
DESIGN = pd.DataFrame(RNG.uniform(1, 2, (80, 3)), columns=["hk1", "hk2", "dt"]).assign(name=range(80))
FAILED = (DESIGN.hk1 + DESIGN.dt > 3.3).to_numpy()
OUTPUTS = pd.DataFrame({"name": range(80), "head": RNG.random(80)})[~FAILED].sample(frac=1, random_state=0)


def joined(design=DESIGN, outputs=OUTPUTS, on=("name",), failed=None, **roles):
    return prepare(with_outputs(open_source(design, keys=on), outputs, on), failed, Roles(**roles))


def assert_right(found, failed=FAILED):
    assert found.runs.space.names == ["hk1", "hk2", "dt"]
    assert found.runs.counted.all()
    np.testing.assert_array_equal(found.runs.failed, failed)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (str, float),
        ("{:03d}".format, " {} ".format),
        ("Run_{}".format, "run_{}".format),
        ("run_{:03d}".format, int),
        (int, "out/v2/case{}.nc".format),
        (lambda n: str(n or "base"), lambda n: f"{n}.0" if n else "BASE"),
        (lambda n: 2**58 + n, lambda n: str(2**58 + n)),
    ],
)
def test_keys_match_however_they_were_saved(tmp_path, ours, theirs):
    DESIGN.assign(name=DESIGN.name.map(ours)).to_csv(tmp_path / "design.csv", index=False)
    OUTPUTS.assign(name=OUTPUTS.name.map(theirs)).to_csv(tmp_path / "outputs.csv", index=False)
    found = joined(tmp_path / "design.csv", tmp_path / "outputs.csv")
    assert_right(found)
    np.testing.assert_allclose(found.source.table["head"][OUTPUTS.index], OUTPUTS["head"])
    assert set(found.left_out) == {"name", "head"}
    assert found.condition == "the run is absent from outputs.csv"


def test_keys_of_two_names_of_two_columns_and_in_an_index():
    assert_right(joined(outputs=OUTPUTS.rename(columns={"name": "id"}), on=["name=id"]))
    assert_right(joined(DESIGN.set_index("name"), OUTPUTS.set_index("name")))
    by_value = DESIGN[~FAILED].drop(columns=["name", "hk2"]).assign(head=1.0)
    assert_right(joined(DESIGN.drop(columns="name"), by_value, on=["hk1", "dt"]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outputs": pd.DataFrame({"name": [*range(1, 40), *range(60, 81)]})}, "count from 0"),
        ({"outputs": OUTPUTS.assign(name=OUTPUTS.name + 1000)}, "design lacks"),
        ({"design": pd.concat([DESIGN, DESIGN[:1]])}, "several rows for the run 0"),
        ({"on": []}, "on='name'"),
        ({"on": ["dt"]}, "no column of the outputs"),
        ({"parameters": ["head"]}, "never a parameter"),
        ({"outputs": DESIGN[["name"]].assign(head=DESIGN.dt)}, "every run has outputs"),
        ({"ignore": ["kh*"]}, "matches no column"),
    ],
)
def test_what_would_be_a_guess_is_a_question(changes, message):
    with pytest.raises(InputError, match=message):
        joined(**changes)


def test_a_condition_on_the_outputs_adds_a_mode_to_the_absent_runs():
    found = joined(failed="abs(head) > 0.9")
    high = DESIGN.name.isin(OUTPUTS.name[OUTPUTS["head"] > 0.9]).to_numpy()
    assert_right(found, FAILED | high)
    assert [rows.sum() for rows in found.runs.modes.values()] == [high.sum(), FAILED.sum()]
    assert not joined(failed="head is missing").runs.modes


def test_outputs_that_repeat_the_design_or_belong_to_no_run_are_listed():
    outputs = OUTPUTS.assign(dt=DESIGN.dt.round(4), hk2=RNG.random(len(OUTPUTS)))
    found = joined(outputs=pd.concat([outputs, outputs[:1].assign(name="mean")]))
    assert_right(found)
    assert found.source.outputs == ["head", "hk2_output"]
    assert any("no run of the design: mean" in note for note in found.notes)


def test_a_series_for_each_run():
    series = pd.concat([OUTPUTS.assign(head=OUTPUTS["head"] + year) for year in range(3)])[:-4]
    found = joined(outputs=series)
    assert_right(found)
    (remedy,) = (note for note in found.notes if "fewer rows" in note)
    assert joined(outputs=series, failed=shlex.split(remedy[:-1])[-1]).runs.failed.sum() == FAILED.sum() + 4


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_a_compressed_table(tmp_path, suffix):
    file = tmp_path / f"design.csv.{suffix}"
    DESIGN.to_csv(file, index=False)
    pd.testing.assert_frame_equal(read_table(file), DESIGN)
    file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(InputError, match=f"{suffix}: this cannot be unpacked"):
        read_table(file)


@pytest.mark.parametrize("file_format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_netcdf_with_a_matrix_of_parameters_and_fields_that_failed_runs_never_wrote(tmp_path, file_format):
    names = ("run", [f"r{run}" for run in range(80)])
    matrix = (("parameter", "run"), DESIGN.to_numpy()[:, :3].T)
    design = xr.Dataset({"values": matrix, "name": names}, {"parameter": ["hk1", "hk2", "dt"]})
    design.to_netcdf(tmp_path / "design.nc", format=file_format)
    sst = RNG.random((5, 80, 4)).astype(np.float32)
    sst[..., 0] = np.nan  # land
    sst[3:, FAILED] = 9.969209968386869e36
    outputs = xr.Dataset({"sst": (("time", "run", "x"), sst), "name": names})
    outputs.to_netcdf(tmp_path / "outputs.nc", format=file_format)
    found = joined(tmp_path / "design.nc", tmp_path / "outputs.nc")
    assert_right(found)
    np.testing.assert_array_equal(found.source.table["sst_max"][~FAILED], sst[..., 1:].max((0, 2))[~FAILED])
    assert_right(joined(design.drop_vars("name"), outputs.drop_vars("name"), on=["run"]))
    (tmp_path / "cut.nc").write_bytes((tmp_path / "design.nc").read_bytes()[:-100])
    with pytest.raises(InputError, match="not a whole NetCDF"):
        read_table(tmp_path / "cut.nc")


def test_patterns_and_a_whole_name_that_beats_them():
    assert joined(ignore=["HK*"]).runs.space.names == ["dt"]
    assert joined(ignore=["hk[0-9]"], parameters=["hk2"]).runs.space.names == ["hk2", "dt"]
    assert joined(ignore=["hk1"], parameters=["*"]).runs.space.names == ["hk2", "dt"]
    coded = joined(DESIGN.assign(code=RNG.integers(3, size=80)), categorical=["co?e"])
    assert coded.runs.space["code"].choices == (0, 1, 2)


@pytest.mark.parametrize("name", ["real_name", "k"])
def test_an_identifier_may_be_a_word_among_numbers_but_a_parameter_may_not(name):
    table = DESIGN.drop(columns="name").assign(**{name: [*map(str, range(79)), "base"]})
    assert_right(prepare(open_source(table), FAILED, Roles()))
    slip = table.assign(levels=[*map(str, RNG.permutation(79)), "4o"])
    with pytest.raises(InputError, match="row 80 has '4o'"):
        prepare(open_source(slip), FAILED, Roles())


def test_arrays_and_dictionaries_are_tables():
    table = DESIGN.drop(columns="name")
    for given in (table.to_dict("list"), table.to_dict("records"), table.to_records(index=False)):
        pd.testing.assert_frame_equal(open_source(given).table, table)
    for given in (table.to_numpy(), table.to_numpy().tolist()):
        pd.testing.assert_frame_equal(open_source(given, names=list(table)).table, table)
        assert list(open_source(given).table) == ["x0", "x1", "x2"]
    for one_run in (dict(table.iloc[0]), table.iloc[0], table.to_numpy()[0]):
        pd.testing.assert_frame_equal(open_source(one_run, names=list(table)).table, table[:1])
    for wrong in (np.ones((4, 2)), np.ones((4, 3, 1)), {"hk1": [1, 2], "dt": [1]}, [[1, 2, 3], [1]]):
        with pytest.raises(InputError):
            open_source(wrong, names=list(table))


KIND = np.where(FAILED, np.where(DESIGN.hk2 > 1.5, 1, 2), 0)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("remark", [[None, f"dry cell at step {n}", f"CFL is {n}.5"][kind] for n, kind in enumerate(KIND)]),
        ("message", np.array(["all is well", "dry cell", "too fast"])[KIND]),
        ("status", np.array(["ok", "crashed", "diverged"])[KIND]),
        ("exit_code", np.array([0, 134, 139])[KIND]),
    ],
)
def test_a_column_that_tells_failures_apart_gives_the_modes(column, cells):
    found = prepare(open_source(DESIGN.assign(**{column: cells})), FAILED, Roles())
    assert_right(found)
    assert {tuple(rows) for rows in found.runs.modes.values()} == {tuple(KIND == 1), tuple(KIND == 2)}


def test_a_choice_gives_modes_only_when_asked():
    source = open_source(DESIGN.assign(error_norm=RNG.choice(["l2 norm", "max norm"], 80)))
    assert not prepare(source, FAILED, Roles()).runs.modes
    assert len(prepare(source, FAILED, Roles(), None, EndingRules(modes="error_norm")).runs.modes) == 2


def test_the_published_groundwater_ensemble(data):
    found = joined(data / "modflow/parameters.csv", data / "modflow/observations.csv", ["real_name"])
    assert (found.runs.counted.sum(), found.runs.failed.sum(), len(found.outputs)) == (200, 22, 181)
    assert not {"real_name", *found.outputs} & set(found.runs.space.names)


def test_a_word_or_one_number_in_place_of_the_outputs_is_no_silent_success():
    outputs = DESIGN[["name"]].assign(head=RNG.random(80), flow=RNG.random(80)).astype(object)
    outputs.loc[FAILED, ["head", "flow"]] = "ERROR"
    assert_right(joined(outputs=outputs))
    outputs.loc[FAILED, ["head", "flow"]] = -999.0
    found = joined(outputs=outputs.infer_objects()[::2])
    (remedy,) = (note for note in found.notes if "one number" in note)
    assert_right(joined(outputs=outputs.infer_objects(), failed=shlex.split(remedy[:-1])[-1]))


def test_a_row_of_totals_is_no_failed_run():
    with pytest.raises(InputError, match="total, sums up"):
        joined(pd.concat([DESIGN, DESIGN.sum().to_frame().T.assign(name="Total")]))
