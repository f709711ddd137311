"""The programs that a study's scripts start, and the modules that they import."""

from __future__ import annotations

import ast
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

PROGRAM_SUFFIXES = set(".exe .py .sh .bash .csh .ksh .zsh .pl .jl .r .rb .m .js .jar .ncl .awk".split())  # noqa: SIM905

_STARTS = (b"\x7fELF", b"#!", b"\xcf\xfa\xed\xfe")  # Linux's programs, scripts, and macOS's programs
_LARGEST_SCRIPT = 2**20
_MOST_PROGRAMS = 500
_WORD = re.compile(r"[\w./+-]+")
_RUN_AS_MODULE = re.compile(r"(?<!\S)-m +(\w[\w.]*)")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/dev", "/proc", sys.prefix, sys.base_prefix)


def is_program(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return path.suffix.lower() in PROGRAM_SUFFIXES or file.read(4).startswith(_STARTS)
    return False


def script_text(path: Path) -> str:
    """Empty for a file that is no script."""
    with suppress(OSError):
        if is_program(path) and path.stat().st_size <= _LARGEST_SCRIPT:
            content = path.read_bytes()
            return "" if b"\0" in content else content.decode(errors="replace")
    return ""


def _module_files(module: str, folders: Iterable[Path]) -> Iterator[Path]:
    """Those that importing it would run, if they exist."""
    for folder in folders:
        for part in filter(None, module.split(".")):
            folder /= part
            yield from (folder.with_name(f"{part}.py"), folder / "__init__.py")


def _python_tree(text: str, path: Path) -> ast.AST | None:
    if path.suffix == ".py" or re.match(r"#!.*python", text):
        with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    return None


class ProgramSearch:
    def __init__(self, home: Path, environment: Mapping[str, str]) -> None:
        self._home, self._search_path = home, environment.get("PATH")
        self._libraries = [
            home / part for part in environment.get("PYTHONPATH", "").split(os.pathsep) if part
        ]

    def started_by(self, scripts: Iterable[tuple[str, Path]]) -> list[Path]:
        """Each script is given by its text and its path."""
        queue, programs = list(scripts), list[Path]()
        for text, script in queue:
            for found in (Path(os.path.normpath(path)) for path in self._named_in(text, script)):
                if found not in programs and len(programs) < _MOST_PROGRAMS and self._is_own(found):
                    programs.append(found)
                    queue.append((script_text(found), found))
        return programs

    def _is_own(self, path: Path) -> bool:
        """The system's programs are not rebuilt by users, and may differ from node to node."""
        if not is_program(path):
            return False
        is_system = any(path.is_relative_to(top) and not self._home.is_relative_to(top) for top in _SYSTEM)
        is_sites = path.stat().st_uid == 0 != os.getuid() and not path.is_relative_to(self._home)
        return not (is_system or is_sites)

    def _named_in(self, text: str, script: Path) -> Iterator[Path]:
        folders = [script.parent, self._home]
        if tree := _python_tree(text, script):
            yield from self._imported(tree, script)
            strings = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
            text = " ".join(string for string in strings if isinstance(string, str) and "\n" not in string)
        else:
            text = re.sub(r"(?m)(^|\s)#.*", "", text)
        for module in _RUN_AS_MODULE.findall(text):
            yield from _module_files(f"{module}.__main__", [*folders, *self._libraries])
        for word in dict.fromkeys(_WORD.findall(text)):
            # A path often starts with a variable, so each of its endings is tried from each folder.
            parts = word.split("/")
            tried = (folder / "/".join(parts[start:]) for start in range(len(parts)) for folder in folders)
            if found := next(filter(is_program, tried), None):
                yield found
            elif len(parts) == 1 and not tree and (on_path := shutil.which(word, path=self._search_path)):
                yield Path(on_path).absolute()

    def _imported(self, tree: ast.AST, script: Path) -> Iterator[Path]:
        everywhere = [script.parent, self._home, *self._libraries]
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (file for name in node.names for file in _module_files(name.name, everywhere))
            elif isinstance(node, ast.ImportFrom):
                folders = script.parents[node.level - 1 : node.level] if node.level else everywhere
                for name in node.names:
                    yield from _module_files(f"{node.module or ''}.{name.name}", folders)
