"""The speed and memory of ``seatrial compare``, beside EVV, NumPy and plain reading."""

from __future__ import annotations

import os
import shutil
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import netCDF4
import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import (
    SEATRIAL,
    Cost,
    Row,
    at_most,
    best_time,
    command_cost,
    peer_environment,
    speedup,
)
from benchmarks.model_files import Output
from benchmarks.mpas_ensembles import (
    PREFIX,
    PUBLISHED_CELLS,
    PUBLISHED_LEVELS,
    STREAM,
    VARIABLES,
    quasi_uniform_mesh,
    write_pair,
)
from seatrial.equivalence.cell_tests.results import CellResults, rank_tests
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.round_off import RoundOff

MEMBERS = 30
EVV_PATIENCE = 500  # times our own time; it can take half an hour
SMALL_CELLS = 200
PER_CELL_SAMPLE = 200_000


def _ensembles(folder: Path, cells: int) -> Path:
    """The two sides differ in one region, so that the report has something to show."""
    write_pair(folder, quasi_uniform_mesh(cells, PUBLISHED_LEVELS), members=MEMBERS, shift=4.0)
    os.sync()  # or writing back competes with what is timed
    return folder


def _compare(folder: Path, *options: object, repeats: int = 3, env: dict[str, str] | None = None) -> Cost:
    return command_cost([SEATRIAL, "compare", folder / "control", folder / "test", *options], repeats, env)


def _megabytes(folder: Path, env: dict[str, str]) -> float:
    """Of all its processes together."""
    command = [SEATRIAL, "compare", folder / "control", folder / "test"]
    return command_cost(command, env=env, weigh=True).megabytes


def _compiling(what: str, folder: Path, cache: dict[str, str]) -> Row:
    first, later = _compare(folder, repeats=1, env=cache), _compare(folder, env=cache)
    return at_most(f"First `compare` of {what}, less a later one", first.seconds - later.seconds, 5, "s")


def _read_everything(folder: Path) -> None:
    for path in folder.glob(f"*/*.{STREAM}.*"):
        with netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            for variable in VARIABLES:
                file[PREFIX + variable.name][:]


def _numpy_ks(cells: NDArray[np.float32]) -> NDArray[np.int8]:
    """The distance alone, in its best layout: members last, and blocks that stay in the cache."""
    steps = np.repeat(np.array([1, -1], np.int8), MEMBERS)
    blocks = np.array_split(cells, len(cells) // 2000)
    return np.concatenate([abs(steps[block.argsort()].cumsum(1, np.int8)).max(1) for block in blocks])


def _per_cell() -> Row:
    """On one core. Our side also finds the cells that vary, and looks up both exact p-values."""
    values = np.random.default_rng(0).standard_normal((2 * MEMBERS, PER_CELL_SAMPLE), np.float32)
    blocks = [np.ascontiguousarray(block) for block in np.split(values, 5, axis=1)]
    by_cell, rows = np.ascontiguousarray(values.T), np.arange(2 * MEMBERS)

    def both_tests() -> Iterator[dict[str, CellResults]]:
        """A block at a time, as a comparison takes them."""
        return (
            rank_tests(block, rows, measure_ranges(block, rows, MEMBERS, RoundOff.of(block.dtype)), MEMBERS)
            for block in blocks
        )

    distances = np.concatenate([tests["ks"].statistic for tests in both_tests()])
    # A rare tie between float32 values misleads the plain walk.
    assert np.isclose(distances, _numpy_ks(by_cell) / MEMBERS).mean() > 0.999
    ours, peer = best_time(lambda: deque(both_tests(), 0), 15), best_time(lambda: _numpy_ks(by_cell), 15)
    row = speedup("KS and Cucconi a cell, against a NumPy argsort-and-cumsum KS", ours, peer, 4)
    return replace(
        row, ours=f"{1e6 * ours / PER_CELL_SAMPLE:.2f} µs", peer=f"{1e6 * peer / PER_CELL_SAMPLE:.2f} µs"
    )


def _rows(size: str, scratch: Path) -> Iterator[Row]:
    cells = PUBLISHED_CELLS if size == "full" else SMALL_CELLS
    shape = f"{cells:,} cells x {PUBLISHED_LEVELS} levels"
    folder = _ensembles(scratch / "base", cells)
    empty_cache = {"NUMBA_CACHE_DIR": str(scratch / "numba")}
    yield _compiling("snapshots", folder, empty_cache)
    plain = _compare(folder, env=empty_cache)
    reported = _compare(folder, "--out", scratch / "report", env=empty_cache)

    evv = peer_environment("evv", "evv4esm==0.6.2") / "evv"
    patience = round(EVV_PATIENCE * plain.seconds)
    peer = command_cost(["timeout", patience, evv, "-e", folder / "evv.json", "-o", scratch / "evv"])
    if peer.seconds >= patience:
        shape += " (`evv` was stopped unfinished, so the ratio is a lower bound)"
    elif not (scratch / "evv" / "index.json").exists():
        raise RuntimeError("evv wrote no index.json")
    sized = [
        speedup(f"`compare` against `evv`, {shape}", plain.seconds, peer.seconds, 350),
        speedup(f"`compare --out` against `evv`, {shape}", reported.seconds, peer.seconds, 100),
        Row(
            "Peak memory of `compare` and `evv`",
            f"{_megabytes(folder, empty_cache):.0f} MB",
            f"{peer.megabytes:.0f} MB",
        ),
    ]
    # Start-up is most of a small run, so the targets apply at the full size only.
    yield from (row if size == "full" else replace(row, target="", met=None) for row in sized)
    shutil.rmtree(folder)

    folder = _ensembles(scratch / "tenfold", 10 * cells)
    tenfold = _compare(folder, repeats=2, env=empty_cache)
    reading = best_time(lambda: _read_everything(folder))
    sized = [
        _slowdown("Ten times the cells, against the size above", tenfold.seconds, plain.seconds, 11),
        _slowdown("Ten times the cells, against reading them through netCDF4", tenfold.seconds, reading, 5),
        at_most("Peak memory at ten times the cells", _megabytes(folder, empty_cache), 999, "MB"),
    ]
    yield from (row if size == "full" else replace(row, target="", met=None) for row in sized)


def _slowdown(what: str, ours: float, other: float, limit: float) -> Row:
    ratio = ours / other
    return Row(what, f"{ours:.3g} s", f"{other:.3g} s", f"{ratio:.1f}x", f"<= {limit:g}x", ratio <= limit)


def measure(size: str, scratch: Path) -> Iterator[Row]:
    yield at_most("`seatrial --help`", command_cost([SEATRIAL, "--help"], 5).seconds, 0.3, "s")
    yield _per_cell()
    Output(variables=8, layered=2, compressed=False).write_pair(scratch / "monthly")
    yield _compiling("monthly files", scratch / "monthly", {"NUMBA_CACHE_DIR": str(scratch / "other")})
    yield from _rows(size, scratch)
