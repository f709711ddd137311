"""Which of a file's variables are fields, and which of them the user means."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from seatrial.fields import conventions as known
from seatrial.fields.ensemble import Mask
from seatrial.fields.formats.container import Container, Variable

_POINTERS = ("coordinates", "bounds", "climatology", "edges", "cell_measures", "grid_mapping")


def is_latitude(variable: Variable) -> bool:
    is_named = known.LATITUDES.fullmatch(variable.name) or variable.text("standard_name") == "latitude"
    return bool(is_named or re.fullmatch("degrees?_?(north|N)", variable.text("units")))


def is_longitude(variable: Variable) -> bool:
    is_named = known.LONGITUDES.fullmatch(variable.name) or variable.text("standard_name") == "longitude"
    return bool(is_named or re.fullmatch("degrees?_?(east|E)", variable.text("units")))


def field_names(container: Container) -> list[str]:
    """Every floating-point variable that is no coordinate, time or bookkeeping."""
    variables = container.variables.values()
    pointed_at = {
        word
        for variable in variables
        for key in _POINTERS
        for word in variable.text(key).split()
        if word != variable.name
    }
    return [
        variable.name
        for variable in variables
        if (variable.dtype.kind == "f" or (variable.is_numeric and variable.encoding.is_packed))
        and 0 not in variable.shape
        and variable.name not in container.sizes
        and variable.name not in pointed_at
        and not variable.text("is_coordinate")
        and not known.BOOKKEEPING.fullmatch(variable.name)
        and " since " not in variable.text("units")
    ]


def may_be_grid(variable: Variable, time: str | None) -> bool:
    """By its name, or because it lacks the file's time dimension."""
    return bool(known.GRID_VARIABLES.fullmatch(variable.name)) or time not in (None, *variable.dims)


def member_dim(
    container: Container, named_by_user: str | None = None, *, is_alone: bool = False
) -> str | None:
    """``is_alone`` says that the file is the whole ensemble."""
    if named_by_user in container.sizes:
        return named_by_user
    for dim in container.sizes:
        axis = container.variables.get(dim)
        if known.MEMBER_DIMS.fullmatch(dim) or (axis and axis.text("standard_name") == "realization"):
            return dim
    return next(filter(known.LIKELY_MEMBER_DIMS.fullmatch, container.sizes), None) if is_alone else None


def named(wanted: str, names: Collection[str]) -> list[str]:
    """The names that ``wanted`` means: itself, else by its short form, else as a wildcard, in any case."""
    if wanted in names:
        return [wanted]
    for fold in (str, str.lower):
        forms = {name: {name, known.short_name(name), name.partition("_avg_")[2]} for name in names}
        if found := [
            name for name in names if any(fnmatchcase(fold(form), fold(wanted)) for form in forms[name])
        ]:
            return found
    return []


def namesake(name: str, names: Iterable[str]) -> str | None:
    """The one other ensemble's name for the same field, such as ssh for timeMonthly_avg_ssh."""
    found = [other for other in names if known.short_name(other) == known.short_name(name)]
    return name if name in found else found[0] if len(found) == 1 else None


def mask_by_name(variable: Variable) -> Mask:
    name = known.short_name(variable.name)
    if known.AMOUNTS.fullmatch(name):
        return "unknown"
    if known.VARYING_MASK.search(name) or re.search(r"\b(cloud|ice|snow)", variable.text("long_name"), re.I):
        return "varying"
    # An atmosphere's U on pressure levels dips below the ground now and then.
    if any(dim.startswith("plev") for dim in variable.dims):
        return "unknown"
    return "fixed" if known.FIXED_MASK.fullmatch(name) else "unknown"


_SPELLINGS = {word: unit for unit, words in known.UNIT_SPELLINGS.items() for word in words.split()}


def _powers(units: str) -> dict[str, int]:
    units = re.sub(r"(?i)\b(deg(?:rees?)?) +(?=[CK])", r"\1_", units)
    powers: dict[str, int] = {}
    for slash, word, power in re.findall(
        r"(/?)\s*(\d[\d.e+-]*|[^\s\d/*.^{}()+-]+)[\^*{(]*([-+]?\d+)?", units
    ):
        unit = _SPELLINGS.get(word, word)
        powers[unit] = powers.get(unit, 0) + int(power or 1) * (-1 if slash else 1)
    return {unit: power for unit, power in powers.items() if power and unit != "1"}


def same_units(one: str, other: str) -> bool:
    """Whether two spellings, such as m/s and m s^{-1}, mean one unit. Unstated units match any."""
    return one == other or not (one and other) or _powers(one) == _powers(other)
