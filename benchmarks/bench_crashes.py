"""``seatrial crashes`` and ``predict`` beside scikit-learn, and on a large table."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import seatrial
from benchmarks import crash_peer
from benchmarks.harness import DATA, SEATRIAL, Row, at_most, best_time, command_cost, speedup
from seatrial.space.designs import latin_hypercube
from seatrial.tables.reader import read_table
from seatrial.tables.writer import write_csv

POP2 = DATA / "pop2" / "pop_failures.dat"
ANALYSE_POP2 = [SEATRIAL, "crashes", POP2, "--failed", "outcome == 0"]


def prediction() -> Iterator[Row]:
    table = read_table(POP2)
    parameters, failed = table.iloc[:, 2:-1], table["outcome"].to_numpy() == 0
    points = pd.DataFrame(latin_hypercube(10_000, parameters.shape[1]), columns=parameters.columns)
    model = seatrial.fit_crashes(parameters, failed, method="paper")
    members, _ = crash_peer.train(parameters.to_numpy(), failed)
    ours = best_time(lambda: model.predict(points), 5)
    peer = best_time(lambda: crash_peer.votes(members, points.to_numpy()), 1)
    yield speedup("100 SVMs predict 10,000 points, against scikit-learn", ours, peer, 30)


def whole_analyses(scratch: Path) -> Iterator[Row]:
    ours = command_cost([*ANALYSE_POP2, "--method", "paper"], 2)
    peer = command_cost([sys.executable, crash_peer.__file__, POP2])
    yield speedup(
        "`crashes --method paper` on POP2, against a scikit-learn script", ours.seconds, peer.seconds, 3
    )
    yield at_most("`crashes` on POP2", command_cost(ANALYSE_POP2, 2).seconds, 5, "s")
    yield at_most(
        "`crashes --out` on POP2", command_cost([*ANALYSE_POP2, "--out", scratch / "pop2"], 2).seconds, 5, "s"
    )


def first_call(scratch: Path) -> Iterator[Row]:
    first, later = (
        command_cost(ANALYSE_POP2, env={"NUMBA_CACHE_DIR": str(scratch / "cache")}) for _ in range(2)
    )
    yield at_most("first `crashes` after installation, extra time", first.seconds - later.seconds, 10, "s")


def write_large_table(runs: int, scratch: Path) -> Path:
    """Two stability limits, a resonance, and a few failures at random."""
    unit = latin_hypercube(runs, 50)
    a, b, c, d, e, f = unit.T[:6]
    failed = (
        (a + b - c > 1.3)
        | ((d > 0.8) & (np.sin(9 * e) * f > 0.4))
        | (np.random.default_rng(0).random(runs) < 0.01)
    )
    write_csv(pd.DataFrame(unit).add_prefix("p").assign(failed=failed), scratch / "large.csv")
    return scratch / "large.csv"


def large_table(runs: int, scratch: Path) -> Iterator[Row]:
    table = write_large_table(runs, scratch)
    cost = command_cost(
        [SEATRIAL, "crashes", table, "--failed", "failed", "--out", scratch / "large"], weigh=True
    )
    what = f"`crashes --out` on {runs:,} runs x 50 parameters"
    yield at_most(what, cost.seconds, 60, "s")
    yield at_most(f"{what}, peak memory", cost.megabytes, 1000, "MB")


def measure(size: str, scratch: Path) -> Iterator[Row]:
    yield from prediction()
    yield from whole_analyses(scratch)
    yield from first_call(scratch)
    yield from large_table(20_000 if size == "full" else 5_000, scratch)
