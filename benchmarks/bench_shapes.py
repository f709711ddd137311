"""Whether speed is even: ``compare`` on ensembles of many shapes, and each command on awkward files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

import seatrial
from benchmarks.harness import SEATRIAL, Row, best_time, command_cost

# What is special, control and test members, fields, cells a field, type, distinct values.
SHAPES = [
    ("float32", 30, 30, 1, 500_000, "f4", 0),
    ("float64", 30, 30, 1, 500_000, "f8", 0),
    ("heavy ties", 30, 30, 1, 500_000, "f4", 5),
    ("few members", 5, 5, 1, 1_000_000, "f4", 0),
    ("few members, heavy ties", 8, 8, 1, 500_000, "f4", 9),
    ("a large control", 197, 3, 1, 100_000, "f4", 0),
    ("many members", 500, 500, 1, 30_000, "f4", 0),
    ("many fields", 30, 30, 300, 1_000, "f4", 0),
    ("many single numbers", 500, 500, 300, 1, "f8", 0),
]
MEMBERS, MONTHS, LEVELS = 10, 12, 20


def _ensemble(members: int, fields: int, cells: int, dtype: str, distinct: int, seed: int) -> xr.Dataset:
    rng = np.random.default_rng(seed)
    shape = (fields, members, cells)
    values = rng.integers(distinct, size=shape) if distinct else rng.standard_normal(shape)
    return xr.Dataset({f"f{i}": (("member", "cell"), field.astype(dtype)) for i, field in enumerate(values)})


def _in_memory(scale: int) -> Iterator[Row]:
    for what, control, test, fields, cells, dtype, distinct in SHAPES:
        cells = max(cells // scale, 1)
        sides = [_ensemble(size, fields, cells, dtype, distinct, i) for i, size in enumerate((control, test))]
        seconds = best_time(partial(seatrial.compare, *sides), 2)
        each = 1e9 * seconds / ((control + test) * fields * cells)
        yield Row(
            f"{what}: {control} + {test}, {fields} x {cells:,} cells",
            f"{seconds:.2f} s",
            ratio=f"{each:.3g} ns a value",
        )


def _monthly_files(folder: Path, cells: int, seed: int) -> Path:
    rng = np.random.default_rng(seed)
    folder.mkdir()
    for member in range(1, MEMBERS + 1):
        for month in range(1, MONTHS + 1):
            values = (10 + rng.standard_normal((1, cells, LEVELS))).astype(np.float32)
            xr.Dataset({"temperature": (("Time", "nCells", "nVertLevels"), values)}).to_netcdf(
                folder / f"mpaso_{member:04}.hist.am.timeSeriesStatsMonthly.0002-{month:02}-01.nc",
                encoding={"temperature": {"zlib": True, "complevel": 1}},
            )
    return folder


def _on_files(scale: int, scratch: Path) -> Iterator[Row]:
    cells = 50_000 // scale
    control, test = (_monthly_files(scratch / name, cells, i) for i, name in enumerate(("control", "test")))
    reading = best_time(lambda: [xr.load_dataset(path).nbytes for path in control.iterdir()], 1)
    for command, sides in (
        (["compare", control, test], 2),
        (["baseline", control, "--out", scratch / "baseline", "--overwrite"], 1),
        (["growth", control], 1),
        (["calibrate", control, "--trials", 50], 1),
        (["power", control, test, "--members", 5, "--trials", 50], 2),
    ):
        cost = command_cost([SEATRIAL, *command], 2, weigh=True)
        yield Row(
            f"`{command[0]}` on {sides * MEMBERS * MONTHS} compressed monthly files, against reading them",
            f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB",
            f"{sides * reading:.2f} s",
            f"{cost.seconds / (sides * reading):.1f}x",
        )


def measure(size: str, scratch: Path) -> Iterator[Row]:
    scale = 1 if size == "full" else 10
    yield from _in_memory(scale)
    yield from _on_files(scale, scratch)
