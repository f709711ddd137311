"""Which of a table's first rows name its columns, and where its runs begin."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import median_low

from seatrial.errors import InputError
from seatrial.tables.cells import NUMBER, clean_text, is_missing, is_word
from seatrial.tables.files.layout import Row, has_numbers, usual_width
from seatrial.tables.status import Ending, word_ending
from seatrial.tables.words import fold

_UNIT = re.compile(
    r"|-+|1|%|\(.*\)|\[.*\]|units?|none|text|days?|years?|yr|psu|deg.?|°.?|[kcm]?(?:m|g|s|pa|w|j)|k|h"
    r"|.*(?:/|\^|[a-z]-\d|²|³).*"
)
_PROFILED_ROWS = 50


@dataclass(frozen=True)
class Header:
    names: list[str]  # "" for a column without one
    rows: Sequence[Row]  # the names, and what belongs to them below: units, or a second level
    titles: Sequence[Row]  # all that stands above them
    notes: Sequence[str]


class _Body:
    """What the runs look like, going by the last of the rows at hand."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.width = usual_width(rows)
        full = [row for row in rows if len(row.cells) == self.width and not row.remark]
        self.rows = ([row for row in full if has_numbers(row)] or full)[-_PROFILED_ROWS:]
        self.filled = median_low([_filled(row) for row in self.rows] or [0])
        self.numeric = [at for at in range(self.width) if _are_numbers(self.column(at))]

    def column(self, at: int, but: Row | None = None) -> list[str]:
        return [row.cells[at].strip() for row in self.rows if row is not but]

    def numeric_cells(self, row: Row) -> list[str]:
        """The row's cells in the columns of numbers."""
        return [row.cells[at].strip() for at in self.numeric if at < len(row.cells)]

    def is_typical(self, row: Row) -> bool:
        is_full = len(row.cells) == self.width and _filled(row) >= self.filled
        return is_full and has_numbers(row) and not any(map(is_word, self.numeric_cells(row)))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _are_numbers(cells: Sequence[str]) -> bool:
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
    return numbers == len(cells) or numbers > sum(map(is_word, cells))


def _is_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(fold(cell))) for cell in row.cells) > len(row.cells)


def find_header(rows: Sequence[Row], header_row: int | None) -> Header:
    """``rows`` are the first of the file, or the first from ``header_row`` on."""
    if header_row is not None and (not rows or rows[0].line != header_row):
        raise InputError(f"line {header_row} is empty", "Give --header-row the line of the column names.")
    if not rows:
        raise InputError("the file is empty", "Give a table with a header and a row for each run.")
    rows = _first_part(rows)
    body = _Body(rows[1:] or rows)
    top = rows[0] if header_row else _names_row(rows, body)
    names = _names(top, body)
    below = [row for row in rows if row.line > top.line and not row.remark]
    levels, notes = _second_level(below, names, body, is_titled=top is not rows[0])
    if levels and (len(levels) > 1 or not names[0]) and _names_row_labels(levels[-1], names, body):
        names = [clean_text(own) or name for own, name in zip(levels[-1].cells, names, strict=False)]
    if levels:
        second = [clean_text(cell) for cell in levels[0].cells] + [""] * len(names)
        names = flat_names(list(zip(names, second, strict=False)))
    return Header(names, [top, *levels], [row for row in rows if row.line < top.line], notes)


def _first_part(rows: Sequence[Row]) -> Sequence[Row]:
    """Of tables that were joined end to end, the first, if it has a few runs to go by."""
    runs = [at for at, row in enumerate(rows) if has_numbers(row)]
    if len(runs) < 4 or runs[0] == 0:
        return rows
    return rows[: next((at for at in range(runs[3], len(rows)) if rows[at].cells == rows[0].cells), None)]


def flat_names(columns: Sequence[tuple[Hashable, ...]]) -> list[str]:
    """One name for each column of several levels: the first level, and the others too where that repeats."""
    counts = Counter(levels[0] for levels in columns)
    kept = (levels if counts[levels[0]] > 1 and levels[0] != "" else levels[:1] for levels in columns)
    return [" ".join(map(str, levels)).strip() for levels in kept]


def _names_row(rows: Sequence[Row], body: _Body) -> Row:
    """Above the first typical run, the row with the most names. Titles have fewer, and units do not count."""
    above = list(takewhile(lambda row: not body.is_typical(row), rows))
    # R leaves out the name of its row labels; an export may end only the rows with a separator.
    fitting = [row for row in above if body.width in (len(row.cells), _filled(row))] or [
        row for row in above if len(row.cells) == body.width - 1
    ]
    fitting = [row for row in fitting if not body.numeric or any(map(is_word, body.numeric_cells(row)))]
    if not fitting:
        raise InputError(
            f"no row above line {rows[min(len(above), len(rows) - 1)].line} names the {body.width} columns",
            "Add a header with one name a column. If there is one, give its line with --header-row.",
        )
    named = [row for row in fitting if row is fitting[0] or not _is_units(row)]
    counts = [len({cell.strip() for cell in row.cells if is_word(cell)}) for row in named]
    best = [row for row, count in zip(named, counts, strict=True) if count == max(counts)]
    best = [row for row in best if not row.remark] or best[-1:]
    if _has_repeats(best[0]):  # it is one of several levels, which are joined from the top
        return next((row for row in named if row.line == best[0].line - 1 and not row.remark), best[0])
    rivals = (row for row in best if row.cells != best[0].cells and not _has_repeats(row))
    if body.numeric and (rival := next(rivals, None)):
        raise InputError(
            f"lines {best[0].line} and {rival.line} both look like the header",
            f"Say which holds the names, with --header-row {best[0].line} or --header-row {rival.line}.",
        )
    return best[0]


def _has_repeats(row: Row) -> bool:
    return len({cell.strip() for cell in row.cells} - {""}) < _filled(row)


def _names(top: Row, body: _Body) -> list[str]:
    names = [clean_text(cell) for cell in top.cells]
    if len(names) == body.width - 1:
        return ["", *names] if any(body.column(-1)) else [*names, ""]
    return names if any(names[body.width :]) else names[: body.width]


def _second_level(
    below: Sequence[Row], names: Sequence[str], body: _Body, *, is_titled: bool
) -> tuple[list[Row], list[str]]:
    """The rows under the names that are no runs, and what the user should know of them."""
    levels, notes = list[Row](), []
    for row in below[:-1]:
        if row.cells == list(names) or len(row.cells) > body.width + 1:
            break
        taken = f"Line {row.line} is taken as part of the header, and not as a run."
        if _describes_columns(row, body):
            notes += [] if _is_units(row) else [taken]
        elif _lacks_row_label(row, names, body) or (
            (levels or (is_titled and not names[0])) and _names_row_labels(row, names, body)
        ):
            notes.append(taken)
        elif not levels and (signs := _signs_of_numbered_level(row, names, body)):
            if signs < 2:
                notes.append(
                    f"Line {row.line} holds only zeros, and is taken as a run. If it is none, remove it."
                )
                break
            notes.append(f"{taken} If it is a run, move it below another.")
        else:
            break
        levels.append(row)
    return levels, notes


def _describes_columns(row: Row, body: _Body) -> bool:
    """Words or units where the runs have numbers. A run that died has gaps there, or says that it failed."""
    cells = body.numeric_cells(row)
    words = [cell for cell in cells if is_word(cell)]
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    if not words:
        is_marked = any(re.fullmatch("-+|none", fold(cell)) for cell in cells)
        return is_marked and not has_numbers(row) and all(_UNIT.fullmatch(fold(cell)) for cell in row.cells)
    if all(word_ending(word) != Ending.UNKNOWN for word in words) or _has_run_label(row, body):
        return False
    return not numbers or (set(numbers) == {"1"} and all(_UNIT.fullmatch(fold(word)) for word in words))


def _has_run_label(row: Row, body: _Body) -> bool:
    """Whether the row starts with a word such as m01, where the runs have m02 and m03."""
    forms = {re.sub(r"\d+", "#", cell.strip()) for cell in (row.cells[0], *body.column(0))}
    return 0 not in body.numeric and len(forms) == 1 and "#" in forms.pop()


def _lacks_row_label(row: Row, names: Sequence[str], body: _Body) -> bool:
    """pandas labels every run in a first column without a name, but not the rows of its header."""
    is_indexed = not names[0] and all(body.column(0, but=row))
    return is_indexed and not row.cells[0].strip()


def _names_row_labels(row: Row, names: Sequence[str], body: _Body) -> bool:
    """Under a header of several levels, pandas gives the names of its row labels a line of their own."""
    labels = list(takewhile(str.strip, row.cells))
    is_alone = 0 < len(labels) == _filled(row) < len(row.cells) == len(names) and all(map(is_word, labels))
    return is_alone and (not names[0] or 0 in body.numeric)


def _signs_of_numbered_level(row: Row, names: Sequence[str], body: _Body) -> int:
    """In how many columns a row of bare zeros is out of place. Columns of one name are numbered 0, 1, 2."""
    seen, signs = Counter[str](), 0
    for at, (name, cell) in enumerate(zip(names, map(str.strip, row.cells[: body.width]), strict=False)):
        others = [other for other in body.column(at, but=row) if not is_missing(other)]
        is_level_name = at == 0 and at in body.numeric and is_word(cell)
        if cell not in ("", str(seen[name])) and not is_level_name:
            return 0
        is_apart = cell == "0" and bool(others) and not any(re.fullmatch(r"0[.,]?0*", o) for o in others)
        if name and seen[name] and cell:
            signs += 2
        elif is_apart and not all(re.fullmatch(r"[-+]?\d+", other) for other in others):
            signs += 1
        seen[name] += 1
    return signs
