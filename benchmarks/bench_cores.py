"""Each command on one core and on two, its memory, and what its serial share would allow on 64."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench_crashes import write_large_table
from benchmarks.harness import SEATRIAL, Cost, Row, command_cost
from benchmarks.model_files import Output

TARGET, MOST_MEGABYTES, PROJECTED = 1.7, 1000, 64
MANY = 6  # workers, which show what each adds to memory although there are no cores for them


def _on(cores: int, command: Sequence[object], *, weigh: bool = False) -> Cost:
    if "--out" in command:  # or the disk would still be busy with the run before
        shutil.rmtree(str(command[-1]), ignore_errors=True)
        os.sync()
    return command_cost([SEATRIAL, *command], env={"SEATRIAL_THREADS": str(cores)}, weigh=weigh)


def _rows(what: str, command: Sequence[object]) -> Iterator[Row]:
    memory, more = (_on(cores, command, weigh=True).megabytes for cores in (2, MANY))
    one, two = _on(1, command), _on(2, command)
    gain, share = one.seconds / two.seconds, two.serial_share
    times = f"{two.seconds:.3g} s", f"{one.seconds:.3g} s"
    yield Row(f"{what}: two cores against one", *times, f"{gain:.2f}x", f">= {TARGET}x", gain >= TARGET)
    each = f"{memory:.0f} MB, and {(more - memory) / (MANY - 2):.0f} MB a further core"
    yield Row("… memory", each, target=f"< {MOST_MEGABYTES} MB", met=memory < MOST_MEGABYTES)
    projected = 1 / (share + (1 - share) / PROJECTED)
    yield Row(
        f"… serial share, and {PROJECTED} cores as projected", f"{share:.1%}", ratio=f"{projected:.0f}x"
    )


def _plain_writing(baseline: Path) -> Row:
    os.sync()
    cost = command_cost(["dd", f"if={baseline}", f"of={baseline}.copy", "bs=4M", "conv=fsync"])
    return Row(
        f"Only copying that baseline of {baseline.stat().st_size / 1e9:.1f} GB", f"{cost.seconds:.3g} s"
    )


def measure(size: str, scratch: Path) -> Iterator[Row]:
    is_full = size == "full"
    pool = (Output(members=60) if is_full else Output(members=60, variables=6, layered=1)).write(
        scratch / "pool"
    )
    halves = [pool / f"*_00{tens}?.*" for tens in ("[0-2]", "[3-6]")]
    few = [pool / f"*_00{tens}?.*" for tens in "12"]
    table = write_large_table(10_000 if is_full else 500, scratch)
    for what, command in {
        "`compare`, 29 + 31 members": ["compare", *halves],
        "`baseline`, 60 members": ["baseline", pool, "--out", scratch / "baseline"],
        "`growth`, 60 members": ["growth", pool],
        "`power`, 30 trials of 5 + 5": ["power", *few, "--members", 5, "--trials", 30],
        "`crashes`, 50 parameters": ["crashes", table, "--failed", "failed"],
    }.items():
        yield from _rows(what, command)
    yield _plain_writing(scratch / "baseline" / "baseline.nc")
