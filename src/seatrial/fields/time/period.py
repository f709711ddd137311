"""The records that make up the time mean, their weights, and whether every member has them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields.time.calendars import DAY, month_start, same_calendar
from seatrial.fields.time.choosing import chosen_records, last_year, named_count, named_limits
from seatrial.fields.time.intervals import as_calendar_means, as_steps, is_climatology
from seatrial.fields.time.timeline import COUNTED, Timeline, Times


@dataclass(frozen=True)
class Period:
    """What a time mean covers. Plain values, so that a baseline can keep it."""

    label: str
    records: int
    start: float
    end: float
    slack: float
    calendar: str
    units: str
    instants: tuple[
        float, ...
    ] = ()  # empty where the files give intervals; a baseline may know just the first
    length: float | None = None  # of the intervals together, where it is known
    first_record: int = 0  # counted from the start of the run
    run_end: float | None = None  # which may lie past the period's; None where it is not known
    weights: Times | None = field(default=None, compare=False)  # of the records, where they are known

    @property
    def is_unknown(self) -> bool:
        return self.units == COUNTED and self.records == 1

    def is_called(self, text: str) -> bool:
        """Whether ``text``, as --period takes it, can mean this period."""
        if (named_count(text) or self.records) < self.records and not self.is_unknown:
            return False
        limits = named_limits(text, self.calendar)
        if limits is None or self.is_unknown:
            return True
        slack = max(self.slack, (self.end - self.start) / self.records / 2)
        ends = zip(limits, (self.start, self.end), strict=True)
        return all(np.isinf(asked) or abs(asked - own) <= slack for asked, own in ends)

    def agrees_with(self, other: Period) -> bool:
        if self.is_unknown or other.is_unknown:
            return True
        if bool(self.calendar) != bool(other.calendar) or COUNTED in (self.units, other.units):
            return self.records == other.records
        if not same_calendar(self.calendar, other.calendar):
            return False
        gaps = [self.start - other.start, self.end - other.end]
        if self.instants and other.instants:
            if self.records != other.records:
                return False
            are_all_known = len(self.instants) == len(other.instants) == self.records
            apart = [own - theirs for own, theirs in zip(self.instants, other.instants, strict=False)]
            gaps = apart if are_all_known else gaps + apart
        elif self.length and other.length:
            gaps.append((self.length - other.length) / 2)
        return max(map(abs, gaps)) <= min(self.slack, other.slack) or not any(gaps)


@dataclass(frozen=True, eq=False)
class Average:
    period: Period
    weights: Times  # whole numbers
    timelines: Mapping[str, Timeline]  # each cut to the period
    earlier: int  # records before the default period
    notes: list[str]


def _span_text(line: Timeline, start: float, end: float) -> str:
    first, last = line.moment(start), line.moment(end)
    are_months = line.calendar and not line.has_instants and start < end
    if are_months and all(time == month_start(line.calendar, time) for time in (start, end)):
        first, last = first[:-3], line.moment(end - DAY)[:-3]
    return first if first == last else f"{first} to {last}"


def _label(line: Timeline) -> str:
    count = len(line.records)
    records = f"{count} record{'s' * (count > 1)}"
    if line.units == COUNTED:
        return f"{records} without a date"
    calendar = f", {line.calendar} calendar" if line.calendar else ""
    return f"{_span_text(line, line.starts.min(), line.ends.max())} ({records}{calendar})"


def _refuse_gaps(line: Timeline, member: str) -> None:
    """Means follow each other. Instants may lie as they like."""
    if line.has_instants or is_climatology(line):
        return
    gaps, lengths = line.starts[1:] - line.ends[:-1], line.lengths
    for before in np.flatnonzero(np.abs(gaps) > np.minimum(lengths[1:], lengths[:-1]) / 2 + line.slack[1:]):
        when = _span_text(line, *sorted((line.ends[before], line.starts[before + 1])))
        cause = "is missing the records of" if gaps[before] > 0 else "has records that overlap in"
        remedy = "Supply the right files, choose another --period, or take what there is with --period all."
        raise InputError(f"member {member} {cause} {when}", remedy, line.records[int(before)].container.label)


def weights_of(lengths: Times) -> Times:
    """Small whole numbers in the proportion of the lengths, whose products with a value can be kept exact."""
    if np.ptp(lengths) <= 1e-6 * lengths.max():
        return np.ones(len(lengths))
    are_whole = (lengths == np.round(lengths)).all() and lengths.max() < 2**53
    ticks = (lengths if are_whole else np.ceil(lengths / lengths.sum() * 2**24)).astype(np.int64)
    return (ticks // np.gcd.reduce(ticks)).astype(np.float64)


def _leader(timelines: Mapping[str, Timeline]) -> str:
    """The member that ran furthest, so that one that stopped early is noticed."""
    longest = max(timelines, key=lambda m: (len(timelines[m].records), timelines[m].ends[-1]))
    furthest = max(timelines, key=lambda m: timelines[m].ends[-1])
    line = timelines[longest]
    return furthest if timelines[furthest].ends[-1] > line.ends[-1] + line.slack[-1] else longest


def _slack(line: Timeline) -> Times:
    """A lone instant has no neighbour to be mistaken for, and may be off by a second."""
    return np.maximum(line.slack, 1.0) if line.calendar and len(line.records) == 1 else line.slack


def _cut(
    timelines: Mapping[str, Timeline], leader: str, shown: Timeline, chosen: np.ndarray, source: str
) -> dict[str, Timeline]:
    """Each member's own records for the leader's chosen ones."""
    whole, cut, lacking = timelines[leader], {}, {}
    wanted = whole.take(chosen)
    for member, line in timelines.items():
        if not line.shares_axis(whole):
            cause = f"member {member} has {line.axis_name}, but member {leader} has {whole.axis_name}"
            raise InputError(cause, "Give members of one experiment.", line.container.label)
        found = line.find(wanted, _slack(whole)[chosen])
        if (found < 0).any():
            lacking[member] = shown.take(chosen[found < 0])
        elif (extra := np.setdiff1d(np.arange(found.min(), found.max()), found)).size > np.ptp(
            chosen
        ) + 1 - len(chosen):
            lacking[leader] = line.take(extra)
        cut[member] = line.take(found)
    if lacking:
        member, absent = next(iter(lacking.items()))
        others = f" (also incomplete: {listing(list(lacking)[1:])})" if len(lacking) > 1 else ""
        cause = f"member {member} is missing {_label(absent)} of the period {_label(shown.take(chosen))}"
        remedy = "Supply the missing output, or choose a period that all have with --period."
        raise InputError(cause + others, remedy, source)
    return cut


def plan_average(timelines: Mapping[str, Timeline], text: str, source: str) -> Average:
    leader = _leader(timelines)
    whole = timelines[leader]
    means = as_calendar_means(whole) or whole
    shown = whole if whole.are_snapshots else means
    is_all = whole.units == COUNTED and len(whole.records) == 1
    chosen = chosen_records(whole, "all" if is_all else text) if text else last_year(whole)
    if not chosen.size:
        cause = f"records are missing for the period {text}: the files cover {_label(shown)}"
        counting = " Records count from 1." * text.lower().startswith("record")
        raise InputError(cause, f"Choose another --period.{counting}", source)
    cut = _cut(timelines, leader, shown, chosen, source)
    wanted, steps = whole.take(chosen), as_steps(whole).take(chosen)
    if text != "all":
        _refuse_gaps(wanted, leader)
    weights = weights_of(means.lengths[chosen])
    period = Period(
        label=_label(shown.take(chosen)),
        records=len(chosen),
        start=float(steps.starts.min()),
        end=float(steps.ends.max()),
        slack=float(_slack(whole)[chosen][weights > 0].min()),
        calendar=whole.calendar,
        units=whole.units,
        instants=tuple(wanted.starts.tolist()) if whole.has_instants else (),
        length=float(wanted.lengths.sum()) or None,
        first_record=int(chosen[0]),
        run_end=float(whole.ends.max()),
        weights=weights,
    )
    notes = []
    if not text and (later := np.arange(chosen[-1] + 1, len(whole.records))).size:
        notes.append(f"{_label(shown.take(later))} follows the last full year, and is left out.")
    if not weights.all():
        notes.append(f"{_label(wanted.take(np.flatnonzero(weights == 0)))} has no length, and so no weight.")
    if repeated := [name for name, line in timelines.items() if line.repeats]:
        notes.append(f"a record is repeated in {listing(repeated)}; the later one is used.")
    return Average(period, weights, cut, 0 if text else int(chosen[0]), notes)
