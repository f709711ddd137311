import math
import os
import pickle
import resource
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from model_output import MONTH_DAYS, cf_time, means, noise, opened, write
from numpy.testing import assert_array_equal

from seatrial import InputError
from seatrial.fields.boxes import boxes_of_span
from seatrial.fields.formats.encoding import Encoding
from seatrial.fields.formats.hdf5 import filters
from seatrial.fields.formats.opening import open_container
from seatrial.fields.health import find_blow_up
from seatrial.fields.reading import bands, records
from seatrial.fields.writer import GridFile

FORMS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4_CLASSIC", "NETCDF4"]
STORAGE = {
    **{form: {"form": form} for form in FORMS},
    "rows": {"form": "NETCDF4", "chunksizes": (1, 1, 50, 90)},
    "tiles": {"form": "NETCDF4", "chunksizes": (1, 2, 16, 32)},
    "zlib": {"form": "NETCDF4", "zlib": True, "chunksizes": (1, 2, 50, 32)},
    "across time": {"form": "NETCDF4", "zlib": True, "shuffle": False, "chunksizes": (5, 1, 7, 90)},
    "checksums": {"form": "NETCDF4", "zlib": True, "fletcher32": True},
}


def exact_mean(series, weights):
    columns = series.reshape(len(series), -1).T.tolist()
    sums = [
        sum(Fraction(value) * int(weight) for value, weight in zip(c, weights, strict=True)) for c in columns
    ]
    return np.reshape([float(total / int(sum(weights))) for total in sums], series.shape[1:])


def year_files(folder, values, **storage):
    for member, series in enumerate(values):
        write(folder / f"m{member}.nc", {**cf_time(range(12)), "T": ("time z y x", series)}, **storage)
    return folder


@given(st.lists(st.integers(1, 4), max_size=4), st.data())
def test_boxes_make_up_a_span(shape, data):
    start = data.draw(st.integers(0, math.prod(shape) - 1))
    stop = data.draw(st.integers(start + 1, math.prod(shape)))
    flat = np.arange(math.prod(shape)).reshape(shape)
    parts = [np.ravel(flat[box]) for box in boxes_of_span(shape, start, stop)]
    assert np.concatenate(parts).tolist() == list(range(start, stop))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("storage", STORAGE)
def test_every_storage_gives_the_same_bits(tmp_path, storage, dtype):
    values = noise((2, 12, 3, 70, 90)).astype(dtype)
    ensemble = opened(year_files(tmp_path, values, **STORAGE[storage]))
    found = means(ensemble, "T", block=4099)
    assert_array_equal(found[1, 2, 60], exact_mean(values[1, :, 2, 60], MONTH_DAYS))
    np.testing.assert_allclose(found, np.average(values.astype(float), 1, MONTH_DAYS), atol=1e-14)
    assert_array_equal(found, means(pickle.loads(pickle.dumps(ensemble)), "T"))
    last = means(opened(tmp_path, period="last"), "T", block=5001)
    assert last.dtype == dtype
    assert_array_equal(last, values[:, -1])


def test_a_spread_near_round_off_survives_the_mean(tmp_path):
    season = 280 + 30 * np.sin(np.arange(12))[:, None, None, None]
    values = season * (1 + 4e-15 * noise((3, 12, 1, 5, 6)))
    expected = [exact_mean(series, MONTH_DAYS) for series in values]
    assert_array_equal(means(opened(year_files(tmp_path, values)), "T"), expected)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_giant_chunks_stream_through_a_scratch_file(tmp_path, monkeypatch, shuffle, dtype):
    for module in (records, filters):
        monkeypatch.setattr(module, "GIANT_CHUNK", 4000)
    monkeypatch.setattr(bands, "MEMORY_BYTES", 0)
    values = noise((2, 12, 3, 70, 90)).astype(dtype)
    storage = {"form": "NETCDF4", "zlib": True, "shuffle": shuffle, "chunksizes": (1, 2, 70, 80)}
    expected = means(opened(year_files(tmp_path / "plain", values)), "T")
    assert_array_equal(means(opened(year_files(tmp_path / "giant", values, **storage)), "T", 3000), expected)


def test_threads_decompress_each_chunk_once(tmp_path, monkeypatch):
    values = noise((4, 12, 3, 70, 90)).astype("f4")
    ensemble = opened(year_files(tmp_path, values, form="NETCDF4", zlib=True, chunksizes=(1, 3, 70, 30)))
    calls, decompress = [], filters.CODECS[1]
    monkeypatch.setitem(filters.CODECS, 1, lambda *given: calls.append(1) or decompress(*given))
    blocks = np.empty((21, 4, 900))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: ensemble.read("T", 900 * index, blocks[index]), range(21)))
    assert len(calls) == 4 * 12 * 3
    assert_array_equal(np.concatenate(blocks, axis=1), means(ensemble, "T").reshape(4, -1))


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_more_members_than_open_files(tmp_path, form):
    for member in range(80):
        write(tmp_path / f"m{member}.nc", {"T": ("x", np.full(5, float(member)))}, form=form)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    highest = max(map(int, os.listdir("/dev/fd")))  # noqa: PTH208
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest + 12, limits[1]))
    try:
        found = means(opened(tmp_path), "T")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_array_equal(found[:, 0], np.arange(80))


@pytest.mark.parametrize("dims", ["member time y x", "time member y x", "y x time member", "x member y time"])
@pytest.mark.parametrize("kind", ["classic", "zlib", "zarr", "memory", "lazy", "dask"])
def test_dimensions_may_come_in_any_order(tmp_path, dims, kind):
    values = noise((3, 2, 70, 60))
    control = xr.Dataset({"T": (("member", "time", "y", "x"), values)})
    test = control.transpose(*dims.split())
    path = tmp_path / ("test.zarr" if kind == "zarr" else "test.nc")
    if kind == "zarr":
        test.to_zarr(path, consolidated=False)
    else:
        form, encoding = ("NETCDF3_64BIT", {}) if kind == "classic" else ("NETCDF4", {"T": {"zlib": True}})
        test.to_netcdf(path, format=form, encoding=encoding)
    if kind in ("lazy", "dask"):
        path = xr.open_dataset(path).chunk(member=1) if kind == "dask" else xr.open_dataset(path)
    for ensemble in opened(control, test if kind == "memory" else path):
        assert_array_equal(means(ensemble, "T", 1000), values.mean(axis=1))


@pytest.mark.parametrize("form", FORMS)
def test_headers_and_values_agree_with_the_library(tmp_path, form):
    variables = {
        "bytes": ("time three", np.arange(6, dtype="i1").reshape(2, 3), {"odd": "abcde"}),
        "shorts": (
            "time three",
            np.arange(6, dtype="i2").reshape(2, 3),
            {"range": np.array([1, 2, 3], "i2")},
        ),
        "scalar": ("", np.float64(2.5)),
        "fixed": ("three", noise(3).astype("f4")),
    }
    for names in (["shorts"], list(variables)):  # a lone record variable is stored without padding
        path = write(
            tmp_path / "file.nc", {name: variables[name] for name in names}, {"a": 1.5, "b": "c"}, form
        )
        container = open_container(path)
        assert container.attributes() == {"a": 1.5, "b": "c"}
        for name in names:
            assert_array_equal(container.load(name), variables[name][1])
        assert_array_equal(container.span("shorts", 2, 3), [2, 3, 4])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("share", [0, 0.001, 0.01, 0.5, 0.9999])
def test_a_truncated_file_is_named(tmp_path, form, share):
    year_files(tmp_path, noise((3, 12, 2, 9, 9)), form=form)
    path = tmp_path / "m1.nc"
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match=r"m1\.nc.*truncated"):
        opened(tmp_path)
    assert "truncated" in find_blow_up(path)


def test_damaged_compressed_data_is_named(tmp_path):
    year_files(tmp_path, noise((2, 12, 2, 30, 30)), form="NETCDF4", zlib=True)
    with (tmp_path / "m1.nc").open("r+b") as file:
        file.seek(-3000, os.SEEK_END)
        file.write(bytes(200))
    with pytest.raises(InputError, match=r"m1\.nc.*damaged"):
        means(opened(tmp_path), "T")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_fill_values_and_blow_ups(dtype):
    stored = np.array(
        [1, 0, 1e20, -999, -1e34, -9.99999979e33, 9.96921e36, 1e30, np.inf, -np.inf, np.nan], dtype
    )
    expected = [1, 0, *[np.nan] * 5, stored[7], np.inf, np.inf]
    declared = Encoding.of({"_FillValue": np.float32(-999), "missing_value": 1e20}, dtype)
    assert_array_equal(declared.decode(stored, np.empty(11, dtype)), [*expected, np.inf])
    with_nan = Encoding.of({"_FillValue": np.nan, "missing_value": [1e20, -999]}, dtype)
    assert_array_equal(with_nan.decode(stored), [*expected, np.nan])


def test_packed_integers_are_fields(tmp_path):
    attributes = {"scale_factor": 0.5, "add_offset": 10.0, "_FillValue": np.int16(-1)}
    stored = np.array([[2, -1], [4, -1]], "i2")
    path = write(tmp_path / "a.nc", {"T": ("member x", stored, attributes), "count": ("member x", stored)})
    assert list(opened(path).fields) == ["T", "count"]
    assert_array_equal(means(opened(path), "T"), [[11, np.nan], [12, np.nan]])


@pytest.mark.parametrize(
    ("value", "fill", "reason"),
    [(1.0, None, None), (np.nan, None, "NaN in T"), (np.nan, np.nan, None), (-np.inf, np.nan, "Inf in T")],
)
def test_health_of_one_run(tmp_path, value, fill, reason):
    path = write(tmp_path / "a.nc", {"T": ("x", [1.0, -1e34, value], {"_FillValue": fill})})
    assert find_blow_up(path) == reason


def test_results_are_written_on_the_grid(tmp_path):
    axes = {
        "lat": ("lat", [-10.0, 0, 10]),
        "lon": ("lon", [0.0, 90]),
        "lev": ("lev", [1.0, 2], {"units": "m"}),
    }
    ensemble = opened(write(tmp_path / "a.nc", {**axes, "T": ("member lev lat lon", noise((2, 2, 3, 2)))}))
    with GridFile(tmp_path / "cells.nc", ensemble) as file:
        file.write("T_ks", "T", 5, np.arange(5, 11, dtype="f4"))
        file.write("T_ks", "T", 0, np.arange(5, dtype="f4"))
    with netCDF4.Dataset(tmp_path / "cells.nc") as file:
        assert file["T_ks"].dimensions == ("lev", "lat", "lon")
        assert_array_equal(file["T_ks"][:].filled(np.nan).ravel(), [*range(11), np.nan])
        assert (file["lat"][:].tolist(), file["lev"].units) == ([-10, 0, 10], "m")
