"""Files share a description only if the NetCDF library would give each the same one."""

import pickle
import shutil

import h5py
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from seatrial import InputError
from seatrial.fields.formats.hdf5 import netcdf4, plain
from seatrial.fields.formats.opening import open_container

MANY = {f"note{n}": f"text {n}" for n in range(9)}  # more than a header holds


def written(path, seed=0, *, records=2, attributes=None, dims=("time", "y", "x"), dtype="f4", **storage):
    rng = np.random.default_rng(seed)
    with netCDF4.Dataset(path, "w") as file:
        file.history = "made " * seed
        for dim, size in {"time": None, "y": 30, "x": 30}.items():
            file.createDimension(dim, size)
        file.createVariable("x", "f8", "x")[:] = np.arange(30) + seed
        for name in ("S", "T"):
            variable = file.createVariable(name, dtype, dims, **{"zlib": True, **storage})
            variable[:] = rng.integers(2 + 50 * seed, size=(records, 30, 30))
            for key, value in {"units": "K", "comment": "", **(attributes or {})}.items():
                (variable.setncattr_string if key == "flexible" else variable.setncattr)(key, value)
    return path


def assert_as_the_library_has_it(path):
    container = open_container(path)
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        assert list(container.variables) == list(file.variables)
        for name, stored in file.variables.items():
            variable = container.variables[name]
            assert (variable.dims, variable.shape, variable.dtype) == (
                stored.dimensions,
                stored.shape,
                stored.dtype,
            )
            assert repr(variable.attributes) == repr(stored.__dict__)
            assert_array_equal(container.load(name), stored[:])
    return container


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"attributes": MANY},
        {"attributes": {"flexible": "a string of any length"}},
        {"chunksizes": (1, 7, 11)},
        {"chunksizes": (1, 2, 3)},
        {"zlib": False, "compression": "zstd"},
        {"zlib": False, "compression": "bzip2"},
        {"fletcher32": True},
        {"records": 0},
    ],
    ids=str,
)
def test_the_library_describes_only_the_first_of_like_files(tmp_path, monkeypatch, options):
    first = assert_as_the_library_has_it(written(tmp_path / "a.nc", 0, **options))
    monkeypatch.delattr(netcdf4, "mapped")
    second = assert_as_the_library_has_it(written(tmp_path / "b.nc", 3, **options))
    assert second.variables is first.variables is pickle.loads(pickle.dumps(second)).variables


@pytest.mark.parametrize("common", [{}, MANY], ids=["few", "many"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"units": "K"}, {"units": "C"}),
        ({"scale_factor": 0.5}, {"scale_factor": 0.25}),
        ({"scale_factor": np.float32(2)}, {"scale_factor": np.float32(2).view(np.int32)}),
        ({"missing_value": np.float32(1)}, {"missing_valuf": np.float32(1)}),
        ({"valid_range": np.float32([0, 9])}, {"valid_range": np.float32([0, 8])}),
        ({"flexible": "abc"}, {"flexible": "abd"}),
        ({"flexible": ["a", "b"]}, {"flexible": ["a", "c"]}),
        ({}, {"add_offset": 1.0}),
    ],
    ids=str,
)
def test_any_other_attribute_is_seen(tmp_path, common, one, other):
    for name, own in (("a.nc", one), ("b.nc", other)):
        assert_as_the_library_has_it(written(tmp_path / name, attributes=common | own))


@pytest.mark.parametrize(
    "options",
    [
        {"dims": ("time", "x", "y")},
        {"records": 3},
        {"dtype": "i4"},
        {"dtype": ">f4", "endian": "big"},
        {"shuffle": False},
        {"chunksizes": (2, 15, 30)},
        {"fill_value": 1.0},
    ],
    ids=str,
)
def test_any_other_layout_is_seen(tmp_path, options):
    first = assert_as_the_library_has_it(written(tmp_path / "a.nc"))
    assert (
        assert_as_the_library_has_it(written(tmp_path / "b.nc", **options)).variables is not first.variables
    )


def test_a_file_edited_in_place_is_described_anew(tmp_path):
    assert_as_the_library_has_it(path := written(tmp_path / "a.nc"))
    with netCDF4.Dataset(path, "a") as file:
        file["T"].units = "C"
        file.renameVariable("S", "R")
    assert assert_as_the_library_has_it(path).variables["T"].text("units") == "C"


def test_without_dimension_ids_nothing_is_shared(tmp_path):
    for name, dims in (("a.nc", ("time", "y", "x")), ("b.nc", ("time", "x", "y"))):
        with h5py.File(written(tmp_path / name, dims=dims), "r+") as file:
            for variable in "ST":
                del file[variable].attrs["_Netcdf4Coordinates"]
        assert assert_as_the_library_has_it(tmp_path / name).variables["T"].dims == dims


def test_values_are_read_without_opening_the_file_again(tmp_path, monkeypatch):
    container = open_container(written(tmp_path / "a.nc", chunksizes=(1, 10, 30)))
    monkeypatch.delattr(plain, "opened")
    assert container.load("T").shape == (2, 30, 30)


def test_damage_to_a_header_or_an_index_misleads_no_more_than_it_does_the_library(tmp_path):
    path, damaged = written(tmp_path / "a.nc", 1), tmp_path / "b.nc"
    expected, data = open_container(path).load("T"), path.read_bytes()
    with h5py.File(path) as file:
        start = file.id.links.get_info(b"T").u
    refused = 0
    for at in [*range(start, start + 260, 3), *range(data.rindex(b"TREE"), data.rindex(b"TREE") + 120)]:
        shutil.copy(path, damaged)
        with damaged.open("r+b") as file:
            file.seek(at)
            file.write(bytes([data[at] ^ 16]))
        try:
            found = open_container(damaged).load("T")
        except InputError:
            refused += 1
            continue
        if not np.array_equal(found, expected):
            with h5py.File(damaged) as file:
                assert_array_equal(found, file["T"][:])
    assert refused > 30


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2"])
@pytest.mark.parametrize("zlib", [False, True])
def test_a_record_that_was_never_written_holds_no_data_without_filling_too(tmp_path, dtype, zlib):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 4)
        endian = "big" if dtype[0] == ">" else "native"
        variable = file.createVariable("T", dtype, ("time", "x"), zlib=zlib, fill_value=False, endian=endian)
        variable[0], variable[2] = 5, 6
    assert_array_equal(open_container(tmp_path / "a.nc").values("T").T, [[5, np.nan, 6]] * 4)
