"""A result's files, told by their content. A name alone never shows that seatrial wrote a file."""

from __future__ import annotations

import csv
import html
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

RESULT, PAGE, SUMMARY, JUNIT = "result.json", "report.html", "summary.md", "junit.xml"
INDEX, INDEX_PAGE = "index.json", "index.html"
BASELINE, CELLS, MODEL = "baseline.nc", "cells.nc", "model.npz"

NO_ANSWER = "no answer"

# Keys that each kind's result.json has had in every release.
_KEYS = {
    "compare": "verdict p_value bit_for_bit_identical",
    "evv": "verdict tests",
    NO_ANSWER: "verdict seatrial_error",
    "baseline": "path format_version source members variables",
    "calibrate": "false_alarms ordered_split_p_value",
    "power": "alpha permutations trials control_members tests",
    "growth": "levels_off ensembles",
    "pilot": "amplitude ladder cannot_see",
    "crashes": "failures skill sensitivity advice",
    "predict": "has_skill expected_failures predictions",
    "design": "runs parameters design",
    "status": "folder complete counts variants failures",
    "perturb": "source amplitude changed files",
    "demo": "seed growth harmless bug crashes",
}
_PAGE_MARK = rb'<article class="seatrial">'
_MARKS = {
    PAGE: _PAGE_MARK,
    INDEX_PAGE: _PAGE_MARK,
    JUNIT: rb'<testsuite [^>]*name="seatrial"',
    SUMMARY: rb"\A### .*\s+\*\*(PASS|FAIL|NO ANSWER)\b",
    INDEX: rb'\A\{\s*"Page": \{\s*"title": "Summary"',
    CELLS: rb"Tests of single cells",
    MODEL: rb'"format": "seatrial crash model"',
    "predictions.csv": rb"\A.*p_fail,p_fail_std",
    "folds.csv": rb"\Arow,fold\r?\n",
    "next_runs.csv": rb"\A.*,p_fail\r?\n",
    "repaired_runs.csv": rb"\Afrom_row,.*,p_fail\r?\n",
}
_TABLES = ("predictions.csv", "folds.csv", "next_runs.csv", "repaired_runs.csv")
_DEMO_DATA = ("control.nc", "reordered.nc", "bug.nc", "runs.csv")
_HEAD_BYTES = 1 << 20


def bears_our_mark(path: Path, name: str | None = None) -> bool:
    """Whether the file begins as ours of that name do."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.search(_MARKS[name or path.name], file.read(_HEAD_BYTES)) is not None


def _result(folder: Path) -> tuple[str | None, dict[str, Any]]:
    try:
        content = dict(json.loads((folder / RESULT).read_bytes()))
    except OSError, ValueError, TypeError:
        return None, {}
    return next((kind for kind, keys in _KEYS.items() if content.keys() >= set(keys.split())), None), content


def kind_of(folder: Path) -> str | None:
    """The command that made the folder's ``result.json``; "compare" for a check too."""
    return _result(folder)[0]


def _words(text: str) -> set[str]:
    return set(re.findall("[A-Za-z]+", text))


def _has_additions(summary: Path, page: Path) -> bool:
    """The summary has no word that the page of the same document lacks."""
    shown = html.unescape(re.sub("<[^>]*>", " ", page.read_text("utf-8", "replace")))
    return not _words(summary.read_text("utf-8", "replace")) <= _words(f"{shown} and more")


def _is_cell(text: str, value: Any) -> bool:
    try:
        return float(text) == value or text == value
    except ValueError:
        return text.lstrip("'") == ("" if value is None else str(value).lstrip("'"))


def _holds(table: Path, records: Sequence[Mapping[str, Any]]) -> bool:
    if not table.is_file():
        return False
    rows = list(csv.reader(table.read_text("utf-8", "replace").splitlines()))[1:]
    return len(rows) == len(records) and all(
        len(row) == len(record) and all(map(_is_cell, row, record.values(), strict=True))
        for row, record in zip(rows, records, strict=True)
    )


def recognised(folder: Path) -> set[str]:
    """Also what the first release left of the results before the last. A name may be a folder's."""
    kind, content = _result(folder)
    names = {name for name in _MARKS if bears_our_mark(folder / name)} | ({RESULT} if kind else set())
    if kind == "evv" and PAGE not in names:  # its keys are common words
        names.discard(RESULT)
    if not names & {RESULT, PAGE, JUNIT}:  # single files that were copied here
        return set()
    if INDEX_PAGE not in names:  # EVV's own
        names.discard(INDEX)
    if kind != "crashes":
        names.discard(MODEL)
    if MODEL not in names and kind != "predict" and not bears_our_mark(folder / MODEL):
        names.difference_update(_TABLES)
    is_verdict = kind in ("compare", "evv", NO_ANSWER)
    if is_verdict and {SUMMARY, PAGE} <= names and _has_additions(folder / SUMMARY, folder / PAGE):
        names.discard(SUMMARY)
    for key in content.keys() & {"next_runs", "design"} if kind else ():
        names.discard(f"{key}.csv")
        if _holds(folder / f"{key}.csv", content[key]):
            names.add(f"{key}.csv")
    if kind == "baseline":
        names.add(BASELINE)
    if kind == "demo":
        names.update(_DEMO_DATA, (path.name for path in folder.glob("*") if path.name in content))
    return names
