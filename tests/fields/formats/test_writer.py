from types import SimpleNamespace

import netCDF4
import numpy as np
import pytest
import xarray as xr
from model_output import means, noise, opened
from numpy.testing import assert_array_equal

import seatrial
from seatrial.fields.ensemble import Columns, Coordinate, Field
from seatrial.fields.formats.opening import open_container
from seatrial.fields.writer import GridFile


def field(name, sizes=None, *coordinates, area=None):
    dims, shape = tuple(sizes or {}), tuple((sizes or {}).values())
    return Field(name, dims, shape, np.dtype(float), Columns(dims, shape, area, coordinates=coordinates))


def coordinate(name, dim, *values):
    return Coordinate(name, (dim,), np.array(values, float), {})


X, OCEAN_X = coordinate("x", "x", 1, 2, 3), coordinate("ocean/x", "ocean/x", 10, 20)
LAT, OCEAN_LAT = coordinate("lat", "x", 4, 5, 6), coordinate("ocean/lat", "ocean/x", 7, 8)
FIELDS = [
    field("ocean/sst", {"ocean/x": 2}, OCEAN_X, OCEAN_LAT, area=np.array([1.0, 3])),
    field("ocean/deep/psi.real", {"z": 4, "ocean/x": 2}, OCEAN_X, OCEAN_LAT),
    field("ocean/on_land", {"x": 3}, X, LAT),
    field("ocean/mean"),
    field("ice/cover", {"x": 3}, X, LAT, area=np.array([1.0, 2, 4])),
    field("ocean_sst", {"ocean_x": 5}),
    field("ocean", {"state.wind_dim0": 2}),
    field("cell_area", {"x": 3}, X),
    field("z"),
]


def written(path, fields, suffix="", **options):
    """Each field holds its own noise, and says which it is."""
    ensemble = SimpleNamespace(members=["a", "b"], fields={one.name: one for one in fields})
    with GridFile(path, ensemble, **options) as file:
        for one in reversed(fields):
            values = noise((2, one.size), *one.name.encode())
            file.write(one.name + suffix, one, 0, values, {"was": one.name})
    container = open_container(path)
    stored = {v.text("was"): v for v in container.variables.values() if v.text("was")}
    for one in fields:
        found = container.values(stored[one.name].name)
        assert_array_equal(found, noise((2, *one.shape), *one.name.encode()))
    return container, stored


def test_with_groups_a_grid_reads_back_as_it_was(tmp_path):
    container, stored = written(tmp_path / "a.nc", FIELDS, keep_groups=True)
    for one in FIELDS:
        variable = stored[one.name]
        assert variable.dims == ("member", *one.dims)
        pointed_at = {container.resolve(variable, word) for word in variable.text("coordinates").split()}
        assert pointed_at == {c.name for c in one.columns.coordinates} - set(one.dims)
        for expected in one.columns.coordinates:
            assert_array_equal(container.values(expected.name), expected.values)
        if one.columns.area is not None:
            area = container.resolve(variable, variable.text("cell_measures").removeprefix("area: "))
            assert_array_equal(container.values(area), one.columns.area)
    assert stored["ocean/deep/psi.real"].name == "ocean/deep/psi.real"


def test_without_groups_xarray_shows_everything(tmp_path):
    _, stored = written(tmp_path / "a.nc", FIELDS, "_ks")
    assert stored["ocean_sst"].name == "ocean_sst_ks"
    assert stored["ocean/deep/psi.real"].name == "ocean_deep_psi.real_ks"
    with xr.open_dataset(tmp_path / "a.nc") as cells:
        assert {variable.name for variable in stored.values()} <= set(cells)
        sst = cells[stored["ocean/sst"].name]
        assert (sst[sst.dims[1]].values.tolist(), sst.ocean_lat.values.tolist()) == ([10, 20], [7, 8])


@pytest.mark.parametrize("keep_groups", [False, True])
def test_a_slash_in_a_column_of_a_table_is_per(tmp_path, keep_groups):
    columns = [field("flux (W/m2)"), field("% ice"), field("member")]
    _, stored = written(tmp_path / "a.nc", columns, keep_groups=keep_groups)
    assert [stored[one.name].name for one in columns] == ["flux (W_per_m2)", "_% ice", "member_"]


@pytest.mark.parametrize("keep_groups", [False, True])
def test_streams_may_give_one_name_to_different_things(tmp_path, keep_groups):
    fields = [
        field("a", {"x": 3}, X),
        field("b", {"x": 2}, coordinate("x", "x", 8, 9)),
        field("c", {"x": 3}, coordinate("x", "x", 5, 6, 7)),
        field("d", {"member": 3}),
        field("e", {"one/x": 2, "other/y": 2}),
    ]
    written(tmp_path / "a.nc", fields, keep_groups=keep_groups)
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        axes = [getattr(file[name], "coordinates", file[name].dimensions[1]) for name in "abc"]
        assert [file[axis][:].tolist() for axis in axes[1:]] == [[8, 9], [5, 6, 7]]
        assert file[axes[0]][:].tolist() == [1, 2, 3]


def test_a_baseline_of_grouped_complex_and_integer_fields_reads_back(tmp_path):
    for member in range(6):
        (tmp_path / "runs").mkdir(exist_ok=True)
        with netCDF4.Dataset(tmp_path / f"runs/m{member}.nc", "w", auto_complex=True) as file:
            for group, size in ((file, 4), (file.createGroup("ocean"), 7)):
                group.createDimension("x", size)
                group.createVariable("x", "f8", ("x",))[:] = size * np.arange(size)
            file.createVariable("psi", "c16", ("x",))[:] = noise(4, member) + 1j * noise(4, member, 1)
            file.createVariable("ocean/sst", "f4", ("x",))[:] = noise(7, member, 2)
            counts = file.createVariable("ocean/deep/eddies", "i4", ("x",))
            counts[:] = 2**25 + 100 * noise(7, member, 3)
    seatrial.baseline(tmp_path / "runs", out=tmp_path / "saved")
    runs, saved = opened(tmp_path / "runs"), opened(tmp_path / "saved")
    assert (
        saved.fields.keys()
        == runs.fields.keys()
        >= {"psi.real", "psi.imag", "ocean/sst", "ocean/deep/eddies"}
    )
    for name, original in runs.fields.items():
        assert_array_equal(means(saved, name), means(runs, name))
        grids = [
            [(c.name, c.dims, c.values.tolist()) for c in one.columns.coordinates]
            for one in (original, saved.fields[name])
        ]
        assert grids[0] == grids[1] != []
    assert seatrial.compare(tmp_path / "saved", tmp_path / "runs", out=tmp_path / "result").passed
