"""Which of the files in a folder are read: by the user's choice, and else each model's usual history."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from seatrial.errors import InputError, listing
from seatrial.fields.discovery.file_names import FileName, preference, stream_label
from seatrial.fields.discovery.headers import grouped
from seatrial.fields.discovery.history import are_history
from seatrial.fields.formats.opening import conversion_error, must_be_converted, open_container
from seatrial.fields.selection import Selection
from seatrial.fields.variables.catalog import member_dim, named

Files = list[FileName]


def by_pattern(files: Sequence[FileName]) -> list[Files]:
    """Files whose names differ only by numbers and dates."""
    return grouped(files, lambda file: (len(file.folder), file.pattern))


def _matching(files: Sequence[FileName], text: str, source: str) -> Files:
    # Our questions call part_1 "part1".
    exact = re.escape(text.strip("."))
    spellings = exact, re.sub(r"(?<=[a-zA-Z])(?=\d)", "[-._]", exact)
    word, parted = (re.compile(rf"(?<![a-zA-Z\d]){spelled}(?![a-zA-Z\d])") for spelled in spellings)
    tests = (
        lambda file: word.search(file.path.name),
        lambda file: word.search(file.relative),
        lambda file: fnmatchcase(file.relative, f"*{text}*"),
        lambda file: parted.search(file.relative),
    )
    for test in tests:
        if found := list(filter(test, files)):
            return found
    remedy = f"The streams here are {listing(dict.fromkeys(map(stream_label, by_pattern(files))), 12)}."
    raise InputError(f"no stream matches {text!r}", remedy, source)


def _is_a_run_or_more(files: Files) -> bool:
    return len(files) > 1 or member_dim(open_container(files[0].path), is_alone=True) is not None


def _history(groups: list[Files]) -> list[Files]:
    """Without restarts and meshes, unless those are all that there is many of."""
    history = [files for files in groups if are_history(files)]
    are_all_single = all(len(files) == 1 for files in groups)
    if history and (are_all_single or len(history) > 2 or any(map(_is_a_run_or_more, history))):
        return history
    return history if any(preference(files[0].pattern) for files in history) else groups


def _holding(groups: list[Files], variables: Sequence[str]) -> list[Files]:
    def holds(files: Files) -> bool:
        stored = open_container(files[0].path).variables
        return any(
            named(wanted, stored) or named(wanted.partition("/")[2] or wanted, stored) for wanted in variables
        )

    # A lone file may be a member that lacks them, which is an error.
    many = [files for files in groups if len(files) > 1]
    holding = list(filter(holds, many)) if variables and len(many) > 1 else []
    return [files for files in groups if files in holding or len(files) == 1] if holding else groups


def _usual(groups: list[Files]) -> list[Files]:
    """Of a model that we know, only the stream of time means."""
    ranks = [preference(files[0].pattern) for files in groups]
    best = {rank[0]: min(other for other in ranks if other and other[0] == rank[0]) for rank in ranks if rank}
    return [files for files, rank in zip(groups, ranks, strict=True) if rank in best.values()] or groups


def _readable(files: Sequence[FileName]) -> Files:
    readable = [file for file in files if not must_be_converted(file.path)]
    if not any(file.is_history for file in readable) and len(readable) < len(files):
        raise conversion_error(next(file.path for file in files if file not in readable))
    return readable


def choose_files(files: Sequence[FileName], selection: Selection, source: str) -> list[Files]:
    """Grouped by their pattern."""
    files = _readable(files)
    if selection.stream:
        matches = (_matching(files, text, source) for text in selection.stream_names)
        chosen = {
            file for found in matches for group in _usual(_history(by_pattern(found))) for file in group
        }
        return by_pattern([file for file in files if file in chosen])
    groups = _usual(_holding(_history(by_pattern(files)), selection.variable_names))
    models = {rank[0] for group in groups if (rank := preference(group[0].pattern))}
    if len(models) > 1 and not selection.variables:
        cause = f"there are streams of several models: {listing(map(stream_label, groups))}"
        raise InputError(cause, "Choose with --stream, which may repeat.", source)
    return groups
