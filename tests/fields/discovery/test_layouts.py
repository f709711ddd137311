"""Folders as models leave them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from model_output import (
    DEEPEST,
    SSH,
    TEMPERATURE,
    WET,
    cf_time,
    means,
    month_name,
    mpas_ensemble,
    mpas_mesh,
    mpas_month,
    mpas_path,
    noise,
    opened,
    write,
    year_mean,
)
from numpy.testing import assert_allclose, assert_array_equal

from seatrial import InputError

MONTHLY_NAMES = [
    "b.e21.f09_g17.cam_{n:04}.h0.{date}.nc",
    "case.eam_{n:04}.h0.{date}.nc",
    "case.scream_{n:04}.h.AVERAGE.nmonths_x1.{date}-01-00000.nc",
    "case.pop_{n:04}.h.{date}.nc",
    "case.{n:03}.pop.h.{date}.nc",
    "case.mom6.h.z._{n:04}.{date}.nc",
    "run{n}/ocn/hist/case.pop.h.{date}.nc",
    "{word}/{word}.pop.h.{date}.nc",
    "{word}/case_{word}.pop.h.{date}.nc",
    "{word}.{date}.nc",
    "e{n}/nemo_1m_{year:04}{month:02}01-{year:04}{month:02}28_grid_T.nc",
    "m{n}/out_{index}.nc",
    "m{n}/output{year:03}/ocean_{month}.nc",
    "out_{year}_{month}_member{n}.nc",
    "{year:04}/member{n}.{date}.nc",
    "tas_Amon_X_r{n}i1p1f1_gn_{year:04}{month:02}-{year:04}{month:02}.nc",
]
WORDS = ["alpha", "beta", "gamma"]


def monthly_values(member):
    return noise((24, 3, 4), member)


def write_months(folder, name, *, timed=True, variable="T", members=3):
    for member in range(members):
        for index, values in enumerate(monthly_values(member)):
            marks = {"n": member + 1, "word": WORDS[member], "index": index, "date": month_name(index)}
            path = folder / name.format(**marks, year=index // 12 + 1, month=index % 12 + 1)
            write(path, {**(cf_time([index]) if timed else {}), variable: ("time y x", values[None])})


def second_year(members=3):
    return [year_mean(monthly_values(member)[12:]) for member in range(members)]


@pytest.mark.parametrize("name", MONTHLY_NAMES)
def test_members_and_months_are_found(tmp_path, name):
    write_months(tmp_path, name)
    ensemble = opened(tmp_path)
    assert "0002-01 to 0002-12" in ensemble.description
    assert_allclose(means(ensemble, "T"), second_year(), atol=1e-15)


@pytest.mark.parametrize("name", ["case.cam_{n:04}.h0.{date}.nc", "m{n}/out.{year:04}{month:02}.nc"])
def test_dates_come_from_names_where_files_have_none(tmp_path, name):
    write_months(tmp_path, name, timed=False)
    assert_allclose(means(opened(tmp_path), "T"), second_year(), atol=1e-15)


@pytest.mark.parametrize(
    "names",
    [
        ["run1.nc", "run2.nc", "run10.nc"],
        ["a.nc", "b.nc", "c.nc"],
        ["out.0001.nc", "out.0002.nc", "out.0003.nc"],
        ["1/history.nc", "2/history.nc", "3/history.nc"],
        ["p1_seed7.nc", "p1_seed9.nc", "p2_seed7.nc", "p2_seed9.nc"],
        ["init_1.nc", "init_2.nc", "init_3.nc"],
        ["3fa9.nc", "b71c.nc", "c0de.nc", "f00d.nc"],
    ],
)
def test_a_file_each(tmp_path, names):
    for member, name in enumerate(names):
        write(tmp_path / name, {"T": ("x", [float(member), 1.0])})
    mpas_mesh(tmp_path / "oQU240.nc")
    (tmp_path / "run.log").write_text("done")
    for source in (tmp_path, str(tmp_path / "*"), [tmp_path / name for name in names]):
        assert_array_equal(means(opened(source), "T")[:, 0], range(len(names)))


def test_twelve_records_are_not_taken_for_twelve_months(tmp_path):
    for member in range(3):
        for year in (1, 2):
            months = monthly_values(member)[12 * year - 12 : 12 * year]
            write(
                tmp_path / f"mpassi_{member + 1:04}.hist.{year:04}.nc", {"iceAreaCell": ("Time y x", months)}
            )
    ensemble = opened(tmp_path)
    assert ensemble.members == ("0001", "0002", "0003")
    assert "24 records without a date" in ensemble.description
    expected = [monthly_values(member).mean(axis=0) for member in range(3)]
    assert_allclose(means(ensemble, "iceAreaCell"), expected, atol=1e-15)


def test_the_usual_stream_is_chosen_and_named(tmp_path):
    write_months(tmp_path, "case.cam_{n:04}.h0a.{date}.nc")
    for n in (1, 2, 3):
        for stream in ("h0i.0002-12", "h1a.0002-12", "r.0003-01-01-00000", "rh0.0003-01-01-00000"):
            write(tmp_path / f"case.cam_{n:04}.{stream}.nc", {"T": ("y x", np.full((3, 4), 99.0))})
    ensemble = opened(tmp_path)
    assert_allclose(means(ensemble, "T"), second_year(), atol=1e-15)
    assert "h0a" in ensemble.description
    assert ensemble.left_out["case.cam_*.h0i.0002-12.nc"].differs
    assert (means(opened(tmp_path, stream="h0i"), "T") == 99).all()
    with pytest.raises(InputError, match=r"no stream matches 'h7'.*h0a"):
        opened(tmp_path, stream="h7")


@pytest.mark.parametrize("members", ["123", "abc"])
@pytest.mark.parametrize("name", ["{}_{}.nc", "{}/{}.nc"])
def test_streams_with_the_same_fields_are_never_mixed(tmp_path, members, name):
    for member in members:
        for value, stream in enumerate(["mean", "snap"]):
            write(tmp_path / name.format(member, stream), {"T": ("x", [float(value)])})
    with pytest.raises(InputError, match="`stream`"):
        opened(tmp_path)
    assert means(opened(tmp_path, stream="snap"), "T").tolist() == [[1.0]] * 3


def test_nemo_grids_are_one_ensemble(tmp_path):
    for grid, variable in (("T", "thetao"), ("U", "uo")):
        name = "e{n}/nemo_1m_{year:04}{month:02}01_{year:04}{month:02}28_grid_" + grid + ".nc"
        write_months(tmp_path, name, variable=variable, members=2)
    ensemble = opened(tmp_path)
    assert list(ensemble.fields) == ["thetao", "uo"]
    assert_allclose(means(ensemble, "uo"), second_year(2), atol=1e-15)


def test_several_models_need_a_choice(tmp_path):
    mpas_ensemble(tmp_path, 2, [0])
    write_months(tmp_path, "v3.case.eam_{n:04}.h0.{date}.nc", members=2)
    with pytest.raises(InputError, match="several models"):
        opened(tmp_path)
    assert list(opened(tmp_path, variables="ssh").fields) == [SSH]
    assert set(opened(tmp_path, stream=["eam", "mpaso"]).fields) == {"T", SSH, TEMPERATURE}


@pytest.mark.parametrize("name", ["case{e}/m{n}.nc", "case{e}.eam_000{n}.h0.0001-01.nc"])
def test_two_ensembles_in_one_folder_are_pooled_only_by_a_glob(tmp_path, name):
    for experiment in (1, 2):
        for n in (1, 2, 3):
            write(tmp_path / name.format(e=experiment, n=n), {"T": ("x", noise(2, n))})
    with pytest.raises(InputError, match="several ensembles"):
        opened(tmp_path)
    assert len(opened(str(tmp_path / "**" / "*.nc")).members) == 6


def test_a_missing_member_is_named(tmp_path):
    mpas_ensemble(tmp_path, 6, [0])
    mpas_path(tmp_path, 4, 0).unlink()
    for source in (tmp_path, str(tmp_path / "*.nc")):
        with pytest.raises(InputError, match="member 0004 is missing"):
            opened(source)
    ensemble = opened(tmp_path, allow_missing=True)
    assert (len(ensemble.members), "0004" in ensemble.notes[0]) == (5, True)


def test_the_last_member_is_missed_by_its_restart_or_its_folder(tmp_path):
    mpas_ensemble(tmp_path / "flat", 3, [0])
    mpas_mesh(tmp_path / "flat" / "v3.case.mpaso_0004.rst.0002-01-01_00000.nc")
    with pytest.raises(InputError, match="member 0004 is missing"):
        opened(tmp_path / "flat")
    for n in (1, 2):
        write(tmp_path / "nested" / f"run{n}" / "out.nc", {"T": ("x", noise(2, n))})
    (tmp_path / "nested" / "run3").mkdir()
    with pytest.raises(InputError, match="member run3 is missing"):
        opened(tmp_path / "nested")


@pytest.mark.parametrize("floor", [-1e34, 9.96921e36, 0.0])
@pytest.mark.parametrize("has_mesh", [False, True])
def test_the_mpas_sea_floor_holds_no_data(tmp_path, floor, has_mesh):
    mpas_ensemble(tmp_path, 2, floor=floor)
    if has_mesh:
        mpas_mesh(tmp_path / "mpaso.rst.0001-01-06_00000.nc")
    ensemble = opened(tmp_path)
    assert list(ensemble.fields) == [SSH, TEMPERATURE]
    assert ensemble.attributes.keys() == {"config_calendar_type", "config_dt"}
    expected = year_mean([mpas_month(2, month)[TEMPERATURE][1][0] for month in range(12)])
    assert_allclose(means(ensemble, TEMPERATURE, 7)[1], np.where(WET, expected, np.nan))


def test_either_sides_mesh_serves_both(tmp_path):
    control, test = (mpas_ensemble(tmp_path / name, 2, [0], floor=123.0) for name in "ab")
    mesh = mpas_mesh(test / "init.nc")
    for ensemble in (*opened(control, test), opened(control, mesh=mesh)):
        field = ensemble.fields[TEMPERATURE]
        assert field.columns is ensemble.fields[SSH].columns
        assert_allclose(field.columns.y, np.degrees(np.linspace(-1.4, 1.4, 20)))
        assert (field.columns.area[-1], field.level_values[-1]) == (2, 5000)
        assert_array_equal(np.isfinite(means(ensemble, TEMPERATURE)[0]), WET)
    for other, cause in (({"shift": 0.01}, "latitude"), ({"deepest": DEEPEST[::-1]}, "maxLevelCell")):
        mpas_mesh(control / "init.nc", **other)
        with pytest.raises(InputError, match=f"grids differ: {cause}"):
            opened(control, test)


def test_a_wrong_mesh_is_refused(tmp_path):
    folder = mpas_ensemble(tmp_path / "a", 2, [0])
    for dim, cause in (("nCells", "nCells = 5"), ("other", "no coordinates")):
        with pytest.raises(InputError, match=cause):
            opened(folder, mesh=write(tmp_path / "mesh.nc", {"areaCell": (dim, np.ones(5))}))


def test_levels_regions_and_short_names(tmp_path):
    mpas_mesh(mpas_ensemble(tmp_path, 2, [0]) / "mesh.nc")
    latitude, longitude = np.degrees(np.linspace(-1.4, 1.4, 20)), np.degrees(np.linspace(0, 6, 20))

    def kept(**selection):
        return np.isfinite(means(opened(tmp_path, variables="temperature", **selection), TEMPERATURE, 7)[0])

    for levels in ("1:2", "1-2", [1, 2], slice(1, 3), "z=50:2000"):
        assert_array_equal(kept(levels=levels), WET & [False, True, True, False])
    assert_array_equal(kept(levels="surface"), kept(levels=0))
    assert_array_equal(kept(region="tropics"), WET & (np.abs(latitude) <= 23.5)[:, None])
    for region in ("lon=-60:40", {"lon": (300, 40)}, (-60, 40, -90, 90)):
        assert_array_equal(kept(region=region), WET & ((longitude <= 40) | (longitude >= 300))[:, None])
    for selection, cause in [
        ({"levels": 9}, "no field has the levels"),
        ({"levels": "top"}, "cannot read the levels"),
        ({"region": "lat=89:90"}, "no cell lies"),
        ({"region": "mars"}, "cannot read the region"),
        ({"variables": "temprature"}, "Did you mean temperature"),
    ]:
        with pytest.raises(InputError, match=cause):
            opened(tmp_path, **selection)


def test_grid_variables_are_no_fields_unless_members_or_sides_differ_in_them(tmp_path):
    for side, depth in (("a", 1.0), ("b", 2.0)):
        for n in (1, 2):
            variables = {
                **cf_time([0]),
                "TLAT": ("y x", noise((3, 4)), {"units": "degrees_north"}),
                "TLONG": ("y x", noise((3, 4), 1), {"units": "degrees_east"}),
                "TAREA": ("y x", np.full((3, 4), 5.0)),
                "bathymetry": ("y x", np.full((3, 4), depth)),
                "wall_time": ("time", noise(1, n)),
                "TEMP": ("time y x", noise((1, 3, 4), n), {"coordinates": "TLONG TLAT time"}),
                "peak": ("y x", noise((3, 4), n)),
                "dz": ("time y x", noise((1, 3, 4), n)),
            }
            write(tmp_path / side / f"m{n}.nc", variables)
    control, _ = opened(tmp_path / "a", tmp_path / "b")
    assert list(control.fields) == ["bathymetry", "TEMP", "peak", "dz"]
    assert (control.fields["TEMP"].columns.area == 5).all()
    assert [name for name, left_out in control.left_out.items() if left_out.differs] == ["wall_time"]


def field(shape=(3, 4), units="m/s", lat=(-10.0, 0, 10), name="u"):
    return {"lat": ("lat", lat), name: ("lat lon", noise(shape), {"units": units})}


@pytest.mark.parametrize("whole_side", [False, True])
@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (field(units="cm/s"), "units"),
        (field(shape=(3, 5)), "grid"),
        (field(lat=(10.0, 0, -10)), "grid"),
        (field(name="v"), "missing here"),
        ({**field(), **field(name="v")}, "v is missing here"),
        (field(units="m s^{-1}", lat=np.float32([-10, 0, 10])), None),
    ],
)
def test_members_and_sides_must_match(tmp_path, odd, cause, whole_side):
    for n in (1, 2, 3):
        write(tmp_path / "a" / f"m{n}.nc", field())
        write(tmp_path / "b" / f"m{n}.nc", odd if whole_side or n == 2 else field())
    if cause is None:
        assert len(opened(tmp_path / "a", tmp_path / "b")) == 2
        return
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / "a", tmp_path / "b")


def test_tables_of_members(tmp_path):
    table = pd.DataFrame(
        {"member": [1, 2, 3], "host": list("abc"), "area": [0.1, 0.2, np.nan], "n": [4, 9, 5]}
    )
    table.to_csv(tmp_path / "a.csv", index=False)
    for ensemble in opened(tmp_path / "a.csv", table):
        assert (ensemble.members, list(ensemble.fields)) == (("1", "2", "3"), ["area", "n"])
        assert means(ensemble, "area").tolist() == [0.1, 0.2, np.inf]


def test_datasets_with_any_member_dimension_or_one_each():
    dataset = xr.Dataset({"T": (("draw", "x"), noise((3, 2)))})
    assert_array_equal(means(opened(dataset, member_dim="draw"), "T"), dataset["T"])
    assert_array_equal(means(opened([dataset.isel(draw=n) for n in range(3)]), "T"), dataset["T"])
    with pytest.raises(InputError, match="no dimension 'drw'"):
        opened(dataset, member_dim="drw")


def test_a_real_mpas_run(data):
    ensemble = opened(data / "mpaso")
    monthly = [xr.load_dataset(path)[SSH].values[0] for path in sorted((data / "mpaso").glob("*Monthly*"))]
    assert_allclose(means(ensemble, SSH)[0], year_mean(monthly), atol=1e-14)
    assert ensemble.fields[SSH].columns.area.sum() == pytest.approx(3.6e14, rel=0.05)


@pytest.mark.parametrize(
    ("name", "fields", "cells"),
    [
        ("pop", ["urot", "vrot", "t"], 89381),
        ("cesm2_native", ["TREFHT"], 32),
        ("temp.fesom.1948", ["temp"], None),
    ],
)
def test_other_real_files(data, name, fields, cells):
    path = data / "formats" / f"{name}.nc"
    ensemble = opened(path)
    assert list(ensemble.fields) == fields
    assert np.isfinite(means(ensemble, fields[0])).sum() == (
        cells or (xr.load_dataset(path)["temp"] != 0).sum()
    )
