import os
import signal
import threading
import time

import numpy as np
import pytest
import xarray as xr

import seatrial
from seatrial import InputError


def test_every_way_in_which_a_function_can_die():
    def model(fate, x):
        print("starting")
        if fate == "raises":
            raise FloatingPointError("overflow")
        if fate == "faults":
            os.kill(os.getpid(), signal.SIGSEGV)
        if fate == "hangs":
            time.sleep(300)
        return {"twice": float("nan") if fate == "blows up" else 2 * x}

    fates = ["lives", "raises", "faults", "hangs", "blows up"]
    result = seatrial.sweep(model, {"fate": fates, "x": (1, 2)}, runs=5, timeout=2, jobs=2)
    table = result.table.set_index("fate")
    assert table.reason[fates].tolist() == [
        "",
        "exception: FloatingPointError: overflow",
        "killed by signal 11 (SIGSEGV): starting",
        "timeout after 2 s",
        "blow-up in twice: it holds NaN or Inf",
    ]
    assert table.twice["lives"] == 2 * table.x["lives"]
    assert result.failed.tolist() == (result.parameters.fate != "lives").tolist()
    assert "4 crashed" in repr(result)


def test_the_table_does_not_depend_on_the_number_of_workers():
    def model(n, x, scale, seed):
        assert type(n) is int
        return scale * x + np.random.default_rng(seed).random(n).sum()

    space = {"n": range(1, 4), "x": {"low": np.float64(1), "high": 100}, "scale": 3}
    one, two = (seatrial.sweep(model, space, runs=30, jobs=jobs, rng=3).table for jobs in (1, 2))
    assert one.drop(columns="wall_time").equals(two.drop(columns="wall_time"))
    assert (one.value - 3 * one.x).between(0, one.n).all()


def test_a_sweep_resumes_but_not_with_another_function(tmp_path):
    def make(factor):
        def model(x):
            with (tmp_path / "calls").open("a") as calls:
                calls.write("call\n")
            return factor * x

        return model

    for runs in (3, 5):
        seatrial.sweep(make(2), {"x": (0, 1)}, runs=runs, out=tmp_path / "out", jobs=1)
    assert (tmp_path / "calls").read_text().count("call") == 5
    with pytest.raises(InputError, match=r"model\.function"):
        seatrial.sweep(make(3), {"x": (0, 1)}, runs=5, out=tmp_path / "out")


def test_a_returned_dataset_is_the_runs_output(bench):
    def model(shift, seed):
        return xr.Dataset({"t": ("x", shift + np.random.default_rng(seed).normal(size=50))})

    study = "[ensemble]\nmembers = 2\n[variants.control]\nshift = 0\n[variants.test]\nshift = 3"
    result = seatrial.sweep(model, bench.write("study.toml", study), out=bench.out, jobs=1)
    means = [xr.load_dataset(v.runs[0].outputs[0]).t.mean().item() for v in result.variants.values()]
    assert means == pytest.approx([0, 3], abs=0.7)


def test_functions_that_cannot_be_swept():
    with pytest.raises(InputError, match="does not fit"):
        seatrial.sweep(lambda y: y, {"x": (0, 1)})
    lock = threading.Lock()
    with pytest.raises(InputError, match="another process"):
        seatrial.sweep(lambda x: lock, {"x": (0, 1)})
    with pytest.raises(InputError, match=r"died alike.*ZeroDivisionError"):
        seatrial.sweep(lambda x: x / 0, {"x": (0, 1)}, jobs=1)
