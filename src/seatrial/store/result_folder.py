"""An ``--out`` folder: one whole result takes the place of another, and nothing else is lost."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from seatrial.errors import InputError
from seatrial.runtime.output import StrPath, refuse_losing_inputs, stage_in, sync
from seatrial.runtime.termination import uninterrupted
from seatrial.store.result_files import RECORD, edited_files, own_files, record_text
from seatrial.store.unrecorded import BASELINE, MODEL, RESULT, bears_our_mark

_OR_OVERWRITE = "Choose another --out, or pass --overwrite to replace it."


def refuse_replacing(path: Path, cause: str, *, overwrite: bool) -> None:
    """For what stands where a file of ours is to go."""
    if path.is_dir():
        raise InputError(
            "this folder stands where a file is to go", "Move it, or choose another --out.", path
        )
    if not overwrite:
        raise InputError(cause, _OR_OVERWRITE, path)


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    overwrite: bool = False
    inputs: Collection[StrPath] = ()  # which stay, whatever is asked
    spares_model: bool = False  # for a result that may rest on the model that it finds here
    has_same_baseline: bool = False  # as the result that is saved, so that none is lost

    def check(self, names: Iterable[StrPath]) -> set[Path]:
        """Refuse unless files of these names can be saved. Gives the earlier result's, which would go."""
        earlier = own_files(self.path)
        taken = {self.path / name for name in names if os.path.lexists(self.path / name)}
        refuse_losing_inputs(earlier | taken, self.inputs)
        for path in sorted(earlier | taken):
            if path.name == BASELINE and not self.has_same_baseline:
                refuse_replacing(path, "this baseline would be lost", overwrite=self.overwrite)
            if path.name == MODEL and self.spares_model:
                refuse_replacing(path, "this analysis and its model would be lost", overwrite=self.overwrite)
        for path in sorted(taken - earlier):
            is_lone_model = (
                path.name == MODEL and bears_our_mark(path) and path not in edited_files(path.parent)
            )
            if not (is_lone_model or (path.name == BASELINE and self.has_same_baseline)):
                cause = "seatrial did not write this file, or it has been edited since"
                refuse_replacing(path, cause, overwrite=self.overwrite)
        return earlier

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A scratch folder whose files become the result, if the block ends without an error."""
        with stage_in(self.path) as stage:
            yield stage
            (stage / RECORD).write_text(record_text(stage.iterdir()), encoding="utf-8")
            names = [path.relative_to(stage) for path in stage.rglob("*") if path.is_file()]
            earlier = self.check(name for name in names if name.name != RECORD)
            if (stage / BASELINE).exists() and (self.path / BASELINE).exists():
                sync(stage / BASELINE)  # a network's disk may tell only now that it is full
            for name in names:
                (self.path / name).parent.mkdir(exist_ok=True)
            with uninterrupted():
                self._swap(stage, names, earlier)

    def _swap(self, stage: Path, names: list[Path], earlier: set[Path]) -> None:
        """``result.json`` leaves first and arrives last, so a folder that has one holds a whole result."""
        costly = {
            self.path / name for name in names if name.name in (BASELINE, MODEL)
        }  # replaced in one step
        for path in sorted(earlier - costly, key=lambda path: path.name != RESULT):
            path.unlink(missing_ok=True)
        for folder in {path.parent for path in earlier} - {(self.path / name).parent for name in names}:
            (folder / RECORD).unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
        for name in sorted(names, key=lambda name: (name.name != RECORD, name == Path(RESULT))):
            (stage / name).replace(self.path / name)
