"""From lines of text to rows of cells, and the separator that does it."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from seatrial.tables.cells import NUMBER

SAMPLE_ROWS = 200
_SEPARATORS = ("\t", ";", ",", "|", " ")
_REMARK = re.compile(r"\s*(?:[#!%](?:[\s#]|$)|```|sep=.\s*$|[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*$)")
_HEADER_MARK = re.compile(r"^\s*[#!%]+\s*")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    remark: bool = False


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
    line = 1  # where the next row starts: a quoted cell may take several
    for cells in reader:
        if any(map(str.strip, cells)):
            yield Row(skipped + line, cells, line in remarks)
        line = reader.line_num + 1


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest width among rows with numbers, as titles may outnumber the rows of a short table."""
    rows = [row for row in rows if not row.remark]
    widths = Counter(len(row.cells) for row in reversed([row for row in rows if has_numbers(row)] or rows))
    return widths.most_common(1)[0][0] if widths else 0


def has_numbers(row: Row) -> bool:
    return not row.remark and any(map(NUMBER.fullmatch, row.cells))


def find_separator(lines: Sequence[str]) -> str:
    """The first separator that gives a header and rows of one width."""
    partly = []
    for separator in _SEPARATORS:
        try:
            rows = list(islice(split_rows(lines, separator), SAMPLE_ROWS))
        except csv.Error:
            continue
        width = usual_width(rows)
        if width > 1:
            partly.append((sum(len(row.cells) == width for row in rows), separator))
            if any(len(row.cells) == width and not has_numbers(row) for row in rows[:-1] or rows):
                data = [row for row in rows if has_numbers(row)] or rows
                if 2 * sum(len(row.cells) == width for row in data) > len(data):
                    return separator
    if partly and not NUMBER.fullmatch(lines[0]) and any(map(NUMBER.fullmatch, lines[1:3])):
        return "\x1f"  # a single column of numbers with decimal commas
    return max(partly, key=lambda pair: pair[0])[1] if partly else ","
