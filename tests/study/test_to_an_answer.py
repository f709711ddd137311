"""Study folders go into the analyses as they are."""

import numpy as np
import pytest
import xarray as xr

import seatrial


def test_crashes_learns_only_from_runs_that_say_something(bench, cli):
    bench.define("""[ $1 = 7 ] && exec no-such-program; awk "BEGIN { exit $2 > 0.7 }" """, runs=61)
    assert cli("run", bench.study, "--out", bench.out, "--limit", 51).status == 2
    statuses = bench.column("status")
    assert (statuses[6], statuses[-1]) == ("not_launched", "pending")
    analysis = cli("crashes", bench.out, "--json").json
    assert (analysis["runs"], analysis["failures"]) == (50, statuses.count("crashed"))
    assert analysis["skill"]["auc"] > 0.95


@pytest.mark.parametrize("shift", ["5", "nan"])
def test_compare_fails_a_changed_or_crashing_variant(bench, cli, shift):
    def model(shift, seed, run):
        offset = float(shift) if run == 3 or shift != "nan" else 0
        return xr.Dataset({"t": ("x", offset + np.random.default_rng(seed).normal(size=50))})

    study = f"[ensemble]\nmembers = 6\n[variants.control]\nshift = 0\n[variants.test]\nshift = '{shift}'"
    result = seatrial.sweep(model, bench.write("study.toml", study), out=bench.out, jobs=1)
    assert result.counts["crashed"] == (shift == "nan")
    assert cli("compare", bench.out / "control", bench.out / "test").status == 1
    refusal = cli("compare", bench.out, bench.out / "test")
    assert refusal.status == 2
    assert str(bench.out / "control") in refusal.err
