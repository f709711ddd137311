"""Which variables of several ensembles are compared, and why each of the others is not."""

from __future__ import annotations

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.ensemble import LeftOut
from seatrial.fields.inventory import Entry, Inventory
from seatrial.fields.variables.catalog import is_latitude, is_longitude, named, namesake, own_name
from seatrial.fields.variables.kinds import Kind, is_integer
from seatrial.fields.variables.sameness import (
    between_sides,
    differs_between_members,
    one_number_each,
    text_differs,
)
from seatrial.fields.variables.sides import Side, aligned

_IF_MEMBERS_DIFFER = (Kind.CONSTANT, Kind.POSITION, Kind.CLOCK)
_NAMED_IF_DIFFERENT = (Kind.TIMER, Kind.SETTING)
_FEWEST_TO_COUNT = 4  # members whose numbers rise: fewer may do so by chance


@dataclass
class Matched:
    """Each under the first ensemble's name for it, with one side an ensemble."""

    fields: dict[str, list[Side]] = field(default_factory=dict)
    constants: dict[str, Side] = field(default_factory=dict)  # of a lone ensemble, for its baseline
    left_out: dict[str, LeftOut] = field(default_factory=dict)


def _by_key(inventories: Sequence[Inventory]) -> dict[str, list[Entry | None]]:
    first = inventories[0]
    found: dict[str, list[Entry | None]] = {}
    for at, inventory in enumerate(inventories):
        unmatched = first.entries.keys() - inventory.entries.keys()
        for name, entry in inventory.entries.items():
            key = name if name in first.entries else namesake(name, unmatched) or name
            entries = found.setdefault(key, [None] * len(inventories))
            if entries[at] is None:
                entries[at] = entry
            else:
                found.setdefault(name, [None] * len(inventories))[at] = entry
    return found


def _wanted(inventory: Inventory, wanted: str) -> tuple[list[str], list[str]]:
    """The variables that the user names, and those that a wildcard only lets in."""
    fields = [key for key, entry in inventory.entries.items() if entry.is_field]
    likely = [key for key, entry in inventory.entries.items() if entry.kind in (Kind.FIELD, Kind.CONSTANT)]
    if wanted in inventory.entries:
        return [wanted], []
    found: tuple[list[str], list[str]]
    if any(sign in wanted for sign in "*?["):
        found = [], named(wanted, likely)
    else:
        alike = named(wanted, fields) or list(filter(None, [namesake(wanted, fields)]))
        found = alike or named(wanted, inventory.entries), []
    if any(found):
        return found
    short = [known.short_name(key) for key in fields or likely]
    close = difflib.get_close_matches(wanted, short, 1)
    remedy = f"Did you mean {close[0]}?" if close else f"The fields are {listing(short, 20)}."
    raise InputError(f"no field is called {wanted!r}", remedy, inventory.name)


def _all_sides(key: str, inventories: Sequence[Inventory], entries: Sequence[Entry | None]) -> list[Side]:
    if None in entries:
        holder = next(one for one, entry in zip(inventories, entries, strict=True) if entry)
        cause = f"the field {key} is missing here; it is only in {holder.name}"
        raise InputError(
            cause, "Supply it, or choose the fields with --var.", inventories[entries.index(None)].name
        )
    return aligned(key, inventories, [entry for entry in entries if entry])


def _labels_members(key: str, sides: Sequence[Side]) -> bool:
    """One whole number a member, and they count. Its name decides only how strict that is."""
    side = max(sides, key=lambda side: len(side.inventory.members))
    if math.prod(side.sizes.values()) > 1:
        return False
    values = one_number_each(side)
    numbers = values[:, 0]
    if (values != numbers[:, None]).any() or (numbers % 1).any() or np.unique(numbers).size < numbers.size:
        return False
    if known.MEMBER_DIMS.fullmatch(own_name(key)) or known.LIKELY_MEMBER_DIMS.fullmatch(own_name(key)):
        return bool(np.ptp(numbers) == numbers.size - 1 or (np.diff(numbers) > 0).all())
    return numbers.size >= _FEWEST_TO_COUNT and bool((np.diff(numbers) == 1).all())


def _counts_steps(side: Side) -> bool:
    """An integer that keeps pace with the records, and is the same in every member."""
    is_series = math.prod(side.sizes.values()) == 1 and len(side.stream.weights) > 1
    return (
        is_series and is_integer(side.entry.variable) and bool((np.diff(one_number_each(side)[0]) > 0).all())
    )


class _Judge:
    """Decides on one variable that is not surely a field."""

    def __init__(self, key: str, inventories: Sequence[Inventory], entries: Sequence[Entry | None]) -> None:
        self.key, self.inventories, self.entries = key, inventories, entries
        self.held = [(one, entry) for one, entry in zip(inventories, entries, strict=True) if entry]
        # The least likely to be a field, as one side may show what the other cannot.
        self.kind = max((entry.kind for _, entry in self.held), key=list(Kind).index)

    def _each_side(self) -> list[Side]:
        return [aligned(self.key, [inventory], [entry])[0] for inventory, entry in self.held]

    def _differs_at_all(self) -> bool:
        try:
            sides = aligned(self.key, *zip(*self.held, strict=True))
            return any(map(differs_between_members, sides)) or between_sides(sides) != "same"
        except InputError:
            return True

    def _unmatched(self, reason: str) -> LeftOut:
        is_grid = known.GRID_VARIABLES.fullmatch(own_name(self.key))
        return LeftOut(reason, self.kind is Kind.CONSTANT and not is_grid)

    def decide(self, matched: Matched) -> LeftOut | None:
        """None if it is to be compared."""
        if self.kind is Kind.TEXT:
            return LeftOut(self.kind.value, text_differs([entry for _, entry in self.held]))
        if self.kind is Kind.COORDINATE:
            # The grid's checks refuse other axes, latitudes and longitudes, and look at nothing else.
            variable = self.held[0][1].variable
            is_checked = variable.dims == (variable.name,) or is_latitude(variable) or is_longitude(variable)
            return LeftOut(self.kind.value, not is_checked and self._differs_at_all())
        if self.kind not in _IF_MEMBERS_DIFFER:
            may_differ = self.kind is Kind.SQUARE or (
                self.kind in _NAMED_IF_DIFFERENT and self._differs_at_all()
            )
            return LeftOut(self.kind.value, may_differ)
        try:
            sides = self._each_side()
            varied = [side for side in sides if differs_between_members(side)]
        except InputError:
            return self._unmatched("it is not in all files, or not on one grid")
        if varied and _labels_members(self.key, varied):
            return LeftOut(Kind.MEMBER_LABEL.value)
        if varied:
            is_lone = None in self.entries and self.kind is not Kind.CONSTANT
            return LeftOut("only one side has it", True) if is_lone else None
        if self.kind is Kind.POSITION:
            return LeftOut(self.kind.value)
        if len(self.entries) == 1:
            matched.constants[self.key] = sides[0]
        if self.kind is Kind.CLOCK or any(map(_counts_steps, sides)):
            return LeftOut(Kind.CLOCK.value, self._differs_at_all())
        return self._decide_on_constant()

    def _decide_on_constant(self) -> LeftOut | None:
        if None in self.entries:
            if self.entries[0] is not None and self.kind is Kind.CONSTANT:
                return LeftOut("only the control has it", True)
            # A single run cannot show that a variable is constant.
            is_unknown = any(len(inventory.members) == 1 for inventory, _ in self.held)
            return self._unmatched("only one side has it") if is_unknown else LeftOut("only one side has it")
        try:
            sides = _all_sides(self.key, self.inventories, self.entries)
        except InputError:
            return LeftOut("it has another shape, unit or period on each side", True)
        found = between_sides(sides)
        if found == "same":
            return LeftOut(Kind.CONSTANT.value)
        return LeftOut("the sides differ in it by rounding only", True) if found == "rounded" else None


def _not_in_baseline(
    key: str, inventories: Sequence[Inventory], entries: Sequence[Entry | None]
) -> LeftOut | None:
    """A baseline's own reason, or that it is from a time when fewer variables were read."""
    for inventory, entry in zip(inventories, entries, strict=True):
        if entry is None and inventory.made_with and (key in inventory.left_out or inventory.lacks_account):
            reason = inventory.left_out.get(
                key, LeftOut("the baseline lacks it; make that again to compare it")
            )
            return reason._replace(differs=reason.reason != Kind.MEMBER_LABEL.value)
    return None


def match_fields(inventories: Sequence[Inventory], variables: Sequence[str]) -> Matched:
    asked = [_wanted(inventories[0], wanted) for wanted in variables]
    by_name = [key for keys, _ in asked for key in keys]
    chosen = dict.fromkeys(key for found in asked for keys in found for key in keys)
    matched, by_key = Matched(), _by_key(inventories)
    for key in dict.fromkeys([*chosen, *by_key]):
        entries = by_key[key]
        kinds = [entry.kind for entry in entries if entry]
        left_out = None
        if variables and key not in chosen:
            kind = min(kinds, key=list(Kind).index)
            is_result = kind in (Kind.FIELD, Kind.CONSTANT)
            left_out = LeftOut("it was not chosen" if is_result else kind.value, kind is Kind.FIELD)
        elif key not in by_name:
            # A baseline may hold a timer from before it was known for one.
            is_field = Kind.FIELD in kinds and not set(kinds) & set(_NAMED_IF_DIFFERENT)
            left_out = None if is_field else _Judge(key, inventories, entries).decide(matched)
            left_out = left_out or _not_in_baseline(key, inventories, entries)
        if left_out:
            matched.left_out[key] = left_out
        else:
            matched.fields[key] = _all_sides(key, inventories, entries)
    if not matched.fields:
        left = f" It holds {listing(matched.left_out)}." if matched.left_out else ""
        remedy = f"Give the model's output, or name variables with --var.{left}"
        raise InputError(
            "there is nothing to test: no variable differs between members", remedy, inventories[0].name
        )
    for inventory in inventories:
        for key, left_out in inventory.left_out.items():
            if key not in matched.fields and (left_out.differs or key not in matched.left_out):
                matched.left_out[key] = left_out
    return matched
