"""The least that gives a verdict and a crash analysis, and ways to look at what they save."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

SEATRIAL = [sys.executable, "-m", "seatrial"]
PASS = ("compare", "a.nc", "b.nc")
FAIL = ("compare", "a.nc", "bug.nc")
CRASHES = ("crashes", "runs.csv", "--failed", "bad", "--method", "paper")


def write_inputs(folder):
    rng = np.random.default_rng(1)
    for name, shift in (("a", 0), ("b", 0), ("bug", 3)):
        values = shift + rng.normal(size=(8, 40))
        xr.Dataset({"t": (("member", "x"), values)}).to_netcdf(folder / f"{name}.nc")
    runs = pd.DataFrame(rng.random((60, 3))).add_prefix("p")
    runs.assign(bad=runs.p0 + runs.p1 > 1.2).to_csv(folder / "runs.csv", index=False)
    (folder / "study.toml").write_text(
        'parameters.k = { low = 0.1, high = 1.0 }\ndesign.runs = 2\nmodel.command = ["echo", "{{ k }}"]\n'
    )


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def visible(folder):
    return {path.name for path in Path(folder).glob("[!.]*")}


def says_pass(folder):
    return any(re.search(rb"PASS(:| by)|\"pass\"", text) for text in contents(folder).values())


def python(code, *arguments, **options):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, **options)
