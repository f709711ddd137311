"""The records of one member, in order of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.time.calendars import (
    DAY,
    calendar_name,
    date_text,
    decode_times,
    month_start,
    parse_date,
)

Times = NDArray[np.float64]

COUNTED = "record"  # the unit of records that have no times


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
    repeats: int = 0  # records that a later one replaced

    @property
    def middles(self) -> Times:
        return (self.starts + self.ends) / 2

    @property
    def has_instants(self) -> bool:
        return bool((self.starts == self.ends).all())

    def take(self, chosen: NDArray[np.intp]) -> Timeline:
        records = [self.records[index] for index in chosen]
        return replace(self, records=records, starts=self.starts[chosen], ends=self.ends[chosen])

    def moment(self, time: float) -> str:
        if self.units == COUNTED:
            return f"record {time:g}"
        return date_text(self.calendar, time) if self.calendar else f"{time:g} {self.units}".strip()


def time_dim(container: Container) -> str | None:
    for dim in container.sizes:
        axis = container.variables.get(dim)
        if axis is not None and (" since " in axis.text("units") or axis.text("axis") == "T"):
            return dim
    named = [dim for dim in container.sizes if known.TIME_DIMS.fullmatch(dim)]
    return min(named, key=lambda dim: dim.lower() != "time", default=None)


def _time_variable(container: Container, dim: str | None) -> Variable | None:
    candidates = [
        variable
        for variable in container.variables.values()
        if variable.is_numeric
        and (dim in variable.dims if dim else not variable.dims)
        and (variable.name == dim or variable.name.lower() in ("time", "time_centered"))
    ]
    return min(candidates, key=lambda variable: "since" not in variable.text("units"), default=None)


def _per_record(container: Container, variable: Variable, values: Times, dim: str | None) -> Times:
    """One row a record. Joining members into one dataset may have repeated the times for each."""
    if dim not in variable.dims:
        return values.reshape(1, -1)
    rows = np.moveaxis(values, variable.dims.index(dim), 0)
    return rows.reshape(container.sizes[dim], -1)


def _shared(container: Container, rows: Times) -> Times:
    if (rows != rows[:, :1]).any():
        raise InputError("the members have different times", "Cut them to the same period.", container.label)
    return rows[:, 0]


def _text_times(container: Container, name: str, dim: str | None, calendar: str) -> Times:
    variable = container.variables[name]
    shape = variable.shape[:-1] if variable.dtype == "S1" else variable.shape
    times = np.array([parse_date(calendar, text) for text in container.strings(name)]).reshape(shape)
    return _shared(container, _per_record(container, variable, times, dim))


def _snapped(calendar: str, starts: Times, ends: Times) -> tuple[Times, Times]:
    """A monthly mean may begin one time step into its month."""
    bounds = np.array([starts, ends])
    for record in np.flatnonzero(ends - starts >= 27 * DAY):
        for side, time in enumerate(bounds[:, record].tolist()):
            edge = month_start(calendar, time + DAY / 2)
            if abs(edge - time) <= DAY / 2:
                bounds[side, record] = edge
    return bounds[0], bounds[1]


def _cf_times(container: Container, axis: Variable, dim: str | None, calendar: str) -> tuple[Times, Times]:
    names = (
        axis.text("bounds"),
        axis.text("climatology"),
        *(form.format(axis.name) for form in known.TIME_BOUNDS),
    )
    source = next((container.variables[name] for name in names if name in container.variables), axis)
    values = container.values(source.name)
    if not np.isfinite(values).all():
        raise ValueError(f"{source.name} has a record that was never written")
    if calendar:
        values = decode_times(
            calendar, (source if "since" in source.text("units") else axis).text("units"), values
        )
    rows = _per_record(container, source, values, dim)
    if source is axis:
        return (_shared(container, rows),) * 2
    return _shared(container, rows[:, ::2]), _shared(container, rows[:, 1::2])


def _file_timeline(container: Container, date: str, calendar: str) -> Timeline:
    """``date`` comes from the file's name, and ``calendar`` from the model's attributes."""
    dim = time_dim(container)
    count = container.sizes[dim] if dim else 1
    records = [Record(container, index) for index in range(count)]
    if not count:
        raise InputError(
            "the file holds no records", "Rerun that member, or remove the file.", container.label
        )
    texts = [name for name in container.variables if name.startswith(known.TEXT_TIME)]
    texts = [
        name for name in texts if not container.variables[name].is_numeric and any(container.strings(name))
    ]
    bounds = [
        [name for name in texts if name.startswith(side)]
        for side in (known.TEXT_TIME_START, known.TEXT_TIME_END)
    ]
    axis = _time_variable(container, dim)
    if all(bounds):
        starts, ends = (_text_times(container, names[0], dim, calendar) for names in bounds)
    elif axis is not None and "since" in axis.text("units"):
        calendar = calendar_name(axis.text("calendar") or axis.text("calendar_type") or "standard")
        starts, ends = _cf_times(container, axis, dim, calendar)
    elif known.TEXT_TIME in texts:
        starts = ends = _text_times(container, known.TEXT_TIME, dim, calendar)
    elif date and (count == 1 or (count == 12 and axis is None)):
        first = parse_date(calendar, date)
        starts = ends = np.array([first, *(month_start(calendar, first, later) for later in range(1, count))])
    elif axis is not None:
        return Timeline(records, *_cf_times(container, axis, dim, ""), units=axis.text("units"))
    else:
        return Timeline(records, np.zeros(count), np.zeros(count), units=COUNTED)
    if len(starts) != count:
        raise ValueError(f"{len(starts)} times for {count} records")
    return Timeline(records, *_snapped(calendar, starts, ends), calendar)


def read_timeline(files: Sequence[Container], dates: Sequence[str], calendar: str) -> Timeline:
    """The records of one member's files. Where a restart repeated one, the later stands."""
    parts = []
    for container, date in zip(files, dates, strict=True):
        try:
            parts.append(_file_timeline(container, date, calendar))
        except InputError:
            raise
        except (ValueError, OverflowError) as error:
            remedy = "The run may have stopped while writing; rerun it, or correct the time axis."
            raise InputError(f"cannot read the times ({error})", remedy, container.label) from error
        if (parts[-1].calendar, parts[-1].units) != (parts[0].calendar, parts[0].units):
            cause = f"its calendar or time axis is not that of {files[0].label}"
            raise InputError(cause, "Give files of one run.", container.label)
    records = [record for part in parts for record in part.records]
    if parts[0].units == COUNTED:
        return Timeline(records, *(np.arange(1.0, len(records) + 1),) * 2, units=COUNTED)
    starts, ends = np.concatenate([p.starts for p in parts]), np.concatenate([p.ends for p in parts])
    if len(records) > 1 and not parts[0].calendar and not np.ptp(starts):
        # A time axis that was never set says nothing, so no record repeats another.
        return Timeline(records, *(np.arange(1.0, len(records) + 1),) * 2, units=COUNTED)
    # Of records that begin together the longest stands: a climatology grows, a restart cuts a mean short.
    order = np.lexsort((ends, starts))
    kept = order[np.append(starts[order][1:] != starts[order][:-1], True)]
    joined = Timeline(records, starts, ends, parts[0].calendar, parts[0].units, len(records) - len(kept))
    return joined.take(kept)
