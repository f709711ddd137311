"""What each of a file's variables is, as far as its header can say."""

from __future__ import annotations

import math
from enum import Enum

from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.grid.coordinates import grid_variables
from seatrial.fields.grid.mosaic import WAS_INTEGER
from seatrial.fields.time.axes import time_dims, time_variables
from seatrial.fields.time.calendars import are_dates
from seatrial.fields.variables.catalog import is_latitude, is_longitude, own_name
from seatrial.tables.words import TIMER, spaced_words

_POINTERS = ("coordinates", "edges", "cell_measures", "grid_mapping")
_MOST_TIMERS = 1  # dimensions: one timer for each processor or routine


class Kind(Enum):
    """The value is the reason that is given if the variable is left out."""

    FIELD = ""
    # Fields if the members or the sides differ in them:
    CONSTANT = "it is the same in every member"
    # Fields if the members differ in them. Sides may place or count them in other ways:
    POSITION = "it says where the cells lie"
    CLOCK = "it counts time or steps"
    # Never fields:
    COORDINATE = "it is a coordinate"
    TIME = "it dates the records"
    MEMBER_LABEL = "it labels the members"
    TIMER = "it times the computer"
    SETTING = "it says how or when the run was made"
    TEXT = "it holds no numbers"
    EMPTY = "it is empty"
    SQUARE = "it uses one dimension twice"


def _pointed_at(container: Container, keys: tuple[str, ...]) -> set[str | None]:
    return {
        container.resolve(variable, word)
        for variable in container.variables.values()
        for key in keys
        for word in variable.text(key).split()
        if word != variable.name
    }


def is_integer(variable: Variable) -> bool:
    return (
        variable.dtype.kind in "iu" and not variable.encoding.is_packed
    ) or WAS_INTEGER in variable.attributes


def _is_timer(variable: Variable) -> bool:
    texts = (spaced_words(text) for text in (own_name(variable.name), variable.text("long_name")))
    is_map = any(known.COLUMN_DIMS.fullmatch(own_name(dim)) for dim in variable.dims)
    return not is_map and any(TIMER.search(text) or known.RUN_COSTS.search(text) for text in texts)


def _bookkeeping(variable: Variable, own_shape: list[int]) -> Kind | None:
    """Names count only off the grid: a map called ``timestep`` or ``ens`` is a result."""
    name = own_name(variable.name)
    if len(own_shape) <= _MOST_TIMERS and _is_timer(variable):
        return Kind.TIMER
    if is_integer(variable) and known.INTEGER_SETTINGS.search(spaced_words(name)):
        return Kind.SETTING
    if math.prod(own_shape) > 1:
        return Kind.CLOCK if own_shape == [2] and known.OTHER_TIMES.fullmatch(name) else None
    if known.SURE_MEMBER_LABELS.fullmatch(name) or variable.text("standard_name") == "realization":
        return Kind.MEMBER_LABEL
    if known.RUN_SETTINGS.fullmatch(name):
        return Kind.SETTING
    if known.OTHER_TIMES.fullmatch(name) or are_dates(variable.text("units")):
        return Kind.CLOCK
    is_label_name = known.MEMBER_DIMS.fullmatch(name) or known.LIKELY_MEMBER_DIMS.fullmatch(name)
    return Kind.CONSTANT if is_label_name else None


def kinds_of(
    container: Container, member: str | None, *, positions_may_differ: bool = False
) -> dict[str, Kind]:
    times = time_dims(container)
    dating = time_variables(container)
    placing = set(grid_variables(container, times, member, axes_only=positions_may_differ))
    bounds, pointed_at = _pointed_at(container, ("bounds", "climatology")), _pointed_at(container, _POINTERS)

    def kind(variable: Variable) -> Kind:
        name = own_name(variable.name)
        if variable.name in dating or variable.name in times:
            return Kind.TIME
        if variable.name == member:
            return Kind.MEMBER_LABEL
        if variable.name in placing or variable.dims == (variable.name,):
            return Kind.COORDINATE
        if not variable.is_numeric:
            return Kind.TEXT
        if 0 in variable.shape:
            return Kind.EMPTY
        if len(set(variable.dims)) < len(variable.dims):
            return Kind.SQUARE
        own_shape = [size for dim, size in variable.sizes.items() if dim != member and dim not in times]
        if found := _bookkeeping(variable, own_shape):
            return found
        if variable.name in bounds or known.BOUNDS.fullmatch(name):
            return Kind.POSITION
        if is_latitude(variable) or is_longitude(variable):
            return (
                Kind.POSITION if len(own_shape) > 1 or not set(times) & set(variable.dims) else Kind.CONSTANT
            )
        is_aside = variable.name in pointed_at or variable.text("is_coordinate")
        is_shared = member is not None and member not in variable.dims
        if is_aside or is_shared or is_integer(variable) or known.GRID_VARIABLES.fullmatch(name):
            return Kind.CONSTANT
        return Kind.FIELD

    kinds = {name: kind(variable) for name, variable in container.variables.items()}
    fields = [container.variables[name] for name, found in kinds.items() if found is Kind.FIELD]
    timeless = [variable.name for variable in fields if not set(times) & set(variable.dims)]
    return kinds | dict.fromkeys(timeless if len(timeless) < len(fields) else (), Kind.CONSTANT)


def results_in(kinds: dict[str, Kind]) -> frozenset[str]:
    """The variables that are fields, or failing that, those that may be."""
    sure = frozenset(name for name, kind in kinds.items() if kind is Kind.FIELD)
    return sure or frozenset(name for name, kind in kinds.items() if kind is Kind.CONSTANT)
