"""Members that agree: copies, chance, and output too coarse to tell them apart."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import seatrial


def counted(control, test):
    sides = (xr.Dataset({"t": (("member", "x"), values)}) for values in (control, test))
    return tuple(seatrial.compare(*sides, permutations=19).to_dict()["members"].values())


def test_a_table_that_was_written_twice_counts_each_row_once(cli, tmp_path):
    for seed, side in enumerate("ab"):
        rows = pd.DataFrame(np.random.default_rng(seed).normal(size=(10, 5)), columns=list("vwxyz"))
        rows.to_csv(tmp_path / f"{side}.csv", index=False)
        pd.concat([rows, rows]).to_csv(tmp_path / f"{side}{side}.csv", index=False)
    once = cli("compare", tmp_path / "a.csv", tmp_path / "b.csv", "--json").json
    twice = cli("compare", tmp_path / "aa.csv", tmp_path / "bb.csv", "--json").json
    assert twice["members"] == {"control": 10, "test": 10}
    assert twice["p_value"] == pytest.approx(once["p_value"], abs=0.06)


@pytest.mark.parametrize("numbers", [5, 3000])
def test_one_copy_of_full_precision_numbers_is_found(numbers):
    for seed in range(10):
        control, test = np.random.default_rng(seed).normal(size=(2, 10, numbers))
        assert counted(control[[*range(10), seed]], test) == (10, 10)


def test_many_rounded_numbers_tell_a_copy_too():
    control, test = np.random.default_rng(0).poisson(5, (2, 10, 60)) * 1.0
    assert counted(control, test[[*range(10), 3]]) == (10, 10)


BY_CHANCE = {
    "one count": lambda rng: rng.poisson(30, (2, 30, 1)) * 1.0,
    "rounded": lambda rng: rng.normal(15, 0.1, (2, 30, 3)).round(1),
    "skewed and rounded": lambda rng: rng.lognormal(0, 1.5, (2, 30, 2)).round(),
    "shares of a year": lambda rng: rng.binomial(365, 0.3, (2, 30, 1)) / 365,
    "one count in three units": lambda rng: rng.poisson(30, (2, 30, 1)) * [1, 0.5, 86400],
    "rounded and related": lambda rng: (
        rng.normal(15, 0.2, (2, 30, 1)) + rng.normal(0, 0.01, (2, 30, 10))
    ).round(1),
    "rare events": lambda rng: rng.random((2, 30, 200)) * (rng.random((2, 30, 200)) < 0.006),
    "often no ice": lambda rng: rng.random((2, 30, 50)) * (rng.random((2, 30, 1)) < 0.7),
    "often frozen": lambda rng: rng.normal(-1.5, 0.5, (2, 30, 1)).clip(min=-1.8),
}


@pytest.mark.parametrize("draw", BY_CHANCE.values(), ids=BY_CHANCE)
def test_members_that_agree_by_chance_all_count(draw):
    for seed in range(10):
        control, test = draw(np.random.default_rng(seed))
        assert len(np.unique([*control, *test], axis=0)) < 60
        assert counted(control, test) == (30, 30)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ({"dtype": "f4"}, "float32, which hides a perturbation"),
        ({"dtype": "i2", "scale_factor": 1e-3, "_FillValue": -999}, "packed, which hides a perturbation"),
    ],
)
def test_coarse_output_is_named_where_it_hides_the_perturbation(tmp_path, encoding, message):
    rng = np.random.default_rng(0)
    state = rng.uniform(5, 20, 50)
    for side in "ab":
        members = xr.Dataset({"t": (("member", "x"), state * (1 + 1e-14 * rng.normal(size=(8, 50))))})
        members.to_netcdf(tmp_path / f"{side}.nc", encoding={"t": encoding})
    with pytest.raises(seatrial.InputError, match=message):
        seatrial.compare(tmp_path / "a.nc", tmp_path / "b.nc")
