"""What the runner itself costs: trivial local runs beside xargs, and ``status`` on a large study."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SEATRIAL, Row, at_most, best_time, command_cost
from seatrial.runtime.cores import usable_cores
from seatrial.study.ledger.journal import Ledger
from seatrial.study.ledger.records import CRASHED, SUCCEEDED, Outcome

TRIVIAL_RUNS = {"small": 500, "full": 2_000}
STATUS_RUNS = 20_000
PARAMETERS = 18
ALLOWANCE_SECONDS = 0.005  # a run


def _study(path: Path, runs: int) -> Path:
    names = [f"p{index}" for index in range(PARAMETERS)]
    parameters = "".join(f"{name} = {{ low = 1.0, high = 10.0 }}\n" for name in names)
    arguments = ", ".join(f'"{{{{ {name} }}}}"' for name in names)
    path.write_text(
        f'[parameters]\n{parameters}[design]\nruns = {runs}\n[model]\ncommand = ["true", {arguments}]\n'
    )
    return path


def _trivial_runs(runs: int, scratch: Path) -> Row:
    cores, out = str(usable_cores()), scratch / "trivial"
    xargs = ["xargs", "-P", cores, "-n", "1", "true"]
    peer = best_time(lambda: subprocess.run(xargs, input="1\n" * runs, text=True, check=True), repeats=2)
    command = [SEATRIAL, "run", _study(scratch / "trivial.toml", runs), "--out", out, "--jobs", cores]
    ours = command_cost(command).seconds
    assert len(list((out / "runs").iterdir())) == runs
    shutil.rmtree(out)
    limit = 2 * peer + ALLOWANCE_SECONDS * runs
    what = f"{runs:,} trivial local runs on {cores} cores, against xargs -P"
    extra = f"+{(ours - peer) / runs * 1000:.2g} ms a run"
    return Row(what, f"{ours:.3g} s", f"{peer:.3g} s", extra, f"<= {limit:.3g} s", ours <= limit)


def _status(scratch: Path) -> Row:
    """The journal is filled directly. A tenth of the runs have crashed, with long tails of their logs."""
    out = scratch / "large"
    command_cost([SEATRIAL, "run", _study(scratch / "large.toml", STATUS_RUNS), "--out", out, "--limit", 0])
    Ledger(out).record(
        Outcome(run, SUCCEEDED, token=f"{run:012}", seconds=1.5, outputs=["history.nc"])
        if run % 10
        else Outcome(run, CRASHED, f"exit status 1: diverged at step {run}", f"{run:012}", 1.5, "log " * 750)
        for run in range(1, STATUS_RUNS + 1)
    )
    seconds = command_cost([SEATRIAL, "status", out], repeats=3).seconds
    return at_most(f"status on {STATUS_RUNS:,} runs", seconds, 1, "s")


def measure(size: str, scratch: Path) -> Iterator[Row]:
    yield _trivial_runs(TRIVIAL_RUNS[size], scratch)
    yield _status(scratch)
