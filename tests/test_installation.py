"""The package as users get it: outside the checkout, and with only what it declares."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_demo_runs_from_a_fresh_installation(origin, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (source,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", "--quiet", source)
    (package,) = tmp_path.glob("env/lib/*/site-packages/seatrial")
    assert (package / "py.typed").exists()

    # Root can write anywhere, so files stand in the way of the folders where compiled code would go.
    for cache in list(package.rglob("__pycache__")):
        cache.rename(cache.with_name("unused"))
        cache.touch()
    environment = {**os.environ, "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("PYTHONPATH", None)  # it may lead to the checkout
    command = [tmp_path / "env/bin/seatrial", "demo", "--json", "--out", "demo"]
    told = json.loads(run(*command, cwd=tmp_path, env=environment))
    assert told["bug"]["verdict"] == "fail"
    assert told["crashes"]["skill"]["has_skill"]
    assert (tmp_path / "demo/crashes/report.html").exists()
    assert list((tmp_path / "cache").rglob("*.kept"))
