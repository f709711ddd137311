"""One ensemble's headers, read and checked: its members, their records and the variables on offer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.discovery.likeness import Limits
from seatrial.fields.ensemble import History, LeftOut, Rounding
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.provenance import Harmless, Provenance
from seatrial.fields.reading.records import Batch, FieldRecords
from seatrial.fields.selection import Selection
from seatrial.fields.time.period import Period
from seatrial.fields.time.timeline import Timeline, Times
from seatrial.fields.variables.kinds import Kind


@dataclass(frozen=True, eq=False)
class Stream:
    """The records of one period, for every member."""

    label: str
    members: tuple[str, ...]
    batches: tuple[Batch, ...]
    weights: Times
    period: Period
    timeline: Timeline  # of the first member
    remarks: tuple[str, ...] = ()  # for the description
    endings: tuple[Batch, ...] = ()  # the last record of each run, where any goes on past the period

    @property
    def sample(self) -> Container:
        return self.batches[0].records[-1].container

    def at(self, chosen: NDArray[np.intp], weights: Times) -> Stream:
        batches = tuple(replace(b, records=tuple(b.records[at] for at in chosen)) for b in self.batches)
        return replace(self, batches=batches, weights=weights, timeline=self.timeline.take(chosen))

    @cached_property
    def by_file(self) -> Stream:
        """For variables without a time dimension: one record a file, with the weight its records."""
        is_new = np.zeros(len(self.weights), bool)
        for batch in self.batches:
            is_new[1:] |= np.array([a.container is not b.container for a, b in pairwise(batch.records)], bool)
        firsts = np.append(0, np.flatnonzero(is_new))
        return self.at(firsts, np.add.reduceat(self.weights, firsts) if is_new.any() else np.ones(1))

    @cached_property
    def last_file(self) -> Stream:
        return self.at(np.array([-1]), np.ones(1))


@dataclass(frozen=True, eq=False)
class Entry:
    stream: Stream
    variable: Variable
    kind: Kind
    # What a baseline remembers of the files that it replaces.
    stored_dtype: np.dtype[Any] | None = None
    rounding: Rounding | None = None
    skips_gaps: bool = True  # False where its mean lacks every cell that any record lacked
    history: tuple[History, FieldRecords] | None = None

    @property
    def is_field(self) -> bool:
        return self.kind is Kind.FIELD


class Unread(NamedTuple):
    label: str
    paths: Sequence[Path]
    has_results: bool  # and is no restart, mesh or forcing


@dataclass(eq=False)
class Inventory:
    name: str
    members: tuple[str, ...]
    entries: dict[str, Entry]
    attributes: Mapping[str, str]
    paths: list[Path]
    notes: list[str] = field(default_factory=list)
    neighbours: list[Path] = field(default_factory=list)  # files that may hold the mesh
    unread: list[Unread] = field(default_factory=list)
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # beside the entries that are no fields
    crashed: dict[str, str] = field(default_factory=dict)
    likeness: Limits | None = None  # where nothing but their grid and times says that files are members
    made_with: Selection | None = None  # a baseline's choices, which then hold for the other side too
    provenance: Provenance | None = None
    harmless: Harmless = field(default_factory=Harmless)
    lacks_account: bool = False  # a baseline that says nothing of what it left out
