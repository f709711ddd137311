"""Generated files, read by us and by netCDF4."""

import math
import warnings

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from seatrial.fields.formats.arrays import from_xarray
from seatrial.fields.formats.opening import open_container

CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8"]
ALL_TYPES = [*CLASSIC_TYPES, "u1", "u2", "u4", "i8", "u8"]
TYPES = {
    "NETCDF3_CLASSIC": CLASSIC_TYPES,
    "NETCDF3_64BIT_OFFSET": CLASSIC_TYPES,
    "NETCDF3_64BIT_DATA": ALL_TYPES,
    "NETCDF4_CLASSIC": CLASSIC_TYPES,
    "NETCDF4": ALL_TYPES,
}
SEEDS = range(12)


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def numbers_of(rng, dtype):
    """A few numbers, so that values often meet a fill value or a limit."""
    default = netCDF4.default_fillvals[dtype]
    if dtype[0] == "f":
        return np.array([*rng.normal(0, 50, 7), default], dtype)
    held = np.iinfo(dtype)
    near = rng.integers(max(held.min, -100), 100, 4).tolist()
    return np.array([*near, held.min, held.max, default - 1, default], dtype)


def encoding_of(rng, numbers):
    low, high = np.sort(rng.choice(numbers, 2))
    options = {
        "missing_value": [rng.choice(numbers), rng.choice(numbers, 3)],
        "valid_range": [np.array([low, high]), np.array([-20.0, 60]), np.array([-20.1, 60.1]), numbers[:3]],
        "valid_min": [low, -20.1, np.int32(-200), "none"],
        "valid_max": [high, 1e300, 50.0],
        "scale_factor": [0.01, np.float32(-0.3), np.float32(2)],
        "add_offset": [273.15, np.float32(5)],
        "_Unsigned": ["true", "false"] if numbers.dtype.kind == "i" else [],
    }
    chosen = {key: pick(rng, choices) for key, choices in options.items() if choices and rng.random() < 0.25}
    if numbers.dtype.kind != "f" and chosen.keys() & {"scale_factor", "add_offset"}:
        # We differ on purpose where packed integers have a range of physical values.
        return {k: v for k, v in chosen.items() if "valid" not in k or np.asarray(v).dtype.kind != "f"}
    return chosen


def storage_of(rng, shape):
    if not shape or rng.random() < 0.2:
        return {}
    return {
        "chunksizes": [pick(rng, [1, size, int(rng.integers(1, size + 1))]) for size in shape],
        "zlib": rng.random() < 0.5,
        "shuffle": rng.random() < 0.5,
        "fletcher32": rng.random() < 0.1,
    }


def add_variable(rng, group, name, sizes, form, is_padded):
    dtype, is_hdf5 = pick(rng, TYPES[form]), form.startswith("NETCDF4")
    dims = rng.permutation(list(sizes))[: rng.integers(name in sizes, 4)].tolist()
    if not is_hdf5:
        dims.sort(key=lambda dim: dim != "t")
    shape, numbers = [sizes[dim] for dim in dims], numbers_of(rng, dtype)
    options = storage_of(rng, shape) if is_hdf5 else {}
    if is_hdf5 and rng.random() < 0.3:
        options["endian"], dtype = "big", f">{dtype}"
    fill = pick(rng, [None, None, False, rng.choice(numbers)])
    variable = group.createVariable(name, dtype, dims, fill_value=fill, **options)
    variable.set_auto_maskandscale(False)
    with warnings.catch_warnings(action="ignore"):
        for key, value in encoding_of(rng, numbers).items():
            variable.setncattr(key, value)
    is_partial = fill is not False and rng.random() < 0.2
    written = [int(rng.integers(1, size + 1)) if is_partial else size for size in shape]
    if is_partial and is_padded:
        variable[...] = np.full(shape, netCDF4.default_fillvals[dtype[-2:]] if fill is None else fill, dtype)
    variable[tuple(map(slice, written)) or ...] = rng.choice(numbers, written)


def generated(path, form, seed, *, is_padded):
    """The library misreads some unwritten ends, so it is given a twin in which they are written as fill."""
    rng = np.random.default_rng([seed, *form.encode()])
    with netCDF4.Dataset(path, "w", format=form) as file:
        sizes = {}
        for group in [file, *map(file.createGroup, ["g", "g/h"] if form == "NETCDF4" else [])]:
            for dim in "txyz" if group is file else pick(rng, ["", "x", "yw"]):
                sizes[dim] = int(rng.integers(1, 6))
                is_unlimited = dim == "t" or (form == "NETCDF4" and rng.random() < 0.25)
                group.createDimension(dim, None if is_unlimited else sizes[dim])
                if is_unlimited:
                    group.createVariable(dim, "f8", (dim,))[:] = np.arange(sizes[dim])
            for name in ["a", "b", "c", "d", "e", *({"z"} - group.variables.keys() if group is file else ())]:
                add_variable(rng, group, name, sizes, form, is_padded)
    return path


def variables_of(group):
    found = {f"{group.path}/{name}".lstrip("/"): variable for name, variable in group.variables.items()}
    return found | {name: v for child in group.groups.values() for name, v in variables_of(child).items()}


def assert_same_parts(rng, container, name, stored):
    assert_array_equal(container.load(name), stored, name)
    for _ in range(3):
        box = tuple(slice(*np.sort(rng.choice(size + 1, 2, replace=False)).tolist()) for size in stored.shape)
        assert_array_equal(container.read(name, box), stored[box], name)
        start, stop = np.sort(rng.choice(stored.size + 1, 2, replace=False)).tolist()
        assert_array_equal(container.span(name, start, stop - start), stored.ravel()[start:stop], name)


def kept_by_xarray(variable):
    """It may make float32 of integers, and then large ones merge with their neighbours."""
    variable.set_auto_maskandscale(False)
    stored, default = np.asarray(variable[...]), netCDF4.default_fillvals[variable.dtype.str[1:]]
    is_default = (stored == default) & ("_FillValue" not in variable.ncattrs())
    is_wrapped = (stored < 0) & (stored.itemsize > 2) & hasattr(variable, "_Unsigned")
    return is_default | ((np.abs(stored.astype(float)) < 2**24) & ~is_wrapped)


def assert_same_values(container, name, variable, where=...):
    variable.set_auto_maskandscale(True)
    with warnings.catch_warnings(action="ignore"):
        expected = np.ma.filled(np.ma.asarray(variable[...]).astype(float), np.nan)
    if variable.dtype.kind == "f":  # to us, the default fill is no data even beside a declared one
        expected[np.abs(expected) > 1e34] = np.nan
    is_packed = {"scale_factor", "add_offset"} & set(variable.ncattrs())
    # netCDF4 may unpack in single precision.
    tolerance = {"rtol": 1e-6, "atol": 1e-4} if is_packed else {"rtol": 0}
    assert_allclose(container.values(name)[where], expected[where], err_msg=str(variable), **tolerance)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", TYPES)
def test_files(tmp_path, form, seed):
    rng = np.random.default_rng(seed)
    container = open_container(generated(tmp_path / "a.nc", form, seed, is_padded=False))
    with netCDF4.Dataset(generated(tmp_path / "twin.nc", form, seed, is_padded=True)) as file:
        assert container.variables.keys() == variables_of(file).keys()
        for name, variable in variables_of(file).items():
            dims = [f"{dim.group().path}/{dim.name}".lstrip("/") for dim in variable.get_dims()]
            assert list(container.variables[name].dims) == dims
            assert [dim in container.unlimited for dim in dims] == [
                d.isunlimited() for d in variable.get_dims()
            ]
            variable.set_auto_maskandscale(False)
            assert_same_parts(rng, container, name, np.asarray(variable[...]))
            assert_same_values(container, name, variable)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("way", ["lazy", "loaded", "undecoded"])
def test_xarray_objects(tmp_path, way, seed):
    path = generated(tmp_path / "a.nc", "NETCDF4", seed, is_padded=True)
    for group, dataset in xr.open_groups(path, mask_and_scale=way != "undecoded").items():
        with dataset:
            container = from_xarray(dataset.load() if way == "loaded" else dataset, "a")
            with netCDF4.Dataset(path) as file:
                for name, variable in (file if group == "/" else file[group]).variables.items():
                    assert_same_values(container, name, variable, kept_by_xarray(variable))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("version", ["earliest", "latest"])
def test_every_index_of_chunks(tmp_path, version, seed):
    rng, arrays = np.random.default_rng(seed), {}
    with h5py.File(tmp_path / "a.h5", "w", libver=version, userblock_size=pick(rng, [0, 0, 0, 512])) as file:
        for name in "abcdefghijklmnop":
            shape = rng.integers(1, 5, rng.integers(1, 4)).tolist()
            arrays[name] = rng.permutation(math.prod(shape)).reshape(shape).astype(pick(rng, ALL_TYPES))
            file.create_dataset(
                name,
                data=arrays[name],
                chunks=tuple(int(rng.integers(1, size + 1)) for size in shape),
                maxshape=[pick(rng, [size, size, size + 3, None]) for size in shape],
                compression=pick(rng, [None, "gzip"]),
                shuffle=rng.random() < 0.3,
            )
    container = open_container(tmp_path / "a.h5")
    for name, stored in arrays.items():
        assert_same_parts(rng, container, name, stored)


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2", "u1"])
@pytest.mark.parametrize("storage", [{}, {"zlib": True}, {"chunksizes": (1, 2, 3)}], ids=str)
def test_ordinary_variables_are_read_without_the_library(tmp_path, dtype, storage):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for dim, size in {"member": 2, "time": None, "x": 5}.items():
            file.createDimension(dim, size)
        for name in ("x", "ocean/sst"):
            endian = "big" if dtype[0] == ">" else "native"
            variable = file.createVariable(name, dtype, ("member", "time", "x"), endian=endian, **storage)
            variable[:] = np.ones((2, 3, 5))
    container = open_container(tmp_path / "a.nc")
    assert all(map(container.chunk_map, container.variables))
