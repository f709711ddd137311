"""What each file of a stream holds: which part of which grid, at which times."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import FileName
from seatrial.fields.formats.container import Container
from seatrial.fields.formats.opening import open_container
from seatrial.fields.grid.coordinates import Footprint, grid_variables
from seatrial.fields.grid.layout import Piece, declared_positions
from seatrial.fields.selection import Selection
from seatrial.fields.time.axes import time_dims, time_variables
from seatrial.fields.time.stamps import dated_by_names, file_timeline
from seatrial.fields.time.timeline import Record, Timeline
from seatrial.fields.variables.catalog import member_dim, named
from seatrial.runtime.cores import usable_cores
from seatrial.runtime.processes import brief_or_forked

_MOST_IN_TURN = 16  # files a task


@dataclass(frozen=True, eq=False)
class Header:
    name: FileName
    line: Timeline
    footprint: Footprint  # its own; the piece's may differ by rounding
    piece: Piece  # the same object in all files that hold that part of the grid
    nest: int | None

    @property
    def container(self) -> Container:
        return self.line.container


def grouped[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _in_batches[Item, Output](
    function: Callable[[Sequence[Item]], list[Output]], items: Sequence[Item]
) -> list[Output]:
    """On all cores. A file is too little work for a task of its own."""
    step = min(_MOST_IN_TURN, len(items) // (8 * usable_cores()) + 1)
    batches = [items[start : start + step] for start in range(0, len(items), step)]
    return [output for outputs in brief_or_forked(function, batches) for output in outputs]


def _open_in_turn(like: Container | None, files: Iterable[FileName]) -> list[Container]:
    return [like := open_container(file.path, like) for file in files]


def open_all(files: Sequence[FileName]) -> list[Container]:
    first, others = _open_in_turn(None, files[:1]), files[1:]
    if not first or not first[0].opens_slowly:
        return first + _open_in_turn(next(iter(first), None), others)
    return first + _in_batches(partial(_open_in_turn, first[0]), others)


class GridReader:
    """Reads the footprints of files that have much the same variables as ``sample``."""

    def __init__(self, sample: Container, selection: Selection) -> None:
        self.times, self.member = time_dims(sample), member_dim(sample, selection.member_dim)
        self._names = grid_variables(
            sample, self.times, self.member, axes_only=selection.files_are == "members"
        )
        wanted = [name for text in selection.variable_names for name in named(text, sample.variables)]
        used = (sample.variables[name] for name in wanted or sample.variables.keys() - time_variables(sample))
        dims = {dim for variable in used if variable.is_numeric for dim in variable.dims}
        self._dims = dims - {*self.times, self.member}
        self._known: dict[object, Footprint] = {}

    def footprint(self, container: Container) -> Footprint:
        return self.shared(Footprint.of(container, self._names, self._dims, self.times))

    def shared(self, footprint: Footprint) -> Footprint:
        """One object for each grid."""
        return self._known.setdefault(footprint.key, footprint)


def _times_and_grids(grids: GridReader, containers: Sequence[Container]) -> list[tuple[Timeline, Footprint]]:
    """The timelines lack their records, which would bring copies of the files from a worker."""
    lines = (file_timeline(container, next(iter(time_dims(container)), None)) for container in containers)
    return [(replace(line, records=()), grids.footprint(line.container)) for line in lines]


def _numbers(attribute: Any) -> list[int]:
    """The first whole number in it, if any."""
    return [int(text) for text in re.findall(r"\d+", str(np.ravel(attribute)[:1]))[:1]]


def _marks(file: FileName, container: Container) -> tuple[int, ...]:
    """What tells the pieces of a grid apart, where their coordinates are only indices."""
    declared = [n for name in known.PIECE_ATTRIBUTES for n in _numbers(container.attribute(name))]
    return (*file.piece_numbers, *declared)


def _nest(file: FileName, container: Container) -> int | None:
    numbers = _numbers(container.attribute(known.NEST_ATTRIBUTE)) + known.NEST_NUMBER.findall(file.path.name)
    return int(numbers[0]) if numbers else None


def read_headers(
    files: Sequence[FileName], containers: Sequence[Container], selection: Selection
) -> list[Header]:
    are_members = selection.files_are == "members"
    grids = GridReader(containers[0], selection)
    found = _in_batches(partial(_times_and_grids, grids), containers)
    lines = [
        replace(line, records=[Record(container, index) for index in range(len(line.starts))])
        for container, (line, _) in zip(containers, found, strict=True)
    ]
    if not are_members or len({(file.folder, file.undated) for file in files}) > 1:
        lines = dated_by_names(lines, [file.date for file in files])
    pieces: dict[tuple[int, ...], list[Piece]] = defaultdict(list)
    exact: dict[object, Piece] = {}
    headers = []
    for file, line, (_, own) in zip(files, lines, found, strict=True):
        container = line.container
        footprint, marks = grids.shared(own), () if are_members else _marks(file, container)
        declared = declared_positions(container)
        marks += tuple(int(positions.max()) for positions in declared.values())
        if (footprint, marks) not in exact:
            alike = next((piece for piece in pieces[marks] if piece.footprint.is_same(footprint)), None)
            exact[footprint, marks] = alike or Piece(footprint, marks, declared)
            pieces[marks] += [] if alike else [exact[footprint, marks]]
        nest = None if are_members else _nest(file, container)
        headers.append(Header(file, line, footprint, exact[footprint, marks], nest))
    return headers


def marked_as_pieces(headers: Sequence[Header], texts: Sequence[str]) -> list[Header]:
    """The user has said that files with other ``texts`` hold other pieces."""
    distinct = list(dict.fromkeys(texts))
    numbers = {text: int(text) if text.isdecimal() else place for place, text in enumerate(distinct, 1)}
    pieces: dict[object, Piece] = {}
    marked = []
    for header, text in zip(headers, texts, strict=True):
        piece = replace(header.piece, marks=(numbers[text], *header.piece.marks))
        marked.append(replace(header, piece=pieces.setdefault((header.piece, text), piece)))
    return marked
