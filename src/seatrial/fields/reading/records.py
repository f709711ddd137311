"""One field's records, for all members, and their means over time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, tile_shape, tiles, whole
from seatrial.fields.formats.container import GIANT_CHUNK, Variable
from seatrial.fields.time.timeline import Record, Times

Floats = NDArray[np.floating[Any]]

READ_VALUES = 1 << 21  # the most that one read brings, unless a single chunk is larger
_SUM_VALUES = 1 << 15  # running sums of this length stay in the processor's cache
_SMALL_FIELD = 1 << 12  # below this, a read's overhead counts for more than its bytes


@dataclass(frozen=True, eq=False)
class Batch:
    """Members that share their files: one member, or ``count`` along ``member_dim``."""

    records: tuple[Record, ...]
    count: int
    member_dim: str | None
    time_dim: str | None


@dataclass(frozen=True)
class Group:
    """Members of a batch that are best read together."""

    batch: Batch
    members: slice  # within the batch
    rows: slice  # within the ensemble


class _Mean:
    """A weighted mean that is rounded only once, so neither the order nor the blocks can change it."""

    def __init__(self, size: int) -> None:
        self._sums = np.zeros((3, size))

    def add(self, values: Floats, weight: float) -> None:
        from seatrial.fields.reading.kernels import add_record

        add_record(values.reshape(-1), weight, *self._sums)

    def result(self, needed: float) -> Floats:
        from seatrial.fields.reading.kernels import finish_mean

        high, low, present = self._sums
        finish_mean(high, low, present, needed)
        return high


def time_mean(planes: Floats, weights: Times) -> Floats:
    """(member, cell) from a history's (member, plane, cell), just as the records would give it."""
    from seatrial.fields.reading.kernels import average_planes

    out = np.empty(planes.shape[::2])
    average_planes(planes, weights, out)
    return out


class _Jitter:
    """The root mean square change from record to record, which the means of groups would hide."""

    def __init__(self, size: int) -> None:
        self._state = np.zeros((3, size))
        self._state[0] = np.nan

    def watch(self, series: Iterator[Floats]) -> Iterator[Floats]:
        from seatrial.fields.reading.kernels import add_change

        for values in series:
            add_change(values.reshape(-1), *self._state)
            yield values

    def result(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.sqrt(self._state[1] / self._state[2])


@dataclass(frozen=True, eq=False)
class FieldRecords:
    name: str  # in these files
    dims: tuple[str, ...]  # in these files, in the order of the field
    shape: tuple[int, ...]
    batches: tuple[Batch, ...]
    weights: Times
    record_dtype: np.dtype[Any]
    skips_gaps: bool = True  # whether a cell that some records lack is the mean of the others
    edges: tuple[int, ...] = ()  # of the groups of records that are each a plane; empty for one mean of all

    @property
    def _edges(self) -> tuple[int, ...]:
        return self.edges or (0, len(self.weights))

    @property
    def _is_averaged(self) -> bool:
        return len(self._edges) - 1 < len(self.weights)

    @property
    def planes(self) -> int:
        return len(self._edges) - 1 + (bool(self.edges) and self._is_averaged)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64) if self._is_averaged else self.record_dtype

    @property
    def members(self) -> int:
        return sum(batch.count for batch in self.batches)

    def _reduced(self, series: Iterator[Floats], size: int) -> Iterator[Floats]:
        """Each plane in turn, from each record in turn."""
        if not self._is_averaged:
            yield from series
            return
        jitter = _Jitter(size) if self.edges else None
        series = jitter.watch(series) if jitter else series
        for first, last in pairwise(self._edges):
            mean, weights = _Mean(size), self.weights[first:last]
            weights = weights if weights.any() else weights + 1
            for weight, values in zip(weights, islice(series, last - first), strict=True):
                mean.add(values, weight)
            yield mean.result(1.0 if self.skips_gaps else float(weights.sum()))
        if jitter:
            yield jitter.result()

    def _variable(self, batch: Batch) -> Variable:
        return batch.records[0].container.variables[self.name]

    def _chunk(self, batch: Batch, dim: str | None) -> int:
        variable = self._variable(batch)
        return variable.chunks[variable.dims.index(dim)] if variable.chunks and dim in variable.dims else 1

    @cached_property
    def chunks(self) -> tuple[int, ...]:
        return tuple(max(self._chunk(batch, dim) for batch in self.batches) for dim in self.dims)

    @property
    def time_chunk(self) -> int:
        return self._chunk(self.batches[0], self.batches[0].time_dim)

    def parts(self, tile: Box) -> list[Box]:
        """A tile of whole chunks; or if it is one giant chunk, its parts in their stored order."""
        batch = self.batches[0]
        is_alone = self.time_chunk == self._chunk(batch, batch.member_dim) == 1
        is_in_order = self._variable(batch).dims[-len(self.dims) :] == self.dims
        can_part = is_alone and is_in_order and batch.records[0].container.reads_parts_of_chunks
        if math.prod(self.chunks) <= GIANT_CHUNK or not can_part:
            return [tile]
        shape = box_shape(tile)
        parts = tiles(whole(shape), tile_shape(shape, (1,) * len(shape), GIANT_CHUNK // 4))
        return [
            tuple(slice(t.start + p.start, t.start + p.stop) for t, p in zip(tile, part, strict=True))
            for part in parts
        ]

    @cached_property
    def has_cheap_spans(self) -> bool:
        """Whether a flat range of one member's record can be read by itself at no extra cost."""
        for batch in self.batches:
            files = {record.container for record in batch.records}
            if math.prod(self.shape) < _SMALL_FIELD and batch.count * len(batch.records) > len(files):
                return False
            for variable in {container.variables[self.name] for container in files}:
                if variable.chunks or variable.dims[len(variable.dims) - len(self.dims) :] != self.dims:
                    return False
        return True

    def _span(self, batch: Batch, member: int, record: Record, start: int, out: Floats) -> Floats:
        variable, index = record.container.variables[self.name], 0
        for dim, size in zip(
            variable.dims[: len(variable.dims) - len(self.dims)], variable.shape, strict=False
        ):
            index = index * size + (member if dim == batch.member_dim else record.position)
        stored = record.container.span(self.name, index * math.prod(self.shape) + start, out.size)
        return variable.encoding.decode(stored, out)

    def read_spans(self, start: int, out: Floats) -> None:
        """(member, plane, flat position), where ``has_cheap_spans``."""
        members = ((batch, member) for batch in self.batches for member in range(batch.count))
        for planes, (batch, member) in zip(out, members, strict=True):
            if not self._is_averaged:
                for record, plane in zip(batch.records, planes, strict=True):
                    self._span(batch, member, record, start, plane)
                continue
            for first in range(0, planes.shape[1], _SUM_VALUES):
                parts = planes[:, first : first + _SUM_VALUES]
                values = np.empty(parts.shape[1], self.record_dtype)
                series = (self._span(batch, member, one, start + first, values) for one in batch.records)
                for part, plane in zip(parts, self._reduced(series, values.size), strict=True):
                    part[:] = plane

    def _reading_shape(self, batch: Batch, cells: int) -> tuple[int, ...]:
        """How many members and records to read at once, with this many cells."""
        chunks = (self._chunk(batch, batch.member_dim), self._chunk(batch, batch.time_dim))
        stored = self._variable(batch).sizes.get(batch.time_dim or "", 1)
        return tile_shape((batch.count, stored), chunks, READ_VALUES // cells)

    def member(self, row: int) -> Group:
        batch, index = [(batch, index) for batch in self.batches for index in range(batch.count)][row]
        return Group(batch, slice(index, index + 1), slice(row, row + 1))

    def groups(self, cells: int) -> list[Group]:
        groups, row = [], 0
        for batch in self.batches:
            step = self._reading_shape(batch, cells)[0]
            for first in range(0, batch.count, step):
                last = min(first + step, batch.count)
                groups.append(Group(batch, slice(first, last), slice(row + first, row + last)))
            row += batch.count
        return groups

    def series(self, group: Group, box: Box, first: int = 0, last: int | None = None) -> Iterator[Floats]:
        """The (member, cell) values of one record after another, each stored chunk being read once."""
        batch, cells = group.batch, math.prod(box_shape(box))
        step = self._reading_shape(batch, cells)[1]
        records = batch.records[first:last]
        step = step if batch.time_dim in self._variable(batch).dims else 1
        start = 0
        for stop in range(1, len(records) + 1):
            container, position = records[stop - 1]
            if (
                stop == len(records)
                or records[stop] != (container, position + 1)
                or (position + 1) % step == 0
            ):
                yield from self._run(group, records[start], stop - start, box)
                start = stop

    def _run(self, group: Group, first: Record, count: int, box: Box) -> Floats:
        """Consecutive records of one file, as (record, member, cell)."""
        variable, batch = first.container.variables[self.name], group.batch
        records = slice(first.position, first.position + count)
        sides = dict(
            zip((batch.time_dim, batch.member_dim, *self.dims), (records, group.members, *box), strict=True)
        )
        stored = first.container.read(self.name, tuple(sides[dim] for dim in variable.dims))
        stored = stored.transpose([variable.dims.index(dim) for dim in sides if dim in variable.dims])
        values = variable.encoding.decode(stored, np.empty(stored.shape, self.record_dtype))
        values = values.reshape(count, -1, math.prod(box_shape(box)))
        # A variable without the member dimension holds for every member.
        members = group.members.stop - group.members.start
        return values if values.shape[1] == members else np.repeat(values, members, axis=1)

    def planes_in(self, group: Group, box: Box) -> Iterator[Floats]:
        """Each as (member, *box)."""
        shape = (group.members.stop - group.members.start, *box_shape(box))
        return (plane.reshape(shape) for plane in self._reduced(self.series(group, box), math.prod(shape)))

    def read_box(self, group: Group, box: Box) -> Floats:
        """A group's means, as (member, *box)."""
        return next(self.planes_in(group, box))

    def flat_parts(self, member: int) -> Iterator[tuple[Box, Floats]]:
        """One member's mean, in flat parts that follow each other."""
        for box in tiles(whole(self.shape), tile_shape(self.shape, (1,) * len(self.shape), READ_VALUES)):
            yield box, self.read_box(self.member(member), box).reshape(-1)
