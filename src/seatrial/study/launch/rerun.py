"""Which finished runs ``--rerun`` means."""

from __future__ import annotations

import re
from collections.abc import Sequence

from seatrial.errors import InputError, listing
from seatrial.study.ledger.folder import StudyFolder
from seatrial.study.ledger.records import PENDING, RUNNING, STATUSES, SUCCEEDED

_NUMBERS = re.compile(r"\d+(-\d+)?( *, *\d+(-\d+)?)*")
_GROUPS = {
    "all": set(STATUSES),
    "failed": set(STATUSES) - {SUCCEEDED, RUNNING, PENDING},
    **{status: {status} for status in STATUSES},
}


def chosen_runs(folders: Sequence[StudyFolder], choices: Sequence[str]) -> list[set[int]]:
    """For each folder, the runs that any of the choices names."""
    chosen = [set[int]() for _ in folders]
    for choice in map(str.strip, choices):
        if _NUMBERS.fullmatch(choice):
            found = [_by_number(choice, max(len(folder.outcomes) for folder in folders))] * len(folders)
        elif statuses := _GROUPS.get(choice.lower().replace(" ", "_")):
            found = [{o.run for o in folder.outcomes if o.status in statuses} for folder in folders]
        else:
            found = [_by_words(folder, choice) for folder in folders]
            if not any(found):
                raise _no_such_failure(folders, choice)
        for runs, folder, more in zip(chosen, folders, found, strict=True):
            runs.update(run for run in more if run <= len(folder.outcomes))
    return chosen


def _by_number(choice: str, runs: int) -> set[int]:
    numbers = set[int]()
    for part in choice.split(","):
        ends = [int(end) for end in part.split("-")]
        if not 1 <= ends[0] <= ends[-1] <= runs:
            raise InputError(f"there is no run {part.strip()}", f"The runs are numbered 1 to {runs}.")
        numbers.update(range(ends[0], ends[-1] + 1))
    return numbers


def _by_words(folder: StudyFolder, words: str) -> set[int]:
    """The failures that have these words in their mode or reason."""
    failures = [
        (o.run, mode, o.reason) for o, mode in zip(folder.outcomes, folder.modes, strict=True) if mode
    ]
    pattern = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)", re.IGNORECASE)
    return {run for run, *texts in failures if words and any(map(pattern.search, texts))}


def _no_such_failure(folders: Sequence[StudyFolder], words: str) -> InputError:
    modes = dict.fromkeys(repr(mode) for folder in folders for mode in folder.modes if mode)
    known = f", or words of {listing(modes)}" if modes else ""
    return InputError(
        f"no run has failed with {words!r}", f"Give --rerun numbers such as 3,7-9, a status{known}."
    )
