"""What we add to netCDF4's decoding, and what the decoding means for a verdict."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from model_output import noise, write
from numpy.testing import assert_array_equal

import seatrial
from seatrial.fields.formats.arrays import from_xarray
from seatrial.fields.formats.encoding import Encoding, declared_rounding
from seatrial.fields.formats.opening import open_container
from seatrial.fields.health import find_blow_up


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("limits", [{"valid_range": [0.0, 10]}, {"valid_min": 0, "valid_max": 10}])
def test_a_valid_range_hides_no_blow_up(tmp_path, dtype, limits):
    stored = np.array([0, 10, -1, 11, -1e34, np.inf, -np.inf, np.nan], dtype)
    path = write(tmp_path / "a.nc", {"T": ("x", stored, limits)})
    for container in (open_container(path), from_xarray(xr.load_dataset(path), "a")):
        assert_array_equal(container.values("T"), [0, 10, *[np.nan] * 3, *[np.inf] * 3])
    assert find_blow_up(path) == "Inf in T"


def test_a_declared_fill_counts_even_in_another_type():
    declared = {"missing_value": [-99.0, 1e20, 40000], "_Unsigned": "true"}
    stored = np.array([-99, 40000 - 2**16, -1], "i2")
    assert_array_equal(Encoding.of(declared, "i2").decode(stored), [np.nan, np.nan, 65535])


def test_a_range_in_packed_numbers_is_not_applied_after_arithmetic(tmp_path):
    packing = {"scale_factor": 1.0, "add_offset": 1e5, "valid_range": np.array([-30000, 30000], "i2")}
    pressure = xr.load_dataset(write(tmp_path / "a.nc", {"p": ("x", np.array([1, 2], "i2"), packing)})).p
    with xr.set_options(keep_attrs=True):
        assert_array_equal(from_xarray(pressure + 1, "a").values("p"), [100002, 100003])


@pytest.mark.parametrize(
    ("limits", "kept"),
    [(np.array([-25, 125], "f4"), 2), (np.array([-25, 125], "i2"), 0), (np.array([-25000.0, 25000]), 1)],
)
def test_a_range_of_physical_values_is_not_held_against_packed_numbers(tmp_path, limits, kept):
    packing = {"scale_factor": 0.01, "add_offset": 302.66, "valid_range": limits}
    path = write(tmp_path / "a.nc", {"humidity": ("x", np.array([-28000, -21000], "i2"), packing)})
    for container in (open_container(path), from_xarray(xr.load_dataset(path), "a")):
        assert np.isfinite(container.values("humidity")).sum() == kept


def test_half_precision_is_a_rounding():
    assert declared_rounding({}, "f2").relative == np.spacing(np.float16(1))


def test_a_variable_that_ends_early_along_a_later_dimension_is_missing_there(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("member", None)
        file.createDimension("time", None)
        file.createVariable("long", "f8", ("member", "time"))[:] = np.ones((3, 3))
        file.createVariable("short", "f8", ("member", "time"))[:2, :2] = [[1, 2], [3, 4]]
    expected = [[1, 2, np.nan], [3, 4, np.nan], [np.nan] * 3]
    assert_array_equal(open_container(tmp_path / "a.nc").values("short"), expected)


def unsigned(kelvin):
    return np.round(kelvin / 0.005).astype("u2").view("i2"), {"_Unsigned": "true", "scale_factor": 0.005}


def with_land(marker):
    return lambda kelvin: (np.where(np.arange(40) < 9, marker, kelvin), {"valid_range": [200.0, 350.0]})


@pytest.mark.parametrize("through", [str, xr.load_dataset])
@pytest.mark.parametrize("warming", [0, 3])
@pytest.mark.parametrize("ways", [(lambda kelvin: (kelvin, {}), unsigned), (with_land(-99), with_land(999))])
def test_the_encoding_does_not_change_the_verdict(tmp_path, ways, warming, through):
    paths, decoded = [], []
    for side, way in enumerate(ways):
        kelvin = 290 + side * warming + noise((10, 40), side)
        paths.append(write(tmp_path / f"{side}.nc", {"T": ("member x", *way(kelvin))}))
        with netCDF4.Dataset(paths[-1]) as file:
            decoded.append(xr.Dataset({"T": (("member", "x"), np.ma.filled(file["T"][:], np.nan))}))
    found, expected = seatrial.compare(*map(through, paths)), seatrial.compare(*decoded)
    assert (found.passed, found.p_value) == (expected.passed, expected.p_value)
    assert not (warming and found.passed)
