"""A block's history, scored as its time mean is: each step, the seasonal cycle and the variability."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.blocks import Block, Values
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.scores import Wanted, add_scores
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.fields.ensemble import Field
from seatrial.runtime.jit import tile, tile_kernel

CYCLE, VARIABILITY = -2, -1  # among the views, after the planes
# Beyond this many values in all, single cells are searched only in the views that sum up the steps. A change
# of one cell in one record shows in its variability.
_MOST_SEARCHED = 1 << 16
_MOST_GRAM_ENTRIES = 1 << 23
_STRIP = 64
# The rows of a tile of sums.
_ORIGIN, _COUNT, _MEAN, _LENGTH, _SIZE, _CYCLE, _TOTAL, _SQUARES, _SUMS = range(9)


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


@tile_kernel
def _find_course(
    planes: NDArray[Any],
    rows: NDArray[Any],
    first: int,
    width: int,
    sums: NDArray[Any],
    course: NDArray[Any],
) -> None:
    """The members' mean at each step; in ``sums``, its mean and its sum of squares about that."""
    steps, first = len(course), max(first, 0)
    for c in range(_STRIP):
        sums[_ORIGIN, c] = sums[_MEAN, c] = sums[_LENGTH, c] = sums[_SIZE, c] = 0.0
    for plane in range(planes.shape[1]):
        for c in range(width):
            sums[_SIZE, c] = max(sums[_SIZE, c], abs(planes[rows[0], plane, first + c]))
    for step in range(steps):
        for c in range(width):
            value, origin = planes[rows[0], step, first + c], sums[_ORIGIN, c]
            sums[_ORIGIN, c] = value if value == value else origin
            sums[_TOTAL, c] = sums[_COUNT, c] = 0.0
        for k in range(rows.size):
            for c in range(width):
                above = planes[rows[k], step, first + c] - sums[_ORIGIN, c]
                sums[_TOTAL, c] += above if above == above else 0.0
                sums[_COUNT, c] += 1.0 if above == above else 0.0
        for c in range(width):
            mean = course[step, c] = sums[_ORIGIN, c] + sums[_TOTAL, c] / max(sums[_COUNT, c], 1.0)
            sums[_MEAN, c] += mean / steps
    for step in range(steps):
        for c in range(_STRIP):
            centred = course[step, c] - sums[_MEAN, c]
            sums[_LENGTH, c] += centred * centred


@tile_kernel
def _sum_up_steps(
    planes: NDArray[Any], rows: NDArray[Any], sums: NDArray[Any], course: NDArray[Any], out: NDArray[Any]
) -> None:
    """For each member: how far it follows the course that all share, and how it varies about that.

    The first is the amplitude of the seasonal cycle, or of a trend. No label is used. Both are differences
    of values, so the size of the values is added, and they carry its round-off.
    """
    steps = len(course)
    for start in range(0, planes.shape[2], _STRIP):
        first, width = max(start, 0), min(_STRIP, planes.shape[2] - start)
        _find_course(planes, rows, first, width, sums, course)
        for k in range(rows.size):
            for c in range(_STRIP):
                sums[_CYCLE, c] = sums[_TOTAL, c] = sums[_SQUARES, c] = 0.0
            for step in range(steps):
                for c in range(width):
                    anomaly = planes[rows[k], step, first + c] - course[step, c]
                    anomaly = anomaly if anomaly == anomaly else 0.0
                    sums[_CYCLE, c] += anomaly * (course[step, c] - sums[_MEAN, c])
                    sums[_TOTAL, c] += anomaly
                    sums[_SQUARES, c] += anomaly * anomaly
            for c in range(width):
                length, total, size = sums[_LENGTH, c], sums[_TOTAL, c], sums[_SIZE, c]
                cycle = sums[_CYCLE, c] / math.sqrt(length * steps)
                out[k, 0, first + c] = size + (cycle if length > 0 else 0.0)
                out[k, 1, first + c] = size + math.sqrt(
                    max(sums[_SQUARES, c] - total * total / steps, 0.0) / steps
                )


def sum_up_steps(planes: Values, rows: NDArray[np.intp], steps: int) -> NDArray[np.float64]:
    """(member, CYCLE or VARIABILITY, position)."""
    summed = np.empty((rows.size, 2, planes.shape[2]))
    _sum_up_steps(planes, rows, tile(_SUMS, _STRIP, np.float64), tile(steps, _STRIP, np.float64), summed)
    return summed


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
    peaks = sums.peaks[:, None] if searched else np.zeros((views, 1, 0), np.int16)
    wanted = Wanted(peaks, sums.grams, sums.regions[:, None], sums.leeway[:, None])
    sums.cells[:] = add_scores(
        flat, rows, found, np.tile(block.places.broad_region, views), labellings, wanted
    )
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
    summed = sum_up_steps(planes, rows, len(field.history))
    _score(summed, np.arange(members), block, labellings, part(slice(CYCLE, None)), allowances[CYCLE:], True)
    return sums
