import gc
import json
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from small_inputs import write_inputs

from seatrial.cli.main import main
from seatrial.report.render import page

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

ON_ALL_CORES = {"cli", "fields", "ocean", "runtime", "study"}

# Idle BLAS threads spin, in each of the many processes that the tests start.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(50_000)


def pytest_collection_finish():
    """The libraries and the tests stay for good, so no collection need go through them."""
    gc.freeze()


@pytest.fixture(autouse=True)
def share_of_the_cores(request, monkeypatch):
    """Beside other test workers no core is free, and forking costs a quarter more.

    Tests of running side by side, shared fixtures and the slow tests still get all cores.
    """
    folder = request.path.relative_to(Path(__file__).parent).parts[0]
    is_quick = not request.node.get_closest_marker("slow")
    if "PYTEST_XDIST_WORKER" in os.environ and is_quick and folder not in ON_ALL_CORES:
        monkeypatch.setenv("SEATRIAL_THREADS", "1")


@pytest.fixture(scope="session")
def data():
    """The folder of reference data, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SEATRIAL_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"no reference data in {folder}; set SEATRIAL_TEST_DATA")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def blank_figures(monkeypatch):
    """For tests of what is saved, and not of how it looks: drawing takes most of a small analysis's time."""
    monkeypatch.setattr(page, "_images", lambda document: defaultdict(lambda: page._Image("", 100)))


@pytest.fixture
def small_inputs(tmp_path, monkeypatch):
    """Work in a folder that holds them."""
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)
