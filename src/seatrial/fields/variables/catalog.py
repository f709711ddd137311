"""What names, units and attributes say of a variable or a dimension, and which ones the user means."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container, Variable

NO_MEMBER_DIM = "none"  # as --member-dim


def own_name(name: str) -> str:
    """Without the group or the stream that it is in."""
    return name.rpartition("/")[2]


def is_latitude(variable: Variable) -> bool:
    is_named = (
        known.LATITUDES.fullmatch(own_name(variable.name)) or variable.text("standard_name") == "latitude"
    )
    return bool(is_named or re.fullmatch("degrees?_?(north|N)", variable.text("units")))


def is_longitude(variable: Variable) -> bool:
    is_named = (
        known.LONGITUDES.fullmatch(own_name(variable.name)) or variable.text("standard_name") == "longitude"
    )
    return bool(is_named or re.fullmatch("degrees?_?(east|E)", variable.text("units")))


def is_vertical(variable: Variable | None) -> bool:
    return variable is not None and (variable.text("axis") == "Z" or bool(variable.text("positive")))


def member_dim(
    container: Container, named_by_user: str | None = None, *, is_alone: bool = False
) -> str | None:
    """``is_alone`` says that the file is the whole ensemble."""
    if named_by_user in container.sizes:
        return named_by_user
    if named_by_user == NO_MEMBER_DIM:
        return None
    sizes, axes = container.sizes, container.variables
    declared = [dim for dim in sizes if dim in axes and axes[dim].text("standard_name") == "realization"]
    sure = declared + [dim for dim in sizes if known.SURE_MEMBER_LABELS.fullmatch(own_name(dim))]
    found = sure + [dim for dim in sizes if known.MEMBER_DIMS.fullmatch(own_name(dim))]
    found += filter(known.LIKELY_MEMBER_DIMS.fullmatch, sizes) if is_alone else ()
    return min(found, key=lambda dim: sizes[dim] == 1, default=None)


def member_names(container: Container, dim: str) -> list[str]:
    axis = container.variables.get(dim)
    names = [name.removesuffix(".0") for name in container.strings(dim)] if axis else []
    count = container.sizes[dim]
    return names if len(set(names)) == len(names) == count else [str(index) for index in range(count)]


def _forms(name: str) -> set[str]:
    own = own_name(name)
    whole_number = re.sub(r"\.(real|imag)$", "", own)
    return {name, own, whole_number, known.short_name(own), own.partition("_avg_")[2]}


def named(wanted: str, names: Collection[str]) -> list[str]:
    """The names that ``wanted`` means: itself, else by its short form, else as a wildcard, in any case."""
    if wanted in names:
        return [wanted]
    forms = {name: _forms(name) for name in names}
    for fold in (str, str.lower):
        if found := [
            name for name in names if any(fnmatchcase(fold(form), fold(wanted)) for form in forms[name])
        ]:
            return found
    return []


def namesake(name: str, names: Iterable[str]) -> str | None:
    """The one other ensemble's name for the same field, such as ssh for timeMonthly_avg_ssh."""
    found = [other for other in names if known.short_name(other) == known.short_name(name)]
    return name if name in found else found[0] if len(found) == 1 else None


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
