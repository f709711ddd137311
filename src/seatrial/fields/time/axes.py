"""Which of a file's dimensions count its records, and which variables date them."""

from __future__ import annotations

import posixpath
import re

import numpy as np

from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.time.calendars import are_dates, unit_seconds
from seatrial.fields.time.timeline import Times

_TEXT_DATE = re.compile(r"-?\d{4,}-\d\d-\d\d")


def lower_name(name: str) -> str:
    return posixpath.basename(name).lower()


def _is_time_axis(container: Container, axis: Variable) -> bool:
    units = axis.text("units")
    is_declared = axis.text("axis") == "T" or axis.text("standard_name") == "time"
    return are_dates(units) or is_declared or (axis.name in container.unlimited and bool(unit_seconds(units)))


def text_dates(container: Container, dim: str | None) -> list[str]:
    """Variables that spell out a date for each record, as MPAS's xtime and WRF's Times do."""
    return [
        name
        for name, variable in container.variables.items()
        if variable.dtype.kind in "SUO"
        and (dim in variable.dims if dim else name.startswith(known.MPAS_TIME))
        and len(variable.dims) <= 3
        and 0 not in variable.shape
        and not known.RUN_SETTINGS.fullmatch(name)
        and _TEXT_DATE.match(container.strings(name)[0])
    ]


def time_dims(container: Container) -> list[str]:
    """The dimensions that count records, the main one first. Groups may each have their own."""
    axes = (container.variables[dim] for dim in container.sizes if dim in container.variables)
    found = [axis.name for axis in axes if _is_time_axis(container, axis)]
    named = [dim for dim in container.sizes if known.TIME_DIMS.fullmatch(lower_name(dim))]
    for dim in sorted(named, key=lambda dim: lower_name(dim) != "time"):
        if posixpath.dirname(dim) not in map(posixpath.dirname, found):
            found.append(dim)
    return found or [
        dim for dim in sorted(container.unlimited) if time_axis(container, dim) or text_dates(container, dim)
    ]


def time_dim(container: Container) -> str | None:
    return next(iter(time_dims(container)), None)


def time_axis(container: Container, dim: str | None) -> Variable | None:
    def doubt(variable: Variable) -> tuple[bool, ...]:
        return (
            not are_dates(variable.text("units")),
            variable.name != dim,
            variable.text("standard_name") != "time",
        )

    def is_candidate(variable: Variable) -> bool:
        if not variable.is_numeric or (dim not in variable.dims if dim else variable.dims):
            return False
        if variable.name == dim or lower_name(variable.name) in ("time", "time_centered", "valid_time"):
            return True
        is_dated = variable.dims == (dim,) and are_dates(variable.text("units"))
        is_declared = len(variable.dims) < 2 and variable.text("standard_name") == "time"
        # The date of some event is a result, and need not rise.
        return is_declared or (
            is_dated
            and not known.RUN_SETTINGS.fullmatch(variable.name)
            and ("time" in variable.name.lower() or _rises(container.values(variable.name)))
        )

    return min(filter(is_candidate, container.variables.values()), key=doubt, default=None)


def _rises(values: Times) -> bool:
    return values.size > 2 and bool((np.diff(values) > 0).all())


def time_bounds(container: Container, axis: Variable) -> Variable | None:
    usual = (form.format(posixpath.basename(axis.name)) for form in known.TIME_BOUNDS)
    names = filter(None, (axis.text("bounds"), axis.text("climatology"), *usual))
    found = (container.variables[full] for name in names if (full := container.resolve(axis, name)))
    return next((bounds for bounds in found if bounds.is_numeric and 2 in bounds.shape), None)


def time_variables(container: Container) -> set[str]:
    """The variables that date the records."""
    names: set[str] = set()
    for dim in time_dims(container) or [None]:  # type: ignore[list-item]
        axis = time_axis(container, dim)
        bounds = axis and time_bounds(container, axis)
        names |= {*text_dates(container, dim), *(found.name for found in (axis, bounds) if found)}
    return names
