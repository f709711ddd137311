"""Which records make up the time mean, with what weights, and whether every member has them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.fields.time.calendars import DAY, date_of, midnight, month_start, parse_date, same_calendar
from seatrial.fields.time.timeline import COUNTED, Timeline, Times

# Times agree if they differ by less than this share of a record, as an adaptive time step makes them.
_SLACK = 0.05
_OTHER_PERIOD = "or choose a period that all have with --period."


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
    first_instant: float | None  # None where the files give intervals

    @property
    def is_unknown(self) -> bool:
        return self.units == COUNTED and self.records == 1

    def is_called(self, text: str) -> bool:
        """Whether ``text``, as --period takes it, can mean this period."""
        if text in ("all", "last") or self.is_unknown:
            return True
        ends = zip(_limits(text, self.calendar), (self.start, self.end), strict=True)
        slack = max(self.slack, (self.end - self.start) / self.records / 2)
        return all(np.isinf(asked) or abs(asked - own) <= slack for asked, own in ends)

    def agrees_with(self, other: Period) -> bool:
        if self.is_unknown or other.is_unknown:
            return True
        if bool(self.calendar) != bool(other.calendar) or COUNTED in (self.units, other.units):
            return self.records == other.records
        if not same_calendar(self.calendar, other.calendar):
            return False
        gaps = [self.start - other.start, self.end - other.end]
        if self.first_instant is not None and other.first_instant is not None:
            if self.records != other.records:
                return False
            gaps.append(self.first_instant - other.first_instant)
        return max(map(abs, gaps)) <= min(self.slack, other.slack)


@dataclass(frozen=True, eq=False)
class Average:
    period: Period
    weights: Times  # whole numbers
    timelines: Mapping[str, Timeline]  # each cut to the period
    left_out: str  # records after the period, in words


def _step(times: Times) -> float:
    """The spacing of regular times, some of which may be absent; 0 for irregular ones."""
    gaps = np.diff(times)
    step = float(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else 0.0
    is_regular = step > 0 and bool((np.abs(gaps / step - np.maximum(np.round(gaps / step), 1)) < 0.2).all())
    return step if is_regular else 0.0


def _with_intervals(line: Timeline) -> Timeline:
    """The intervals that regular instants stand for: most often they are means without bounds."""
    step = _step(line.starts) if line.has_instants else 0.0
    if not (step and line.calendar):
        return line
    calendar, times = line.calendar, line.starts.tolist()
    first, last = date_of(calendar, times[0]), date_of(calendar, times[-1])
    ends_year = times[-1] == midnight(calendar, last.year)
    is_monthly = 28 * DAY <= step <= 31 * DAY and (
        np.ptp([date_of(calendar, time).day for time in times]) <= 3
        and len({month_start(calendar, time) for time in times}) == len(times)
    )
    if is_monthly:
        back = int(ends_year and first.month != 1)
        edges = [[month_start(calendar, time, side - back) for time in times] for side in (0, 1)]
    elif 359 * DAY <= step <= 367 * DAY:
        edges = [
            [midnight(calendar, date_of(calendar, time).year + side) for time in times] for side in (0, 1)
        ]
    else:
        phase = (times[0] - midnight(calendar, first.year)) % step / step
        before = step if ends_year else step / 2 if abs(phase - 0.5) < _SLACK else 0.0
        edges = [[time - before + side * step for time in times] for side in (0, 1)]
    return replace(line, starts=np.array(edges[0]), ends=np.array(edges[1]))


def _between(line: Timeline, start: float, end: float) -> NDArray[np.intp]:
    return np.flatnonzero((line.middles >= start) & (line.middles < end))


def _last_year(line: Timeline) -> NDArray[np.intp]:
    """The last calendar year that the records span, else their last twelve months, else all."""
    everything = np.arange(len(line.records))
    if not line.calendar:
        return everything
    if line.ends[-1] - line.starts[-1] >= 359 * DAY:
        return everything[-1:]
    slack = float(np.median(line.ends - line.starts)) / 2
    end = date_of(line.calendar, line.ends[-1] + slack)
    for month in (1, end.month):
        start, stop = (midnight(line.calendar, end.year - back, month) for back in (1, 0))
        if line.starts[0] <= start + slack and (chosen := _between(line, start, stop)).size:
            return chosen
    return everything


def _limit(text: str, calendar: str, is_end: bool) -> float:
    """One end of a period. A date stands for its whole year, month or day."""
    if not text:
        return np.inf if is_end else -np.inf
    if not calendar:
        return float(np.nextafter(float(text), np.inf)) if is_end else float(text)
    if not re.fullmatch(r"\d+(-\d\d?){0,2}", text):
        raise ValueError(text)
    start = parse_date(calendar, text)
    ends = (month_start(calendar, start, 12), month_start(calendar, start, 1), start + DAY)
    return ends[text.count("-")] if is_end else start


def _limits(text: str, calendar: str) -> tuple[float, float]:
    first, colon, last = (part.strip() for part in text.partition(":"))
    try:
        return _limit(first, calendar, False), _limit(last if colon else first, calendar, True)
    except ValueError as error:
        forms = "a year (2), a month (0002-06) or a day" if calendar else "a time in the files' own units"
        remedy = f"Give {forms}, FROM:TO with both ends included, last, or all."
        raise InputError(f"cannot read the period {text!r}", remedy) from error


def _chosen(line: Timeline, text: str, source: str) -> NDArray[np.intp]:
    if text in ("all", "last") or (line.units == COUNTED and len(line.records) == 1):
        return np.arange(len(line.records))[-1 if text == "last" else 0 :]
    start, end = _limits(text, line.calendar)
    chosen = _between(line, start, end)
    if chosen.size:
        slack = max(float(np.median(line.ends - line.starts)) / 2, 0 if line.calendar else _step(line.starts))
        short = [line.starts[chosen[0]] - start, end - line.ends[chosen[-1]]]
        if not slack or all(np.isinf(gap) or gap <= slack * (1 + 1e-9) for gap in short):
            return chosen
    cause = f"records are missing for the period {text}: the files cover {_label(line)}"
    raise InputError(cause, "Choose another --period.", source)


def _span_text(line: Timeline, start: float, end: float) -> str:
    first, last = line.moment(start), line.moment(end)
    if (
        line.calendar
        and start < end
        and all(time == month_start(line.calendar, time) for time in (start, end))
    ):
        first, last = first[:-3], line.moment(end - DAY)[:-3]
    return first if first == last else f"{first} to {last}"


def _label(line: Timeline) -> str:
    count = len(line.records)
    records = f"{count} record{'s' * (count > 1)}"
    if line.units == COUNTED:
        return f"{records} without a date"
    calendar = f", {line.calendar} calendar" if line.calendar else ""
    return f"{_span_text(line, line.starts[0], line.ends[-1])} ({records}{calendar})"


def _refuse_gaps(line: Timeline, member: str) -> None:
    lengths = line.ends - line.starts
    step = 0.0 if lengths.any() else _step(line.starts)
    if not (step or lengths.any()):
        return
    gaps = line.starts[1:] - line.ends[:-1] - step
    for before in np.flatnonzero(np.abs(gaps) > np.maximum(np.maximum(lengths[1:], lengths[:-1]), step) / 2):
        when = _span_text(line, *sorted((line.ends[before] + step, line.starts[before + 1] - step)))
        cause = "is missing the records of" if gaps[before] > 0 else "has records that overlap in"
        remedy = "Supply the right files, choose another --period, or take what there is with --period all."
        raise InputError(f"member {member} {cause} {when}", remedy, line.records[int(before)].container.label)


def _weights(line: Timeline) -> Times:
    lengths = line.ends - line.starts
    if np.ptp(lengths) <= 1e-6 * lengths.max():
        return np.ones(len(lengths))
    ticks = np.round(lengths if line.calendar else lengths / lengths.sum() * 2**24).astype(np.int64)
    return (ticks // np.gcd.reduce(ticks)).astype(np.float64)


def _slack(line: Timeline) -> float:
    spacing = line.ends - line.starts if not line.has_instants else np.diff(line.starts)
    least = 1.0 if line.calendar else 1e-6 * float(np.abs(line.ends).max())
    return (
        min(max(_SLACK * float(np.median(spacing)), least), DAY if line.calendar else np.inf)
        if spacing.size
        else least
    )


def _matching(line: Timeline, wanted: Timeline, slack: float) -> NDArray[np.intp]:
    """For each wanted record, the index of the same one in ``line``, or -1."""
    nearest = np.minimum(np.searchsorted(line.middles, wanted.middles - slack), len(line.records) - 1)
    apart = np.maximum(np.abs(line.starts[nearest] - wanted.starts), np.abs(line.ends[nearest] - wanted.ends))
    return np.where(apart <= slack, nearest, -1)


def plan_average(timelines: Mapping[str, Timeline], text: str, source: str) -> Average:
    """The period is chosen on the member that ran furthest, so that one that stopped early is noticed."""
    leader = max(timelines, key=lambda m: (len(timelines[m].records), timelines[m].ends[-1]))
    slack = _slack(timelines[leader])
    furthest = max(timelines, key=lambda m: timelines[m].ends[-1])
    if timelines[furthest].ends[-1] > timelines[leader].ends[-1] + slack:
        leader = furthest
    raw = timelines[leader]
    spread = _with_intervals(raw)
    chosen = _chosen(spread, text, source) if text else _last_year(spread)
    wanted, covered = raw.take(chosen), spread.take(chosen)
    cut, lacking = {}, {}
    for member, line in timelines.items():
        if not same_calendar(line.calendar, raw.calendar) or line.units != raw.units:
            cause = f"member {member} has another calendar or time axis than member {leader}"
            raise InputError(cause, "Give members of one experiment.", line.records[0].container.label)
        found = _matching(line, wanted, slack)
        if (found < 0).any():
            lacking[member] = covered.take(np.flatnonzero(found < 0))
        elif found[-1] - found[0] >= len(found):
            between = np.setdiff1d(np.arange(found[0], found[-1]), found)
            lacking[leader] = line.take(between)
        cut[member] = line.take(found)
    if lacking:
        member, absent = next(iter(lacking.items()))
        others = f" (also incomplete: {listing(list(lacking)[1:])})" if len(lacking) > 1 else ""
        cause = f"member {member} is missing {_label(absent)} of the period {_label(covered)}{others}"
        raise InputError(cause, f"Supply the missing output, {_OTHER_PERIOD}", source)
    if text != "all":
        _refuse_gaps(covered, leader)
    period = Period(
        label=_label(covered),
        records=len(chosen),
        start=float(covered.starts[0]),
        end=float(covered.ends[-1]),
        slack=slack,
        calendar=raw.calendar,
        units=raw.units,
        first_instant=float(wanted.starts[0]) if raw.has_instants else None,
    )
    later = np.arange(chosen[-1] + 1, len(raw.records))
    return Average(
        period, _weights(covered), cut, _label(spread.take(later)) if later.size and not text else ""
    )
