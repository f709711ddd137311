import numpy as np
import pytest
import xarray as xr
from model_output import noise
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import seatrial
from seatrial.equivalence.diagnosis import onset_maps
from seatrial.inputs.ensembles import open_ensembles


def runs(values):
    time = ("time", np.arange(6.0), {"units": "days since 2000-01-01"})
    return xr.Dataset(dict.fromkeys("abcd", (("member", "time", "y", "x"), values)), {"time": time})


@pytest.mark.parametrize("saved", [False, True])
def test_the_map_is_of_the_first_record_that_differs(saved, tmp_path):
    control, test = noise((12, 6, 8, 9), 1), noise((10, 6, 8, 9), 2)
    test[:, 2:, :3] += 6
    source = runs(control)
    if saved:
        seatrial.baseline(source, out=(source := tmp_path / "baseline.nc"))
    mapped = seatrial.compare(source, runs(test), alpha=0.005).findings.fields[0].onset_map
    expected = stats.ttest_ind(test[:, 2], control[:, 2]).statistic * np.sqrt(1 / 12 + 1 / 10)
    assert mapped.step == 2
    assert_allclose(mapped.deviations, expected.ravel(), rtol=1e-5)


@pytest.mark.parametrize(("shift", "cheap", "maps"), [(0, 10**9, 0), (6, 10**9, 3), (6, 100, 1)])
def test_only_the_leading_suspects_are_read_again(shift, cheap, maps, monkeypatch):
    monkeypatch.setattr(onset_maps, "_CHEAP", cheap)
    result = seatrial.compare(runs(noise((12, 6, 8, 9), 1)), runs(noise((10, 6, 8, 9), 2) + shift))
    assert [found.onset_map is not None for found in result.findings.fields] == [n < maps for n in range(4)]


def test_a_real_drag_error_starts_in_the_lowest_wind(data):
    folder = data / "speedy" / "two_weeks"
    mapped = seatrial.compare(folder / "control.nc", folder / "drag.nc").variables["u"].onset_map
    aloft, lowest = abs(mapped.zonal_means.deviations).max(axis=1)
    assert (mapped.step, mapped.level) == (0, 1)
    assert aloft < 1 < 10 < lowest


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("records", [6, 40])
def test_a_step_or_a_member_read_alone_is_as_in_the_whole_history(records, saved, tmp_path):
    values = noise((4, records, 5, 3), 1)
    values[1, 2, 0] = np.nan
    time = ("time", np.arange(float(records)), {"units": "days since 2000-01-01"})
    source = xr.Dataset(
        {"a": (("member", "time", "y", "x"), values, {}, {"_FillValue": -9.0})}, {"time": time}
    )
    if saved:
        seatrial.baseline(source, out=(source := tmp_path / "baseline.nc"))
    (ensemble,) = open_ensembles([source])
    history = ensemble.fields["a"].history
    ensemble.read_history("a", 2, whole := np.empty((4, history.planes, 11)))
    for step in range(len(history)):
        ensemble.at_step("a", step).read("a", 2, plane := np.empty((4, 11)))
        assert_array_equal(plane, whole[:, step])
    ensemble.for_first_member().read_history("a", 2, first := np.empty((1, history.planes, 11)))
    assert_array_equal(first, whole[:1])
