"""A block's history, scored as its time mean is: each step, the seasonal cycle and the variability."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.blocks import Block, Values
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.scores import CellScorer
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.fields.ensemble import Field
from seatrial.runtime.jit import kernel

CYCLE, VARIABILITY = -2, -1  # among the views, after the planes
# Beyond this many values in all, single cells are searched only in the views that sum up the steps. A change
# of one cell in one record shows in its variability.
_MOST_SEARCHED = 1 << 16
_MOST_GRAM_ENTRIES = 1 << 23
_STRIP = 512


@dataclass(frozen=True)
class ViewSums:
    """As ``Sums``, with a first axis for the views: each plane, then CYCLE and VARIABILITY."""

    peaks: NDArray[np.int16]  # all zero where single cells are not searched
    grams: NDArray[np.int64]  # empty where there are very many members
    regions: NDArray[np.signedinteger[Any]]
    leeway: NDArray[np.float64]
    cells: NDArray[np.intp]
    blur: NDArray[np.float64]

    def __add__(self, other: ViewSums) -> ViewSums:
        return ViewSums(
            np.maximum(self.peaks, other.peaks),
            self.grams + other.grams,
            np.add(self.regions, other.regions, dtype=np.int64),
            self.leeway + other.leeway,
            self.cells + other.cells,
            self.blur + other.blur,
        )


@kernel
def _sum_up_steps(
    planes: NDArray[Any], rows: NDArray[Any], steps: int, work: NDArray[Any], out: NDArray[Any]
) -> None:
    """For each member: how far it follows the course that all share, and how it varies about that.

    The first is the amplitude of the seasonal cycle, or of a trend. No label is used.
    """
    course, centred, sums = work[:steps], work[steps : 2 * steps], work[2 * steps :]
    origin, count, length, total, squares = sums[0], sums[1], sums[2], sums[3], sums[4]
    for first in range(0, planes.shape[2], _STRIP):
        width = min(_STRIP, planes.shape[2] - first)
        for c in range(width):
            origin[c] = length[c] = total[c] = 0.0
        for step in range(steps):
            mean = course[step]
            for c in range(width):
                value = planes[rows[0], step, first + c]
                origin[c] = value if value == value else origin[c]
                mean[c] = count[c] = 0.0
            for row in rows:
                own = planes[row, step, first : first + width]
                for c in range(width):
                    mean[c] += own[c] - origin[c] if own[c] == own[c] else 0.0
                    count[c] += own[c] == own[c]
            for c in range(width):
                mean[c] = origin[c] + mean[c] / max(count[c], 1.0)
                total[c] += mean[c] / steps
        for step in range(steps):
            for c in range(width):
                centred[step, c] = course[step, c] - total[c]
                length[c] += centred[step, c] ** 2
        for k in range(rows.size):
            cycle = out[k, 0, first : first + width]
            for c in range(width):
                cycle[c] = total[c] = squares[c] = 0.0
            for step in range(steps):
                own = planes[rows[k], step, first : first + width]
                for c in range(width):
                    anomaly = own[c] - course[step, c] if own[c] == own[c] else 0.0
                    cycle[c] += anomaly * centred[step, c]
                    total[c] += anomaly
                    squares[c] += anomaly * anomaly
            for c in range(width):
                cycle[c] = cycle[c] / np.sqrt(length[c] * steps) if length[c] > 0 else 0.0
                out[k, 1, first + c] = np.sqrt(max(squares[c] - total[c] ** 2 / steps, 0.0) / steps)


def _score(
    values: Values,
    rows: NDArray[np.intp],
    block: Block,
    labellings: Labellings,
    sums: ViewSums,
    allowances: Sequence[float],
    searched: bool,
) -> None:
    """``values`` are (member, view, position), and ``sums`` and ``allowances`` are of just those views."""
    views, width = values.shape[1:]
    flat = values.reshape(len(values), -1)
    found = measure_ranges(flat, rows, labellings.control, block.round_off, allowances)
    scorer, region = CellScorer(flat, rows, found, labellings), np.tile(block.places.broad_region, views)
    edges = found.evidence.searchsorted(np.arange(views + 1) * width)
    for view, (first, last) in enumerate(pairwise(edges.tolist())):
        peaks = sums.peaks[view : view + 1] if searched else np.zeros((1, 0), np.int16)
        by_region = sums.regions[view : view + 1], sums.leeway[view : view + 1]
        scorer.add(slice(first, last), region, peaks, sums.grams[view], *by_region)
    sums.cells[:] = np.diff(edges)
    if found.ignored.any():
        sums.blur[:] = np.bincount(found.evidence // width, found.blur, views)


def score_history(
    planes: Values, rows: NDArray[np.intp], block: Block, field: Field, labellings: Labellings
) -> ViewSums:
    assert field.history is not None
    members, count, places = rows.size, planes.shape[1], block.places
    views, regions = count + 2, places.regions // places.patches * places.broad_patches
    allowances = field.allowance.of_planes(views)
    sums = ViewSums(
        np.zeros((views, len(labellings)), np.int16),
        np.zeros((views, members if views * members**2 <= _MOST_GRAM_ENTRIES else 0, members), np.int64),
        np.zeros((views, regions, members), np.int32),
        np.zeros((views, regions, 2)),
        np.zeros(views, np.intp),
        np.zeros(views),
    )

    def part(views: slice) -> ViewSums:
        return ViewSums(*(array[views] for array in vars(sums).values()))

    searched = field.size * count <= _MOST_SEARCHED
    _score(planes, rows, block, labellings, part(slice(CYCLE)), allowances[:CYCLE], searched)
    summed = np.empty((members, 2, planes.shape[2]))
    _sum_up_steps(planes, rows, len(field.history), np.empty((2 * len(field.history) + 5, _STRIP)), summed)
    # These are differences of values, and carry the values' round-off.
    size = np.fmax.reduce(np.abs(planes[rows[0]]), axis=0, initial=0)
    summed += size
    _score(summed, np.arange(members), block, labellings, part(slice(CYCLE, None)), allowances[CYCLE:], True)
    return sums
