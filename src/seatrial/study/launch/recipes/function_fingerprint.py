"""A digest of all that a user's function can reach. Unlike a pickle, it is the same in every session."""

from __future__ import annotations

import dis
import importlib.util
import os
import site
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from seatrial.runtime.digests import digest as file_digest
from seatrial.runtime.fingerprint import Walk
from seatrial.study.launch.recipes.object_contents import contents_of
from seatrial.study.worker.function import load_function

_CONTAINERS = (tuple, list, dict, np.ndarray, CodeType, partial, property)
_BY_ANY_NAME = {"getattr", "vars", "__dict__", "attrgetter", "globals", "eval", "exec"}


def describe_function(function: Callable[..., Any], pickled: Path) -> dict[str, str]:
    """Entries for the study's record of its model. What cannot be digested gets one that never matches."""
    walk = _FunctionWalk(function)
    entries = {"function": walk.whole_digest()}
    if walk.reads_modules:
        # The runs import the user's modules anew, and a file may have been edited since this session did.
        command = [sys.executable, "-P", "-m", __name__, str(pickled)]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        with suppress(FileNotFoundError):  # if it does not load, the first run will say why
            entries["function"] += pickled.with_suffix(".digest").read_text()
    return entries | {
        f"function (its {kind} cannot be compared)": os.urandom(8).hex() for kind in walk.opaque
    }


@cache
def _is_users_file(file: str) -> bool:
    libraries = [sysconfig.get_path("stdlib"), *site.getsitepackages(), str(Path(__file__).parents[3])]
    path = Path(file).resolve()
    is_installed = any(path.is_relative_to(Path(folder).resolve()) for folder in libraries)
    return not (is_installed or {"site-packages", "dist-packages"} & set(path.parts))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of its inner functions."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _is_importable(value: FunctionType | type) -> bool:
    found: Any = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


class _FunctionWalk(Walk):
    """Goes through the user's own code. Of installed libraries, only the names count."""

    def __init__(self, function: Callable[..., Any]) -> None:
        inner = function.func if isinstance(function, partial) else function
        super().__init__((getattr(inner, "__module__", None) or "__main__").partition(".")[0])
        self.opaque: set[str] = set()  # the types of what could not be digested
        self.reads_modules = False
        self._function = function
        self._mentioned: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        self._imported: set[str] = set()  # by statements in the code, which may not have run here

    def whole_digest(self) -> str:
        found: dict[str, bytes] = {}
        try:
            found[""] = self.digest(self._function)
            while new := {name: value for name, value in self._in_modules() if name not in found}:
                found |= {name: self.digest(new[name]) for name in sorted(new)}
        except RecursionError:
            self.opaque.add("deeply nested value")
        return self.digest(sorted(found.items())).hex()

    def is_ours(self, module: str | None) -> bool:
        loaded = sys.modules.get(module or "")
        if loaded is None or module == "__main__":
            return True
        places = [file] if (file := getattr(loaded, "__file__", None)) else getattr(loaded, "__path__", ())
        is_ours = any(map(_is_users_file, places)) or (super().is_ours(module) and bool(places))
        self.reads_modules |= is_ours
        return is_ours

    def parts(self, value: Any) -> list[Any] | None:
        if type(value) in _CONTAINERS:
            return super().parts(value)
        if isinstance(value, ModuleType):
            return self._module_parts(value)
        if isinstance(value, FunctionType):
            is_known_by_name = not self._is_our_function(value) and _is_importable(value)
            if is_known_by_name and not self.is_ours(value.__module__):
                return [value.__module__, value.__qualname__]
            return [*self.function_parts(value), vars(value)]
        if isinstance(value, type):
            if self.is_ours(value.__module__) or (value.__module__ == "types" and not _is_importable(value)):
                return [type(value), *self.class_parts(value)]
            return [value.__module__, value.__qualname__]
        try:
            return contents_of(value, self.is_ours)
        except RecursionError:
            raise
        except Exception:  # whatever an object raises when it is asked for its state
            self.opaque.add(type(value).__name__)
            return []

    def code_parts(self, code: CodeType) -> list[Any]:
        """The instructions, which leave out docstrings and line numbers."""
        self._mentioned.update(code.co_names)
        steps = [(step.opname, step.argval) for step in dis.get_instructions(code)]
        self._imported.update(name.partition(".")[0] for kind, name in steps if kind == "IMPORT_NAME")
        kept = [step for step, then in pairwise([*steps, ()]) if then != ("STORE_NAME", "__firstlineno__")]
        return [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], code.co_exceptiontable, kept]

    def used_by(self, function: FunctionType) -> list[Any]:
        if not self._is_our_function(function):
            return []
        namespace, steps = function.__globals__, list(_instructions(function.__code__))
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        if namespace.get("__package__") and any(step.opname == "IMPORT_NAME" for step in steps):
            self._imported.add(namespace["__package__"].partition(".")[0])  # the import may be relative
        if names & {"globals", "eval", "exec"} and namespace.get("__name__") != "__main__":
            names |= {name for name in namespace if not name.startswith("__")}
        return [{name: namespace[name] for name in sorted(names - {"__file__"}) if name in namespace}]

    def _is_our_function(self, function: FunctionType) -> bool:
        """By where its code stands: a library's wrapper takes the name of the function that it wraps."""
        return self.is_ours(function.__globals__.get("__name__"))

    def _module_parts(self, module: ModuleType) -> list[Any]:
        if not self.is_ours(module.__name__):
            return [module.__name__]
        file = getattr(module, "__file__", None)
        if file and file.endswith(".so"):
            return [module.__name__, file_digest(Path(file))]
        self._modules[module.__name__] = module
        return [module.__name__]

    def _in_modules(self) -> Iterator[tuple[str, Any]]:
        """A module may be passed on, so a name counts wherever the code mentions it."""
        is_any = bool(self._mentioned & _BY_ANY_NAME)
        for label, module in self._modules.items():
            for name, value in vars(module).items():
                if not name.startswith("__") and (is_any or name in self._mentioned):
                    yield f"{label}.{name}", value
        for name in self._imported:
            yield f"import {name}", [_code_in(file) for file in sorted(_users_sources(name))]


def _users_sources(package: str) -> list[Path]:
    """Found without importing it."""
    try:
        spec = importlib.util.find_spec(package)
    except ImportError, ValueError:
        return []
    if spec is None:
        return []
    if folders := spec.submodule_search_locations:
        own = map(Path, filter(_is_users_file, folders))
        return [file for folder in own for file in folder.rglob("*") if file.suffix in (".py", ".so")]
    return [Path(spec.origin)] if spec.has_location and spec.origin and _is_users_file(spec.origin) else []


def _code_in(file: Path) -> CodeType | str:
    with suppress(SyntaxError, ValueError):
        if file.suffix == ".py":
            return compile(file.read_bytes(), file, "exec", dont_inherit=True)
    return file_digest(file)


if __name__ == "__main__":
    _pickled = Path(sys.argv[1])
    _pickled.with_suffix(".digest").write_text(_FunctionWalk(load_function(_pickled)).whole_digest())
