"""Which variables of several ensembles are the same fields, and the checks that they can be compared."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields.conventions import BOOKKEEPING, GRID_VARIABLES, short_name
from seatrial.fields.discovery.inventory import Entry, Inventory, Stream, glimpse
from seatrial.fields.ensemble import Rounding
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.formats.encoding import declared_rounding
from seatrial.fields.grid.finder import same_values
from seatrial.fields.reading.records import Batch, FieldRecords
from seatrial.fields.time.calendars import same_calendar
from seatrial.fields.variables.catalog import field_names, named, namesake, same_units

MAX_CELLS = 1 << 34  # in one field
SAME_GRID = "Compare runs on one grid, with the same order and convention of coordinates."


def _own_sizes(variable: Variable, batch: Batch) -> dict[str, int]:
    return {
        dim: size for dim, size in variable.sizes.items() if dim not in (batch.member_dim, batch.time_dim)
    }


def _grid_text(sizes: dict[str, int]) -> str:
    return "(" + ", ".join(f"{dim} = {size}" for dim, size in sizes.items()) + ")"


@dataclass(frozen=True, eq=False)
class Side:
    """One field in one ensemble."""

    inventory: Inventory
    entry: Entry
    sizes: dict[str, int]  # under this ensemble's names, in the first one's order

    @cached_property
    def _stored(self) -> list[Variable]:
        """The field in every file, checked against the first."""
        first, seen = self.entry.variable, {}
        for batch in self.entry.stream.batches:
            for container in dict.fromkeys(record.container for record in batch.records):
                variable = container.variables.get(first.name)
                if variable not in seen:
                    seen[variable] = self._checked(variable, container, batch)
        return list(seen.values())

    def _checked(self, variable: Variable | None, container: Container, batch: Batch) -> Variable:
        first, sample = self.entry.variable, self.entry.stream.sample
        if variable is None or not variable.is_numeric:
            cause = f"{first.name} is missing here, but {sample.label} has it"
            raise InputError(cause, "Supply it, or choose the fields with --var.", container.label)
        sizes = _own_sizes(variable, batch)
        has_time = batch.time_dim in variable.dims
        if sizes != self.sizes or (has_time != self._has_time and len(batch.records) > 1):
            grids = f"{_grid_text(sizes)} here, but {_grid_text(self.sizes)} in {sample.label}"
            raise InputError(f"{first.name} is on another grid: {grids}", SAME_GRID, container.label)
        _refuse_other_units(variable, container.label, first, sample.label)
        return variable

    @property
    def _has_time(self) -> bool:
        return self.entry.stream.batches[0].time_dim in self.entry.variable.dims

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        """The coarsest among the files."""
        is_single = any(
            v.dtype.itemsize <= 4 and (v.dtype.kind == "f" or v.encoding.is_packed) for v in self._stored
        )
        remembered = self.entry.stored_dtype
        return np.dtype(np.float32 if is_single else np.float64) if remembered is None else remembered

    @property
    def rounding(self) -> Rounding:
        return self.entry.rounding or Rounding.coarsest(
            declared_rounding(variable.attributes, variable.dtype) for variable in self._stored
        )

    def records(self) -> FieldRecords:
        stream = self.entry.stream
        batches, weights = stream.batches, stream.weights
        if batches[0].time_dim and not self._has_time:
            batches, weights = tuple(replace(b, records=b.records[-1:]) for b in batches), np.ones(1)
        is_single = all(v.dtype.str[1:] == "f4" and not v.encoding.is_packed for v in self._stored)
        dtype = np.dtype(np.float32 if is_single else np.float64)
        name = self.entry.variable.name
        return FieldRecords(name, tuple(self.sizes), tuple(self.sizes.values()), batches, weights, dtype)


def _refuse_other_units(variable: Variable, where: str, first: Variable, first_where: str) -> None:
    units, first_units = variable.text("units"), first.text("units")
    if not same_units(units, first_units):
        cause = f"{variable.name} has the units {units!r} here, but {first_units!r} in {first_where}"
        raise InputError(cause, "Convert it, or choose other fields with --var.", where)


def refuse_other_axes(stream: Stream, dims: set[str]) -> None:
    """Members on a grid of the same size may still lie elsewhere, or upside down."""
    first = stream.sample
    for dim in sorted(dims):
        axis = first.variables.get(dim)
        if axis is None or not axis.is_numeric or axis.dims != (dim,):
            continue
        stored = first.load(dim)
        for container in (batch.records[-1].container for batch in stream.batches[1:]):
            is_same = dim not in container.variables or np.array_equal(container.load(dim), stored)
            if not (is_same or same_values(container.values(dim), first.values(dim))):
                cause = f"this is another grid: its {dim} differs from that in {first.label}"
                raise InputError(cause, SAME_GRID, container.label)


def _wanted_keys(inventory: Inventory, wanted: str) -> list[str]:
    fields = [key for key, entry in inventory.entries.items() if entry.is_field]
    has_wildcard = any(sign in wanted for sign in "*?[")
    found = [wanted] if wanted in inventory.entries else named(wanted, fields)
    found = found or list(filter(None, [namesake(wanted, fields)]))
    if found := found or ([] if has_wildcard else named(wanted, inventory.entries)):
        return found
    short = [short_name(key) for key in fields]
    close = difflib.get_close_matches(wanted, short, 1)
    remedy = f"Did you mean {close[0]}?" if close else f"The fields are {listing(short, 20)}."
    raise InputError(f"no field is called {wanted!r}", remedy, inventory.name)


def _keys(inventories: Sequence[Inventory], variables: Sequence[str]) -> list[str]:
    first = inventories[0]
    if variables:
        return list(dict.fromkeys(key for wanted in variables for key in _wanted_keys(first, wanted)))
    keys = {key for key, entry in first.entries.items() if entry.is_field}
    for inventory in inventories[1:]:
        for key in (key for key, entry in inventory.entries.items() if entry.is_field and key not in keys):
            own = (
                key
                if key in first.entries
                else namesake(key, first.entries.keys() - inventory.entries.keys())
            )
            if own is None and (first.made_with is None or _has_time(inventory.entries[key])):
                raise _one_sided(key, inventory, first)
            keys |= {own} if own else set()
    if not keys:
        remedy = "Give the model's output, or name variables with --var."
        raise InputError("there is nothing to test: no floating-point field was found", remedy, first.name)
    return [key for key in first.entries if key in keys]


def _has_time(entry: Entry) -> bool:
    dim = entry.stream.batches[0].time_dim
    return dim is None or dim in entry.variable.dims


def _one_sided(key: str, holder: Inventory, other: Inventory) -> InputError:
    cause = f"the field {key} is missing here; it is only in {holder.name}"
    return InputError(cause, "Supply it, or choose the fields with --var.", other.name)


def _aligned(key: str, first: Side, inventory: Inventory) -> Side:
    own = (
        key
        if key in inventory.entries
        else namesake(key, inventory.entries.keys() - first.inventory.entries.keys())
    )
    if own is None:
        raise _one_sided(key, first.inventory, inventory)
    entry = inventory.entries[own]
    sizes = _own_sizes(entry.variable, entry.stream.batches[0])
    if sizes.keys() == first.sizes.keys():
        sizes = {dim: sizes[dim] for dim in first.sizes}
    is_shuffled = any(
        dim != other and dim in first.sizes for dim, other in zip(sizes, first.sizes, strict=False)
    )
    if is_shuffled or list(sizes.values()) != list(first.sizes.values()):
        grids = f"{_grid_text(sizes)} here, but {_grid_text(first.sizes)} in {first.inventory.name}"
        raise InputError(f"the grids differ: {key} has the shape {grids}", SAME_GRID, inventory.name)
    _refuse_other_units(entry.variable, inventory.name, first.entry.variable, first.inventory.name)
    period, first_period = entry.stream.period, first.entry.stream.period
    if not period.agrees_with(first_period):
        calendars = period.calendar, first_period.calendar
        if all(calendars) and not same_calendar(*calendars):
            cause = f"the calendar is {calendars[0]} here, but {calendars[1]} in {first.inventory.name}"
            raise InputError(cause, "Compare runs with one calendar.", inventory.name)
        cause = f"the periods differ: {period.label} here, but {first_period.label} in {first.inventory.name}"
        raise InputError(
            cause, "Supply the missing output, or choose a period of both with --period.", inventory.name
        )
    return Side(inventory, entry, sizes)


def differing_constants(inventories: Sequence[Inventory], compared: Collection[str]) -> list[str]:
    """A note on what was taken for part of the grid, yet is not the same in all ensembles."""
    first, differing = inventories[0], []
    for stream in dict.fromkeys(entry.stream for entry in first.entries.values() if not entry.is_field):
        for name in (name for name in field_names(stream.sample) if name not in compared):
            others = [
                inventory.entries[name].stream for inventory in inventories[1:] if name in inventory.entries
            ]
            views = [glimpse(one.batches[0], name) for one in (stream, *others) if others]
            values = [view.astype(np.float64) for view in views if view is not None]
            if any(not same_values(values[0], other) for other in values[1:]):
                differing.append(name)
    note = f"{listing(differing)} differs between the ensembles, but is taken for grid or forcing."
    return [f"{note} --var compares it."] if differing else []


def skipped_integers(inventory: Inventory, compared: Collection[str]) -> list[str]:
    """A note on whole numbers that lie on the grid of a compared field."""
    grids = {inventory.entries[key].variable.dims for key in compared}
    names = [
        name
        for name, entry in inventory.entries.items()
        if name not in compared
        and entry.variable.dtype.kind in "iu"
        and entry.variable.dims in grids
        and name not in entry.variable.dims
        and not (BOOKKEEPING.fullmatch(name) or GRID_VARIABLES.fullmatch(name))
    ]
    return [f"Not compared, as they hold integers: {listing(names)}. --var compares them."] if names else []


def match_fields(inventories: Sequence[Inventory], variables: Sequence[str]) -> dict[str, list[Side]]:
    """Each field under the first ensemble's name for it, with one side an ensemble."""
    matched = {}
    for key in _keys(inventories, variables):
        entry = inventories[0].entries[key]
        first = Side(inventories[0], entry, _own_sizes(entry.variable, entry.stream.batches[0]))
        if len(set(entry.variable.dims)) < len(entry.variable.dims):
            raise InputError(
                f"{key} uses one dimension twice", "Choose other fields with --var.", inventories[0].name
            )
        if np.prod(list(first.sizes.values()), dtype=float) > MAX_CELLS:
            raise InputError(
                f"{key} is past the limit of {MAX_CELLS:,} cells", "Cut it up.", inventories[0].name
            )
        matched[key] = [first, *(_aligned(key, first, inventory) for inventory in inventories[1:])]
    return matched
