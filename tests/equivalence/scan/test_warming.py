"""What is compiled ahead is what a comparison uses, and a later start needs no compiler."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import seatrial
from seatrial.equivalence.scan import warming
from seatrial.runtime import jit


def side(seed, records):
    values = np.random.default_rng(seed).normal(size=(6, records, 3, 40)).astype(np.float32)
    times = pd.date_range("2001-01-01", periods=records)
    return xr.Dataset({"t": (("member", "time", "lev", "ncol"), values)}, {"time": times})


@pytest.mark.parametrize(("records", "tolerance"), [(1, None), (4, None), (4, 1e-3)])
def test_the_steps_compile_the_scans_own_kernels(monkeypatch, records, tolerance):
    ahead, used, call = set(), set(), jit.Kernel.__call__
    noted = [used]

    def note(kernel, *arguments):
        if ".scan." in kernel.__module__ or kernel.__name__ == "_rank_cells":
            noted[-1].add((kernel.__name__, jit._kinds(arguments, [])))
        return call(kernel, *arguments)

    def run(steps):
        noted.append(ahead)
        for step in steps:
            step()
        noted.pop()

    monkeypatch.setenv("SEATRIAL_THREADS", "1")
    monkeypatch.setattr(jit.Kernel, "__call__", note)
    monkeypatch.setattr(warming, "compile_side_by_side", run)
    seatrial.compare(side(1, records), side(2, records), tolerance=tolerance)
    assert ahead == used


def test_a_later_comparison_imports_no_slow_library(tmp_path):
    for seed in (1, 2):
        side(seed, 4).to_netcdf(tmp_path / f"{seed}.nc")
    command = [sys.executable, "-X", "importtime", "-m", "seatrial", "compare", "1.nc", "2.nc"]
    alone = os.environ | {"SEATRIAL_THREADS": "1"}
    for _ in range(2):
        done = subprocess.run(command, cwd=tmp_path, env=alone, capture_output=True, text=True, check=True)
    imported = set(done.stderr.split())
    assert "numpy" in imported
    assert not imported & {"numba", "pydantic", "scipy", "pandas", "matplotlib"}
