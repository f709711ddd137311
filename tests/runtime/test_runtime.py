import json
import os
import subprocess
import sys

import numpy as np

from seatrial.runtime.cores import thread_map, usable_cores
from seatrial.runtime.output import json_text


def test_cores_follow_the_batch_system(monkeypatch):
    monkeypatch.delenv("SEATRIAL_THREADS", raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert usable_cores() == 1
    monkeypatch.setenv("SEATRIAL_THREADS", "5")
    assert usable_cores() == 5


def test_thread_map_is_ordered_and_lazy():
    taken = []
    results = thread_map(lambda x: x * x, (taken.append(x) or x for x in range(100)), threads=2)
    assert [next(results) for _ in range(3)] == [0, 1, 4]
    assert len(taken) < 10
    results.close()


def test_json_is_strict():
    text = json_text({"a": np.array([1.0, np.nan]), 2: np.float32("inf"), "b": np.True_})
    assert json.loads(text) == {"a": [1.0, None], "2": None, "b": True}


def test_a_locale_without_greek_letters_still_gets_its_answer(data):
    table = data / "pop2" / "pop_failures.dat"
    command = [
        sys.executable,
        "-m",
        "seatrial",
        "crashes",
        table,
        "--failed",
        "outcome == 0",
        "--method",
        "paper",
    ]
    done = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert b"vconst_corr" in done.stdout
