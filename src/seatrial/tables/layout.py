"""Where the table is in a file: its separator, its header and its rows."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from seatrial.errors import InputError
from seatrial.tables.cells import clean_text, fold, is_missing, parse_number

SAMPLE_ROWS = 200
_SEPARATORS = ("\t", ";", ",", "|", " ")
_REMARK = re.compile(r"\s*(?:[#!%](?:[\s#]|$)|```|sep=.\s*$|[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*$)")
_HEADER_MARK = re.compile(r"^\s*[#!%]+\s*")
_UNIT = re.compile(
    r"|-+|1|%|\(.*\)|\[.*\]|units?|none|text|days?|years?|yr|psu|deg.?|°.?|[kcm]?(?:m|g|s|pa|w|j)|k|h"
    r"|.*(?:/|\^|[a-z]-\d|²|³).*"
)


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    remark: bool = False


@dataclass(frozen=True)
class Header:
    names: list[str]  # "" for a column without one
    first_data_line: int


def split_rows(lines: Iterable[str], separator: str, skipped: int = 0) -> Iterator[Row]:
    """The rows that hold anything, with their line numbers."""
    remarks = set()

    def prepared() -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            if _REMARK.match(line):
                remarks.add(number)
                line = _HEADER_MARK.sub("", line).replace('"', "")
            yield line.replace("\t", " ").strip() if separator == " " else line

    reader = csv.reader(prepared(), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(map(str.strip, cells)):
            yield Row(skipped + reader.line_num, cells, reader.line_num in remarks)


def _usual_width(rows: Sequence[Row]) -> int:
    """The commonest width among rows with numbers, as titles may outnumber the rows of a short table."""
    rows = [row for row in rows if not row.remark]
    widths = Counter(len(row.cells) for row in reversed([row for row in rows if _is_data(row)] or rows))
    return widths.most_common(1)[0][0] if widths else 0


def _is_data(row: Row) -> bool:
    return not row.remark and any(re.fullmatch(r"\s*[-+−]?[.,]?\d[-+\d.,eEdD]*\s*", c) for c in row.cells)


def _is_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(fold(cell))) for cell in row.cells) > len(row.cells)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def find_separator(lines: Sequence[str]) -> str:
    """The first separator that gives a header and rows of one width."""
    partly = []
    for separator in _SEPARATORS:
        try:
            rows = list(islice(split_rows(lines, separator), SAMPLE_ROWS))
        except csv.Error:
            continue
        width = _usual_width(rows)
        if width > 1:
            partly.append((sum(len(row.cells) == width for row in rows), separator))
            if any(len(row.cells) == width and not _is_data(row) for row in rows[:-1] or rows):
                data = [row for row in rows if _is_data(row)] or rows
                if 2 * sum(len(row.cells) == width for row in data) > len(data):
                    return separator
    if partly and any(_is_data(row) for row in split_rows(lines[1:3], "\x1f")):
        return "\x1f"  # a single column of numbers with decimal commas
    return max(partly, key=lambda pair: pair[0])[1] if partly else ","


def find_header(rows: Sequence[Row], header_row: int | None = None) -> Header:
    """The row of names among titles, export details, group names and units."""
    if header_row is not None:
        if not rows or rows[0].line != header_row:
            raise InputError(f"line {header_row} is empty", "Give --header-row the line of the names.")
        has_units = len(rows) > 2 and not _is_data(rows[1]) and _is_units(rows[1])
        return Header([clean_text(cell) for cell in rows[0].cells], rows[has_units].line + 1)
    if not rows:
        raise InputError("the file is empty", "Give a table with a header and a row for each run.")
    width = _usual_width(rows)
    data = [row for row in rows if _is_data(row) and len(row.cells) == width]
    # A spreadsheet pads "Exported,2024" to the width of the table, and writes no unit as "1".
    fullest = max(map(_filled, data), default=0)
    data = [row for row in data if 2 * _filled(row) > fullest and not _only_units(row)]
    words = (row.line for row in rows if not _is_data(row) and len(row.cells) == width == _filled(row))
    first_words = next(words, 0)
    data = [row for row in data if row.line > first_words or _filled(row) == fullest]
    start = data[0].line if data else rows[-1].line + 1
    above = [row for row in rows if row.line < start and not _is_data(row)]
    # R leaves out the name of its row labels; an export may end only the rows with a separator.
    candidates = [row for row in above if len(row.cells) == width or _filled(row) == width] or [
        row for row in above if len(row.cells) == width - 1 and data
    ]
    if not candidates:
        raise InputError(
            f"no row above line {start} names the {width} columns", "Add a header with one name a column."
        )
    header = _best_header(candidates) if data else candidates[0]
    names = [clean_text(cell) for cell in header.cells][:width]
    if len(names) < width:
        names = ["", *names] if any(row.cells[-1].strip() for row in data) else [*names, ""]
    below = [row for row in rows if header.line < row.line < start]
    units = [row.line for row in below[:1] if data and _is_units(row)]
    return Header(names, max([header.line, *units]) + 1)


def _only_units(row: Row) -> bool:
    numbers = {cell.strip() for cell in row.cells if parse_number(cell) is not None}
    words = [cell for cell in row.cells if cell.strip() != "1" and not is_missing(cell)]
    return numbers == {"1"} and len(words) > 1 and _is_units(Row(row.line, words))


def _best_header(candidates: Sequence[Row]) -> Row:
    def distinct(row: Row) -> int:
        return len({cell.strip() for cell in row.cells if not is_missing(cell)})

    named = [row for row in candidates if row is candidates[0] or not _is_units(row)]
    most = max(map(distinct, named))
    best = [row for row in named if distinct(row) == most]
    best = [row for row in best if not row.remark] or best[-1:]
    if len({tuple(row.cells) for row in best}) > 1:
        raise InputError(
            f"lines {best[0].line} and {best[1].line} both look like the header",
            "Keep one row of column names.",
        )
    return best[0]
