"""``seatrial check``'s own time: the whole command, less the wall time of the model's runs."""

from __future__ import annotations

import csv
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.harness import SEATRIAL, Row, at_most, command_cost

LIMIT_SECONDS = 2

TUTORIAL = """
[parameters]
code.default = "reference"
wind.default = 0.11
[ensemble]
members = 50
amplitude = 1e-12
records = 1
[variants]
control = {}
reordered = { code = "reordered" }
windier = { wind = 0.11000011 }
[model]
command = ["{{ python }}", "-m", "seatrial.ocean", "--variant", "{{ code }}", "--wind", "{{ wind }}",
           "--seed", "{{ seed }}", "--perturbation", "{{ amplitude }}", "--records", "{{ records }}"]
"""

LARGER = """
[parameters]
stream.default = 0
shift.default = 0.0
[ensemble]
members = 100
amplitude = 1e-9
[variants]
control = {}
unrelated = { stream = 1 }
shifted = { shift = 1e-8 }
[model]
command = ["{{ python }}", "MODEL", "{{ seed }}", "{{ stream }}", "{{ amplitude }}", "{{ shift }}"]
"""

NOISE_MODEL = """
import sys
import netCDF4
import numpy as np

seed, stream, amplitude, shift = map(float, sys.argv[1:])
rng = np.random.default_rng([int(seed), int(stream)])
with netCDF4.Dataset("history.nc", "w") as file:
    for name, size in {"time": 6, "y": 32, "x": 64}.items():
        file.createDimension(name, size)
    file.createVariable("time", "f8", "time").units = "hours since 2000-01-01"
    file["time"][:] = np.arange(1, 7)
    for index in range(10):
        values = 1 + index + shift + amplitude * rng.standard_normal((6, 32, 64))
        file.createVariable(f"V{index}", "f8", ("time", "y", "x"))[:] = values
"""


def _own_seconds(folder: Path, variant: str) -> float:
    """One run at a time, so that their times add up."""
    work, options = folder / "work", ["--baseline", folder / "baseline", "--variant", variant, "--jobs", 1]
    whole = command_cost([SEATRIAL, "check", folder / "study.toml", *options, "--work", work]).seconds
    (table,) = work.glob(f"*/*/{variant}/runs.csv")
    return whole - sum(float(run["wall_time"]) for run in csv.DictReader(table.read_text().splitlines()))


def _rows(folder: Path, study: str, cases: Mapping[str, str]) -> Iterator[Row]:
    folder.mkdir()
    (folder / "study.toml").write_text(study)
    for command in ("run study.toml --variant control --out runs", "baseline runs/control --out baseline"):
        subprocess.run([SEATRIAL, *command.split()], cwd=folder, check=True, capture_output=True)
    for variant, what in cases.items():
        seconds = min(_own_seconds(folder, variant) for _ in range(3))
        yield at_most(f"`check`'s own time, {what}", seconds, LIMIT_SECONDS, "s")


def measure(size: str, scratch: Path) -> Iterator[Row]:
    cases = {"reordered": "the tutorial's PASS", "windier": "the tutorial's FAIL"}
    yield from _rows(scratch / "tutorial", TUTORIAL, cases)
    if size == "full":
        (model := scratch / "model.py").write_text(NOISE_MODEL)
        cases = {
            "control": "a baseline of 100 members x 10 fields x 6 records (100 MB): a PASS by the twin",
            "unrelated": "the same: a PASS by further runs",
            "shifted": "the same: a FAIL",
        }
        yield from _rows(scratch / "larger", LARGER.replace("MODEL", str(model)), cases)
