"""Conditions on a table's rows. They are parsed, never evaluated as code."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.tables.cells import FLAG_WORDS, parse_number
from seatrial.tables.reader import find_column, require_column
from seatrial.tables.words import fold

_OPERATORS = {
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_COLUMN = r"""(?P<column>"[^"]+"|'[^']+'|`[^`]+`|.+?)"""
_COMPARISON = re.compile(rf"{_COLUMN}\s*(?P<operator>{'|'.join(_OPERATORS)})\s*(?P<value>[^\s=<>].*)")
_PRESENCE = re.compile(rf"{_COLUMN}\s+(?P<operator>is\s+(?:not\s+)?missing)", re.IGNORECASE)
_FORMS = 'Write COLUMN OP VALUE (OP is one of == != < <= > >=) or "COLUMN is missing".'


@dataclass(frozen=True)
class Condition:
    """The rows that meet a condition, and those whose empty cell leaves it open."""

    text: str
    column: str
    met: NDArray[np.bool_]
    unknown: NDArray[np.bool_]
    names_value: bool = False  # as "status == lost" does, and "status != ok" does not


def select(table: pd.DataFrame, condition: str, option: str) -> Condition:
    """``option`` names the condition's source in messages."""
    text = condition.strip()
    if (flag := find_column(table, text)) is not None:
        return _flag(table[flag], text, option)
    match = _PRESENCE.fullmatch(text) or _COMPARISON.fullmatch(text)
    if match is None:
        raise InputError(f"{option} {condition!r} is not a condition", _FORMS)
    column = require_column(table, _unquoted(match["column"]), option)
    cells, symbol = table[column], match["operator"].lower()
    missing = cells.isna().to_numpy()
    if symbol.startswith("is"):
        if pd.api.types.is_float_dtype(cells):
            missing = ~np.isfinite(cells.to_numpy(float, na_value=np.nan))
        return Condition(text, column, ~missing if "not" in symbol else missing, np.zeros(len(cells), bool))
    met = _compare(cells, symbol, _unquoted(match["value"]), f"{option} {text!r}") & ~missing
    if _OPERATORS[symbol] is operator.eq and _blank_means_no(cells, met, missing):
        missing = np.zeros(len(cells), bool)
    return Condition(text, column, met, missing, _OPERATORS[symbol] is operator.eq)


def _blank_means_no(cells: pd.Series, met: NDArray[np.bool_], missing: NDArray[np.bool_]) -> bool:
    """A column of marks or of error messages is left empty for ordinary runs."""
    others = ~met & ~missing
    return not others.any() or (not pd.api.types.is_numeric_dtype(cells) and missing.mean() > 0.5)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`" else text


def _flag(cells: pd.Series, text: str, option: str) -> Condition:
    numeric = pd.api.types.is_numeric_dtype(cells)
    values = (
        cells.astype(float) if numeric else cells.astype(object).map(lambda cell: FLAG_WORDS.get(fold(cell)))
    )
    if not values[cells.notna()].isin([0, 1]).all():
        raise InputError(f"{option} {text!r} names a column that is no true/false flag", _FORMS)
    return Condition(text, str(cells.name), (values == 1).to_numpy(bool), cells.isna().to_numpy())


def _compare(cells: pd.Series, symbol: str, value: str, asked: str) -> NDArray[np.bool_]:
    compare, number = _OPERATORS[symbol], parse_number(value)
    if pd.api.types.is_numeric_dtype(cells):
        number = FLAG_WORDS.get(fold(value)) if number is None else number
        if number is None:
            raise InputError(f"{asked} compares a column of numbers with {value!r}", _FORMS)
        # In its own precision, so that 0.1 equals a single-precision 0.1.
        precision = np.float32 if cells.dtype == np.float32 else np.float64
        return compare(cells.to_numpy(precision, na_value=np.nan), precision(number))
    codes, words = pd.factorize(cells)
    if compare in (operator.eq, operator.ne):
        same = np.array([_same_word(word, value, number) for word in words] + [False])
        if not same.any():
            raise InputError(
                f"{asked}: no row holds {value!r}", f"The column holds {listing(words, 10) or 'nothing'}."
            )
        return compare(same[codes], True)
    numbers = [parse_number(str(word)) for word in words]
    if number is None or None in numbers:
        word = value if number is None else words[numbers.index(None)]
        raise InputError(f"{asked} needs numbers, but meets {word!r}", "Compare words with == or !=.")
    return compare(np.array([*numbers, np.nan])[codes], number)


def _same_word(word: object, value: str, number: float | None) -> bool:
    text, wanted = fold(word), fold(value)
    if text in FLAG_WORDS and wanted in FLAG_WORDS:
        return FLAG_WORDS[text] == FLAG_WORDS[wanted]
    return text == wanted or (number is not None and parse_number(text) == number)
