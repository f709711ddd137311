import csv
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest


class Bench:
    """A user's folder: a study file with a shell script beside it as the model."""

    def __init__(self, home):
        self.home = home
        self.study = home / "study.toml"
        self.out = home / "out"
        self._started = []

    def write(self, name, text, *, executable=False):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        if executable:
            path.chmod(0o755)
        return path

    def define(self, script, *, runs=4, more=""):
        """The script gets the run's number as $1, a sampled value as $2, and this folder as $HERE."""
        self.write("model.sh", "#!/bin/bash\n" + textwrap.dedent(script), executable=True)
        head = f"""
            [parameters.x]
            low = 0.0
            high = 1.0
            [design]
            runs = {runs}
            seed = 1
            [model]
            command = ["./model.sh", "{{{{ run }}}}", "{{{{ x }}}}"]
            environment = {{ HERE = "{{{{ study_dir }}}}" }}
        """
        return self.write("study.toml", textwrap.dedent(head) + textwrap.dedent(more))

    def edit(self, old, new, name="study.toml"):
        text = (self.home / name).read_text()
        assert old in text
        (self.home / name).write_text(text.replace(old, new))

    def rows(self, folder=None):
        with ((folder or self.out) / "runs.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def column(self, name, folder=None):
        return [row[name] for row in self.rows(folder)]

    def lines(self, name):
        path = self.home / name
        return path.read_text().split() if path.exists() else []

    def start(self, *options):
        """A controller in a process of its own."""
        command = [sys.executable, "-m", "seatrial", "run", self.study, "--out", self.out, *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self._started.append(subprocess.Popen(command, start_new_session=True, **pipes))
        return self._started[-1]

    @staticmethod
    def wait_for(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01)

    @staticmethod
    def is_gone(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        return True

    def close(self):
        (self.home / "go").touch()  # releases any model that still waits for it
        for process in self._started:
            process.kill()
            process.communicate()


@pytest.fixture
def bench(tmp_path):
    home = tmp_path / "my model"
    home.mkdir()
    bench = Bench(home)
    yield bench
    bench.close()


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples"
