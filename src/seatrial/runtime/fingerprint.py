"""A digest of a function and of all the code and constants that it uses, in whichever file they stand.

It is taken from the objects in memory, so it reads no file, and describes the code that actually runs.
"""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_PLAIN = {type(None), bool, int, float, complex, str, bytes}


def fingerprint(function: Any) -> str:
    """Follows names through the function's own package. Of other packages, only the names count."""
    inner = function.func if isinstance(function, partial) else function
    return Walk(inner.__module__.partition(".")[0]).digest(function).hex()[:32]


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that the code and its inner functions mention."""
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    )
    return [*code.co_names, *inner]


class Walk:
    """Digests what compiled loops can use. It is on the path of every start, so it knows nothing else."""

    def __init__(self, package: str) -> None:
        self.package = package
        self._known: dict[int, tuple[Any, bytes]] = {}  # with the value, so that no other gets its id

    def is_ours(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] == self.package

    def digest(self, value: Any, depth: int = 0) -> bytes:
        if type(value) in _PLAIN:
            return ascii(hex(value) if type(value) is int else [value]).encode()
        if id(value) not in self._known:
            self._known[id(value)] = value, b"itself, at depth %d" % depth
            self._known[id(value)] = value, self._first_digest(value, depth + 1)
        return self._known[id(value)][1]

    def _first_digest(self, value: Any, depth: int) -> bytes:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            digests = [f"{value.dtype}{value.shape}".encode(), hashlib.sha256(value.tobytes()).digest()]
        elif type(value) in (set, frozenset):
            digests = sorted(self._digest_in_any_order(item, depth) for item in value)
        elif (parts := self.parts(value)) is None:
            digests = [_ADDRESS.sub("", repr(value)).encode()]
        else:
            digests = [self.digest(part, depth) for part in parts]
        return hashlib.sha256(b"\0".join([type(value).__name__.encode(), *digests])).digest()

    def _digest_in_any_order(self, item: Any, depth: int) -> bytes:
        """What refers to itself has a digest that depends on where the walk came in. So that is forgotten."""
        count = len(self._known)
        digest = self.digest(item, depth)
        while len(self._known) > count:
            self._known.popitem()
        return digest

    def parts(self, value: Any) -> list[Any] | None:
        """What ``value`` is made of, or None if its ``repr`` says it all."""
        if isinstance(value, tuple | list):
            return list(value)
        if isinstance(value, dict):
            return [*value, *value.values()]
        if isinstance(value, np.ndarray):
            return [str(value.dtype), value.shape, value.tolist()]
        if isinstance(value, CodeType):
            return self.code_parts(value)
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, FunctionType | type) and self.is_ours(value.__module__):
            return self.class_parts(value) if isinstance(value, type) else self.function_parts(value)
        if hasattr(value, "__wrapped__"):  # a kernel, an intrinsic, a cached function or a class method
            return [value.__wrapped__, getattr(value, "options", None)]
        return None

    def code_parts(self, code: CodeType) -> list[Any]:
        return [code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_consts]

    def class_parts(self, kind: type) -> list[Any]:
        members = [item for item in vars(kind).items() if callable(item[1]) or not item[0].startswith("__")]
        # The function that makes the annotations holds the class's line number and docstring.
        members = [item for item in members if item[0] != "__annotate_func__"]
        return [kind.__name__, kind.__bases__, dict(sorted(members))]

    def function_parts(self, function: FunctionType) -> list[Any]:
        closure = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not filled yet
                closure.append(cell.cell_contents)
        used = self.used_by(function)
        return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used]

    def used_by(self, function: FunctionType) -> list[Any]:
        """The values of the names in its code, also where they are reached as ``module.name``."""
        names = _names(function.__code__)
        values, namespaces = [], [function.__globals__]
        for searched in namespaces:
            for value in (searched[name] for name in names if name in searched):
                values.append(value)
                is_our_module = isinstance(value, ModuleType) and self.is_ours(value.__name__)
                if is_our_module and not any(vars(value) is known for known in namespaces):
                    namespaces.append(vars(value))
        return values
