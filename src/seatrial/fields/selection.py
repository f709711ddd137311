"""The part of an ensemble that the user wants, in the user's own words."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError, listing, require_choice
from seatrial.fields.conventions import PRESSURES
from seatrial.fields.ensemble import Columns, Field

FileRole = Literal["members", "times", "pieces"]
Names = str | Iterable[str]
PeriodLike = str | int | Sequence[str | float | None]
Levels = str | int | slice | Iterable[int]
Region = str | Sequence[float] | Mapping[str, Sequence[float]]

REGIONS = {
    "tropics": "lat=-23.5:23.5",
    "north": "lat=0:90",
    "south": "lat=-90:0",
    "arctic": "lat=66.5:90",
    "southern-ocean": "lat=-90:-45",
    "north-atlantic": "lat=0:66.5,lon=-80:0",
    "nino34": "lat=-5:5,lon=-170:-120",
}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_RANGE = rf"({_NUMBER})?:({_NUMBER})?"


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Every choice is optional, and takes text as on the command line or a natural Python value."""

    variables: Names | None = None  # "ssh" also finds timeMonthly_avg_ssh; * and ? are wildcards
    period: PeriodLike | None = None  # 2, "0002-06", "0002-06:0002-08", (2, 5), "all", "last"
    stream: Names | None = None  # part of the file names, such as "h1"
    levels: Levels | None = None  # 0, "0:9", [0, 5], "surface", or by coordinate "z=0:700"
    region: Region | None = None  # "tropics", "lat=-30:30,lon=120:280", (west, east, south, north)
    mesh: str | os.PathLike[str] | None = None
    member_dim: str | None = None
    files_are: FileRole | None = None  # the answer, where content cannot tell what several files are
    header_row: int | None = None  # of a table, from 1
    allow_missing: bool = False  # go on without members that are absent or unfinished

    def __post_init__(self) -> None:
        require_choice("--files-are", self.files_are or "members", FileRole)
        # Iterators can be read only once, and a baseline keeps these as text.
        object.__setattr__(self, "variables", _names(self.variables) or None)
        object.__setattr__(self, "stream", _names(self.stream) or None)
        object.__setattr__(self, "period", _period_text(self.period))
        object.__setattr__(self, "levels", _levels_text(self.levels))
        object.__setattr__(self, "region", _region_text(self.region))

    @property
    def variable_names(self) -> tuple[str, ...]:
        return _names(self.variables)

    @property
    def stream_names(self) -> tuple[str, ...]:
        return _names(self.stream)

    def text(self, choice: str) -> str:
        """``period``, ``levels`` or ``region`` as it would be typed; empty if not chosen."""
        return getattr(self, choice) or ""


def _names(names: Names | None) -> tuple[str, ...]:
    return () if names is None else (names,) if isinstance(names, str) else tuple(map(str, names))


def _span(ends: Iterable[object]) -> str:
    return ":".join("" if end is None else str(end) for end in ends)


def _period_text(period: PeriodLike | None) -> str | None:
    if isinstance(period, slice):
        return _span((period.start, period.stop))
    if isinstance(period, tuple | list):
        return _span(period)
    return None if period is None else str(period).strip()


def _levels_text(levels: Levels | None) -> str | None:
    if isinstance(levels, slice):
        if levels.step in (None, 1):
            return _span((levels.start, None if levels.stop is None else levels.stop - 1))
        levels = range(levels.start or 0, levels.stop or 0, levels.step)
    if isinstance(levels, Iterable) and not isinstance(levels, str):
        return ",".join(map(str, levels)) or "none"
    return None if levels is None else str(levels).replace(" ", "")


def _region_text(region: Region | None) -> str | None:
    if isinstance(region, Mapping):
        return ",".join(f"{axis}={_span(ends)}" for axis, ends in region.items())
    if region is None or isinstance(region, str):
        return region and region.replace(" ", "").lower()
    return ",".join(map(str, region))


def _ends(low: str | None, high: str | None) -> tuple[float, float]:
    return float(low or "-inf"), float(high or "inf")


def chosen_levels(text: str, field: Field) -> NDArray[np.bool_]:
    """Which of a field's levels ``text`` names."""
    chosen = np.zeros(field.levels, bool)
    for item in text.split(","):
        if by_value := re.fullmatch(rf"z={_RANGE}", item):
            if field.level_values is None:
                raise InputError(f"the levels of {field.name} have no coordinate", "Give indices, or --mesh.")
            low, high = sorted(_ends(*by_value.groups()))
            chosen |= (field.level_values >= low) & (field.level_values <= high)
        elif item == "surface":
            chosen[_surface_index(field)] = True
        elif span := re.fullmatch(r"(-?\d+)?:(-?\d+)?|(\d+)-(\d+)|(-?\d+)", item):
            first, last = span[1] or span[3] or span[5] or 0, span[2] or span[4] or span[5] or -1
            first, last = (int(end) + field.levels * (int(end) < 0) for end in (first, last))
            chosen[max(first, 0) : max(last + 1, 0)] = True
        else:
            remedy = "Give indices from 0 (0, 0:9 or 0,5,10), surface, or coordinate values (z=0:700)."
            raise InputError(f"cannot read the levels {text!r}", remedy)
    return chosen


def _surface_index(field: Field) -> int:
    """The largest pressure of an atmosphere, else the level nearest zero."""
    if field.level_values is None or field.level_axis is None:
        return 0
    is_pressure = field.level_units in (*PRESSURES, "level")
    return int(np.argmax(field.level_values) if is_pressure else np.argmin(np.abs(field.level_values)))


def chosen_columns(text: str, columns: Columns) -> NDArray[np.bool_] | None:
    """Which columns lie in the region; None if they lack the coordinates to tell."""
    text = REGIONS.get(text, text)
    if corners := re.fullmatch(",".join([f"({_NUMBER})"] * 4), text):
        text = "x={}:{},y={}:{}".format(*corners.groups())
    chosen = np.ones(columns.size, bool)
    for item in text.split(","):
        limit = re.fullmatch(rf"(lon|lat|x|y)={_RANGE}", item)
        if not limit:
            remedy = f"Give lat=-30:30,lon=120:280 (x and y on a plane), or one of {listing(REGIONS, 9)}."
            raise InputError(f"cannot read the region {text!r}", remedy)
        is_x = limit[1] in ("lon", "x")
        values = columns.x if is_x else columns.y
        if values is None or (limit[1] in ("lon", "lat") and not columns.on_sphere):
            return None
        low, high = _ends(limit[2], limit[3])
        if not (is_x and columns.on_sphere):
            chosen &= (values >= min(low, high)) & (values <= max(low, high))
        elif np.isinf(high - low):
            raise InputError(f"the longitudes in {text!r} need both ends", "Give them as lon=WEST:EAST.")
        elif high - low < 360:
            chosen &= (values - low) % 360 <= (high - low) % 360
    return chosen
