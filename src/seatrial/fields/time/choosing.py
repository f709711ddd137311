"""Which records the user means by ``--period``, and which they get without it."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.time.calendars import DAY, date_of, midnight, month_start, parse_date, unit_seconds
from seatrial.fields.time.intervals import SHORTEST_YEAR, as_calendar_means, as_steps, is_climatology
from seatrial.fields.time.timeline import Timeline

Indices = NDArray[np.intp]

_DATE = r"\d+(?:-\d\d?(?:-\d\d?(?:[T_ ]\d\d?(?::\d\d){0,2}Z?)?)?)?"
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_DURATION = rf"{_NUMBER} ?[a-z]+"


def _ends(form: str, text: str) -> tuple[str, str] | None:
    """FROM and TO, either of which may be left open; one alone is both."""
    found = re.fullmatch(rf"({form})?(?: *(:|\.\.|/) *({form})?)?", text, re.IGNORECASE)
    return (found[1] or "", found[3] or "" if found[2] else found[1]) if found and text else None


def _date_limit(text: str, calendar: str, is_end: bool) -> float:
    """A date stands for its whole year, month, day, hour or minute."""
    if not text:
        return np.inf if is_end else -np.inf
    start = parse_date(calendar, text.upper())
    if not is_end:
        return start
    longer = [month_start(calendar, start, months) - start for months in (12, 1)]
    return start + (*longer, DAY, 3600, 60, 1)[len(re.findall(r"\d+", text)) - 1]


def named_limits(text: str, calendar: str) -> tuple[float, float] | None:
    """The times that dates, or plain numbers where there is no calendar, stand for. The end is left out."""
    ends = _ends(_DATE if calendar else _NUMBER, text)
    if ends is None:
        return None
    if not calendar:
        return float(ends[0] or "-inf"), float(np.nextafter(float(ends[1] or "inf"), np.inf))
    try:
        return _date_limit(ends[0], calendar, False), _date_limit(ends[1], calendar, True)
    except ValueError, OverflowError:
        return None


def _between(line: Timeline, start: float, end: float) -> Indices:
    if not line.has_instants:
        return np.flatnonzero((line.middles >= start) & (line.middles < end))
    near = np.minimum(2 * line.resolution, line.slack)
    return np.flatnonzero(
        (line.starts + near >= start) & (line.starts + near * (1 if line.calendar else -1) < end)
    )


def last_year(line: Timeline) -> Indices:
    """The last calendar year that the records span, else their last twelve months, else all."""
    everything = np.arange(len(line.records))
    if not line.calendar or is_climatology(line):
        return everything
    line = as_steps(line)
    if line.lengths[-1] >= SHORTEST_YEAR:
        return everything[-1:]
    slack = float(np.median(line.lengths)) / 2
    end = date_of(line.calendar, line.ends[-1] + slack)
    for month in (1, end.month):
        start, stop = (midnight(line.calendar, end.year - back, month) for back in (1, 0))
        if line.starts[0] <= start + slack and (chosen := _between(line, start, stop)).size:
            return chosen
    return everything


def _by_number(line: Timeline, first: str, last: str) -> Indices:
    count = len(line.records)
    start, stop = (int(end) + (count + 1) * (int(end) < 0) for end in (first or 1, last or -1))
    return np.arange(start - 1, stop) if 1 <= start <= stop <= count else np.arange(0)


def _run_start(line: Timeline) -> float:
    """The date that the files count from, unless that lies long before the run."""
    reference = line.reference if line.calendar else 0.0
    first, length = float(line.starts[0]), float(line.ends[-1] - line.starts[0])
    is_near = reference is not None and 0 <= first - reference <= max(length, DAY * bool(line.calendar))
    return reference if reference is not None and is_near else first


def _by_elapsed_time(line: Timeline, ends: tuple[str, str]) -> Indices | None:
    scale = 1.0 if line.calendar else unit_seconds(line.units)
    limits = [-np.inf, np.inf]
    for side, text in enumerate(ends):
        if parts := re.fullmatch(rf"({_NUMBER}) ?([a-z]+)", text, re.IGNORECASE):
            if not (scale and (seconds := unit_seconds(parts[2]))):
                return None
            limits[side] = _run_start(line) + float(parts[1]) * seconds / scale
    return np.flatnonzero((line.starts + line.slack >= limits[0]) & (line.ends - line.slack <= limits[1]))


def _by_date(line: Timeline, start: float, end: float) -> Indices:
    if is_climatology(line):
        return np.flatnonzero((line.starts >= start - SHORTEST_YEAR) & (line.ends <= end))
    calendar = line.calendar
    new_years = (t == midnight(calendar, date_of(calendar, t).year) for t in (start, end) if np.isfinite(t))
    if calendar and all(new_years):
        line = as_steps(line)
    elif not line.are_snapshots:
        line = as_calendar_means(line) or line
    chosen = _between(line, start, end)
    if chosen.size and not line.has_instants:
        short = [line.starts[chosen[0]] - start, end - line.ends[chosen[-1]]]
        slack = float(np.median(line.lengths)) / 2
        if any(np.isfinite(gap) and gap > slack * (1 + 1e-9) for gap in short):
            return chosen[:0]
    return chosen


def _record_ends(text: str) -> tuple[str, str] | None:
    numbers = re.fullmatch(r"records? *= *(.*)", text, re.IGNORECASE)
    return _ends(r"-?\d+", numbers[1]) if numbers else None


def named_count(text: str) -> int | None:
    """How many records a period stands for, where its text alone says so."""
    ends = _record_ends(text)
    if ends and all(end.isdecimal() for end in ends):
        return int(ends[1]) - int(ends[0]) + 1
    return 1 if text == "last" else None


def chosen_records(line: Timeline, text: str) -> Indices:
    """Empty where the files do not cover the period."""
    if text in ("all", "last"):
        return np.arange(len(line.records))[-1 if text == "last" else 0 :]
    if ends := _record_ends(text):
        return _by_number(line, *ends)
    if limits := named_limits(text, line.calendar):
        return _by_date(line, *limits)
    if (ends := _ends(_DURATION, text)) and (chosen := _by_elapsed_time(line, ends)) is not None:
        return chosen
    forms = "a time in the files' own units"
    if line.calendar:
        forms = (
            "a year (2), a month (0002-06), a day, a time (0002-06-15T12:00), the time since the start (6h)"
        )
    remedy = f"Give {forms} or a record from 1 (records=3); FROM:TO with both ends included; last; or all."
    raise InputError(f"cannot read the period {text!r}", remedy)
