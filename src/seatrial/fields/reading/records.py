"""One field's records, for all members, and their means over time."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape, tile_shape, tiles, whole
from seatrial.fields.formats.container import GIANT_CHUNK, Container, Variable
from seatrial.fields.reading.averaging import group_means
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

    @cached_property
    def files(self) -> list[Container]:
        return list(dict.fromkeys(record.container for record in self.records))

    @cached_property
    def breaks(self) -> list[int]:
        """The indices of the records that don't follow the one before in its file."""
        pairs = enumerate(pairwise(self.records), 1)
        return [index for index, (one, later) in pairs if later != (one.container, one.position + 1)]


@dataclass(frozen=True)
class Group:
    """Members of a batch that are best read together."""

    batch: Batch
    members: slice  # within the batch
    rows: slice  # within the ensemble


def time_mean(planes: Floats, weights: Times) -> Floats:
    """(member, cell) from a history's (member, plane, cell), just as the records would give it."""
    from seatrial.fields.reading.kernels import average_planes

    out = np.empty(planes.shape[::2])
    average_planes(planes, weights, out)
    return out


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

    def _reduced(self, stretches: Iterator[Floats], size: int) -> Iterator[Floats]:
        """Planes in turn, from records in turn. Both come some at a time, with ``size`` values each."""
        if not self._is_averaged:
            return stretches
        return group_means(
            stretches,
            size,
            self.weights,
            self._edges,
            skips_gaps=self.skips_gaps,
            with_jitter=bool(self.edges),
        )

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
            if math.prod(self.shape) < _SMALL_FIELD and batch.count * len(batch.records) > 1:
                return False
            for variable in {container.variables[self.name] for container in batch.files}:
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
                    part[:] = plane[0]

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

    def _consecutive(self, batch: Batch, step: int, first: int, last: int) -> Iterator[tuple[Record, int]]:
        """The first and the count of records that are read together, up to a multiple of ``step``."""
        for end in [
            *batch.breaks[bisect_right(batch.breaks, first) : bisect_right(batch.breaks, last - 1)],
            last,
        ]:
            while first < end:
                record = batch.records[first]
                count = min(end - first, step - record.position % step)
                yield record, count
                first += count

    def stretches(self, group: Group, box: Box, first: int = 0, last: int | None = None) -> Iterator[Floats]:
        """(record, member, cell) values, some records at a time, each stored chunk being read once."""
        batch, cells = group.batch, math.prod(box_shape(box))
        step = self._reading_shape(batch, cells)[1] if batch.time_dim in self._variable(batch).dims else 1
        members = group.members.stop - group.members.start
        sides = dict(zip((batch.member_dim, *self.dims), (group.members, *box), strict=True))
        # What is small is decoded together, for as long as the files describe it alike.
        stored: list[NDArray[Any]] = []
        variable, size = self._variable(batch), 0
        for (container, position), count in self._consecutive(batch, step, first, last or len(batch.records)):
            if stored and container.variables[self.name] is not variable:
                yield self._decoded(stored, variable, batch, members, cells)
                stored, size = [], 0
            variable = container.variables[self.name]
            records = slice(position, position + count)
            own = tuple(records if dim == batch.time_dim else sides[dim] for dim in variable.dims)
            stored.append(container.read(self.name, own))
            if (size := size + stored[-1].size) > _SUM_VALUES // 2:
                yield self._decoded(stored, variable, batch, members, cells)
                stored, size = [], 0
        if stored:
            yield self._decoded(stored, variable, batch, members, cells)

    def _decoded(
        self, stored: list[NDArray[Any]], variable: Variable, batch: Batch, members: int, cells: int
    ) -> Floats:
        dims: tuple[str | None, ...] = variable.dims
        if batch.time_dim not in dims:
            dims, stored = (batch.time_dim, *dims), [one[None] for one in stored]
        order = [
            dims.index(dim)
            for dim in dict.fromkeys((batch.time_dim, batch.member_dim, *self.dims))
            if dim in dims
        ]
        joined = (np.concatenate(stored, order[0]) if stored[1:] else stored[0]).transpose(order)
        values = variable.encoding.decode(joined, np.empty(joined.shape, self.record_dtype))
        values = values.reshape(len(values), -1, cells)
        # A variable without the member dimension holds for every member.
        return values if values.shape[1] == members else np.repeat(values, members, axis=1)

    def series(self, group: Group, box: Box, first: int = 0, last: int | None = None) -> Iterator[Floats]:
        """The (member, cell) values of one record after another."""
        return chain.from_iterable(self.stretches(group, box, first, last))

    def planes_in(self, group: Group, box: Box) -> Iterator[Floats]:
        """Some at a time, as (plane, member, *box)."""
        shape = (group.members.stop - group.members.start, *box_shape(box))
        reduced = self._reduced(self.stretches(group, box), math.prod(shape))
        return (planes.reshape(-1, *shape) for planes in reduced)

    def read_box(self, group: Group, box: Box) -> Floats:
        """A group's means, as (member, *box)."""
        return next(self.planes_in(group, box))[0]

    def flat_parts(self, member: int) -> Iterator[tuple[Box, Floats]]:
        """One member's mean, in flat parts that follow each other."""
        for box in tiles(whole(self.shape), tile_shape(self.shape, (1,) * len(self.shape), READ_VALUES)):
            yield box, self.read_box(self.member(member), box).reshape(-1)
