"""Round-off is no evidence, and hides no more than itself."""

import numpy as np
import pytest
import xarray as xr
from climates import answer, climate, of_members
from model_output import opened
from scipy import stats

import seatrial


def assert_seldom_fail(pairs):
    failures = [not seatrial.compare(*pair) for pair in pairs]
    assert sum(failures) <= stats.binom(len(failures), 0.05).ppf(0.999)


def test_a_sum_that_should_be_zero_has_the_round_off_of_its_terms():
    def pair(seed):
        flux = 1e-5 * np.random.default_rng(seed).normal(size=(2, 12, 30, 20))
        flux -= flux.mean(axis=-1, keepdims=True)
        from_above = flux[1] - np.cumsum(flux[1, ..., ::-1], axis=-1)[..., ::-1]
        return of_members(w=np.cumsum(flux[0], axis=-1)), of_members(w=from_above)

    assert_seldom_fail(map(pair, range(10)))


def test_flushed_subnormal_numbers_are_no_change():
    def pair(seed):
        dye = np.exp(np.random.default_rng(seed).normal(-np.arange(100), 0.3, (2, 12, 100))).astype("f4")
        return of_members(dye=dye[0]), of_members(dye=np.where(dye[1] < np.finfo("f4").tiny, 0, dye[1]))

    assert_seldom_fail(map(pair, range(10)))


def test_widened_single_precision_keeps_its_round_off():
    def pair(seed):
        rng = np.random.default_rng(seed)
        salt = rng.normal(35 + rng.random(80), np.resize([1e-9, 0.05], 80), (2, 12, 80))
        return of_members(salt=salt[0]), of_members(salt=salt[1].astype("f4").astype("f8"))

    assert_seldom_fail(map(pair, range(10)))


def test_taking_round_off_out_does_not_mark_the_test_side():
    """A few skewed patterns, a little above round-off: as in a short run in single precision."""

    def pair(seed):
        rng = np.random.default_rng(seed)
        values = 280 + 2e-3 * rng.exponential(size=(40, 3)) @ rng.normal(size=(3, 300))
        return (of_members(t=side.astype("f4")) for side in np.split(values, [30]))

    assert_seldom_fail(map(pair, range(60)))


def test_taking_round_off_out_makes_no_shift_where_noise_cancels():
    """Half the cells follow a mode, and half oppose it more weakly. So their scores add up to nothing."""

    def pair(seed):
        rng = np.random.default_rng(seed)
        mode = rng.normal(size=(40, 1)) * np.tile([0.04, -0.004], 64)
        values = 280 + mode * (1 + 0.02 * rng.normal(size=(40, 128)))
        return (of_members(t=side.astype("f4")) for side in np.split(values, 2))

    assert_seldom_fail(map(pair, range(40)))


@pytest.mark.parametrize(
    "encoding", [{"significant_digits": 3}, {"dtype": "i2", "scale_factor": 1.0, "_FillValue": -1}]
)
def test_coarse_storage_does_not_hide_a_shift_of_several_steps(tmp_path, encoding):
    for name, side in (("a.nc", climate(1)), ("b.nc", climate(2) + 4)):
        side.astype("f4").to_netcdf(tmp_path / name, encoding={"tas": encoding})
    assert seatrial.compare(tmp_path / "a.nc", tmp_path / "b.nc").at_fault == ["tas"]


@pytest.mark.parametrize(("share", "text"), [(1e-11, "1e-11 of"), (0.1, "10% of"), (30, "30 times")])
def test_a_failure_gives_its_size(share, text):
    control, test = (1 + 1e-13 * np.random.default_rng(seed).normal(size=(8, 50)) for seed in (1, 2))
    result = seatrial.compare(of_members(t=control), of_members(t=test + share))
    assert f"in a cell is {text} the size of t" in answer(result)


def packed_one_by_one(folder, seed, *, factor=1.0, is_packed=True, spike=False):
    """A tracer that starts as one point, so that its first file has a step of 1.5, and the others of 2e-6."""
    folder.mkdir()
    rng = np.random.default_rng(seed)
    for member, day in np.ndindex(8, 3):
        values = factor * (1 + 0.02 * rng.normal(size=200))
        if not spike and day == 0:
            values = np.where(np.arange(200) == 7, 1e5, 0.0)
        values[7] += 1e5 * (spike and (member, day) == (4, 2))
        packing = {"scale_factor": np.ptp(values) / 65000, "add_offset": values.min() + np.ptp(values) / 2}
        time = ("time", [day], {"units": "days since 2000-01-01"})
        xr.Dataset(
            {"q": (("time", "x"), values[None]), "u": (("time", "x"), rng.normal(size=(1, 200)))},
            {"time": time},
        ).to_netcdf(
            folder / f"member{member}.2000-01-0{day + 1}.nc",
            encoding={"q": {**packing, "dtype": "i2", "_FillValue": -32768} if is_packed else {}},
        )
    return folder


def test_one_coarsely_packed_record_hides_no_change_in_the_others(tmp_path):
    control = packed_one_by_one(tmp_path / "control", 0)
    changed = packed_one_by_one(tmp_path / "changed", 1, factor=1.3)
    seatrial.baseline(control, out=tmp_path / "baseline")
    for source in (control, tmp_path / "baseline"):
        assert seatrial.compare(source, changed, alpha=0.002).at_fault == ["q"]
    same = seatrial.compare(control, packed_one_by_one(tmp_path / "same", 2), alpha=0.002)
    assert same.passed and not same.doubts


def test_one_members_wild_value_does_not_coarsen_the_rest(tmp_path):
    control = packed_one_by_one(tmp_path / "control", 0, spike=True)
    assert opened(control).fields["q"].rounding.absolute < 1e-5


def test_against_unpacked_files_the_coarsest_step_counts_and_is_a_doubt(tmp_path):
    control = packed_one_by_one(tmp_path / "control", 0)
    result = seatrial.compare(control, packed_one_by_one(tmp_path / "test", 1, is_packed=False), alpha=0.002)
    assert result.passed
    assert any("far more coarsely" in doubt for doubt in result.doubts)
