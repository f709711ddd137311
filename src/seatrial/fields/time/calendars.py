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
    r"ns|nanosec\w*": 1e-9,
    r"us|microsec\w*": 1e-6,
    r"ms|msecs?|millisec\w*": 1e-3,
    r"s|sec\w*": 1.0,
    r"min\w*": 60.0,
    r"h|hrs?|hours?": 3600.0,
    r"d|days?": DAY,
    r"weeks?": 7 * DAY,
}
_RELATIVE = re.compile(r"\s(?:since|after|from)\s+(?=-?\d)", re.IGNORECASE)
_ABSOLUTE = re.compile(r"\sas\s+%Y(%m)?(%d)?")  # ICON and CDO: "day as %Y%m%d.%f"
_MONTHS = {"mon": 1, "year": 12, "yr": 12, "common_year": 12}
_DATE = re.compile(r"(-?\d+)(?:-(\d+)(?:-(\d+)(?:[_T ]+(\d+)(?:[:.](\d+)(?:[:.](\d+))?)?)?)?)?")


def calendar_name(text: str) -> str:
    """CF's name for a model's spelling. Empty where there is no calendar, or none that we know."""
    words = re.sub(r"[\s_-]", "", text.lower())
    return next((name for name, spellings in CALENDARS.items() if re.search(spellings, words)), "")


def are_dates(units: str) -> bool:
    return bool(_RELATIVE.search(units) or _ABSOLUTE.search(units))


def unit_seconds(units: str) -> float | None:
    """The length of one unit, as in "h" or "days since 0001-01-01". Months and years have none."""
    unit = next(iter(units.lower().split()), "")
    return next((seconds for names, seconds in _UNITS.items() if re.fullmatch(names, unit)), None)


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


def reference_date(calendar: str, units: str) -> float | None:
    """The date that CF times count from."""
    parts = _RELATIVE.split(units, 1)
    return parse_date(calendar, parts[1]) if len(parts) > 1 else None


def _absolute_time(calendar: str, value: float, digits: int) -> float:
    """``digits`` of month and day follow the year, and then a fraction of the last of them."""
    whole, share = divmod(value, 1)
    year, month, day = (int(whole) * 10 ** (4 - digits) // 100**place for place in (2, 1, 0))
    start = parse_date(calendar, f"{year}-{month % 100 if digits else 1}-{day % 100 if digits == 4 else 1}")
    length = DAY if digits == 4 else month_start(calendar, start, 1 if digits else 12) - start
    return start + round(share * length)


def decode_times(calendar: str, units: str, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """CF times, such as "days since 0001-01-01", or dates written as numbers."""
    if absolute := _ABSOLUTE.search(units):
        digits = 2 * sum(map(bool, absolute.groups()))
        return np.reshape([_absolute_time(calendar, value, digits) for value in values.flat], values.shape)
    start = reference_date(calendar, units)
    assert start is not None
    for name, months in _MONTHS.items():
        if units.lower().startswith(name):
            whole, share = np.divmod(values.ravel() * months, 1)
            edges = np.array([[month_start(calendar, start, int(m) + k) for m in whole] for k in (0, 1)])
            times = edges[0] + share * (edges[1] - edges[0]) + start - month_start(calendar, start)
            return times.reshape(values.shape)
    if (seconds := unit_seconds(units)) is None:
        raise ValueError(f"unknown time unit in {units!r}")
    return start + values * seconds


def date_text(calendar: str, seconds: float) -> str:
    date = date_of(calendar, seconds)
    clock = f" {date.hour:02}:{date.minute:02}:{date.second:02}" if round(seconds) % DAY else ""
    return f"{date.year:04}-{date.month:02}-{date.day:02}{clock}"
