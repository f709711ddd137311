"""The programs that a study's scripts start, which the study file itself does not name."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

PROGRAM_SUFFIXES = set(".exe .py .sh .bash .csh .ksh .zsh .pl .jl .r .rb .m .js .jar .ncl .awk".split())  # noqa: SIM905

_STARTS = (b"\x7fELF", b"#!", b"\xcf\xfa\xed\xfe")  # Linux's programs, scripts, and macOS's programs
_LARGEST_SCRIPT = 2**20
_MOST_PROGRAMS = 200
_PATH = re.compile(r"[\w./+-]+")
_IMPORT = re.compile(r"^\s*(?:from|import)\s+(\w[\w.]*)", re.MULTILINE)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/dev", "/proc", sys.prefix, sys.base_prefix)


def _is_program(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return path.suffix.lower() in PROGRAM_SUFFIXES or file.read(4).startswith(_STARTS)
    return False


def _is_own(path: Path, home: Path) -> bool:
    """One that the user may rebuild. The system's programs may differ from node to node."""
    is_system = any(path.is_relative_to(top) and not home.is_relative_to(top) for top in _SYSTEM)
    return not is_system and path.stat().st_uid == os.getuid()


def on_the_path(names: Iterable[str], home: Path, search_path: str | None) -> list[Path]:
    found = (shutil.which(name, path=search_path) for name in names if "/" not in name)
    return [Path(path).absolute() for path in found if path and _is_own(Path(path), home)]


def script_text(path: Path) -> str:
    """Empty for a file that is no script."""
    with suppress(OSError):
        if _is_program(path) and path.stat().st_size <= _LARGEST_SCRIPT:
            content = path.read_bytes()
            return "" if b"\0" in content else content.decode(errors="replace")
    return ""


def _named_in(text: str, folders: list[Path]) -> Iterator[Path]:
    """A path often starts with a variable, so each of its endings is tried from each folder."""
    code = re.sub(r"(?m)(^|\s)#.*", "", text)
    modules = [module.replace(".", "/") + ".py" for module in _IMPORT.findall(code)]
    for word in dict.fromkeys([*_PATH.findall(code), *modules]):
        parts = word.split("/")
        tried = (folder / "/".join(parts[start:]) for start in range(len(parts)) for folder in folders)
        if found := next(filter(_is_program, tried), None):
            yield Path(os.path.normpath(found))


def started_by(scripts: Iterable[tuple[str, Path]], home: Path) -> list[Path]:
    """The user's programs and Python modules that scripts name, each given by its text and its folder."""
    queue, programs = list(scripts), list[Path]()
    for text, folder in queue:
        for found in _named_in(text, [folder, home]):
            if found not in programs and len(programs) < _MOST_PROGRAMS and _is_own(found, home):
                programs.append(found)
                queue.append((script_text(found), found.parent))
    return programs
