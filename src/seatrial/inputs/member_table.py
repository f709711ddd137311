"""A table of per-member numbers, such as global means, as an ensemble of fields with one cell each."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.conventions import LIKELY_MEMBER_DIMS, MEMBER_DIMS
from seatrial.fields.discovery.inventory import Inventory, container_inventory
from seatrial.fields.formats.arrays import Arrays
from seatrial.fields.formats.container import Variable
from seatrial.fields.selection import Selection

if TYPE_CHECKING:
    import pandas as pd

_LABELS = re.compile(
    r"|id|index|seed|name|case|unnamed.*|job|(member|run|instance|job|case)[ _]?(id|no|number)", re.I
)


def _is_label(column: str) -> bool:
    return any(pattern.fullmatch(column) for pattern in (MEMBER_DIMS, LIKELY_MEMBER_DIMS, _LABELS))


def _is_count(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" and len(column) > 2 and bool((np.diff(column) == 1).all())


def crashed_rows(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Those that a column called status says so of."""
    columns = [table[name].astype(str) for name in table if str(name).lower() == "status"]
    return np.any(
        [np.zeros(len(table)), *(c.str.match("crash|fail", case=False, na=False) for c in columns)], axis=0
    )


def from_table(
    table: pd.DataFrame, label: str, member_column: str | None, path: Path | None = None
) -> Arrays:
    """A row a member. Every column of numbers is a field, except those that name the members."""
    import pandas as pd

    table = table.rename(columns=str).drop(columns="reason", errors="ignore")  # a study's, often all empty
    if table.columns.has_duplicates or table.empty:
        cause = "the table is empty" if table.empty else "two columns have the same name"
        raise InputError(cause, "Give a row for each member, and a column for each number.", label)
    labels = [name for name in table if name == member_column or _is_label(name)]
    if not labels and _is_count(table.iloc[:, 0]):
        labels = [table.columns[0]]
    names = table[member_column if member_column in labels else labels[0]] if labels else table.index
    if names.duplicated().any() and labels and MEMBER_DIMS.fullmatch(names.name):
        cause = f"member {names[names.duplicated()].iloc[0]} has several rows"
        raise InputError(cause, "Give one row for each member, such as its mean over time.", label)
    arrays, shape = Arrays(label, {}, path), (len(table),)
    arrays.add(Variable("member", ("member",), shape, np.dtype(object), {}), np.array(names, object))
    for name, column in table.drop(columns=labels).items():
        if column.dtype.kind in "fiu":
            values = column.to_numpy(
                np.float32 if column.dtype == np.float32 else np.float64, na_value=np.nan
            )
            arrays.add(Variable(name, ("member",), shape, values.dtype, {}), values)
        elif (is_number := pd.to_numeric(column.astype(str), errors="coerce").notna()).mean() > 0.5:
            cause = f"the column {name} holds numbers, but also {column[~is_number].iloc[0]!r}"
            raise InputError(cause, "Correct that cell, or remove the column.", label)
    return arrays


def table_inventory(
    table: pd.DataFrame, name: str, selection: Selection, path: Path | None = None
) -> Inventory:
    has_crashed = crashed_rows(table)
    inventory = Inventory(name, (), {}, {}, [])
    if table.empty or not has_crashed.all():
        inventory = container_inventory(
            from_table(table[~has_crashed], name, selection.member_dim, path), selection
        )
    inventory.crashed = {f"row {row + 1}": "its status says so" for row in has_crashed.nonzero()[0]}
    return inventory


def table_file_inventory(path: Path, name: str, selection: Selection) -> Inventory:
    from seatrial.tables.reader import read_table

    return table_inventory(read_table(path, selection.header_row), name, selection, path)
