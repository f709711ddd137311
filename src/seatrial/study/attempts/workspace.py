"""The folder of a command's own runs.

An answer never rests on the runs of an earlier answer, since a build can change in ways that no file of the
study shows: a library, an imported module, the machine. Only an interrupted attempt goes on.
"""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seatrial.errors import InputError
from seatrial.runtime.output import StrPath, replace_file
from seatrial.study.ledger.folder import StudyFolder, is_study_folder, read_variants
from seatrial.study.ledger.journal import Ledger
from seatrial.study.ledger.liveness import locked
from seatrial.study.ledger.provenance import source_state
from seatrial.study.ledger.records import ANSWERS, PENDING
from seatrial.study.ledger.recovery import forgotten_runs
from seatrial.study.spec.file import Study

DEFAULT_FOLDER = ".seatrial"

_OURS = ".attempt"  # marks a folder that may be removed; while it is unfinished, it holds its identity


class Workspace:
    def __init__(self, study: Study, folder: Path) -> None:
        self.folder, self._study = folder, study

    def _attempts(self) -> list[Path]:
        marked = (mark.parent for mark in self.folder.glob(f"*/{_OURS}"))
        return sorted((path for path in marked if path.name.isdecimal()), key=lambda path: int(path.name))

    def begin(self, *identity: Any) -> Path:
        """The unfinished attempt with this identity, or else a new one in place of the earlier ones."""
        text = json.dumps([identity, source_state(self._study.home)], sort_keys=True)
        digest, earlier = hashlib.sha256(text.encode()).hexdigest(), self._attempts()
        if earlier and (earlier[-1] / _OURS).read_text() == digest and _is_intact(earlier[-1]):
            return earlier[-1]
        taken = (int(path.name) for path in self.folder.iterdir() if path.name.isdecimal())
        attempt = self.folder / str(max(taken, default=0) + 1)
        attempt.mkdir()
        replace_file(attempt / _OURS, digest.encode())
        for old in earlier:
            if not has_runs_under_way(old):
                shutil.rmtree(old)
        return attempt

    @contextmanager
    def finishing(self, attempt: Path) -> Iterator[None]:
        """The attempt ends with an answer, or with output that allows none. Missing runs leave it open."""
        try:
            yield
        except InputError:
            if is_answered(attempt):
                replace_file(attempt / _OURS, b"")
            raise
        replace_file(attempt / _OURS, b"")


def _studies(attempt: Path) -> list[StudyFolder]:
    tops = [attempt] if is_study_folder(attempt) else filter(is_study_folder, attempt.iterdir())
    return [study for top in tops for study in read_variants(top).values()]


def has_runs_under_way(attempt: Path) -> bool:
    folders = (attempt, *attempt.glob("*/"), *attempt.glob("*/*/"))
    return any(Ledger(folder).orders() for folder in folders)


def _is_intact(attempt: Path) -> bool:
    """One that a purge has damaged is begun again."""
    try:
        studies = _studies(attempt)
    except InputError:
        return False
    for study in studies:
        begun = [run for run in study.runs if run.status != PENDING]
        if forgotten_runs(Ledger(study.path), len(study.runs), {run.number for run in begun}):
            return False
        if not all(path.exists() for run in begun for path in run.outputs):
            return False
    return bool(studies) or not any(path.is_dir() for path in attempt.iterdir())


def answered_runs(attempt: Path) -> int:
    return sum(study.counts[status] for study in _studies(attempt) for status in ANSWERS)


def is_answered(attempt: Path) -> bool:
    return answered_runs(attempt) == sum(len(study.outcomes) for study in _studies(attempt))


@contextmanager
def open_workspace(study: Study, work: StrPath | None, name: str, *inputs: Path) -> Iterator[Workspace]:
    around = study.home / DEFAULT_FOLDER if work is None else Path(work).absolute()
    folder = around / name
    for path in inputs:
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError("this lies among runs that are about to be replaced", "Move it elsewhere.", path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        cause = f"cannot make a folder for the runs ({error.strerror})"
        raise InputError(cause, "Name another with --work.", around) from None
    with locked(folder):
        yield Workspace(study, folder)
