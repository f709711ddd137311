"""The records of one member, in order of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.formats.container import Container
from seatrial.fields.time.calendars import DAY, date_text, same_calendar

Times = NDArray[np.float64]

COUNTED = "record"  # the unit of records that have no times
# Two times are one if they differ by less than this share of a record, as an adaptive time step makes them.
SLACK = 0.05


class Record(NamedTuple):
    container: Container
    position: int  # along the time dimension; 0 where there is none


@dataclass(frozen=True, eq=False)
class Timeline:
    """With a calendar, times are seconds; without, they are the files' own numbers, in ``units``."""

    records: Sequence[Record]
    starts: Times
    ends: Times  # equal to ``starts`` where the files give instants
    calendar: str = ""
    units: str = ""
    dim: str | None = None
    resolution: float = 0.0  # of the stored numbers
    reference: float | None = None  # the date that the files count from
    are_snapshots: bool = False  # the files say so; other instants may stand for means
    is_climatology: bool = False  # the files say so
    repeats: int = 0  # records that a later one replaced

    @classmethod
    def counted(cls, records: Sequence[Record], dim: str | None = None) -> Timeline:
        numbers = np.arange(1.0, len(records) + 1)
        return cls(records, numbers, numbers, units=COUNTED, dim=dim)

    @property
    def container(self) -> Container:
        """The first file."""
        return self.records[0].container

    @property
    def middles(self) -> Times:
        return (self.starts + self.ends) / 2

    @property
    def lengths(self) -> Times:
        return self.ends - self.starts

    @property
    def has_instants(self) -> bool:
        return not self.lengths.any()

    @property
    def begins_after_start(self) -> bool:
        """Whether the first record is no initial state: a mean, or up to a step past the time's zero."""
        if not self.has_instants:
            return True
        if self.reference is None or len(self.records) < 2:
            return False
        return bool(0 < self.starts[0] - self.reference <= self.starts[1] - self.starts[0] + self.slack[0])

    @property
    def is_only_start(self) -> bool:
        """Whether the one record is dated at the time's zero, as an initial state is."""
        return self.has_instants and len(self.records) == 1 and bool(self.starts[0] == self.reference)

    @property
    def axis_name(self) -> str:
        if self.units == COUNTED:
            return "no times"
        return f"the {self.calendar} calendar" if self.calendar else f"times in {self.units or 'no unit'}"

    @cached_property
    def slack(self) -> Times:
        """How far each record's times may be off. It is always less than half the way to a neighbour."""
        gaps = np.abs(np.diff(self.middles))
        nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        size = np.where(self.lengths > 0, np.minimum(self.lengths, nearest), nearest)
        share = np.where(np.isinf(size), 0.0, np.minimum(SLACK * size, DAY if self.calendar else np.inf))
        return np.maximum(share, np.minimum(2 * self.resolution, nearest / 4))

    def shares_axis(self, other: Timeline) -> bool:
        return same_calendar(self.calendar, other.calendar) and self.units == other.units

    def take(self, chosen: NDArray[np.intp]) -> Timeline:
        records = [self.records[index] for index in chosen]
        return replace(self, records=records, starts=self.starts[chosen], ends=self.ends[chosen])

    def within(self, container: Container) -> Timeline:
        """The same records, read from another container."""
        return replace(self, records=[Record(container, record.position) for record in self.records])

    def find(self, wanted: Timeline, slack: Times) -> NDArray[np.intp]:
        """For each wanted record, the index of the same one here, or -1."""
        order = np.argsort(self.middles, kind="stable")
        middles = self.middles[order]
        nearest = order[np.searchsorted((middles[1:] + middles[:-1]) / 2, wanted.middles)]
        apart = np.maximum(abs(self.starts[nearest] - wanted.starts), abs(self.ends[nearest] - wanted.ends))
        is_same = (apart <= np.maximum(slack, self.slack[nearest])) & (apart <= self._reach(nearest, wanted))
        return np.where(is_same, nearest, -1)

    def _reach(self, found: NDArray[np.intp], wanted: Timeline) -> Times:
        """A record here answers only for the wanted record that is nearest to it."""
        apart = np.abs(self.middles[found] - wanted.middles)
        least = np.full(len(self.records), np.inf)
        np.minimum.at(least, found, apart)
        return np.where(apart == least[found], np.inf, -1.0)

    def moment(self, time: float) -> str:
        if self.units == COUNTED:
            return f"record {time:g}"
        return date_text(self.calendar, time) if self.calendar else f"{time:.12g} {self.units}".strip()


def join(parts: Sequence[Timeline]) -> Timeline:
    """One member's files as one series. Where a restart repeated a record, the later one stands."""
    first = parts[0]
    for part in parts:
        if not part.shares_axis(first):
            cause = f"this file has {part.axis_name}, but {first.container.label} has {first.axis_name}"
            raise InputError(cause, "Give files of one run.", part.container.label)
    records = [record for part in parts for record in part.records]
    starts, ends = np.concatenate([p.starts for p in parts]), np.concatenate([p.ends for p in parts])
    beginning = min((part.starts[0], part.ends[0]) for part in parts)
    if first.units == COUNTED or sum((part.starts[0], part.ends[0]) == beginning for part in parts) > 1:
        # An axis that begins again in each file says nothing of their order.
        return Timeline.counted(records, first.dim)
    order = np.lexsort((ends, starts))
    earlier, later = order[:-1], order[1:]
    # Of means that begin together the longest stands: a running mean grows, and a restart cuts one short.
    is_replaced = (starts[earlier] == starts[later]) & (
        (ends[earlier] == ends[later]) | ((ends[earlier] > starts[earlier]) & (not first.is_climatology))
    )
    resolution = max(part.resolution for part in parts)
    joined = replace(
        first,
        records=records,
        starts=starts,
        ends=ends,
        resolution=resolution,
        repeats=int(is_replaced.sum()),
    )
    return joined.take(order[np.append(~is_replaced, True)])
