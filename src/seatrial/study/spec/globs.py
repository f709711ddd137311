"""The files that a glob among a study's ``templates``, ``copy`` or ``link`` stands for."""

from __future__ import annotations

import glob
import os
from functools import cache
from pathlib import Path, PurePath

from seatrial.errors import InputError
from seatrial.study.ledger.folder import is_study_folder
from seatrial.study.spec.file import Study


class Globs:
    """Each is looked up once, so that all runs get the same files."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._outs: set[Path] = set()
        self._found: dict[str, dict[str, str]] = {}

    def forget(self) -> None:
        self._found.clear()

    def leave_out(self, out: Path) -> None:
        if out.resolve() not in self._outs:
            self._outs.add(out.resolve())
            self.forget()

    def is_glob(self, source: str) -> bool:
        return source in self._found or (glob.has_magic(source) and not self._exists(source))

    def matches(self, pattern: str) -> dict[str, str]:
        """Each source, with its path below the folder in which the glob starts."""
        if pattern not in self._found:
            self._found[pattern] = self._look_up(pattern)
        return self._found[pattern]

    def _exists(self, source: str) -> bool:
        return os.path.lexists(self._study.locate(source))

    def _look_up(self, pattern: str) -> dict[str, str]:
        # A folder that exists is meant as it is, whatever brackets its name has.
        start = next(folder for folder in PurePath(pattern).parents if self._exists(str(folder)))
        root, rest = self._study.locate(str(start)), PurePath(pattern).relative_to(start)
        takes_files_only = "**" in rest.parts and rest.name in ("*", "**")
        is_of_a_study = cache(is_study_folder)
        found: dict[PurePath, str] = {}
        for name in sorted(map(PurePath, glob.glob(str(rest), root_dir=root, recursive=True))):  # noqa: PTH207
            is_covered = any(folder in found for folder in name.parents)
            if is_covered or "__pycache__" in name.parts or (takes_files_only and (root / name).is_dir()):
                continue
            folders = (name, *name.parents[:-1])
            if not self._is_ours(root / name) and not any(is_of_a_study(root / f) for f in folders):
                found[name] = str(start / name)
        if not found:
            remedy = "Paths in a study start from its file's folder, and no glob looks among a study's runs."
            raise InputError(f"no file matches {pattern}", remedy, self._study.path)
        return {source: str(name) for name, source in found.items()}

    def _is_ours(self, path: Path) -> bool:
        """The study file, or the output folder with all that lies in it or holds it."""
        path = Path(os.path.realpath(path))
        is_study_file = self._study.path is not None and path == self._study.path.resolve()
        return is_study_file or any(
            path.is_relative_to(out) or out.is_relative_to(path) for out in self._outs
        )
