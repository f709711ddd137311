"""The files on which a model's results depend, and their digests as the study first met them."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from seatrial.runtime.digests import digest
from seatrial.study.spec.file import Study
from seatrial.study.spec.input_files import InputFiles
from seatrial.study.spec.programs import ProgramSearch, script_text


class ModelFiles:
    """Each mapping goes from the name that a message would use to the file."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._digests: dict[Path, str] = {}
        self._started: dict[tuple[str, ...], dict[str, Path]] = {}

    def digest(self, path: Path) -> str:
        if path not in self._digests:
            self._digests[path] = digest(path)
        return self._digests[path]

    def named(self, inputs: InputFiles) -> dict[str, Path]:
        """Those that the study file names. Our own Python counts no more than the system's programs do."""
        locate, others = self._study.locate, {*inputs.programs, *inputs.links.values()} - {sys.executable}
        # One that has gone since its digest was taken has changed.
        files = [name for name in others if locate(name) in self._digests or locate(name).is_file()]
        return {source: locate(source) for source in (*inputs.copied_sources(), *files)}

    def started(
        self, inputs: InputFiles, environment: Mapping[str, str], filled: Callable[[str], str]
    ) -> dict[str, Path]:
        """The programs to which a run comes through its scripts, its environment or the PATH."""
        named, home = self.named(inputs), self._study.home
        if (key := tuple(sorted(named))) not in self._started:
            told = [" ".join(inputs.command), *environment.values()]
            scripts = [(text, home / "command") for text in told]
            for source, path in named.items():
                if text := script_text(path):
                    scripts.append((filled(source) if source in inputs.templates.values() else text, path))
            found = set(ProgramSearch(home, {**os.environ, **environment}).started_by(scripts))
            found -= {Path(os.path.normpath(path)) for path in named.values()}
            self._started[key] = {
                os.path.relpath(p, home) if p.is_relative_to(home) else str(p): p for p in found
            }
        return self._started[key]
