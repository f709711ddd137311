"""One trial of ``seatrial power``, on single-precision fields that have ties in most cells."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import DATA, SEATRIAL, Row, at_most, command_cost

LIMIT_MILLISECONDS = 8
FEW = 10  # trials, whose time stands for starting and reading


def measure(size: str, scratch: Path) -> Iterator[Row]:
    what, folder = "A trial of `power`, 25 + 3 members of SPEEDY", DATA / "speedy" / "three_steps"
    if not folder.is_dir():
        yield Row(what, "no reference data")
        return
    trials = 1000 if size == "full" else 100
    files, sizes = [folder / "control.nc", folder / "fastmath.nc"], ["--control-members", 25, "--members", 3]
    few, many = (
        command_cost([SEATRIAL, "power", *files, *sizes, "--trials", count], repeats=3).seconds
        for count in (FEW, FEW + trials)
    )
    yield at_most(what, 1000 * (many - few) / trials, LIMIT_MILLISECONDS, "ms")
