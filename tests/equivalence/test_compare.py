"""Comparisons as users make them."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import seatrial
from seatrial import InputError
from seatrial.equivalence.scan import blocks


def ensemble(seed, members=12, names=("temperature", "tracer"), dtype=np.float64):
    rng = np.random.default_rng(seed)
    shape = (members, 3, 10, 12)
    return xr.Dataset(
        {name: (("member", "z", "y", "x"), (10 + rng.normal(size=shape)).astype(dtype)) for name in names}
    )


@pytest.fixture
def pair():
    return ensemble(1), ensemble(2)


def figures(result):
    return {
        key: value for key, value in json.loads(result.to_json()).items() if key not in ("inputs", "notes")
    }


@pytest.mark.parametrize(
    ("control", "test", "status", "worst"),
    [
        ("mpasa/control.nc", "mpasa/bug.nc", 1, "ke"),
        ("mpasa/control.nc", "mpasa/fixed.nc", 0, None),
        ("veros/control.nc", "veros/gm_999.nc", 1, None),
        ("qg/control.nc", "qg/seamount.nc", 1, "pv"),
    ],
)
def test_known_answers(cli, data, control, test, status, worst):
    outcome = cli("compare", data / control, data / test, "--json")
    assert outcome.status == status
    assert outcome.json["verdict"] == ("fail" if status else "pass")
    assert outcome.json["p_value"] == min(field["p_value"] for field in outcome.json["variables"].values())
    assert worst is None or outcome.json["at_fault"][0] == worst


def test_equal_halves_near_round_off_pass_and_say_so(data):
    pool = xr.load_dataset(data / "veros/control.nc")
    result = seatrial.compare(pool.isel(member=slice(30)), pool.isel(member=slice(30, None)))
    assert result.passed
    assert "near round-off" in repr(result)


def test_a_local_change_is_found_and_described(pair):
    control, test = pair
    test["tracer"][:, 2, 3:5, 7:9] -= 5
    test["tracer"].attrs["units"] = control["tracer"].attrs["units"] = "psu"
    result = seatrial.compare(control, test)
    assert result.at_fault == ["tracer"]
    change = result.to_dict()["variables"]["tracer"]["change"]
    worst = change["cells"][0]
    assert worst["where"] in {f"z=2, y={y}, x={x}" for y in (3, 4) for x in (7, 8)}
    assert worst["difference"] == pytest.approx(-5, abs=1.2)
    assert change["regions"][0]["where"].endswith("level 2")
    expected = float(test["tracer"].mean() - control["tracer"].mean())
    assert change["global_mean"]["difference"] == pytest.approx(expected, rel=1e-5)
    assert "psu" in repr(result)


def test_a_change_of_spread_is_found_and_measured():
    control, test = ensemble(1, 40), ensemble(2, 4)
    test["tracer"] = 10 + 1.5 * (test["tracer"] - 10)
    result = seatrial.compare(control, test)
    assert result.at_fault == ["tracer"]
    assert result.variables["tracer"].change.spread_ratio == pytest.approx(1.5, rel=0.1)


def test_one_shifted_field_among_300_is_named():
    control, test = (ensemble(seed, 15, [f"f{k}" for k in range(300)]).isel(z=0, y=0) for seed in (1, 2))
    test["f123"] += 1.2
    assert seatrial.compare(control, test).at_fault[0] == "f123"


def test_a_wild_member_is_named_and_hides_no_shift(pair):
    control, test = pair
    control["tracer"][4] *= 1e9
    test["tracer"] += 0.7
    result = seatrial.compare(control, test)
    assert result.at_fault == ["tracer"]
    assert [(one.side, one.field) for one in result.findings.outliers] == [("control", "tracer")]
    assert result.findings.outliers[0].member == result.findings.control_members[4]


def test_the_detectable_shift_is_found_about_four_times_in_five():
    found = 0
    for seed in range(60):
        control, test = (ensemble(2 * seed + side, names=["f"]).isel(z=0) for side in (0, 1))
        shift = seatrial.compare(control, test).variables["f"].detectable.global_mean
        found += not seatrial.compare(control, ensemble(1000 + seed, names=["f"]).isel(z=0) + shift).passed
    assert stats.binom(60, 0.75).ppf(0.001) <= found <= stats.binom(60, 0.87).ppf(0.999)


def test_results_do_not_depend_on_threads_or_block_size(pair, monkeypatch):
    control, test = pair
    test["tracer"][:, 1] += 0.4
    expected = figures(seatrial.compare(control, test))
    for threads, size in (("1", 11_000), ("3", 47_000)):
        monkeypatch.setenv("SEATRIAL_THREADS", threads)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        assert figures(seatrial.compare(control, test)) == expected


def test_cells_file_holds_scipys_statistics_on_the_grid(pair, tmp_path):
    control, test = pair
    for side in pair:
        side["tracer"][:, :, 0, 0] = np.nan
        side["tracer"][:, :, 1, 0] = 3.0
    result = seatrial.compare(control, test, out=tmp_path / "at-once", cell_test="permutation")
    result.save(tmp_path / "later")
    cells = xr.load_dataset(tmp_path / "at-once/cells.nc")
    xr.testing.assert_identical(cells, xr.load_dataset(tmp_path / "later/cells.nc"))
    expected = stats.ks_2samp(control["tracer"], test["tracer"])
    np.testing.assert_allclose(cells["tracer_ks"], expected.statistic)
    np.testing.assert_allclose(cells["tracer_ks_p"], expected.pvalue)
    saved = json.loads((tmp_path / "later/result.json").read_text())["variables"]["tracer"]
    assert saved["cells"] == 357
    for name in ("ks", "cucconi", "permutation"):
        assert saved[name]["rejected"] == (cells[f"tracer_{name}_p"] <= 0.05).sum()


@pytest.mark.parametrize("fdr", ["bh", "by"])
def test_the_published_rule_fails_where_a_cell_survives(pair, fdr):
    control, test = pair
    test["tracer"][:, 0, 0] += 4
    result = seatrial.compare(control, test, rule="fdr", fdr=fdr)
    p_values = stats.ks_2samp(control["tracer"], test["tracer"]).pvalue
    adjusted = stats.false_discovery_control(p_values.ravel(), method=fdr)
    assert result.variables["tracer"].tests["ks"].rejected_fdr == (adjusted <= 0.05).sum() > 0
    assert not result.passed
    assert result.p_value == pytest.approx(adjusted.min())


def test_identical_ensembles_pass_and_say_so(pair):
    result = seatrial.compare(pair[0], pair[0].copy(deep=True))
    assert (result.passed, result.p_value) == (True, 1)
    assert "bit-for-bit identical" in repr(result)


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e30])
def test_a_blow_up_fails_the_test_side_and_leaves_the_control_without_an_answer(pair, value):
    healthy, broken = pair
    broken["temperature"][5, 1, 2, 3] = value
    result = seatrial.compare(healthy, broken)
    assert result.at_fault == ["temperature"]
    assert [(one.member, one.field) for one in result.findings.blow_ups] == [
        (result.findings.test_members[5], "temperature")
    ]
    with pytest.raises(InputError, match=r"blew up: temperature"):
        seatrial.compare(broken, healthy)


def test_a_varying_mask_goes_through_the_permutation():
    control, test, cloudier = (ensemble(seed, names=["cloud_top_height"]) for seed in (1, 2, 3))
    control, test = (side.where(side > 9) for side in (control, test))
    assert not seatrial.compare(control, test).findings.blow_ups
    is_kept = np.random.default_rng(0).random(cloudier["cloud_top_height"].shape) > 0.3
    result = seatrial.compare(control, cloudier.where((cloudier > 9) & is_kept))
    assert not result.passed
    assert not result.findings.blow_ups


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_round_off_is_no_evidence_but_a_frozen_difference_is(dtype):
    control, test = ensemble(1, dtype=dtype), ensemble(2, dtype=dtype)
    control["tracer"][:, 0] = test["tracer"][:, 0] = frozen = dtype(-1.8)
    expected = seatrial.compare(control, test).p_value
    test["tracer"][:, 0] = np.nextafter(frozen, dtype(0))
    result = seatrial.compare(control, test)
    assert result.p_value == pytest.approx(expected, abs=0.01)
    assert result.variables["tracer"].round_off_cells == 120
    test["tracer"][:, 0, 0, 0] = frozen * (
        1 + {np.float32: 100, np.float64: 20_000}[dtype] * np.finfo(dtype).eps
    )
    assert seatrial.compare(control, test).at_fault == ["tracer"]


def test_a_conserved_mean_that_drifts_by_round_off_is_no_evidence():
    control, test = (side - side.mean(["y", "x"]) for side in (ensemble(1), ensemble(2)))
    assert seatrial.compare(control, test + 1e-13).p_value == seatrial.compare(control, test).p_value


def test_repeated_members_count_once(pair):
    control, test = pair
    result = seatrial.compare(xr.concat([control, control], "member"), test)
    assert len(result.findings.control_members) == 12
    assert result.p_value == pytest.approx(seatrial.compare(control, test).p_value, abs=0.1)
    assert "same data" in repr(result)


def test_settings_that_differ_are_listed(pair):
    control, test = pair
    control.attrs = {"config_kappa": 1800, "config_dt": "30"}
    test.attrs = {"config_kappa": 600, "config_dt": "30"}
    assert seatrial.compare(control, test).to_dict()["attributes"] == {
        "config_kappa": {"control": "1800", "test": "600"}
    }


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda side: side.isel(member=slice(3)), {}, "too few"),
        (lambda side: side.isel(member=[0] * 8), {}, "perturbation did nothing"),
        (lambda side: side * np.nan, {}, "nothing to test"),
        (lambda side: 1 + (side > 10) * 2e-16, {}, "round-off"),
        (lambda side: side, {"alpha": 1.5}, "between 0 and 1"),
        (lambda side: side, {"alpha": 1e-4}, "permutations=99999"),
        (lambda side: side, {"permutations": 10**7}, "out of range"),
        (lambda side: side, {"rule": "best"}, "permutation, fdr"),
    ],
)
def test_no_answer_names_the_cause_and_writes_nothing(pair, tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        seatrial.compare(*map(change, pair), **options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command_refuses_bad_input_in_one_line(cli, tmp_path):
    outcome = cli("compare", tmp_path / "absent", tmp_path / "absent", "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.count("\n") == 1
    assert "absent" in outcome.err


def test_names_stay_text_in_the_terminal():
    name = "[bold red]x\x1b[2J"
    text = repr(seatrial.compare(ensemble(1, names=[name]), ensemble(2, names=[name])))
    assert "[bold red]x" in text
    assert "\x1b" not in text


def test_under_the_fdr_rule_single_numbers_are_one_family(data):
    control, test = (xr.load_dataset(data / f"mpasa/{name}.nc") for name in ("control", "bug"))
    adjusted = stats.false_discovery_control(
        [stats.ks_2samp(control[name], test[name]).pvalue for name in control]
    )
    result = seatrial.compare(control, test, rule="fdr")
    assert set(result.at_fault) == {name for name, p in zip(control, adjusted, strict=True) if p <= 0.05}


def test_one_absurd_value_is_pointed_out(pair):
    control, test = pair
    test["tracer"][7, 1, 2, 3] = -1e200
    findings = seatrial.compare(control, test).findings
    assert [(one.side, one.member) for one in findings.outliers] == [("test", findings.test_members[7])]


def test_finite_blow_ups_fail_although_they_are_few(pair):
    control, test = pair
    test["tracer"][:3] = 1e30
    result = seatrial.compare(control, test)
    assert result.p_value == 0
    assert [one.member for one in result.findings.blow_ups] == list(result.findings.test_members[:3])
    with pytest.raises(seatrial.InputError, match="values up to 1e"):
        seatrial.compare(test, control)


@pytest.mark.parametrize("shift", [50, 1e4, 1e7])
def test_outliers_do_not_hide_each_other(shift):
    control, test = np.random.default_rng(0).normal(1e8, 1, (2, 30, 200))
    test[:4] += shift
    findings = seatrial.compare(*(xr.Dataset({"t": (("member", "x"), v)}) for v in (control, test))).findings
    assert [(one.side, one.member) for one in findings.outliers] == [
        ("test", member) for member in findings.test_members[:4]
    ]


@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "i2", "scale_factor": 1e-4, "add_offset": 35.0, "_FillValue": -32768},
        {"least_significant_digit": 4},
        {"significant_digits": 6},
    ],
)
def test_packing_is_round_off_but_hides_no_real_change(encoding, tmp_path):
    rng = np.random.default_rng(0)
    spread = np.repeat([1e-7, 0.05], 50)  # the deep ocean hardly varies
    values = 35 + 0.1 * rng.random(100) + spread * rng.standard_normal((15, 100))
    plain = xr.Dataset({"salt": (("member", "x"), values)})
    plain.to_netcdf(tmp_path / "packed.nc", encoding={"salt": encoding})
    saved = seatrial.baseline(tmp_path / "packed.nc", tmp_path / "baseline")
    for packed in (tmp_path / "packed.nc", xr.load_dataset(tmp_path / "packed.nc"), saved):
        assert seatrial.compare(packed, plain).passed
        assert not seatrial.compare(packed, plain + 0.002 * (spread < 1e-3)).passed


def test_a_table_of_members_may_hold_crashes_and_labels():
    def table(seed):
        energy = np.random.default_rng(seed).standard_normal(15)
        return pd.DataFrame(
            {"job_id": 100.0 * seed + np.arange(15), "status": "ok", "reason": np.nan, "e": energy}
        )

    assert list(seatrial.compare(table(1), table(2)).variables) == ["e"]
    crashed = table(2)
    crashed.loc[3, "status"] = "Crashed"
    assert seatrial.compare(table(1), crashed).p_value == 0
