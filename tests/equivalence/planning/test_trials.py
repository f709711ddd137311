"""False alarms and power, against theory and the reference ensembles."""

import io
import sys

import numpy as np
import pytest
import xarray as xr
from climates import climate
from scipy import stats

import seatrial
from seatrial import InputError
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.planning import trials
from seatrial.equivalence.planning.power import members_needed
from seatrial.equivalence.planning.trials import Draw, run_trials
from seatrial.equivalence.scan import blocks
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.inputs import pools
from seatrial.inputs.ensembles import open_ensembles
from seatrial.runtime.cores import thread_map


def numbers(values):
    return xr.Dataset({"mean": ("member", values)})


def default_rates(result):
    return [rate.rate for curve in result.curves for rate in curve.rates["permutation"]]


def most_false_alarms(splits):
    return stats.binom(splits, 0.05).ppf(0.999) / splits


def test_a_draw_gets_the_verdict_of_a_comparison(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 40_000)
    pool = xr.Dataset(
        {
            name: (("member", "x"), np.random.default_rng(k).normal(size=(30, 200)))
            for k, name in enumerate("ab")
        }
    )
    rows = np.random.default_rng(0).permutation(30)[:17]
    draw = Draw(rows, Labellings.draw(9, 8, 999, np.random.default_rng(0)))
    outcomes = run_trials(open_ensembles([pool]), [draw], VerdictOptions(), thread_map)
    expected = seatrial.compare(pool.isel(member=rows[:9]), pool.isel(member=rows[9:]))
    assert outcomes.p_values[0] == expected.p_value
    assert outcomes.rejecting["b"]["cucconi"][0] == expected.variables["b"].tests["cucconi"].rejected


@pytest.mark.parametrize("members", [5, 12])
@pytest.mark.slow
def test_the_verdict_is_uniform_on_awkward_fields(members):
    rng = np.random.default_rng(0)
    fields = {
        "correlated": rng.normal(size=(60, 64)).cumsum(axis=1),
        "ice": np.maximum(rng.normal(size=(60, 64)) - 1.2, 0),
        "heavy": rng.standard_cauchy(size=(60, 64)),
    }
    pool = xr.Dataset({name: (("member", "x"), values) for name, values in fields.items()})
    found = seatrial.calibrate(pool, members=members, trials=400).calibration
    assert found.rates["permutation"].rate <= most_false_alarms(400)
    assert stats.kstest(found.p_values, "uniform").pvalue > 1e-3


@pytest.mark.slow
def test_power_agrees_with_the_t_test_for_a_gaussian_shift():
    quantiles = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    result = seatrial.power(numbers(quantiles), numbers(quantiles + 1), members=[10, 20], trials=600)
    for members, rate in zip((10, 20), default_rates(result), strict=True):
        freedom, shift = 2 * members - 2, np.sqrt(members / 2)
        # The verdict spends a fifth of alpha on the spread.
        expected = stats.nct.sf(stats.t.isf(0.04 / 2, freedom), freedom, shift)
        assert rate == pytest.approx(expected, abs=0.07)


def test_calibrate_finds_a_mixed_pool_and_duplicates():
    values = np.random.default_rng(0).normal(size=(40, 50))
    values[20:] += 0.5
    values[39] = values[0]
    result = seatrial.calibrate(xr.Dataset({"f": (("member", "x"), values)}), trials=20).to_dict()
    assert result["members"] == 19
    assert result["ordered_split_p_value"] <= 0.05
    assert len(result["duplicates"]) == 1


def test_the_commands_take_several_counts_and_warn_of_a_small_pool(cli, data, tmp_path):
    qg = data / "qg"
    options = ("--var", "ke", "--trials", 6, "--json", "--out", tmp_path)
    outcome = cli(
        "power", qg / "control.nc", qg / "drag_6.nc", qg / "drag_12.nc", "--members", 10, 40, *options
    )
    assert list(outcome.json["tests"]) == ["drag_6", "drag_12"]
    assert list(outcome.json["tests"]["drag_12"]["power"]["permutation"]) == ["10", "40"]
    assert outcome.json["tests"]["drag_12"]["pool_too_small_for"] == [40]
    assert "too small" in (tmp_path / "report.html").read_text()
    percentiles = cli("calibrate", qg / "control.nc", *options).json["variables"]["ke"][
        "rejected_95th_percentile"
    ]
    assert percentiles["ks_fdr"] <= percentiles["ks"] < 2048


def test_draws_larger_than_the_pool_are_refused():
    pool = numbers(np.arange(20.0))
    with pytest.raises(InputError, match="members=10"):
        seatrial.calibrate(pool, members=11)
    with pytest.raises(InputError, match="20 or fewer"):
        seatrial.power(pool, pool + 1, members=[21])


def test_members_needed_interpolates():
    assert members_needed([10, 20, 30], [0.3, 0.7, 0.9]) == 25
    assert members_needed([10, 20], [0.85, 0.9]) == 10
    assert members_needed([10, 20], [0.85, 0.7]) is None


@pytest.mark.parametrize(("control", "test"), [(5, 5), (197, 3)])
@pytest.mark.slow
def test_few_members_find_the_mpas_atmosphere_bug(data, control, test):
    files = (data / "mpasa/control.nc", data / "mpasa/bug.nc")
    assert default_rates(seatrial.power(*files, members=test, control_members=control, trials=40))[0] >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("change", ["drag_12", "seamount"])
def test_half_the_members_match_evvs_rule(data, change):
    (curve,) = seatrial.power(
        data / "qg/control.nc", data / f"qg/{change}.nc", members=[15, 30], trials=200
    ).curves
    assert curve.rates["permutation"][0].rate >= curve.rates["ks_by"][1].rate - 0.05


@pytest.mark.slow
@pytest.mark.parametrize("model", ["qg", "mpasa", "veros"])
def test_false_alarms_on_real_pools_are_what_alpha_says(data, model):
    assert seatrial.calibrate(data / model / "control.nc", trials=1000).rate <= most_false_alarms(1000)


def test_monthly_pools_are_read_once_with_the_same_result(tmp_path, monkeypatch):
    values = np.random.default_rng(0).standard_normal((24, 3, 4, 200)).astype(np.float32)
    values[..., :20] = np.nan
    pool = xr.Dataset({"temperature": (("member", "time", "depth", "cell"), values)})
    pool.to_netcdf(tmp_path / "pool.nc", encoding={"temperature": {"zlib": True}})

    def both():
        options = {"trials": 60, "levels": "1:3"}
        found = seatrial.power(tmp_path / "pool.nc", pool + 0.05, members=[6, 8], **options)
        return seatrial.calibrate(tmp_path / "pool.nc", **options).to_dict(), found.to_dict()

    direct, read, sources = both(), StoredEnsemble.read_history, []

    def counted(self, field, start, out):
        sources.append(self.histories[field].name)
        read(self, field, start, out)

    monkeypatch.setattr(pools, "_SMALL_BYTES", 0)
    monkeypatch.setattr(StoredEnsemble, "read_history", counted)
    assert both() == direct
    assert sources.count("temperature") == 3  # the pool for each command, and the test ensemble


def test_every_draw_gets_the_verdict_of_a_comparison_with_records_gaps_and_a_wild_member():
    pool = climate(0, members=24).assign(rain=lambda side: 2 * side["tas"] + climate(1, members=24)["tas"])
    pool["tas"][3] += 100
    pool["rain"][5, 2, 1, 1] = np.nan
    rows = [np.random.default_rng(seed).permutation(24)[:16] for seed in range(8)]
    labellings = Labellings.draw(10, 6, 999, np.random.default_rng(0))
    outcomes = run_trials(
        open_ensembles([pool]), [Draw(own, labellings) for own in rows], VerdictOptions(), thread_map
    )
    expected = [
        seatrial.compare(pool.isel(member=own[:10]), pool.isel(member=own[10:])).p_value for own in rows
    ]
    assert outcomes.p_values.tolist() == expected
    assert [p_value == 0 for p_value in expected] == [3 in own[10:] for own in rows]


def test_calibrate_takes_the_size_of_the_control(cli, data):
    found = cli(
        "calibrate", data / "mpasa/control.nc", "--control-members", 197, "--trials", 10, "--json"
    ).json
    assert (found["control_members"], found["members"]) == (197, 3)
    with pytest.raises(InputError, match="samples of 18 and 3"):
        seatrial.calibrate(numbers(np.arange(20.0)), members=3, control_members=18)


@pytest.mark.parametrize("kept_bytes", [0, 1 << 27])
def test_the_outcomes_do_not_depend_on_the_cores(monkeypatch, kept_bytes):
    monkeypatch.setattr(trials, "_KEPT_BYTES", kept_bytes)
    found = []
    for cores in ("1", "3"):
        monkeypatch.setenv("SEATRIAL_THREADS", cores)
        result = seatrial.calibrate(climate(0, members=16), trials=14)
        found.append((result.calibration.p_values.tolist(), result.to_dict()))
    assert found[0] == found[1]
    assert len(found[0][0]) == 14


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(monkeypatch, capsys, is_terminal):
    class Errors(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", errors := Errors())
    pool = numbers(np.arange(20.0))
    seatrial.power(pool, {"[/warmer]": pool + 0.5}, members=[5, 6], trials=9)
    seatrial.calibrate(pool, trials=7)
    expected = ["0/9", "5 + 5 members, [/warmer]", "6 + 6 members", "7/7", "10 + 10 members"]
    assert all(text in errors.getvalue() for text in expected) if is_terminal else not errors.getvalue()
    assert not capsys.readouterr().out
