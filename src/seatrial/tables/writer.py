"""Tables written so that a spreadsheet runs nothing and no digit is lost."""

from __future__ import annotations

import re

import pandas as pd

from seatrial.runtime.output import StrPath
from seatrial.tables.cells import FORMULA_START, PLAIN_NUMBER

_FORMULA = re.compile(f"(?!{PLAIN_NUMBER}$)[ \n]*{FORMULA_START}")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, path: StrPath) -> None:
    """Text that looks like a formula gets a leading apostrophe, which ``read_table`` takes off again."""
    safe = frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_as_text))
    header = [_as_text(str(name)) for name in frame.columns]
    # With CRLF as the line end, a cell that holds either character is quoted.
    safe.to_csv(path, index=False, header=header, encoding="utf-8", lineterminator="\r\n")
