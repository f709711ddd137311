"""A table of per-member numbers, such as global means, as an ensemble of fields with one cell each."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from seatrial.errors import InputError
from seatrial.fields.ensemble import LeftOut
from seatrial.fields.formats.arrays import Arrays
from seatrial.fields.formats.container import Variable
from seatrial.fields.inventory import Inventory
from seatrial.fields.selection import Selection
from seatrial.fields.stocktaking import container_inventory
from seatrial.fields.variables.catalog import named
from seatrial.fields.variables.kinds import Kind
from seatrial.inputs.study_table import study_inputs, study_outputs

if TYPE_CHECKING:
    import pandas as pd

    from seatrial.tables.members import Members


@dataclass(eq=False)
class TableInventory(Inventory):
    """Keeps its table, as another ensemble may yet show what one of the columns is."""

    table: Members = field(kw_only=True)
    selection: Selection = field(kw_only=True)

    def offer(self, columns: Collection[str], labels: Collection[str] = ()) -> None:
        """Make fields of these columns, and list the others. ``labels`` are known as such from elsewhere."""
        table = self.table
        spare = {name: LeftOut(column.reason, column.may_matter) for name, column in table.spare.items()}
        spare |= {name: LeftOut("it counts the rows of the other table", True) for name in labels}
        self.left_out = {name: left_out for name, left_out in spare.items() if name not in columns}
        if not table.names:
            return
        dim, shape = "member" + "_" * ("member" in columns), (len(table.names),)
        arrays = Arrays(self.name, {}, self.paths[0] if self.paths else None)
        arrays.add(Variable(dim, (dim,), shape, np.dtype(object), {}), np.array(table.names, object))
        for name, values in table.numbers.items():
            if name in columns:
                arrays.add(Variable(name, (dim,), shape, values.dtype, {}), values)
        found = container_inventory(arrays, replace(self.selection, member_dim=dim))
        self.members = found.members
        self.entries = {name: replace(e, kind=Kind.FIELD) for name, e in found.entries.items() if name != dim}
        self.notes += [note for note in found.notes if note not in self.notes]

    @property
    def asked_for(self) -> set[str]:
        """A wildcard finds only results, but a name finds any column of numbers."""
        names = [name for name in self.selection.variable_names if not set(name) & set("*?")]
        return {column for name in names for column in named(name, self.table.numbers)}


def table_inventory(
    table: pd.DataFrame, name: str, selection: Selection, path: Path | None = None
) -> Inventory:
    from seatrial.tables.members import Spare, read_members

    try:
        members = read_members(
            table, selection.member_dim, study_inputs(table), allow_missing=selection.allow_missing
        )
    except InputError as error:
        raise InputError(error.cause, error.remedy, name) from None
    if study_outputs(table):  # which end with its own wall time, and that is no result of the model's
        timing = Spare("it times the runs")
        members = replace(members, spare={**members.spare, study_outputs(table)[-1]: timing})
    inventory = TableInventory(
        name, (), {}, members.settings, [path] if path else [], table=members, selection=selection
    )
    inventory.notes += [f"{name}: {note}" for note in members.notes]
    inventory.crashed = dict(members.crashed)
    inventory.offer(members.results | inventory.asked_for)
    return inventory


def table_file_inventory(path: Path, name: str, selection: Selection) -> Inventory:
    from seatrial.tables.reader import read_noted_table

    table, notes = read_noted_table(path, selection.header_row)
    inventory = table_inventory(table, name, selection, path)
    inventory.notes += [f"{name}: {note}" for note in notes]
    return inventory


def agree_on_columns(inventories: Sequence[Inventory]) -> None:
    """What surely counts the rows of one table is a field of none. Any other field is one of all."""
    tables = [inventory for inventory in inventories if isinstance(inventory, TableInventory)]
    fields = {name for one in inventories for name, entry in one.entries.items() if entry.is_field}
    counters = {name for one in tables for name, column in one.table.spare.items() if column.is_counter}
    if len(tables) == len(inventories):
        fields -= counters
    for one in tables:
        columns = (fields & one.table.numbers.keys()) | one.asked_for
        if columns != one.entries.keys():
            one.offer(columns, labels=one.table.results - columns)
