"""Conditions on a table's rows: expressions, in which names and words need no quotes and no letter case."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.errors import listing
from seatrial.space.expressions import (
    COMPARISONS,
    QUOTED,
    Evaluation,
    Expression,
    Numbers,
    literal,
    quoted_name,
    unquoted,
)
from seatrial.tables.cells import FLAG_WORDS, parse_number
from seatrial.tables.reader import find_column, require_column
from seatrial.tables.words import fold

_SIGN = re.compile(r"\s*(?:[=!<>]=|[=<>]|(?:not\s+)?contains\b)\s*", re.IGNORECASE)
_AFTER_OPERAND = r"\s+(?:is\s+(?:not\s+)?missing|and|or)\b"  # even if a column is called "missing"
_VALUE_END = re.compile(r"(?=\s+(?:and|or)\b|\s*\)|\s*$)", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    """The rows that meet a condition, and those whose empty cells leave it open."""

    text: str
    column: str  # the first that it names
    met: NDArray[np.bool_]
    unknown: NDArray[np.bool_]
    more_columns: tuple[str, ...] = ()
    # By column, the rows whose word it spells out, as "status == lost" and "status != ok" do for theirs.
    spelled_out: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, *self.more_columns) if name]


def select(table: pd.DataFrame, condition: str, option: str) -> Condition:
    """``option`` names the condition's source in messages."""
    text = condition.strip()
    expression = Expression("".join(_strictly(table, text)), f"{option} {text!r}")
    columns = {name: require_column(table, name, option) for name in expression.names}
    if not columns:
        raise expression.error("names no column", f"The columns are {listing(table.columns, 30)}.")
    rows = _OnTable(expression, {name: table[column] for name, column in columns.items()})
    truth = rows.truth(expression.tree)
    first, *more = dict.fromkeys(columns.values())
    return Condition(text, first, truth == 1, np.isnan(truth), tuple(more), rows.spelled_out)


def _strictly(table: pd.DataFrame, text: str) -> Iterator[str]:
    """The condition piece by piece, with the quotes that the table makes needless put in."""
    # Longest first: "max speed" is one column, even if "max" is another.
    names = sorted(map(str, table.columns), key=len, reverse=True)
    spellings = "|".join(re.escape(name) + r"(?!\w)" for name in names if name)
    piece = re.compile(
        rf"({_AFTER_OPERAND})|{QUOTED}|{spellings}|[\d.]+[ed][-+]?\d+|[\w.]+|.", re.IGNORECASE | re.DOTALL
    )
    at = 0
    while match := piece.match(text, at):
        token, at = match[0], match.end()
        column = find_column(table, unquoted(token) if re.fullmatch(QUOTED, token) else token)
        sign = _SIGN.match(text, at)
        is_number = parse_number(token) is not None and not _opens_clause(text, match)
        is_function = re.match(r"\s*\(", text[at:])
        if column is None or match[1] or is_function or is_number:
            yield token
            continue
        yield quoted_name(column)
        if sign and (value := _value(table, column, sign[0].strip(), text[sign.end() :])):
            yield f" {sign[0]} {value[0]}"
            at = sign.end() + value[1]


def _opens_clause(text: str, token: re.Match[str]) -> bool:
    """A column may be called 2100, but only as the subject of a comparison is that no number."""
    is_first = re.search(r"(^|\(|\b(and|or|not))\s*$", text[: token.start()], re.IGNORECASE)
    return bool(is_first and re.match(r"\s*([=!<>]|is\b|$)", text[token.end() :], re.IGNORECASE))


def _value(table: pd.DataFrame, column: str, sign: str, rest: str) -> tuple[str, int] | None:
    """The plain value that ``rest`` starts with, as text in quotes, and its length."""
    ends = [end.start() for end in _VALUE_END.finditer(rest) if end.start()]
    if not ends:
        return None
    is_words = not pd.api.types.is_numeric_dtype(table[column]) and sign[0] not in "<>"
    held = {fold(word) for word in table[column].dropna().unique()} if is_words else set()
    if whole := [end for end in ends if fold(rest[:end]) in held]:  # "out of memory or disk"
        return literal(rest[: whole[-1]]), whole[-1]
    if quoted := re.match(QUOTED, rest):
        word = unquoted(quoted[0])
        may_be_column = fold(word) not in held if rest[0] == "`" else not is_words
        return None if may_be_column and find_column(table, word) else (literal(word), quoted.end())
    end = next((end for end in ends if rest.count("(", 0, end) <= rest.count(")", 0, end)), ends[0])
    value = rest[:end]
    is_plain = parse_number(value) is not None or "contains" in sign.lower()
    if is_plain or (find_column(table, value) is None and (is_words or fold(value) in FLAG_WORDS)):
        return literal(value), end
    return None


class _OnTable(Evaluation):
    """Compares a column with a value as people mean it: 1,5 is a number, and Yes is true."""

    def __init__(self, expression: Expression, columns: Mapping[str, pd.Series]) -> None:
        super().__init__(expression, columns)
        self.spelled_out: dict[str, NDArray[np.bool_]] = {}

    def column(self, name: str) -> NDArray[Any]:
        cells = self.columns[name]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(np.float64, na_value=np.nan)
        return cells.to_numpy(object, na_value=None)

    def flag(self, name: str) -> Numbers:
        cells = self.columns[name]
        if pd.api.types.is_numeric_dtype(cells):
            return super().flag(name)
        codes, words = pd.factorize(cells)
        if not all(fold(word) in FLAG_WORDS for word in words):
            raise self.expression.error(f"takes {name} for a true/false flag", "Compare it with something.")
        return np.array([*(FLAG_WORDS[fold(word)] for word in words), np.nan])[codes]

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Numbers:
        match left, right:
            case ast.Name(name), ast.Constant(str(value)):
                cells = self.columns[name]
            case _:
                return super().compare(left, op, right)
        missing = cells.isna().to_numpy()
        if isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            return np.where(missing, np.nan, self._ordered(cells, COMPARISONS[type(op)], value))
        is_part = isinstance(op, ast.In | ast.NotIn)
        named = ~missing & self._naming(cells, value, is_part=is_part)
        self.spelled_out[str(cells.name)] = named | self.spelled_out.get(str(cells.name), False)
        if isinstance(op, ast.NotEq):
            return np.where(missing, np.nan, ~named)
        # No message is no mention of anything.
        is_blank_no = is_part or _blank_means_no(cells, named, missing)
        truth = np.where(missing & (not is_blank_no), np.nan, named)
        return 1 - truth if isinstance(op, ast.NotIn) else truth

    def _naming(self, cells: pd.Series, value: str, *, is_part: bool) -> NDArray[np.bool_]:
        if pd.api.types.is_numeric_dtype(cells) and not is_part:
            return self._ordered(cells, np.equal, value)
        codes, words = pd.factorize(cells)
        number = parse_number(value)
        found = [fold(value) in fold(word) if is_part else _same_word(word, value, number) for word in words]
        if not any(found):
            holds = f"The column holds {listing((f'{word!s:.60}' for word in words), 10) or 'nothing'}."
            raise self.expression.error(f"finds no row that holds {value!r}", holds)
        return np.array([*found, False])[codes]

    def _ordered(self, cells: pd.Series, compare: np.ufunc, value: str) -> NDArray[np.bool_]:
        number = parse_number(value)
        if pd.api.types.is_numeric_dtype(cells):
            number = FLAG_WORDS.get(fold(value)) if number is None else number
            if number is None:
                raise self.expression.error(f"compares a column of numbers with {value!r}")
            # In its own precision, so that 0.1 equals a single-precision 0.1.
            precision = np.float32 if cells.dtype == np.float32 else np.float64
            return compare(cells.to_numpy(precision, na_value=np.nan), precision(number))
        codes, words = pd.factorize(cells)
        numbers = [parse_number(str(word)) for word in words]
        if number is None or None in numbers:
            word = value if number is None else words[numbers.index(None)]
            raise self.expression.error(f"needs numbers, but meets {word!r}", "Compare words with == or !=.")
        return compare(np.array([*numbers, np.nan])[codes], number)


def _blank_means_no(cells: pd.Series, met: NDArray[np.bool_], missing: NDArray[np.bool_]) -> bool:
    """A column of marks or of error messages is left empty for ordinary runs."""
    others = ~met & ~missing
    return not others.any() or (not pd.api.types.is_numeric_dtype(cells) and bool(missing.mean() > 0.5))


def _same_word(word: object, value: str, number: float | None) -> bool:
    text, wanted = fold(word), fold(value)
    if text in FLAG_WORDS and wanted in FLAG_WORDS:
        return FLAG_WORDS[text] == FLAG_WORDS[wanted]
    return text == wanted or (number is not None and parse_number(text) == number)
