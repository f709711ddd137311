"""Each cell's difference of means, reduced to what it takes to say where a field changed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.regions import Places
from seatrial.runtime.jit import kernel

WORST_CELLS = 5
_SPAN = 1024


@dataclass(frozen=True)
class CellDifferences:
    levels: Floats  # by level: cells, rejecting cells
    regions: Floats  # by region: area, area x difference
    columns: NDArray[np.float32]  # by mapped column: cells, rejecting cells, differences, their sum
    first_column: int
    log_variance_ratio: Floats  # its sum over the cells, and their number
    worst: Floats  # a column a cell: flat position, difference, the same in standard deviations

    def __add__(self, other: CellDifferences) -> CellDifferences:
        first = min(self.first_column, other.first_column)
        ends = [part.first_column + part.columns.shape[1] - first for part in (self, other)]
        columns = np.zeros((4, max(ends)), np.float32)
        for part, end in zip((self, other), ends, strict=True):
            columns[:, part.first_column - first : end] += part.columns
        return CellDifferences(
            self.levels + other.levels,
            self.regions + other.regions,
            columns,
            first,
            self.log_variance_ratio + other.log_variance_ratio,
            _worst(np.hstack([self.worst, other.worst])),
        )


def _worst(cells: Floats) -> Floats:
    return cells[:, np.lexsort((cells[0], -np.abs(cells[1]), -np.abs(cells[2])))[:WORST_CELLS]]


@kernel
def _moments(side: NDArray[Any], out: NDArray[Any]) -> None:
    """The mean less the first member, and the sum of squares about the mean."""
    members = side.shape[0]
    for start in range(0, side.shape[1], _SPAN):
        first = side[0, start : start + _SPAN]
        mean, squares = out[0, start : start + _SPAN], out[1, start : start + _SPAN]
        for k in range(1, members):
            member = side[k, start : start + _SPAN]
            for c in range(first.size):
                anomaly = np.float64(member[c] - first[c])
                mean[c] += anomaly
                squares[c] += anomaly * anomaly
        for c in range(first.size):
            squares[c] = max(squares[c] - mean[c] * mean[c] / members, 0.0)
            mean[c] /= members


@kernel
def _add_up(
    cells: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    places: tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]],
    levels: NDArray[Any],
    regions: NDArray[Any],
    columns: NDArray[Any],
) -> None:
    present, rejects, difference = cells
    level, region, weight, column = places
    for c in range(present.size):
        if present[c] == 0:
            continue
        is_whole = difference[c] == difference[c]
        levels[0, level[c]] += 1
        levels[1, level[c]] += rejects[c]
        if is_whole:
            regions[0, region[c]] += weight[c]
            regions[1, region[c]] += weight[c] * difference[c]
        if column[c] >= 0:
            columns[0, column[c]] += 1
            columns[1, column[c]] += rejects[c]
            if is_whole:
                columns[2, column[c]] += 1
                columns[3, column[c]] += difference[c]


def describe_block(
    values: NDArray[np.floating[Any]],
    control: int,
    found: CellRanges,
    rejecting: NDArray[np.uint32],
    places: Places,
) -> CellDifferences:
    """``rejecting`` holds the positions in the block that KS rejects."""
    moments = np.zeros((2, 2, values.shape[1]))
    _moments(values[:control], moments[0])
    _moments(values[control:], moments[1])
    difference = (values[control].astype(np.float64) - values[0]) + (moments[1, 0] - moments[0, 0])
    rejects = np.zeros(values.shape[1], np.int8)
    rejects[rejecting] = 1

    mapped = places.column // places.map_stride
    first = int(mapped.min())
    columns = np.zeros((4, mapped.max() + 1 - first), np.float32)
    mapped = np.where(mapped * places.map_stride == places.column, mapped - first, -1)
    levels, regions = np.zeros((2, places.levels)), np.zeros((2, places.regions))
    where = (places.level, places.region, places.weight, mapped)
    _add_up((found.present, rejects, difference), where, levels, regions, columns)

    cells = found.evidence[found.present.take(found.evidence) == len(values)]
    before, after = moments[0, 1].take(cells), moments[1, 1].take(cells)
    difference = difference.take(cells)
    with np.errstate(all="ignore"):
        deviations = difference / np.sqrt((before + after) / (len(values) - 2))
        log_ratio = np.log(after / before)
    log_ratio = log_ratio[np.isfinite(log_ratio)]
    size = np.abs(deviations)
    top = size >= (np.partition(size, -WORST_CELLS)[-WORST_CELLS] if size.size > WORST_CELLS else 0)
    worst = _worst(np.array([cells[top] + float(places.start), difference[top], deviations[top]]))
    return CellDifferences(
        levels,
        regions,
        columns,
        first,
        np.array([log_ratio.sum(), log_ratio.size]),
        worst,
    )
