"""From cells of text to columns of numbers, flags or words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.tables import fortran
from seatrial.tables.words import fold

FORMULA_START = r"[-=+@\t\r]"
PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NUMBER = re.compile(r"\s*[-+−]?[.,]?\d[-+\d.,eEdD' \xa0\u202f]*\s*")  # at a glance, in any spelling
FLAG_WORDS = dict.fromkeys(("true", "t", ".true.", "yes", "y", "1"), 1.0)
FLAG_WORDS |= dict.fromkeys(("false", "f", ".false.", "no", "n", "0"), 0.0)

_MISSING = ("", "na", "n/a", "nan", "-nan", "#n/a", "null", "<na>")
# Among numbers these stand for no value; among words they may be a choice.
_NO_NUMBER = r"^(?:none|missing|nd|-+|—|–|\?|\.|\*+|#[a-z/0]+[!?])$"
# Padding from fixed-width writers, and colours from a terminal log.
_INVISIBLE = re.compile(r"\x00|\x1b\[[\d;]*m")
_GUARD = re.compile(f"^'(?=[ \n]*{FORMULA_START})")


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+)"
    mantissa = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)"
    # Fortran drops the letter from an exponent of three digits: 0.1234-100.
    return rf"^[-+]?(?:{mantissa}(?:[edq][-+]?\d+)?|\d?[{decimal}]\d+[-+]\d{{3}}|inf|infinity)$"


_SPELLINGS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def clean_text(text: str) -> str:
    return _GUARD.sub("", _INVISIBLE.sub("", unicodedata.normalize("NFC", text)).strip())


def any_of(*patterns: str) -> re.Pattern[str]:
    """One pattern out of many that are separated by spaces. A dot stands for the space between two words."""
    return re.compile("|".join(" ".join(patterns).split()).replace(".", " "))


def whole_numbers(cells: pd.Series) -> NDArray[np.float64] | None:
    """The filled cells, if all are whole numbers."""
    if cells.dtype.kind not in "fiu":
        return None
    numbers = cells.dropna().to_numpy(np.float64)
    # Every float past 2**53 is whole, as a heat content in joules is.
    is_whole = cells.dtype.kind != "f" or ((numbers == numbers.round()) & (np.abs(numbers) < 2**53)).all()
    return numbers if is_whole else None


def parse_number(text: str) -> float | None:
    """One number with a decimal point or comma, or None."""
    folded = fold(text).replace("−", "-")
    for mark, pattern in _SPELLINGS.items():
        if re.match(pattern, folded):
            return float(_numbers(pa.array([folded]), mark)[0])
    return None


def is_missing(text: str) -> bool:
    return fold(text) in _MISSING


def is_word(text: str) -> bool:
    """Neither a number, nor a sign that there is none."""
    if NUMBER.fullmatch(text) or is_missing(text):
        return False
    return not re.match(rf"{_NO_NUMBER}|[-+]?inf(inity)?$", fold(text))


def _numbers(cells: pa.Array, mark: str) -> np.ndarray:
    plain = pc.replace_substring_regex(cells, r"[,' ]|^\+" if mark == "." else r"[.' ]|^\+", "")
    plain = pc.replace_substring(plain, ",", ".")
    return _cast(pc.replace_substring_regex(plain, fortran.EXPONENT, fortran.WITH_E))


def _cast(cells: pa.Array) -> np.ndarray:
    whole = cells.null_count == 0 and pc.all(pc.match_substring_regex(cells, r"^-?\d{1,18}$")).as_py()
    return pc.cast(cells, pa.int64() if whole else pa.float64()).to_numpy(zero_copy_only=False)


def _blank(cells: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, pa.string()), cells)


def _readings(cells: pa.Array) -> dict[str, np.ndarray]:
    """The column as numbers, under each decimal mark that fits all its cells."""
    folded = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    if not pc.all(pc.string_is_ascii(folded)).as_py():
        folded = pc.replace_substring(pc.utf8_normalize(folded, "NFKC"), "−", "-")
    folded = _blank(folded, pc.is_in(folded, pa.array(_MISSING)))
    if folded.null_count == len(folded):
        return dict.fromkeys(_SPELLINGS, np.full(len(folded), np.nan))
    folded = _blank(folded, pc.match_substring_regex(folded, _NO_NUMBER))
    fits = [
        mark for mark, form in _SPELLINGS.items() if pc.all(pc.match_substring_regex(folded, form)).as_py()
    ]
    if fits == ["."] and pc.all(pc.match_substring_regex(folded, f"^{PLAIN_NUMBER}$")).as_py():
        return {".": _cast(folded)}
    return {mark: _numbers(folded, mark) for mark in fits}


def _words(cells: pa.Array) -> pd.Series:
    texts = cells.to_pylist()
    cleaned = {text: None if is_missing(text) else clean_text(text) for text in set(texts)}
    if {fold(word) for word in cleaned.values()} <= {"true", "false"}:
        return pd.Series([fold(text) == "true" for text in texts], dtype=bool)
    return pd.Series([cleaned[text] for text in texts])


def typed_columns(columns: Mapping[str, pa.Array], separator: str | None) -> pd.DataFrame:
    """Numbers wherever a whole column holds numbers. The rest of the table says what ``1,234`` means."""
    readings = {name: _readings(cells) for name, cells in columns.items()}
    in_use = {mark for found in readings.values() if len(found) == 1 for mark in found}
    typed = {}
    for name, found in readings.items():
        if not found:
            typed[name] = _words(columns[name])
        elif len(found) == 1:
            typed[name] = pd.Series(*found.values())
        else:
            typed[name] = pd.Series(found[_decimal_mark(name, columns[name], in_use, separator)])
    return pd.DataFrame(typed)


def _decimal_mark(name: str, cells: pa.Array, in_use: set[str], separator: str | None) -> str:
    with_comma = cells.filter(pc.match_substring(cells, ","))
    if len(in_use) == 1 and (len(with_comma) or separator == ";"):
        return next(iter(in_use))
    if not len(with_comma):
        return "."
    if separator == ";" and not in_use:
        return ","
    raise InputError(
        f"in column {name!r}, the comma of {with_comma[0].as_py()!r} may mark decimals or thousands",
        "Save the table with decimal points and no thousands separators.",
    )
