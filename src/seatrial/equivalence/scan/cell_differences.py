"""Each cell's difference of means, reduced to what it takes to say where a field changed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.regions import Places
from seatrial.runtime.jit import kernel

WORST_CELLS = 5
_SPAN = 1024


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
    places: tuple[NDArray[Any], NDArray[Any]],
    levels: NDArray[Any],
    columns: NDArray[Any],
) -> None:
    present, rejects, difference = cells
    level, column = places
    for c in range(present.size):
        if present[c] == 0:
            continue
        levels[0, level[c]] += 1
        levels[1, level[c]] += rejects[c]
        if column[c] >= 0:
            columns[0, column[c]] += 1
            columns[1, column[c]] += rejects[c]
            if difference[c] == difference[c]:
                columns[2, column[c]] += 1
                columns[3, column[c]] += difference[c]


def _mapped_columns(places: Places) -> tuple[int, int, NDArray[np.int32]]:
    """The first and the number of the block's mapped columns; and each position's among them, or -1."""
    mapped = places.column // places.map_stride
    first = int(mapped.min())
    is_mapped = mapped * places.map_stride == places.column
    return first, int(mapped.max()) + 1 - first, np.where(is_mapped, mapped - first, -1)


@kernel
def _lay_out(deviations: NDArray[Any], level: NDArray[Any], column: NDArray[Any], out: NDArray[Any]) -> None:
    for c in range(deviations.size):
        if column[c] >= 0:
            out[level[c], column[c]] = deviations[c]


def _sheet(deviations: Floats, places: Places, mapped: tuple[int, int, NDArray[np.int32]]) -> Sheet:
    first_column, columns, column = mapped
    first_level = int(places.level.min())
    sheet = np.full((places.level.max() + 1 - first_level, columns), np.nan, np.float32)
    _lay_out(deviations, places.level - first_level, column, sheet)
    return Sheet(first_level, first_column, sheet)


def compare_sides(values: NDArray[np.floating[Any]], control: int) -> Sides:
    moments = np.zeros((2, 2, values.shape[1]))
    _moments(values[:control], moments[0])
    _moments(values[control:], moments[1])
    difference = (values[control].astype(np.float64) - values[0]) + (moments[1, 0] - moments[0, 0])
    return Sides(difference, moments[0, 1], moments[1, 1])


def _deviations(difference: Floats, squares: Floats, found: CellRanges, members: int) -> Floats:
    """Each difference in standard deviations: 0 where it is round-off, and NaN where a member has no data."""
    deviations, cells = np.where(np.isfinite(difference), 0.0, np.nan), found.evidence
    with np.errstate(all="ignore"):
        deviations[cells] = difference.take(cells) / np.sqrt(squares.take(cells) / (members - 2))
    return deviations


def block_sheet(values: NDArray[np.floating[Any]], control: int, found: CellRanges, places: Places) -> Sheet:
    """Of all that ``describe_block`` gives, only the sheet."""
    difference, before, after = compare_sides(values, control)
    return _sheet(
        _deviations(difference, before + after, found, len(values)), places, _mapped_columns(places)
    )


def describe_block(
    sides: Sides,
    members: int,
    found: CellRanges,
    rejecting: NDArray[np.uint32],
    places: Places,
) -> CellDifferences:
    """``rejecting`` holds the positions in the block that KS rejects."""
    difference, before, after = sides
    rejects = np.zeros(difference.size, np.int8)
    rejects[rejecting] = 1

    first, count, column = mapped = _mapped_columns(places)
    levels, columns = np.zeros((2, places.levels)), np.zeros((4, count), np.float32)
    _add_up((found.present, rejects, difference), (places.level, column), levels, columns)

    cells = found.evidence[np.isfinite(difference.take(found.evidence))]
    everywhere = _deviations(difference, before + after, found, members)
    difference, deviations = difference.take(cells), everywhere.take(cells)
    with np.errstate(all="ignore"):
        log_ratio = np.log(after.take(cells) / before.take(cells))
    log_ratio = log_ratio[np.isfinite(log_ratio)]
    size = np.abs(deviations)
    top = size >= (np.partition(size, -WORST_CELLS)[-WORST_CELLS] if size.size > WORST_CELLS else 0)
    return CellDifferences(
        levels,
        np.bincount(places.region.take(cells), minlength=places.regions),
        columns,
        first,
        np.array([log_ratio.sum(), log_ratio.size]),
        _worst(np.array([cells[top] + float(places.start), difference[top], deviations[top]])),
        (_sheet(everywhere, places, mapped),),
    )
