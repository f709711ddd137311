"""Nothing in a file is invisible: groups, complex and compound types, and what is no number at all."""

import pickle

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from model_output import noise
from numpy.testing import assert_array_equal

from seatrial.fields.formats.arrays import from_xarray
from seatrial.fields.formats.opening import open_container
from seatrial.fields.health import find_blow_up

pytestmark = pytest.mark.filterwarnings("error:WARNING")


def grouped(path, deep=(1.0, 2.0)):
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("ps", "f8", ("time", "x"))[:] = noise((2, 3))
        file.createVariable("area", "f8", ("x",))[:] = 1
        file.createVariable("land/soil", "f8", ("x",))[:] = 4
        ocean = file.createGroup("ocean")
        ocean.createDimension("x", 2)
        ocean.createVariable("x", "f8", ("x",))[:] = [10, 20]
        ocean.createVariable("area", "f8", ("x",))[:] = 2
        ocean.createVariable("sst", "f4", ("time", "x"), zlib=True)[:] = [[1, 2], [3, 4]]
        ocean.createVariable("deep/salt", "f8", ("x",))[:] = deep
    return path


@pytest.fixture(params=["file", "zarr", "tree"])
def groups(request, tmp_path):
    path = grouped(tmp_path / "a.nc")
    if request.param == "file":
        return open_container(path)
    datasets = xr.open_groups(path)
    if request.param == "zarr":
        for name, dataset in datasets.items():
            dataset.to_zarr(tmp_path / "a.zarr", group=name, mode="a", consolidated=False)
        return open_container(tmp_path / "a.zarr")
    # A tree cannot give one name two lengths.
    for name in ("/ocean", "/ocean/deep"):
        datasets[name] = datasets[name].isel(x=[0, 1, 1])
    return from_xarray(xr.DataTree.from_dict(datasets), "tree")


def test_groups_name_their_variables_and_their_own_dimensions(groups):
    assert {name: variable.dims for name, variable in groups.variables.items()} == {
        "ps": ("time", "x"),
        "area": ("x",),
        "land/soil": ("x",),
        "ocean/x": ("ocean/x",),
        "ocean/area": ("ocean/x",),
        "ocean/sst": ("time", "ocean/x"),
        "ocean/deep/salt": ("ocean/x",),
    }
    assert_array_equal(groups.values("ocean/sst")[:, :2], [[1, 2], [3, 4]])
    assert_array_equal(groups.span("ocean/deep/salt", 1, 1), [2])
    assert groups.unlimited == (set() if groups.label.endswith("zarr") else {"time"})


def test_pointers_follow_the_scope_of_groups(tmp_path):
    container = open_container(grouped(tmp_path / "a.nc"))
    salt = container.variables["ocean/deep/salt"]
    expected = {
        "area": "ocean/area",
        "ps": "ps",
        "/area": "area",
        "../x": "ocean/x",
        "../../land/soil": "land/soil",
        "soil": None,
        "/salt": None,
    }
    assert {name: container.resolve(salt, name) for name in expected} == expected
    assert container.resolve("ps", "ocean/sst") == "ocean/sst"


def test_a_blow_up_is_seen_in_a_group_of_a_file_without_a_suffix(tmp_path):
    assert find_blow_up(grouped(tmp_path / "history")) is None
    assert find_blow_up(grouped(tmp_path / "history", (1, np.inf))) == "Inf in ocean/deep/salt"


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT", "hdf5", "zarr", "xarray"])
def test_a_complex_variable_is_two_real_ones(tmp_path, kind, dtype):
    psi, path = (noise((3, 4)) + 1j * noise((3, 4), 1)).astype(dtype), tmp_path / "a"
    dataset = xr.Dataset({"psi": (("y", "x"), psi, {"units": "m"})})
    if kind == "zarr":
        dataset.to_zarr(path, consolidated=False)
    elif kind == "hdf5":
        with h5py.File(path, "w") as file:
            file.create_dataset("psi", data=psi).attrs["units"] = "m"
    elif kind != "xarray":
        with netCDF4.Dataset(path, "w", format=kind, auto_complex=True) as file:
            file.createDimension("y", 3)
            file.createDimension("x", 4)
            file.createVariable("psi", dtype, ("y", "x"))[:] = psi
            file["psi"].units = "m"
    container = from_xarray(dataset, "a") if kind == "xarray" else open_container(path, open_container(path))
    container = pickle.loads(pickle.dumps(container))
    assert list(container.variables) == ["psi.real", "psi.imag"]
    for variable, part in zip(container.variables.values(), (psi.real, psi.imag), strict=True):
        assert (variable.shape, variable.dtype.itemsize, variable.text("units")) == (
            (3, 4),
            part.itemsize,
            "m",
        )
        assert_array_equal(container.values(variable.name), part)
        assert_array_equal(container.span(variable.name, 3, 6), part.ravel()[3:9])


def test_types_that_a_netcdf_file_defines(tmp_path):
    state = np.zeros(2, np.dtype([("u", "f4"), ("wind", "i2", (3,)), ("tag", "S1")], align=True))
    state["u"], state["wind"] = [1, 2], [[1, 2, 3], [4, 5, 6]]
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("state", file.createCompoundType(state.dtype, "state_t"), ("x",))[:] = state
        file.createVariable("state.u", "f8", ("x",))[:] = 7
        sky = file.createEnumType("u1", "sky_t", {"clear": 0, "cloudy": 3})
        file.createVariable("sky", sky, ("x",), fill_value=0)[:] = [3, 3]
        file.createVariable("ragged", file.createVLType("f4", "ragged_t"), ("x",))
        file.createVariable("names", str, ("x",))[:] = np.array(["a", "b"], object)
    container = open_container(tmp_path / "a.nc")
    numbers = {n: container.values(n).tolist() for n, v in container.variables.items() if v.is_numeric}
    assert numbers == {
        "state.u": [7, 7],
        "state.u_": [1, 2],
        "state.wind": state["wind"].tolist(),
        "sky": [3, 3],
    }
    assert container.variables.keys() - numbers.keys() == {"state.tag", "ragged", "names"}
    assert container.strings("names") == ["a", "b"]


NUMBERS = {
    "half": np.array([1.5, 2], "f2"),
    "flags": np.array([True, False]),
    "long": np.array([1, 2], np.longdouble),
    "swapped": np.array([[1, 2], [3, 4]], ">i8"),
    "group/scalar": np.float32(3),
}
OTHERS = {
    "opaque": np.void(b"abc"),
    "words": np.array([b"ab", b"cde"]),
    "nothing": h5py.Empty("f4"),
    "broken": h5py.SoftLink("/absent"),
    "group/text": "abc",
}


@pytest.mark.parametrize("names", [*([name] for name in NUMBERS | OTHERS), list(NUMBERS | OTHERS)], ids=str)
@pytest.mark.parametrize("is_netcdf", [False, True])
def test_types_that_only_hdf5_has(tmp_path, names, is_netcdf):
    path = tmp_path / "a.h5"
    if is_netcdf:
        with netCDF4.Dataset(path, "w") as file:
            file.createDimension("bare", 2)
    with h5py.File(path, "a") as file:
        file["plain"] = [1.0, 2.0]
        file.attrs.update({"title": "run", "blob": np.void(b"ab"), "flag": True})
        for name in names:
            file[name] = (NUMBERS | OTHERS)[name]
    container = open_container(path)
    assert container.variables.keys() == {"plain", *names}
    assert container.attributes()["title"] == "run"
    for name in names:
        assert container.variables[name].is_numeric == (name in NUMBERS)
        if name in NUMBERS:
            assert_array_equal(container.values(name), NUMBERS[name])
    assert find_blow_up(path) is None


def test_plain_hdf5_has_the_dimensions_that_netcdf4_gives_it(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["a"], file["b"] = noise((3, 4)), noise((4, 4))
    container = open_container(tmp_path / "a.h5")
    with netCDF4.Dataset(tmp_path / "a.h5") as file:
        for name, variable in file.variables.items():
            assert container.variables[name].dims == variable.dimensions
            assert_array_equal(container.values(name), variable[:])


def test_booleans_in_memory_are_integers():
    container = from_xarray(xr.DataArray([True, False], name="wet"), "a")
    assert container.variables["wet"].dtype.kind == container.span("wet", 0, 2).dtype.kind == "i"
    assert_array_equal(container.values("wet"), [1, 0])


@pytest.mark.parametrize("kind", ["virtual", "link", "lzf"])
def test_values_that_lie_in_another_file_or_behind_a_filter_of_h5py(tmp_path, kind):
    values = np.arange(1.0, 500)
    with h5py.File(tmp_path / "piece.h5", "w") as file:
        file["T"] = values
    with h5py.File(tmp_path / "whole.h5", "w") as file:
        if kind == "virtual":
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[:] = h5py.VirtualSource("piece.h5", "T", values.shape)
            file.create_virtual_dataset("T", layout)
        elif kind == "link":
            file["T"] = h5py.ExternalLink("piece.h5", "T")
        else:
            file.create_dataset("T", data=values, compression="lzf")
    container = open_container(tmp_path / "whole.h5")
    assert_array_equal(container.values("T"), values)
    assert_array_equal(container.span("T", 2, 3), [3, 4, 5])


@pytest.mark.parametrize("compression", ["zstd", "bzip2", "szip"])
def test_other_compression_is_left_to_the_library(tmp_path, compression):
    values = noise((20, 30)).round(1)
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        if not getattr(file, f"has_{compression}_filter")():
            pytest.skip("this build of netCDF4 lacks the filter")
        dims = file.createDimension("y", 20), file.createDimension("x", 30)
        file.createVariable("ocean/T", "f8", dims, compression=compression)[:] = values
    assert_array_equal(open_container(tmp_path / "a.nc").values("ocean/T"), values)
