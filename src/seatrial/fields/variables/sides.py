"""One variable in each of several ensembles, and the checks that they can be compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from seatrial.errors import InputError
from seatrial.fields.ensemble import Rounding
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.formats.encoding import declared_rounding
from seatrial.fields.grid.coordinates import SAME_GRID
from seatrial.fields.inventory import Entry, Inventory, Stream
from seatrial.fields.reading.records import Batch, FieldRecords
from seatrial.fields.time.calendars import same_calendar
from seatrial.fields.time.period import Period
from seatrial.fields.time.timeline import COUNTED, Times
from seatrial.fields.variables.catalog import same_units

MAX_CELLS = 1 << 34  # in one field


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
    weights: Times | None = None  # another side's, for records that have no times of their own
    takes_last_file: bool = False  # of a timeless variable, as the baseline beside it did

    @cached_property
    def _stored(self) -> list[Variable]:
        """The field in every file, checked against the first."""
        first, seen = self.entry.variable, {}
        for batch in self.entry.stream.batches:
            for container in batch.files:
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
        if sizes != self.sizes or (has_time != self.has_time and len(batch.records) > 1):
            grids = f"{_grid_text(sizes)} here, but {_grid_text(self.sizes)} in {sample.label}"
            raise InputError(f"{first.name} is on another grid: {grids}", SAME_GRID, container.label)
        _refuse_other_units(variable, container.label, first, sample.label)
        return variable

    @property
    def has_time(self) -> bool:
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
        if self.entry.rounding:
            return self.entry.rounding
        declared = {one: declared_rounding(one.attributes, one.dtype) for one in self._stored}
        if len(set(declared.values())) == 1:
            return declared[self._stored[0]]
        name, batches = self.entry.variable.name, self.entry.stream.batches
        return Rounding.of_members(
            [declared[file.variables[name]] for file in batch.files] for batch in batches
        )

    @property
    def stream(self) -> Stream:
        """The records that make up this field's mean."""
        stream = self.entry.stream
        if self.has_time or not stream.batches[0].time_dim:
            return stream
        return stream.last_file if self.takes_last_file else stream.by_file

    def records(self) -> FieldRecords:
        batches, weights = self.stream.batches, self.stream.weights
        if self.weights is not None and len(weights) == len(self.weights):
            weights = self.weights
        is_single = all(v.dtype.str[1:] == "f4" and not v.encoding.is_packed for v in self._stored)
        dtype = np.dtype(np.float32 if is_single else np.float64)
        name = self.entry.variable.name
        return FieldRecords(name, tuple(self.sizes), tuple(self.sizes.values()), batches, weights, dtype)


def _refuse_other_units(variable: Variable, where: str, first: Variable, first_where: str) -> None:
    units, first_units = variable.text("units"), first.text("units")
    if not same_units(units, first_units):
        cause = f"{variable.name} has the units {units!r} here, but {first_units!r} in {first_where}"
        raise InputError(cause, "Convert it, or choose other fields with --var.", where)


def _aligned_sizes(key: str, first: Side, inventory: Inventory, entry: Entry) -> dict[str, int]:
    sizes = _own_sizes(entry.variable, entry.stream.batches[0])
    if sizes.keys() == first.sizes.keys():
        sizes = {dim: sizes[dim] for dim in first.sizes}
    is_shuffled = any(
        dim != other and dim in first.sizes for dim, other in zip(sizes, first.sizes, strict=False)
    )
    if is_shuffled or list(sizes.values()) != list(first.sizes.values()):
        grids = f"{_grid_text(sizes)} here, but {_grid_text(first.sizes)} in {first.inventory.name}"
        raise InputError(f"the grids differ: {key} has the shape {grids}", SAME_GRID, inventory.name)
    return sizes


def _refuse_other_period(first: Side, inventory: Inventory, entry: Entry) -> None:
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


def _was_misread(period: Period, others: Sequence[Stream]) -> bool:
    """Of the first baselines, which took near records for one, and files with bare dates for members."""
    if period.records == 1:
        return period.is_unknown and any(
            s.period.records > 1 and not s.timeline.dim for s in others if s.timeline.calendar
        )
    gaps = (np.diff(s.period.instants) for s in others if s.period.units == period.units)
    step = min((period.end - period.start) / period.records, *(own.min(initial=np.inf) for own in gaps))
    return period.units != COUNTED and step <= period.slack


def aligned(key: str, inventories: Sequence[Inventory], entries: Sequence[Entry]) -> list[Side]:
    """One side an ensemble, with their cells in the same order."""
    for inventory, entry in zip(inventories, entries, strict=True):
        if not entry.variable.is_numeric or len(set(entry.variable.dims)) < len(entry.variable.dims):
            cause = f"{key} cannot be compared, as {entry.kind.value}"
            raise InputError(cause, "Choose other fields with --var.", inventory.name)
    first = Side(inventories[0], entries[0], _own_sizes(entries[0].variable, entries[0].stream.batches[0]))
    if not 0 < np.prod(list(first.sizes.values()), dtype=float) <= MAX_CELLS:
        cause = f"{key} is empty, or past the limit of {MAX_CELLS:,} cells"
        raise InputError(cause, "Cut it up, or choose other fields with --var.", inventories[0].name)
    periods = [entry.stream.period for entry in entries]
    dated = next((period.weights for period in periods if period.calendar and period.records > 1), None)
    takes_last_file = any(inventory.lacks_account for inventory in inventories)
    sides = []
    for inventory, entry, period in zip(inventories, entries, periods, strict=True):
        sizes = _aligned_sizes(key, first, inventory, entry)
        _refuse_other_units(entry.variable, inventory.name, first.entry.variable, first.inventory.name)
        if inventory.lacks_account and _was_misread(period, [other.stream for other in entries]):
            cause = "this baseline was made by a version that misread such times"
            raise InputError(cause, "Make it again with `seatrial baseline`.", inventory.name)
        _refuse_other_period(first, inventory, entry)
        sides.append(Side(inventory, entry, sizes, None if period.calendar else dated, takes_last_file))
    return sides
