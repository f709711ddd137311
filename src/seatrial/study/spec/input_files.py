"""Which files a run's command means, and which its folder gets.

A command runs in a folder of its own, but whoever writes "./ocean.exe" or "model.py" means the file beside
the study file. Programs are therefore given by their full path. Other files are copied, since the model
may write to them.
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import PurePath

from seatrial.errors import InputError
from seatrial.study.ledger.records import STDERR, STDOUT
from seatrial.study.spec.file import Study
from seatrial.study.spec.globs import Globs
from seatrial.study.spec.programs import PROGRAM_SUFFIXES
from seatrial.study.spec.schema import Files, ModelTable

_TEMPLATE_SUFFIXES = {".j2", ".jinja", ".template", ".tmpl"}


def _without_template_suffix(name: str) -> str:
    return name.removesuffix(suffix) if (suffix := PurePath(name).suffix) in _TEMPLATE_SUFFIXES else name


class InputFiles:
    """One run's command and files. The dictionaries go from a name in its folder to the source."""

    def __init__(self, study: Study, model: ModelTable, fill: Callable[[str], str], globs: Globs) -> None:
        self._study, self._fill, self._globs = study, fill, globs
        ensemble = study.tables.ensemble
        self.outputs = [fill(output) for output in model.outputs]
        self.templates = self._by_name(model.templates)
        self.copies = self._by_name(model.copies)
        self.links = self._by_name(model.links)
        self.perturbed = self._by_name(
            [ensemble.file] if ensemble and ensemble.file else [], may_be_globs=False
        )
        self.matched: dict[str, list[str]] = {}  # the sources, by glob
        self._add_matches(model.templates, self.templates)
        self._add_matches(model.copies, self.copies)
        self._add_matches(model.links, self.links)
        self.programs: list[str] = []
        program, *arguments = map(fill, model.command)
        self.command = [self._find_program(program)]
        for argument in arguments:
            option, equals, value = argument.rpartition("=")
            self.command.append(option + equals + self._find_argument(value))
        self.stdin = model.stdin and self._find_argument(fill(model.stdin))

    def _filled(self, files: Files) -> list[tuple[str | None, str]]:
        """Each source, after the name that a table gives it."""
        if isinstance(files, dict):
            return [(self._fill(name), self._fill(source)) for name, source in files.items()]
        return [(None, str(PurePath(self._fill(source)))) for source in files]

    def _by_name(self, files: Files, *, may_be_globs: bool = True) -> dict[str, str]:
        placed: dict[str, str] = {}
        for name, source in self._filled(files):
            if not (may_be_globs and self._globs.is_glob(source)):
                name = _without_template_suffix(PurePath(source).name) if name is None else name
                if name in placed:
                    raise self._collision(placed[name], source)
                placed[name] = source
        return placed

    def _add_matches(self, files: Files, placed: dict[str, str]) -> None:
        """A file that the study has already put there, in whichever way, stays as it is."""
        taken = self.templates | self.copies | self.links | self.perturbed
        taken = {os.path.normpath(name): source for name, source in taken.items()}
        for folder, pattern in self._filled(files):
            if not self._globs.is_glob(pattern):
                continue
            self.matched[pattern] = list(matches := self._globs.matches(pattern))
            for source, below in matches.items():
                name = below if folder is not None and "**" in pattern else PurePath(below).name
                if folder is None or placed is self.templates:
                    name = _without_template_suffix(name)
                name = os.path.normpath(PurePath(folder or "", name))
                if name not in taken:
                    self._refuse_written(name, pattern)
                    taken[name] = placed[name] = source
                elif self._study.locate(taken[name]) != self._study.locate(source):
                    raise self._collision(taken[name], source)

    def _collision(self, one: str, other: str) -> InputError:
        remedy = 'Place them with a table: { "name or folder" = "source" }.'
        return self._study.error(f"{one} and {other} would have the same name in a run's folder", remedy)

    def _refuse_written(self, name: str, pattern: str) -> None:
        """Through a link a run would overwrite the user's file, and a copy could pass for its output."""
        for written in self._written():
            pairs = zip(name.split("/"), os.path.normpath(written).split("/"), strict=False)
            if all(part == wanted or fnmatch(part, wanted) for part, wanted in pairs):
                cause = f"{pattern} takes in {name}, where the runs write {written}"
                remedy = "Narrow the glob or the outputs. If the model updates that file, name it in copy."
                raise self._study.error(cause, remedy)

    def _placed(self) -> list[str]:
        return [*self.templates, *self.copies, *self.links, *self.perturbed]

    def _is_placed(self, name: str) -> bool:
        return any(PurePath(name).is_relative_to(placed) for placed in self._placed())

    def _written(self) -> list[str]:
        return [*self.outputs, STDOUT, STDERR, *(m.file for m in self._study.tables.metrics.values())]

    def _is_written(self, name: str) -> bool:
        return any(fnmatch(os.path.normpath(name), os.path.normpath(pattern)) for pattern in self._written())

    def _find_program(self, name: str) -> str:
        if self._is_placed(name):
            return name if "/" in name else f"./{name}"
        if "/" not in name and (not self._study.locate(name).is_file() or shutil.which(name)):
            return name
        self.programs.append(name)
        return str(self._study.locate(name))

    def _find_argument(self, name: str) -> str:
        # os.path, since an argument can be any text: too long for a name, say.
        if not name or not os.path.exists(os.path.join(self._study.home, name)):  # noqa: PTH110, PTH118
            return name
        if self._is_placed(name) or self._is_written(name):
            return name
        path = self._study.home / name
        is_program = path.suffix.lower() in PROGRAM_SUFFIXES or (not path.suffix and os.access(path, os.X_OK))
        if is_program and path.is_file():
            self.programs.append(name)
            return str(path)
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
            return name if PurePath(name).is_absolute() else str(path)
        if path.is_file():
            self.copies[name] = name
        return name

    def copied_sources(self) -> list[str]:
        return [*self.templates.values(), *self.copies.values(), *self.perturbed.values()]

    def match_digests(self) -> dict[str, str]:
        return {
            f"the list of files that match {pattern}": hashlib.sha256(ascii(sources).encode()).hexdigest()
            for pattern, sources in self.matched.items()
        }

    def check(self) -> None:
        names = Counter(os.path.normpath(name) for name in self._placed())
        links = {os.path.normpath(name) for name in self.links}
        for name, count in names.items():
            is_taken = (
                count > 1
                or name in (STDOUT, STDERR)
                or not links.isdisjoint(map(str, PurePath(name).parents))
            )
            if is_taken or name.split("/")[0] in ("", ".", ".."):
                remedy = "Give each file a name of its own inside the run's folder."
                raise self._study.error(f"cannot put a file at {name!r}", remedy)
        if linked := [name for name in self.links if name in self.outputs]:
            raise self._study.error(f"the output {linked[0]} is a link to an input", "Use copy for it.")
        for path in map(self._study.locate, [*self.copied_sources(), *self.links.values()]):
            if not path.exists():
                raise InputError("no such file", "Paths in a study start from its file's folder.", path)
