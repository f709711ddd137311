"""A table of runs, from a text, Excel or Parquet file."""

from __future__ import annotations

import csv
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from seatrial.errors import InputError, listing
from seatrial.runtime.output import StrPath
from seatrial.tables.cells import clean_text, fold, typed_columns
from seatrial.tables.layout import SAMPLE_ROWS, Header, Row, find_header, find_separator, split_rows

MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
_BATCH_CELLS = 200_000


def read_table(path: StrPath, header_row: int | None = None) -> pd.DataFrame:
    """Columns of numbers become numbers, and the rest flags or text. Empty cells are missing values.

    ``header_row`` is the line of the column names, from 1, as an editor or a spreadsheet shows it.
    """
    if header_row is not None and header_row < 1:
        raise InputError(f"--header-row cannot be {header_row}", "The first line is 1.")
    file = Path(path)
    if not file.is_file():
        cause = "this is a folder, not a table" if file.is_dir() else "no such file"
        raise InputError(cause, "Give a text, Excel or Parquet table with a row for each run.", path)
    try:
        match file.suffix.lower():
            case ".parquet" | ".pq":
                return _read_parquet(file)
            case ".xlsx" | ".xlsm":
                return _read_excel(file, header_row)
            case ".xls" | ".ods":
                raise InputError("this spreadsheet format is not read", "Save it as .xlsx or CSV.")
            case _:
                return _read_text(file, header_row)
    except InputError as error:
        raise InputError(error.cause, error.remedy, path) from None


def check_size(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"the table is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"or {MAX_CELLS:,} cells",
            "Give a part of it.",
        )


def with_clean_names(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table under distinct text names."""
    names = [clean_text(str(name)) for name in frame.columns]
    _refuse_repeated(names)
    return frame.set_axis(names, axis="columns")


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


def _refuse_repeated(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"several columns are called {listing(repeated)}", "Give each its own name.")


def _read_text(file: Path, header_row: int | None) -> pd.DataFrame:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            skipped = (header_row or 1) - 1
            first = list(islice(stream, skipped, skipped + SAMPLE_ROWS))
            separator = find_separator(first)
            return _assemble(split_rows(chain(first, stream), separator, skipped), separator, header_row)
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text", "Save it as CSV UTF-8, .xlsx or .parquet.") from None
    except csv.Error as error:
        raise InputError(f"this is not a table ({error})", "Check it for an unclosed quote.") from None


def _read_excel(file: Path, header_row: int | None) -> pd.DataFrame:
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
    return with_clean_names(frame.reset_index(drop=not any(frame.index.names)))


def _assemble(rows: Iterator[Row], separator: str | None, header_row: int | None) -> pd.DataFrame:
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
    return frame.drop(
        columns=[name for name in names if name not in header.names and frame[name].isna().all()]
    )


def _data_cells(rows: Iterator[Row], header: Header) -> Iterator[list[str]]:
    width = len(header.names)
    for row in rows:
        # Tables joined end to end repeat their header.
        if row.line < header.first_data_line or row.remark or row.cells == header.names:
            continue
        if len(row.cells) < width and not any(header.names[len(row.cells) :]):
            yield row.cells + [""] * (width - len(row.cells))
        elif len(row.cells) < width or any(map(str.strip, row.cells[width:])):
            raise InputError(
                f"line {row.line} has {len(row.cells)} cells, but the header has {width}",
                "Write NaN in empty cells, quote text that holds the separator, or remove the line.",
            )
        else:
            yield row.cells[:width]
