"""A table of runs, from a text, Excel, Parquet or NetCDF file, which may be compressed."""

from __future__ import annotations

import csv
import logging
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from seatrial.errors import InputError, blaming, listing
from seatrial.runtime.output import StrPath
from seatrial.tables.cells import clean_text, is_word, typed_columns
from seatrial.tables.files.compressed import COMPRESSED, unpacked
from seatrial.tables.files.header import Header, find_header, flat_names
from seatrial.tables.files.layout import (
    SAMPLE_ROWS,
    Row,
    find_separator,
    has_numbers,
    split_rows,
    usual_width,
)
from seatrial.tables.files.netcdf import is_netcdf, read_netcdf
from seatrial.tables.words import fold

MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
_BATCH_CELLS = 200_000


class NotedTable(NamedTuple):
    frame: pd.DataFrame
    notes: Sequence[str] = ()  # on lines that could have been read another way


def read_table(path: StrPath, header_row: int | None = None) -> pd.DataFrame:
    """For callers that keep no notes of their own: the reader's go to the log."""
    frame, notes = read_noted_table(path, header_row)
    for note in notes:
        logging.getLogger("seatrial").info(f"{path}: {note}")
    return frame


def read_noted_table(path: StrPath, header_row: int | None = None, keys: Sequence[str] = ()) -> NotedTable:
    """Columns of numbers become numbers, and the rest flags or text. Empty cells are missing values.

    ``header_row`` is the line of the column names, from 1, as an editor or a spreadsheet shows it.
    ``keys`` name the runs, and so tell along which of a NetCDF file's dimensions they lie.
    """
    if header_row is not None and header_row < 1:
        raise InputError(f"--header-row cannot be {header_row}", "The first line is 1.")
    file = Path(path)
    if not file.is_file():
        cause = "this is a folder, not a table" if file.is_dir() else "no such file"
        raise InputError(cause, "Give a text, Excel, Parquet or NetCDF table with a row for each run.", path)
    with blaming(path):
        if file.suffix.lower() not in COMPRESSED:
            return _read_file(file, header_row, keys)
        with unpacked(file) as content:
            return _read_file(content, header_row, keys)


def _read_file(file: Path, header_row: int | None, keys: Sequence[str]) -> NotedTable:
    match file.suffix.lower():
        case ".parquet" | ".pq":
            return NotedTable(_read_parquet(file))
        case ".xlsx" | ".xlsm":
            return _read_excel(file, header_row)
        case ".xls" | ".ods":
            raise InputError("this spreadsheet format is not read", "Save it as .xlsx or CSV.")
    if not is_netcdf(file):
        return _read_text(file, header_row)
    frame, notes = read_netcdf(file, keys)
    check_size(*frame.shape)
    return NotedTable(frame, notes)


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"the table is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells",
            "Give a part of it.",
        )


def with_clean_names(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table under distinct text names."""
    names = [clean_text(str(name)) for name in _single_level(frame.columns)]
    _refuse_repeated(names)
    return frame.set_axis(names, axis="columns")


def _single_level(columns: pd.Index) -> Sequence[object]:
    """As in a file, the level with the most names is the header, and levels above it only group the names."""
    if not isinstance(columns, pd.MultiIndex):
        return list(columns)
    counts = [sum(is_word(str(name)) for name in columns.unique(level)) for level in range(columns.nlevels)]
    top = counts.index(max(counts))
    top = top if columns.get_level_values(top).is_unique else 0
    return flat_names([levels[top:] for levels in columns])


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    """The column of this name, or else the only one that differs from it in letter case alone."""
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if fold(column) == fold(name)]
    return matches[0] if len(matches) == 1 else None


def require_column(frame: pd.DataFrame, name: str, asked_by: str) -> str:
    column = find_column(frame, name)
    if column is None:
        from difflib import get_close_matches

        close = get_close_matches(name, list(frame.columns))
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(frame.columns, 30)}."
        raise InputError(f"{asked_by} names the column {name!r}, which the table does not have", hint)
    return column


def matching_names(frame: pd.DataFrame, pattern: str, asked_by: str) -> list[str]:
    """The column of this name, or else all that match it as a pattern with ``*``, ``?`` and ``[0-9]``."""
    if find_column(frame, pattern) is not None or not set(pattern) & set("*?["):
        return [require_column(frame, pattern, asked_by)]
    as_typed = fold(pattern).replace("[", "[[]")  # brackets may also hold units
    for form in (as_typed, fold(pattern)):
        if matches := [column for column in frame.columns if fnmatchcase(fold(column), form)]:
            return matches
    raise InputError(
        f"{asked_by} {pattern!r} matches no column", f"The columns are {listing(frame.columns, 30)}."
    )


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Each level of the index as a first column, as a file of the table would have it."""
    levels = {}
    for at, name in enumerate(frame.index.names):
        column = f"column {at + 1}" if name is None else clean_text(str(name))
        if name is None or column not in frame:
            levels[column + " of the index" * (column in frame)] = frame.index.get_level_values(at)
    return pd.concat([pd.DataFrame(levels), frame.reset_index(drop=True)], axis="columns")


def _refuse_repeated(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"several columns are called {listing(repeated)}", "Give each its own name.")


def _read_text(file: Path, header_row: int | None) -> NotedTable:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            skipped = (header_row or 1) - 1
            first = list(islice(stream, skipped, skipped + SAMPLE_ROWS))
            separator = find_separator(first)
            _check_length(file, first, separator)
            return _assemble(split_rows(chain(first, stream), separator, skipped), separator, header_row)
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text", "Save it as CSV UTF-8, .xlsx or .parquet.") from None
    except csv.Error as error:
        raise InputError(f"this is not a table ({error})", "Check it for an unclosed quote.") from None


def _check_length(file: Path, first: Sequence[str], separator: str) -> None:
    """Lines are counted many times faster than they are read."""
    if file.stat().st_size > MAX_ROWS:
        width = usual_width(list(split_rows(first, separator)))
        with file.open("rb") as stream:
            filled = sum(line[0] not in b"#!%\r\n" for line in stream)
        check_size(max(filled - SAMPLE_ROWS, 0), width)  # the first lines may be titles


def _read_excel(file: Path, header_row: int | None) -> NotedTable:
    import openpyxl

    try:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError("this is not an Excel workbook", "Save it again as .xlsx or CSV.") from error
    try:
        # The table is the longest sheet: others hold notes or ranges.
        sheet = max(book.worksheets, key=lambda sheet: sheet.max_row or 0)
        rows = [
            Row(number, ["" if value is None else str(value) for value in values])
            for number, values in enumerate(sheet.iter_rows(values_only=True), 1)
            if number >= (header_row or 1) and any(value is not None for value in values)
        ]
    finally:
        book.close()
    width = max((len(row.cells) for row in rows), default=0)
    return _assemble(
        (Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows), None, header_row
    )


def _read_parquet(file: Path) -> pd.DataFrame:
    from pyarrow import parquet

    try:
        sizes = parquet.read_metadata(file)
        check_size(sizes.num_rows, sizes.num_columns)
        frame = pd.read_parquet(file)
    except pa.ArrowException as error:
        raise InputError("this is not a whole Parquet file", "Save it again.") from error
    frame = with_clean_names(frame)
    return index_as_columns(frame) if any(frame.index.names) else frame


def _assemble(rows: Iterator[Row], separator: str | None, header_row: int | None) -> NotedTable:
    sample = list(islice(rows, SAMPLE_ROWS))
    header = find_header(sample, header_row)
    _refuse_repeated(header.names)
    width = len(header.names)
    check_size(0, width)
    body = _data_cells(chain(sample, rows), header)
    batches: list[list[pa.Array]] = []
    count = 0
    while batch := list(islice(body, _BATCH_CELLS // width)):
        count += len(batch)
        check_size(count, width)
        batches.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
    if not count:
        raise InputError("the table has a header but no rows", "Give a row for each run.")
    names = [name or f"column {position + 1}" for position, name in enumerate(header.names)]
    columns = {name: pa.concat_arrays([batch[at] for batch in batches]) for at, name in enumerate(names)}
    frame = typed_columns(columns, separator)
    blank = [name for name in names if name not in header.names and frame[name].isna().all()]
    return NotedTable(frame.drop(columns=blank), header.notes)


def _data_cells(rows: Iterator[Row], header: Header) -> Iterator[list[str]]:
    width, repeated = len(header.names), 0
    heading = [row.cells for row in header.rows]
    titles = [row.cells for row in header.titles if not has_numbers(row)]
    for row in dropwhile(lambda row: row.line <= header.rows[-1].line, rows):
        # Tables joined end to end repeat their header.
        if row.cells == heading[0]:
            repeated = 1
        elif repeated:
            repeated = repeated + 1 if heading[repeated : repeated + 1] == [row.cells] else 0
        if repeated or row.remark or row.cells in titles:
            continue
        if len(row.cells) < width and not any(header.names[len(row.cells) :]):
            yield row.cells + [""] * (width - len(row.cells))
        elif len(row.cells) < width or any(map(str.strip, row.cells[width:])):
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells, but the header has {width}",
                "Write NaN in empty cells, quote text that holds the separator, or remove the line. "
                f"If the header is not line {header.rows[0].line}, give its line with --header-row.",
            )
        else:
            yield row.cells[:width]
