"""Each cell's difference of means, reduced to what it takes to say where a field changed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.regions import Places
from seatrial.runtime.jit import tile, tile_kernel

WORST_CELLS = 5
_SPAN = 512
_SAFE = 1e-200  # far from underflow


class Sides(NamedTuple):
    """Of each cell."""

    difference: Floats  # of the means
    before: Floats  # the control's sum of squares
    after: Floats


class Sheet(NamedTuple):
    """One block's cells in the mapped columns."""

    first_level: int
    first_column: int
    deviations: NDArray[np.float32]  # (level, mapped column); NaN where the block has no such cell


@dataclass(frozen=True)
class CellDifferences:
    levels: Floats  # by level: cells, rejecting cells
    regions: NDArray[np.intp]  # cells of evidence in each
    columns: NDArray[np.float32]  # by mapped column: cells, rejecting cells, differences, their sum
    first_column: int
    log_variance_ratio: Floats  # its sum over the cells, and their number
    worst: Floats  # a column a cell: flat position, difference, the same in standard deviations
    sheets: tuple[Sheet, ...]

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
            self.sheets + other.sheets,
        )


def _worst(cells: Floats) -> Floats:
    return cells[:, np.lexsort((cells[0], -np.abs(cells[1]), -np.abs(cells[2])))[:WORST_CELLS]]


@tile_kernel
def _compare_sides(values: NDArray[Any], control: int, sums: NDArray[Any], out: NDArray[Any]) -> None:
    """About each side's first member, which leaves little to round."""
    for start in range(0, values.shape[1], _SPAN):
        first, count = max(start, 0), min(_SPAN, values.shape[1] - start)
        for side in range(2):
            own, end = (control, len(values)) if side else (0, control)
            for c in range(_SPAN):
                sums[0, c] = sums[1, c] = 0.0
            for k in range(own + 1, end):
                for c in range(count):
                    anomaly = np.float64(values[k, first + c] - values[own, first + c])
                    sums[0, c] += anomaly
                    sums[1, c] += anomaly * anomaly
            for c in range(count):
                total = sums[0, c]
                out[1 + side, first + c] = max(sums[1, c] - total * total / (end - own), 0.0)
                sums[2 + side, c] = total / (end - own)
        for c in range(count):
            apart = np.float64(values[control, first + c]) - values[0, first + c]
            out[0, first + c] = apart + (sums[3, c] - sums[2, c])


def compare_sides(values: NDArray[np.floating[Any]], control: int) -> Sides:
    out = np.empty((3, values.shape[1]))
    _compare_sides(values, control, tile(4, _SPAN, np.float64), out)
    return Sides(out[0], out[1], out[2])


@tile_kernel
def _measure_evidence(
    sides: Sides, members: int, cells: NDArray[Any], region: NDArray[Any], out: tuple[NDArray[Any], ...]
) -> tuple[float, int]:
    """Fill in the cells' deviations and count them by region. Gives ``log_variance_ratio``.

    A deviation is 0 where the difference is round-off, and NaN where a member has no data.
    """
    (difference, before, after), (deviations, regions) = sides, out
    for c in range(deviations.size):
        deviations[c] = 0.0 if abs(difference[c]) < np.inf else np.nan
    logs, product, ratios = 0.0, 1.0, 0
    for index in range(cells.size):
        c = cells[index]
        deviations[c] = difference[c] / math.sqrt((before[c] + after[c]) / (members - 2))
        if abs(difference[c]) < np.inf:
            regions[region[c]] += 1
            ratio = after[c] / before[c]
            if _SAFE < ratio * product < 1 / _SAFE:  # one logarithm serves many cells
                product, ratios = product * ratio, ratios + 1
            elif 0 < ratio < np.inf:
                logs, product, ratios = logs + math.log(product) + math.log(ratio), 1.0, ratios + 1
    return logs + math.log(product), ratios


@tile_kernel
def _add_up(
    cells: tuple[NDArray[Any], ...],
    places: tuple[NDArray[Any], NDArray[Any], int],
    levels: NDArray[Any],
    columns: NDArray[Any],
    sheet: NDArray[Any],
) -> None:
    (present, rejects, difference, deviations), (level, column, first_level) = cells, places
    for c in range(present.size):
        at, own_level = column[c], level[c]
        if at >= 0:
            sheet[own_level - first_level, at] = deviations[c]
        if present[c] == 0:
            continue
        levels[0, own_level] += 1
        levels[1, own_level] += rejects[c]
        if at >= 0:
            columns[0, at] += np.float32(1)
            columns[1, at] += np.float32(rejects[c])
            if difference[c] == difference[c]:
                columns[2, at] += np.float32(1)
                columns[3, at] += difference[c]


def _mapped_columns(places: Places) -> tuple[int, int, NDArray[np.int32]]:
    """The first and the number of the block's mapped columns; and each position's among them, or -1."""
    mapped = places.column // places.map_stride
    first = int(mapped.min())
    is_mapped = mapped * places.map_stride == places.column
    return first, int(mapped.max()) + 1 - first, np.where(is_mapped, mapped - first, -1)


def describe_block(
    sides: Sides,
    members: int,
    found: CellRanges,
    rejecting: NDArray[np.uint32],
    places: Places,
) -> CellDifferences:
    """``rejecting`` holds the positions in the block that KS rejects."""
    difference = sides.difference
    deviations, regions = np.empty(difference.size), np.zeros(places.regions, np.intp)
    log_ratio = _measure_evidence(sides, members, found.evidence, places.region, (deviations, regions))
    rejects = np.zeros(difference.size, np.int8)
    rejects[rejecting] = 1

    (first, count, column), first_level = _mapped_columns(places), int(places.level.min())
    levels, columns = np.zeros((2, places.levels)), np.zeros((4, count), np.float32)
    sheet = np.full((places.level.max() + 1 - first_level, count), np.nan, np.float32)
    where = places.level, column, first_level
    _add_up((found.present, rejects, difference, deviations), where, levels, columns, sheet)

    cells = found.evidence[np.isfinite(difference.take(found.evidence))]
    size = np.abs(deviations.take(cells))
    top = cells[size >= (np.partition(size, -WORST_CELLS)[-WORST_CELLS] if size.size > WORST_CELLS else 0)]
    return CellDifferences(
        levels,
        regions,
        columns,
        first,
        np.array(log_ratio),
        _worst(np.array([top + float(places.start), difference[top], deviations[top]])),
        (Sheet(first_level, first, sheet),),
    )


def block_sheet(values: NDArray[np.floating[Any]], control: int, found: CellRanges, places: Places) -> Sheet:
    """Of all that ``describe_block`` gives, only the sheet."""
    sides = compare_sides(values, control)
    return describe_block(sides, len(values), found, found.varying[:0], places).sheets[0]
