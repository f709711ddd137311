import re

import numpy as np
import pytest
import xarray as xr
from model_output import noise
from numpy.testing import assert_allclose
from scipy import special

import seatrial
from seatrial.equivalence.diagnosis.change import half_digamma
from seatrial.equivalence.scan import blocks, regions


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 29, 998, 999])
def test_the_finite_sum_is_scipys_digamma(freedom):
    assert half_digamma(freedom) == pytest.approx(special.digamma(freedom / 2), rel=1e-13)


def shift(control, test):
    """Test less control, and the same over the pooled standard deviation."""
    difference = test.mean(axis=0) - control.mean(axis=0)
    squares = sum(len(side) * side.var(axis=0) for side in (control, test))
    return difference, difference / np.sqrt(squares / (len(control) + len(test) - 2))


def change_of(control, test, order=("z", "y", "x"), **coordinates):
    coordinates["z"] = ("z", [5.0, 15, 25], {"axis": "Z", "units": "m"})
    sides = (xr.Dataset({"t": (("member", "z", "y", "x"), side)}, coordinates) for side in (control, test))
    return seatrial.compare(*(side.transpose("member", *order) for side in sides)).variables["t"].change


@pytest.mark.parametrize("size", [3.0, 1e9])
def test_a_region_has_one_mean_for_its_difference_and_its_deviations(size):
    spread = np.exp(2 * noise((3, 16, 16), 3))
    control, test = spread * noise((9, 3, 16, 16), 1), spread * (noise((7, 3, 16, 16), 2) + size * noise(16))
    control[..., 2:5, 3] = test[..., 2:5, 3] = np.nan
    found = change_of(control, test).regions
    assert len(found) == 3
    for region in found:
        south, north, west, east, level = map(int, re.findall(r"\d+", region.where))
        box = np.s_[:, level, south : north + 1, west : east + 1]
        means = (np.nanmean(side[box], axis=(1, 2)) for side in (control, test))
        assert_allclose((region.difference, region.deviations), shift(*means), rtol=1e-5)


@pytest.mark.parametrize("order", [("z", "y", "x"), ("y", "x", "z"), ("y", "z", "x")])
@pytest.mark.parametrize("stride", [1, 3])
def test_the_worst_level_and_the_zonal_means_are_those_of_numpy(order, stride, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(regions, "_MOST_MAPPED", 120 // stride)
    control, test = noise((9, 3, 10, 12), 1), noise((7, 3, 10, 12), 2)
    test[:, 1, 2:4] -= 4
    control[..., 5:8, :3] = test[..., 5:8, :3] = np.nan
    lat = ("y", np.linspace(-45, 45, 10), {"units": "degrees_north"})
    lon = ("x", np.arange(12.0), {"units": "degrees_east"})
    found = change_of(control, test, order, lat=lat, lon=lon).shift_map
    expected = shift(control, test)[1][..., ::stride]
    assert (found.level, found.stride) == (1, stride)
    assert_allclose(found.deviations, expected[1].ravel(), rtol=1e-5)
    assert_allclose(found.zonal_means.edges, np.linspace(-50, 50, 11), atol=1e-9)
    assert_allclose(found.zonal_means.deviations, np.nanmean(expected, axis=2), atol=1e-5)
