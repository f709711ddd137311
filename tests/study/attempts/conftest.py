"""A model that starts quickly: heat spreads along a rod, from a start that its seed perturbs."""

import shutil

import pytest

import seatrial

MODEL = """
import os, random, struct, sys
seed, amplitude, records, change = int(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
change = os.environ.get("ROD_CHANGE", change)
if log := os.environ.get("ROD_LOG"):
    print(seed, file=open(log, "a"))
if change == "crash":
    sys.exit("it crashed")
random.seed(seed)
rod, rows = [(280 + i * i % 7) * (1 + random.uniform(-amplitude, amplitude)) for i in range(40)], b""
for record in range(records):
    rate = 0.1 * (1 + {"bug": 1e-3, "single": 1e-6, "late": 1e-3 * (record >= 2)}.get(change, 0))
    sides = zip(rod[-1:] + rod[:-1], rod, rod[1:] + rod[:1])
    if change == "reorder":
        rod = [(a + c) * rate + b * (1 - 2 * rate) for a, b, c in sides]
    else:
        rod = [b + rate * (a - b + c - b) for a, b, c in sides]
    rows += struct.pack(">41d", record, *rod)

def ints(*values):
    return struct.pack(f">{len(values)}i", *values)

def name(text):
    return ints(len(text)) + text.encode() + bytes(-len(text) % 4)

def header(start):  # of a classic NetCDF file
    dims = ints(10, 2) + name("time") + ints(0) + name("x") + ints(40)
    units = ints(12, 1) + name("units") + ints(2) + name("days since 2001-01-01")
    time = name("time") + ints(1, 0) + units + ints(6, 8, start)
    heat = name("heat") + ints(2, 0, 1, 0, 0, 6, 320, start + 8)
    return b"CDF\\1" + ints(records) + dims + ints(0, 0, 11, 2) + time + heat

open("history.nc", "wb").write(header(len(header(0))) + rows)
"""
STUDY = """
parameters.change.default = "none"

[ensemble]
members = 20
amplitude = 1e-9
records = 4

[variants]
control = {}
reorder = { change = "reorder" }
single = { change = "single" }
bug = { change = "bug" }
late = { change = "late" }
crash = { change = "crash" }

[model]
command = ["{{ python }}", "-S", "rod.py", "{{ seed }}", "{{ amplitude }}", "{{ records }}", "{{ change }}"]
"""


@pytest.fixture(scope="session")
def rod_with_baseline(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rod")
    (folder / "rod.py").write_text(MODEL)
    (folder / "study.toml").write_text(STUDY)
    seatrial.run(folder / "study.toml", folder / "runs", variant="control")
    seatrial.baseline(folder / "runs/control", folder / "baseline")
    return folder


@pytest.fixture
def rod(rod_with_baseline, tmp_path, monkeypatch):
    """The current folder has study.toml, runs/control and baseline."""
    shutil.copytree(rod_with_baseline, tmp_path / "rod")
    monkeypatch.chdir(tmp_path / "rod")
    monkeypatch.setenv("ROD_LOG", str(tmp_path / "rod/seeds.log"))
    return tmp_path / "rod"
