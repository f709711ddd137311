"""``seatrial compare`` on files as models write them, beside only reading them through netCDF4."""

from __future__ import annotations

import shutil
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import netCDF4

import seatrial
from benchmarks.harness import SEATRIAL, Row, best_time, command_cost
from benchmarks.model_files import Output
from seatrial.fields.formats.hdf5 import filters, netcdf4

SHAPES = {
    "12 monthly files of 120 variables": Output(),
    "The same, not compressed": Output(compressed=False),
    "3 monthly files of 500 variables": Output(members=5, files=3, variables=500),
    "50 monthly files of 10 small variables": Output(files=50, variables=10, layered=1, columns=100),
    "10,000 hourly records of 4 variables": Output(
        members=5, files=1, records=10_000, variables=4, layered=0
    ),
    "12 monthly files of 3 variables, 48,602 columns": Output(
        members=5, variables=3, layered=2, columns=48_602
    ),
}
TARGET = 2  # for the first


def _read_everything(sides: tuple[Path, Path]) -> None:
    for path in (path for side in sides for path in side.iterdir()):
        with netCDF4.Dataset(path) as file:
            file.set_auto_maskandscale(False)
            for variable in file.variables.values():
                variable[:]


def _against_reading(what: str, output: Output, sides: tuple[Path, Path], target: float | None) -> Row:
    command = [SEATRIAL, "compare", *sides, "--period", "all"]
    megabytes = command_cost(command, weigh=True).megabytes
    ours, reading = command_cost(command, 2).seconds, best_time(partial(_read_everything, sides), 1)
    row = Row(
        f"{what}, {output.members} + {output.members} members, against reading them",
        f"{ours:.3g} s, {megabytes:.0f} MB",
        f"{reading:.3g} s",
        f"{reading / ours:.1f}x",
    )
    return replace(row, target=f">= {target:g}x", met=reading / ours >= target) if target else row


def _own_parts(sides: tuple[Path, Path]) -> Iterator[Row]:
    """What each of our own ways to read gains, by putting a library in its place."""
    stand_ins = {
        "HDF5 reads the chunks": patch.object(netcdf4.Netcdf4File, "chunk_map", lambda *_: None),
        "NetCDF reads every header": patch.object(netcdf4, "signature", lambda _: None),
        "zlib unpacks": patch.dict(
            filters.CODECS, {1: lambda data, size: zlib.decompress(data, bufsize=size)}
        ),
    }
    compare = partial(seatrial.compare, *sides)
    ours = best_time(compare, 3)
    for what, stand_in in stand_ins.items():
        with stand_in:
            theirs = best_time(compare, 1)
        yield Row(
            f"`seatrial.compare`, and if {what}", f"{ours:.3g} s", f"{theirs:.3g} s", f"{theirs / ours:.2f}x"
        )


def measure(size: str, scratch: Path) -> Iterator[Row]:
    for what, output in SHAPES.items():
        is_first = output == Output()
        output = output if size == "full" else replace(output, members=4, columns=output.columns // 10)
        sides = output.write_pair(scratch / "files")
        yield _against_reading(what, output, sides, TARGET if is_first and size == "full" else None)
        if is_first:
            yield from _own_parts(sides)
        shutil.rmtree(scratch / "files")
