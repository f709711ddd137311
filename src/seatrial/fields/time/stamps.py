"""The times of one file's records, however the model wrote them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.time.axes import lower_name, text_dates, time_axis, time_bounds
from seatrial.fields.time.calendars import (
    DAY,
    are_dates,
    calendar_name,
    decode_times,
    month_start,
    parse_date,
    reference_date,
    unit_seconds,
)
from seatrial.fields.time.timeline import Record, Timeline, Times

_ROUND_TIMES = (3600.0, 60.0, 1.0, 1e-3)  # seconds
# No restart repeats this share of a file's records one by one.
_MOSTLY_REPEATED = 0.45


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


def _from_texts(line: Timeline, first: str, last: str) -> Timeline:
    container = line.container
    usual = "noleap" if first.startswith(known.MPAS_TIME) else "standard"
    given = container.attribute(known.CALENDAR_ATTRIBUTE) or container.variables[first].text("calendar")
    calendar = calendar_name(str(given)) or usual

    def times(name: str) -> Times:
        variable = container.variables[name]
        shape = variable.shape[:-1] if variable.dtype == "S1" else variable.shape
        dates = np.reshape([parse_date(calendar, text) for text in container.strings(name)], shape)
        return _shared(container, _per_record(container, variable, dates, line.dim))

    return replace(line, starts=times(first), ends=times(last), calendar=calendar, units="")


def _rounded(times: Times, resolution: float) -> Times:
    """To the roundest unit that the stored numbers cannot be told from: 0.6666667 hours is 40 minutes."""
    for unit in (unit for unit in _ROUND_TIMES if unit > 4 * resolution):
        rounded = np.round(times / unit) * unit
        if (np.abs(rounded - times) <= resolution).all():
            return rounded
    return times


def _from_numbers(line: Timeline, axis: Variable) -> Timeline:
    container = line.container
    source = time_bounds(container, axis) or axis
    values = container.values(source.name)
    if not np.isfinite(values).all():
        raise ValueError(f"{source.name} has a record that was never written")
    units = (source if are_dates(source.text("units")) else axis).text("units")
    precision = np.finfo(source.dtype if source.dtype.kind == "f" else np.float64).eps
    resolution = float(precision * np.abs(values).max())
    spelled = axis.text("calendar") or axis.text("calendar_type") or axis.text("time_calendar")
    calendar, reference = calendar_name(spelled or "standard") if are_dates(units) else "", None
    # Numbers that we cannot turn into dates still tell the records apart.
    if calendar:
        try:
            reference, values = reference_date(calendar, units), decode_times(calendar, units, values)
        except ValueError, OverflowError:
            calendar = ""
        else:
            resolution *= 0.0 if reference is None else unit_seconds(units) or 366 * DAY
            resolution += float(np.spacing(max(np.abs(values).max(), abs(reference or 0))))
            values = _rounded(values, resolution)
    rows = _per_record(container, source, values, line.dim)
    starts, ends = (rows, rows) if source is axis else (rows[:, ::2], rows[:, 1::2])
    starts, ends = _shared(container, starts), _shared(container, ends)
    return replace(
        line,
        starts=np.minimum(starts, ends),
        ends=np.maximum(starts, ends),
        calendar=calendar,
        units="" if calendar else units,
        resolution=resolution,
        reference=reference,
        is_climatology=bool(axis.text("climatology")),
    )


def _on_month_edges(line: Timeline) -> Timeline:
    """A monthly mean may begin one time step into its month."""
    bounds = np.array([line.starts, line.ends])
    for record in np.flatnonzero(line.lengths >= 27 * DAY) if line.calendar else ():
        for side, time in enumerate(bounds[:, record].tolist()):
            edge = month_start(line.calendar, time + DAY / 2)
            if abs(edge - time) <= DAY / 2:
                bounds[side, record] = edge
    return replace(line, starts=bounds[0], ends=bounds[1])


def _told_apart(line: Timeline) -> Timeline:
    """Records that share a stamp because the axis is too coarse, or was never set, are no repeats."""
    steps = np.diff(line.starts)
    is_repeat = (steps == 0) & (np.diff(line.ends) == 0)
    if not is_repeat.any():
        return line
    if is_repeat.all():
        return Timeline.counted(line.records, line.dim)
    least = np.abs(steps[steps != 0]).min(initial=np.inf)
    if least > 2 * line.resolution and is_repeat.sum() < _MOSTLY_REPEATED * len(line.records):
        return line
    index = np.arange(len(line.records))
    place = index - np.maximum.accumulate(np.where(np.append(False, is_repeat), 0, index))
    later = place * (least if np.isfinite(least) else 1.0) / (place.max() + 1)
    return replace(line, starts=line.starts + later, ends=line.ends + later, resolution=0.0)


def _are_snapshots(container: Container, dim: str | None) -> bool:
    methods = {v.text("cell_methods") for v in container.variables.values() if dim in v.dims}
    ways = {way for text in methods for way in re.findall(r"(?i)\w*time\w*: *(\w+)", text)}
    return ways == {"point"}


def _read(container: Container, dim: str | None) -> Timeline:
    count = container.sizes[dim] if dim else 1
    if not count:
        remedy = "Rerun that member, or remove the file."
        raise InputError("the file holds no records", remedy, container.label)
    line = Timeline.counted([Record(container, index) for index in range(count)], dim)
    texts, axis = text_dates(container, dim), time_axis(container, dim)
    start, end = (
        next((name for name in texts if name.startswith(side)), None)
        for side in (known.MPAS_TIME_START, known.MPAS_TIME_END)
    )
    is_dated = axis is not None and are_dates(axis.text("units"))
    if start and end:
        line = _from_texts(line, start, end)
    elif texts and not (axis and is_dated and (lower_name(axis.name) != "xtime")):
        # WRF's XTIME is in single precision, and its Times are exact.
        name = min(texts, key=lambda name: (lower_name(name) not in ("xtime", "times"), len(name)))
        line = replace(_from_texts(line, name, name), are_snapshots=lower_name(name) in ("xtime", "times"))
    elif axis is not None:
        line = replace(_from_numbers(line, axis), are_snapshots=_are_snapshots(container, dim))
    if len(line.starts) != count:
        raise ValueError(f"{len(line.starts)} times for {count} records")
    return _told_apart(_on_month_edges(line))


def file_timeline(container: Container, dim: str | None) -> Timeline:
    """The records along ``dim``; the file is one record if that is None."""
    try:
        return _read(container, dim)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        remedy = "The run may have stopped while writing; rerun it, or correct the time axis."
        raise InputError(f"cannot read the times ({error})", remedy, container.label) from error


def dated_by_names(lines: Sequence[Timeline], dates: Sequence[str]) -> list[Timeline]:
    """Files of one record take the dates in their names, unless their own times tell them apart better."""
    can_take = all(dates) and all(len(line.records) == 1 and not line.calendar for line in lines)
    if can_take and len(set(dates)) >= len({float(line.starts[0]) for line in lines}):
        for calendar in ("noleap", "standard", "360_day"):
            with suppress(ValueError):  # the next calendar may have that day
                times = [np.array([parse_date(calendar, date)]) for date in dates]
                return [
                    Timeline(line.records, time, time, calendar, dim=line.dim)
                    for line, time in zip(lines, times, strict=True)
                ]
    return list(lines)
