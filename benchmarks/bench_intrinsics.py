"""What each LLVM intrinsic, and each measure of the kernels' compiler, gains over plain Numba."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.harness import Row
from seatrial.equivalence.cell_tests import ranks
from seatrial.equivalence.scan import scores
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.lanes import SCORE_WIDTH, STRIP
from seatrial.equivalence.scan.round_off import RoundOff
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.runtime import compiler
from seatrial.runtime.jit import Kernel, tile_kernel

MEMBERS, CELLS, LEVELS, REGIONS = 30, 584, 60, 512  # a block of the published size


@tile_kernel
def _row_product(rows: Any, first: int, second: int) -> Any:
    total = np.int32(0)
    for c in range(SCORE_WIDTH):
        total = np.int32(total + rows[first, c] * rows[second, c])
    return total


@tile_kernel
def _add_row(row: Any, total: Any) -> None:
    for c in range(STRIP):
        total[c] += row[c]


@tile_kernel
def _largest_sum(rows: Any, groups: Any, group: int) -> Any:
    """At this size there are bundles, whose sums have been taken. So the first member's row is free."""
    for c in range(STRIP):
        rows[0, c] = 0
    for pick in range(groups.shape[1]):
        _add_row(rows[groups[group, pick]], rows[0])
    largest = np.int16(0)
    for c in range(STRIP):
        largest = max(largest, np.int16(abs(rows[0, c])))
    return largest


@dataclass(frozen=True)
class _Without:
    what: str
    names: dict[str, Any] = field(default_factory=dict)  # in the kernels
    options: dict[str, bool] = field(default_factory=dict)
    in_compiler: dict[str, Any] = field(default_factory=dict)

    def copy(self, kernel: Any) -> Kernel:
        """Of a kernel and of all that it calls."""
        function, names = kernel.function, dict(kernel.function.__globals__)
        for name in function.__code__.co_names:
            if isinstance(names.get(name), Kernel):
                names[name] = self.copy(names[name])
        options = kernel.options | self.options | {self.what: True}  # so that no kept code is taken for it
        return Kernel(FunctionType(function.__code__, names | self.names), options)


VARIANTS = [
    _Without("nothing"),
    _Without("the intrinsic `largest_sum`", {"largest_sum": _largest_sum}),
    _Without("the intrinsic `row_product`", {"row_product": _row_product}),
    _Without("`tile_kernel`", options={"is_tiled": False}),
    _Without("tiles' widths compiled in", in_compiler={"Tile": None}),
    _Without("whole stores", in_compiler={"_with_whole_stores": lambda module: module}),
]


def _block() -> Callable[[], list[Any]]:
    """The ranks and scores of a block with a sea floor."""
    rng, rows = np.random.default_rng(0), np.arange(2 * MEMBERS)
    values = rng.standard_normal((rows.size, CELLS, LEVELS), np.float32)
    values[:, np.arange(LEVELS) >= rng.integers(LEVELS // 2, LEVELS, (CELLS, 1))] = np.nan
    values, labellings = values.reshape(rows.size, -1), Labellings.draw(MEMBERS, MEMBERS, 999, rng)
    found = measure_ranges(values, rows, MEMBERS, RoundOff.of(values.dtype))
    region = rng.integers(REGIONS, size=values.shape[1], dtype=np.int32)

    def scan() -> list[Any]:
        wanted = scores.Wanted(
            np.zeros((1, 2, len(labellings)), np.int16),
            np.zeros((1, rows.size, rows.size), np.int64),
            np.zeros((1, 2, REGIONS, rows.size), np.int32),
            np.zeros((1, 2, REGIONS, 2)),
        )
        scores.add_scores(values, rows, found, region, labellings, wanted)
        return [*wanted, ranks.rank_statistics(values, rows, found.varying, MEMBERS).ks]

    return scan


def measure(size: str, scratch: Path) -> Iterator[Row]:
    scan, best = _block(), dict.fromkeys((variant.what for variant in VARIANTS), np.inf)
    expected = scan()
    kernels = [(variant.copy(scores._score_cells), variant.copy(ranks._rank_cells)) for variant in VARIANTS]
    for _ in range(40 if size == "full" else 5):  # in turns, as the machine's speed drifts
        for variant, (score, rank) in zip(VARIANTS, kernels, strict=True):
            with ExitStack() as patches:
                patches.enter_context(patch.dict(os.environ, NUMBA_CACHE_DIR=str(scratch)))
                patches.enter_context(patch.dict(vars(compiler), variant.in_compiler))
                patches.enter_context(patch.object(scores, "_score_cells", score))
                patches.enter_context(patch.object(ranks, "_rank_cells", rank))
                started = time.thread_time()
                results = scan()
                best[variant.what] = min(best[variant.what], time.thread_time() - started)
            assert all(map(np.array_equal, results, expected, strict=True)), variant.what
    ours = best.pop("nothing")
    for what, plain in best.items():
        times = f"{1e3 * ours:.1f} ms", f"{1e3 * plain:.1f} ms"
        yield Row(
            f"A block's ranks and scores, against the same without {what}", *times, f"{plain / ours:.2f}x"
        )
