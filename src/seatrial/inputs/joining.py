"""A design and its outputs as one table: a row for each run of the design, whose key finds its outputs."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Flags
from seatrial.errors import InputError, listing
from seatrial.tables.bookkeeping import bookkeeping, is_unnamed
from seatrial.tables.cells import is_word, parse_number
from seatrial.tables.reader import find_column, index_as_columns
from seatrial.tables.status import read_statuses
from seatrial.tables.words import fold, spaced_words

Key = tuple[str, ...]

_REPRINTED = 1e-3  # a parameter that is printed again among the outputs may have lost digits
_LEAST_UNFINISHED = 5
_FEW_WORDS = 4
_NUMBER = re.compile(r"[-+]?\d{1,20}(\.\d*)?(e[-+]\d\d?)?")  # a hash such as 12e345 is none


@dataclass(frozen=True)
class Joined:
    table: pd.DataFrame
    keys: Sequence[str]
    outputs: Sequence[str]
    absent: Flags  # the runs that have no row of outputs, or an empty one
    notes: Sequence[str]


def join(design: pd.DataFrame, outputs: pd.DataFrame, on: Sequence[str]) -> Joined:
    """Each of ``on`` names a column of both tables, or one of each as ``DESIGN=OUTPUTS``."""
    design, outputs = _with_index(design, on), _with_index(outputs, on)
    pairs = [_key_columns(design, outputs, text) for text in on] or _ask_for_key(design, outputs)
    ours, theirs, notes = _keys(design, outputs, pairs)
    key_columns = [name for name, _ in pairs if name]
    outputs = outputs.drop(columns=[name for _, name in pairs if name])
    outputs = _as_numbers(outputs, notes)
    if repeated := _repeated(ours):
        remedy = "Give each run one row, or repeat --on for all the columns that tell runs apart."
        raise InputError(f"the design has several rows for the run {repeated}", remedy)
    if _repeated(theirs):
        outputs, theirs = _one_row_a_run(outputs, theirs, notes)
    notes += _strays(ours, theirs)
    rows = {key: row for row, key in enumerate(theirs)}
    found = np.array([rows.get(key, -1) for key in ours])
    outputs = outputs.reset_index(drop=True).reindex(found).set_axis(design.index)
    outputs = _own_columns(design, outputs, notes)
    results = _results(outputs)
    absent = (found < 0) | (~np.isfinite(results).any(axis="columns").to_numpy() & (results.shape[1] > 0))
    notes += _stand_ins(results)
    if absent[-1] and _is_summary(design.drop(columns=key_columns)):
        raise InputError(f"the design's last row, {_shown(ours[-1:])}, sums up the others", "Remove it.")
    if absent.sum() >= _LEAST_UNFINISHED and absent[-absent.sum() :].all():
        notes.append(
            f"Just the last {absent.sum()} runs of the design have no outputs. If they have not been made "
            "yet, take them out of the design: they count as failures."
        )
    return Joined(pd.concat([design, outputs], axis="columns"), key_columns, list(outputs), absent, notes)


def _with_index(table: pd.DataFrame, on: Sequence[str]) -> pd.DataFrame:
    named = {fold(name) for text in on for name in (text, *text.split("="))}
    return (
        index_as_columns(table) if any(fold(name) in named for name in table.index.names if name) else table
    )


def _key_columns(design: pd.DataFrame, outputs: pd.DataFrame, text: str) -> tuple[str, str]:
    """A NetCDF dimension that has no coordinate is given as ""."""
    names = text.split("=", 1) if "=" in text and find_column(design, text) is None else [text, text]
    found = []
    for table, name, which in zip((design, outputs), names, ("design", "outputs"), strict=True):
        alike = [column for column in table if spaced_words(column) == spaced_words(name)]
        column = find_column(table, name.strip()) or (alike[0] if len(alike) == 1 else None)
        if column is None and fold(table.columns.name) != fold(name):
            raise InputError(
                f"--on names {name!r}, which is no column of the {which}",
                f"Those are {listing(table.columns, 12)}. For two names, use --on DESIGN=OUTPUTS.",
            )
        found.append(column or "")
    return found[0], found[1]


def _ask_for_key(design: pd.DataFrame, outputs: pd.DataFrame) -> list[tuple[str, str]]:
    shared = [name for name in design if find_column(outputs, name) and design[name].is_unique]
    remedy = f"The design has {listing(design.columns, 12)}. Name the runs' column with --on."
    raise InputError(
        "nothing says which outputs belong to which run", f"Try --on {shared[0]!r}." if shared else remedy
    )


def _keys(
    design: pd.DataFrame, outputs: pd.DataFrame, pairs: Sequence[tuple[str, str]]
) -> tuple[list[Key], list[Key], list[str]]:
    if not all(name for pair in pairs for name in pair):
        if len(design) != len(outputs):
            raise InputError(
                f"the runs' dimension has no coordinate, and {len(design)} runs meet {len(outputs)} outputs",
                "Add a variable that names each run, and give it to --on.",
            )
        places: list[Key] = [(str(row),) for row in range(len(design))]
        return places, places, ["The runs' dimension has no coordinate, so runs were matched by their order."]
    parts, notes = [], []
    for our_name, their_name in pairs:
        ours, theirs = _spellings(design[our_name], "design"), _spellings(outputs[their_name], "outputs")
        by_number = _numbers_in(ours), _numbers_in(theirs)
        if len(set(by_number[0]) & set(by_number[1])) > len(set(ours) & set(theirs)):
            shared = next(key for key in by_number[0] if key in set(by_number[1]) and key.isdigit())
            alike = ours[by_number[0].index(shared)], theirs[by_number[1].index(shared)]
            notes.append("Runs were matched by the number in their names, as {} is with {}.".format(*alike))
            ours, theirs = by_number
        parts.append((ours, theirs))
    ours_joined, theirs_joined = (list(zip(*side, strict=True)) for side in zip(*parts, strict=True))
    return ours_joined, theirs_joined, notes


def _spellings(cells: pd.Series, which: str) -> list[str]:
    """7, 7.0, "007" and " 7" are one key, as are "Base" and "base"."""
    if (empty := cells.isna().to_numpy()).any():
        raise InputError(
            f"row {empty.argmax() + 1} of the {which} has no {cells.name}", "Name its run, or remove it."
        )
    texts = (fold(cell) for cell in cells.to_numpy())
    return [f"{Decimal(text).normalize():f}" if _NUMBER.fullmatch(text) else text for text in texts]


def _numbers_in(keys: list[str]) -> list[str]:
    """Keys such as ``out/run_007.nc`` as "7", if one number is all in which they differ."""
    pieces = {key: re.split(r"(\d+)", key) for key in keys if re.search(r"\d", key)}
    if len({len(parts) for parts in pieces.values()}) != 1:
        return keys
    varying = [at for at, slot in enumerate(zip(*pieces.values(), strict=True)) if len(set(slot)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0:
        return keys
    return [str(int(pieces[key][varying[0]])) if key in pieces else key for key in keys]


def _shown(keys: Sequence[Key]) -> str:
    return listing((" ".join(key) for key in keys), 4)


def _repeated(keys: Sequence[Key]) -> str:
    again = pd.Series(keys).duplicated().to_numpy()
    return _shown([keys[again.argmax()]]) if again.any() else ""


def _as_numbers(outputs: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Some scripts write a word, such as "failed", in place of each number that a run did not give."""
    numbers, said = {}, set()
    for name, cells in outputs.items():
        if pd.api.types.is_numeric_dtype(cells):
            continue
        words = [cell for cell in cells.dropna().unique() if is_word(str(cell))]
        if len(words) <= _FEW_WORDS and cells.nunique() > 2 * _FEW_WORDS + len(words):
            numbers[name] = cells.map(lambda cell: parse_number(str(cell))).astype(float)
            said |= set(map(str, words))
    if said:
        notes.append(
            f"Among the numbers of {listing(numbers)}, {listing(sorted(said))} was taken as no value."
        )
    return outputs.assign(**numbers)


def _is_summary(design: pd.DataFrame) -> bool:
    """Whether the last row holds the totals or the means of the others, as a spreadsheet may."""
    numbers = design.select_dtypes("number").astype(float).dropna(axis="columns")
    others, last = numbers[:-1], numbers.iloc[-1]
    return last.size > 1 and any(
        np.allclose(last, of, rtol=1e-5, atol=0) for of in (others.sum(), others.mean())
    )


def _one_row_a_run(
    outputs: pd.DataFrame, keys: list[Key], notes: list[str]
) -> tuple[pd.DataFrame, list[Key]]:
    """The rows of a series become each number's mean and extremes, and the last words."""
    codes, distinct = pd.factorize(pd.Series(keys))
    groups, columns = outputs.reset_index(drop=True).groupby(codes), {}
    for name, cells in outputs.items():
        if (groups[name].nunique(dropna=False) == 1).all() or not pd.api.types.is_numeric_dtype(cells):
            columns[name] = groups[name].last()
        else:
            is_whole = groups[name].count() == groups.size()
            columns |= {
                f"{name}_{how}": groups[name].agg(how).where(is_whole) for how in ("mean", "min", "max")
            }
    sizes = groups.size()
    notes.append(
        f"The outputs have up to {sizes.max()} rows a run, counted in output_rows. Numbers that differ "
        "between them are given as NAME_mean, NAME_min and NAME_max, and text as its last."
    )
    if short := int((sizes < sizes.median()).sum()):
        notes.append(
            f"{short} runs have fewer rows than most. "
            f"If they failed, add --failed 'output_rows < {sizes.median():g}'."
        )
    return pd.DataFrame({**columns, "output_rows": sizes}), list(distinct)


def _strays(ours: Sequence[Key], theirs: Sequence[Key]) -> Iterator[str]:
    """Outputs of no run. Beside runs without outputs, they may be the same runs under other keys."""
    known, given = set(ours), set(theirs)
    strays, absent = [key for key in theirs if key not in known], [key for key in ours if key not in given]
    if not strays:
        return
    numbers = [
        {int(key[0]) for key in side if len(key) == 1 and key[0].isdecimal()} for side in (ours, theirs)
    ]
    is_shifted = not numbers[1] <= numbers[0] and any(
        {n + by for n in numbers[1]} <= numbers[0] for by in (-1, 1)
    )
    if absent and (is_shifted or 2 * len(strays) >= len(absent) > 2 or len(strays) == len(theirs)):
        why = "One file may count from 0 and the other from 1. " * is_shifted
        raise InputError(
            f"the outputs name runs that the design lacks ({_shown(strays)}), "
            f"and lack others ({_shown(absent)})",
            f"{why}Give both the same keys; or, if those outputs belong to no run, remove them.",
        )
    yield f"Left out {len(strays)} rows of the outputs that belong to no run of the design: {_shown(strays)}."


def _own_columns(design: pd.DataFrame, outputs: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Without those that repeat the design, and with another name where only the name is the same."""
    shared = {name: twin for name in outputs if (twin := find_column(design, name))}
    copies = [
        name for name, twin in shared.items() if is_unnamed(name) or _agree(design[twin], outputs[name])
    ]
    renamed = {name: f"{name}_output" for name in shared if name not in copies}
    if copies:
        notes.append(f"The outputs repeat {listing(copies)}, which were taken from the design.")
    if renamed:
        notes.append(
            f"Both files have {listing(renamed)}, with other values. The outputs' are called "
            f"{listing(renamed.values())}. If they should agree, choose another --on."
        )
    return outputs.drop(columns=copies).rename(columns=renamed)


def _agree(ours: pd.Series, theirs: pd.Series) -> bool:
    ours, theirs = ours[theirs.notna()], theirs.dropna()
    if pd.api.types.is_numeric_dtype(ours) and pd.api.types.is_numeric_dtype(theirs):
        numbers = [cells.to_numpy(np.float64, na_value=np.nan) for cells in (ours, theirs)]
        return bool(np.allclose(numbers[0], numbers[1], rtol=_REPRINTED, atol=0))
    return list(map(fold, ours)) == list(map(fold, theirs))


def _results(outputs: pd.DataFrame) -> pd.DataFrame:
    """The numbers that runs give, without exit codes and timings; none unless most runs give one."""
    statuses, rows = read_statuses(outputs).columns, outputs.notna().any(axis="columns").sum()
    numbers = outputs.select_dtypes("number").drop(columns=[*statuses, "output_rows"], errors="ignore")
    results = [name for name, cells in numbers.items() if cells.nunique() > 1 and not bookkeeping(cells)]
    usual = [name for name in results if 2 * numbers[name].count() > rows]
    return numbers[results if usual else []].astype(float)


def _stand_ins(results: pd.DataFrame) -> Iterator[str]:
    """Other scripts write one number, such as -999, for all that a run did not give."""
    if results.shape[1] < 2:
        return
    first = results.iloc[:, 0]
    if (alike := results.eq(first, axis="index").all(axis="columns") & (first != 0)).any():
        condition = shlex.quote(f"{first.name} == {first[alike].iloc[0]}")
        yield f"{alike.sum()} runs have one number for all outputs. If they failed, add --failed {condition}."
