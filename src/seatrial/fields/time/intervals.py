"""What stretch of time a record stands for, where the files give it only a stamp."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from seatrial.fields.time.calendars import DAY, date_of, midnight, month_start
from seatrial.fields.time.timeline import SLACK, Timeline, Times

SHORTEST_YEAR = 359 * DAY
_IRREGULARITY = 0.2  # of a step: enough for months of 28 to 31 days


def regular_step(times: Times) -> float:
    """The spacing of regular times, some of which may be absent; 0 for irregular ones."""
    gaps = np.diff(times)
    step = float(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else 0.0
    if step <= 0:
        return 0.0
    return step if (np.abs(gaps / step - np.maximum(np.round(gaps / step), 1)) < _IRREGULARITY).all() else 0.0


def _closes_a_year(line: Timeline) -> bool:
    return bool(line.starts[-1] == midnight(line.calendar, date_of(line.calendar, line.starts[-1]).year))


def as_calendar_means(line: Timeline) -> Timeline | None:
    """Stamps that fall once a month or once a year, as those months or years."""
    step = regular_step(line.starts) if line.calendar and line.has_instants else 0.0
    calendar, times = line.calendar, line.starts.tolist()
    if 28 * DAY <= step <= 31 * DAY:
        dates = [date_of(calendar, time) for time in times]
        if np.ptp([date.day for date in dates]) > 3 or len({(d.year, d.month) for d in dates}) < len(dates):
            return None
        back = int(_closes_a_year(line) and dates[0].month != 1)
        edges = [[month_start(calendar, time, side - back) for time in times] for side in (0, 1)]
    elif SHORTEST_YEAR <= step <= 367 * DAY:
        edges = [[midnight(calendar, date_of(calendar, t).year + side) for t in times] for side in (0, 1)]
    else:
        return None
    return replace(line, starts=np.array(edges[0]), ends=np.array(edges[1]))


def as_steps(line: Timeline) -> Timeline:
    """Regular stamps, each as a step. This says only which year they belong to, and when one is full.

    A series that ends at midnight of the new year has closed the old one.
    """
    if means := as_calendar_means(line):
        return means
    step = regular_step(line.starts) if line.calendar and line.has_instants else 0.0
    if not step:
        return line
    new_year = midnight(line.calendar, date_of(line.calendar, line.starts[0]).year)
    is_centred = abs((line.starts[0] - new_year) % step / step - 0.5) < SLACK
    before = step if _closes_a_year(line) else step / 2 if is_centred else 0.0
    return replace(line, starts=line.starts - before, ends=line.starts - before + step)


def is_climatology(line: Timeline) -> bool:
    """Each record is a mean over many years, and they lie side by side within the year."""
    overlaps = line.ends[:-1] - line.starts[1:]
    return line.is_climatology or bool(
        line.calendar and overlaps.size and (overlaps > SHORTEST_YEAR / 2).all()
    )
