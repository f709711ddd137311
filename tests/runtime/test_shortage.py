"""Too little disk or memory. A limit on the size of files stands in for a full disk."""

import errno
import os
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from small_inputs import PASS, contents, python

import seatrial
from seatrial.fields.formats import classic, raw
from seatrial.fields.formats.opening import open_container

pytestmark = pytest.mark.usefixtures("small_inputs")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore the limit")

LIMITED = """
import resource, sys
resource.setrlimit(getattr(resource, sys.argv.pop(1)), (int(sys.argv.pop(1)),) * 2)
"""
PROGRAM = LIMITED + "from seatrial.cli.main import program\nprogram()"


@pytest.fixture(autouse=True)
def blas_as_it_comes(monkeypatch):
    """Under a limit, holding its threads back is the program's job."""
    monkeypatch.delenv("OPENBLAS_NUM_THREADS")


@pytest.mark.parametrize(
    "command",
    [("baseline", "bug.nc"), PASS, ("perturb", "a.nc", "--var", "t", "--members", "2")],
    ids=lambda command: command[0],
)
def test_a_full_disk_is_named_and_the_baseline_survives(command):
    seatrial.baseline("a.nc", "base")
    before = contents("base")
    done = python(PROGRAM, "RLIMIT_FSIZE", "3000", *command, "--out", "base", "--overwrite")
    assert (done.returncode, "base: the disk is full" in done.stderr) == (2, True)
    assert contents("base") == before


def test_a_quota_is_told_from_the_librarys_vague_error(monkeypatch):
    def fail(*_):
        raise RuntimeError("NetCDF: HDF error")

    def over_quota(_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr("seatrial.api.baseline.write_baseline", fail)
    with pytest.raises(RuntimeError):
        seatrial.baseline("a.nc", "base")
    monkeypatch.setattr(os, "fsync", over_quota)
    with pytest.raises(seatrial.InputError, match="base: the disk quota is full"):
        seatrial.baseline("a.nc", "base")


TOY = """
import numpy as np
from seatrial.runtime.jit import kept_table, kernel

@kernel
def twice(x):
    return 2 * x

def build():
    return np.arange(1000)

def report():
    print(twice(10), kept_table("toy", build, twice)[-1])
"""


@pytest.mark.slow
def test_a_full_or_truncated_cache_stops_nothing(tmp_path):
    Path("toy.py").write_text(TOY)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(limit=1 << 30):
        done = python(LIMITED + "import toy; toy.report()", "RLIMIT_FSIZE", str(limit), env=environment)
        return done.stdout.split(), done.stderr.count("the disk is full")

    assert run() == (["20", "999"], 0)
    for path in Path("cache").rglob("*.kept"):
        os.truncate(path, 50)
    assert run() == (["20", "999"], 0)
    # No room for the new code, whose file still holds the old.
    Path("toy.py").write_text(TOY.replace("2 * x", "3 * x").replace("1000", "2000"))
    assert run(limit=200) == (["30", "1999"], 1)
    assert run() == (["30", "1999"], 0)


def test_matplotlibs_full_cache_is_named(tmp_path):
    code = LIMITED + "import seatrial.report.render.canvas"
    done = python(code, "RLIMIT_FSIZE", "100", env=os.environ | {"MPLCONFIGDIR": str(tmp_path / "fonts")})
    assert done.returncode == 0
    assert done.stderr.count("fonts: the cache cannot be kept: the disk is full") == 1


@on_linux
@pytest.mark.parametrize("file_format", ["NETCDF3_64BIT_DATA", "NETCDF4"])
def test_a_file_larger_than_the_address_space_opens(file_format):
    rng = np.random.default_rng(1)
    for name in ("a.nc", "b.nc"):
        with netCDF4.Dataset(name, "w", format=file_format) as file:
            file.set_fill_off()
            for dim, size in (("member", 8), ("x", 40), ("unwritten", 2**29)):
                file.createDimension(dim, size)
            file.createVariable("t", "f8", ("member", "x"))[:] = rng.normal(size=(8, 40))
            file.createVariable("hole", "f8", ("unwritten",), fill_value=False)[-1] = 1
    done = python(PROGRAM, "RLIMIT_AS", str(2**31), *PASS, "--var", "t")
    assert (done.returncode, done.stdout[:4]) == (0, "PASS")


@on_linux
def test_too_little_memory_is_named_and_is_no_verdict():
    done = python(PROGRAM, "RLIMIT_AS", str(300 << 20), *PASS)
    assert (done.returncode, "memory" in done.stderr.lower()) == (2, True)


@on_linux
def test_a_library_that_gives_up_is_no_verdict():
    giving_up = "import ctypes, seatrial\nseatrial.compare = lambda **_: ctypes.CDLL(None).exit(1)\n"
    assert python(giving_up + PROGRAM, "RLIMIT_AS", str(2**32), *PASS).returncode == 2


@pytest.mark.parametrize("window", [8, 100, 5000])
def test_windows_read_what_one_map_would(monkeypatch, window):
    values = np.random.default_rng(0).random((5, 7, 300))
    with netCDF4.Dataset("c.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.history = "long " * 500
        for dim, size in (("time", None), ("y", 7), ("x", 300)):
            file.createDimension(dim, size)
        for name in "uv":
            file.createVariable(name, "f8", ("time", "y", "x"))[:] = values
    for module in (raw, classic):
        monkeypatch.setattr(module, "WINDOW_BYTES", window)
    container, box = open_container(Path("c.nc")), (slice(1, 5), slice(2, 6), slice(17, 250))
    assert np.array_equal(container.read("v", box), values[box])
    assert container.attribute("history") == "long " * 500
