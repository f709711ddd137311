"""A table's columns as parameters: numbers or words, and their places in the unit cube."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.space.parameters import Parameter, Space, Value
from seatrial.tables.bookkeeping import bookkeeping, has_label_name, is_unnamed
from seatrial.tables.cells import is_missing, parse_number, whole_numbers
from seatrial.tables.reader import find_column
from seatrial.tables.words import fold, spaced_words

MAX_CHOICES = 100


def _is_word_column(cells: pd.Series) -> bool:
    return pd.api.types.is_bool_dtype(cells) or not pd.api.types.is_numeric_dtype(cells)


def as_numbers(cells: pd.Series) -> NDArray[np.float64]:
    """Refuses a cell that holds anything but a number or nothing."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, words = pd.factorize(cells)
    numbers = [np.nan if is_missing(str(word)) else parse_number(str(word)) for word in words]
    if None in numbers:
        odd = numbers.index(None)
        raise InputError(
            f"column {cells.name!r} holds numbers, but row {np.argmax(codes == odd) + 1} has {words[odd]!r}",
            "Write a plain number there or leave the cell empty; or leave the column out with --ignore.",
        )
    return np.array([*numbers, np.nan])[codes]


def typed(cells: pd.Series) -> pd.Series:
    """Numbers if the column is meant as numbers; else its words, in one letter case each."""
    if not _is_word_column(cells):
        return cells
    counts = cells.value_counts()
    counts = counts[counts > 0]
    numeric = np.array(
        [bool(re.fullmatch(r"[-+−(]?[.,]?\d[-+\d.,eEdD ]*\)?", str(word))) for word in counts.index]
    )
    if not numeric.all() and _is_identifier(cells, counts.index[numeric]):
        return cells
    # A few levels such as 1, 2 and "auto" are choices; many numbers and a word are a slip.
    if len(counts) and (numeric.all() or (numeric.sum() > 10 and numeric.mean() > 0.5)):
        return pd.Series(as_numbers(cells), cells.index, name=cells.name)
    usual: dict[str, Value] = {}
    for word in counts.index:
        usual.setdefault(_spelling(word), word if isinstance(word, bool) else str(word))
    return cells.astype(object).map({word: usual[_spelling(word)] for word in counts.index})


def _is_identifier(cells: pd.Series, numbers: pd.Index) -> bool:
    """Runs that are numbered, but for one or two that are called ``base`` or ``control``."""
    counted = pd.to_numeric(cells[cells.isin(numbers)].astype(object), errors="coerce")
    if len(numbers) <= 10 or whole_numbers(counted) is None or not cells.dropna().is_unique:
        return False
    is_named = has_label_name(spaced_words(cells.name).rpartition(" ")[2]) or is_unnamed(cells.name)
    return is_named or (counted.is_monotonic_increasing and bookkeeping(counted) is not None)


def _spelling(word: object) -> str:
    return fold(word).removesuffix(".")


def matching_columns(table: pd.DataFrame, names: list[str]) -> list[str]:
    columns = [find_column(table, name) for name in names]
    if absent := [name for name, column in zip(names, columns, strict=True) if column is None]:
        raise InputError(
            f"the table has no column for {listing(absent)}",
            f"Give every parameter a column; it has {listing(table.columns, 12)}.",
        )
    return [str(column) for column in columns]


def unit_positions(space: Space, table: pd.DataFrame) -> NDArray[np.float64]:
    """(run, parameter), with NaN for an empty cell or an unknown choice. Columns are found by name."""
    columns = matching_columns(table, space.names)
    return np.column_stack(
        [_positions(parameter, table[column]) for parameter, column in zip(space, columns, strict=True)]
    )


def _positions(parameter: Parameter, cells: pd.Series) -> NDArray[np.float64]:
    if parameter.kind == "categorical":
        codes, words = pd.factorize(cells)
        exact = parameter.to_unit(np.array(words, dtype=object))
        spellings = {_spelling(choice): choice for choice in parameter.choices}
        loose = parameter.to_unit(
            np.array([spellings.get(_spelling(word), word) for word in words], dtype=object)
        )
        return np.append(np.where(np.isnan(exact), loose, exact), np.nan)[codes]
    numbers = as_numbers(cells)
    if np.isinf(numbers).any():
        raise InputError(
            f"parameter {parameter.name!r} is infinite in row {np.argmax(np.isinf(numbers)) + 1}",
            "Write a number there or leave the cell empty; if the column is an output, use --ignore.",
        )
    # Zero lies infinitely far below a log scale's range.
    return np.where((numbers <= 0) & (parameter.scale == "log"), -1e3, parameter.to_unit(numbers))


def differs_from(cells: pd.Series, value: Value) -> NDArray[np.bool_]:
    """Which cells hold something other than this value."""
    only = Parameter(str(cells.name), "categorical", choices=(value,))
    return np.isnan(_positions(only, cells)) & cells.notna().to_numpy()
