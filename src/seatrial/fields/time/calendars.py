"""Model dates as seconds from 2000-01-01, where the standard and proleptic calendars agree."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache

import cftime
import numpy as np
from numpy.typing import NDArray

from seatrial.fields.conventions import CALENDARS

DAY = 86400.0
_UNITS = {
    "ms": 1e-3,
    "milli": 1e-3,
    "micro": 1e-6,
    "nano": 1e-9,
    "min": 60.0,
    "s": 1.0,
    "h": 3600.0,
    "d": DAY,
}
_MONTHS = {"mon": 1, "year": 12, "yr": 12, "common_year": 12}
_DATE = re.compile(r"(-?\d+)(?:-(\d+)(?:-(\d+)(?:[_T ]+(\d+)(?:[:.](\d+)(?:[:.](\d+))?)?)?)?)?")


def calendar_name(text: str) -> str:
    return CALENDARS.get(text.strip().lower(), text.strip().lower())


def same_calendar(one: str, other: str) -> bool:
    return one == other or {one, other} == {"standard", "proleptic_gregorian"}


@contextmanager
def _any_year() -> Iterator[None]:
    """Models start in year 0 whatever CF says of it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cftime.CFWarning)
        yield


@lru_cache(maxsize=1 << 14)
def midnight(calendar: str, year: int, month: int = 1, day: int = 1) -> float:
    """The start of a day. Months past 12 run on into the next years."""
    years, month = divmod(month - 1, 12)
    with _any_year():
        date = cftime.datetime(year + years, month + 1, day, calendar=calendar, has_year_zero=True)
        return float((date - _epoch(calendar)).total_seconds())


def _epoch(calendar: str) -> cftime.datetime:
    return cftime.datetime(2000, 1, 1, calendar=calendar, has_year_zero=True)


@lru_cache(maxsize=1 << 14)
def date_of(calendar: str, seconds: float) -> cftime.datetime:
    with _any_year():
        return _epoch(calendar) + timedelta(seconds=round(seconds))


def month_start(calendar: str, seconds: float, later: int = 0) -> float:
    date = date_of(calendar, seconds)
    return midnight(calendar, date.year, date.month + later)


def _parts(text: str) -> list[int]:
    found = _DATE.match(text.strip())
    if not found:
        raise ValueError(f"{text!r} is no date")
    return [int(part) if part else int(index < 3) for index, part in enumerate(found.groups())]


def parse_date(calendar: str, text: str) -> float:
    year, month, day, hour, minute, second = _parts(text)
    if not 1 <= month <= 12:
        raise ValueError(f"{text!r} is no date")
    return midnight(calendar, year, month, day) + 3600 * hour + 60 * minute + second


def decode_times(calendar: str, units: str, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """CF times, such as "days since 0001-01-01", to the nearest millisecond."""
    unit, _, origin = (part.strip() for part in units.partition("since"))
    start = parse_date(calendar, origin)
    for name, months in _MONTHS.items():
        if unit.lower().startswith(name):
            whole, share = np.divmod(values.ravel() * months, 1)
            edges = np.array([[month_start(calendar, start, int(m) + k) for m in whole] for k in (0, 1)])
            times = edges[0] + share * (edges[1] - edges[0]) + start - month_start(calendar, start)
            return times.reshape(values.shape)
    for name, seconds in _UNITS.items():
        if unit.lower().startswith(name):
            return np.round(start + values * seconds, 3)
    raise ValueError(f"unknown time unit {unit!r}")


def date_text(calendar: str, seconds: float) -> str:
    date = date_of(calendar, seconds)
    clock = f" {date.hour:02}:{date.minute:02}:{date.second:02}" if round(seconds) % DAY else ""
    return f"{date.year:04}-{date.month:02}-{date.day:02}{clock}"
