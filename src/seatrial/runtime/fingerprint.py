"""A digest of a function and of all the code and constants that it uses, in whichever file they stand.

It is taken from the objects in memory, so it reads no file, and describes the code that actually runs.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def fingerprint(function: Any) -> str:
    """Follows names through the function's own package. Of other packages, only the names count."""
    inner = function.func if isinstance(function, partial) else function
    walk = _Walk(inner.__module__.partition(".")[0])
    return hashlib.sha256(b"\0".join(walk.describe(function))).hexdigest()[:32]


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that the code and its inner functions mention."""
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    )
    return [*code.co_names, *inner]


class _Walk:
    def __init__(self, package: str) -> None:
        self.package = package
        self.seen: set[object] = set()

    def is_ours(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] == self.package

    def describe(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, np.ndarray):
            yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
        elif (parts := self.parts(value)) is None:
            yield _ADDRESS.sub("", repr(value)).encode()
        else:
            yield f"{type(value).__name__} of {len(parts)}".encode()
            for part in parts:
                yield from self.describe(part)

    def parts(self, value: Any) -> list[Any] | None:
        """What ``value`` is made of, or None if its ``repr`` says it all."""
        if isinstance(value, tuple | list):
            return list(value)
        if isinstance(value, dict):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, CodeType):
            return [
                value.co_code,
                value.co_exceptiontable,
                value.co_names,
                value.co_varnames,
                value.co_consts,
            ]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, FunctionType | type) and self.is_ours(value.__module__):
            if value in self.seen:
                return [value.__qualname__]
            self.seen.add(value)
            return self.class_parts(value) if isinstance(value, type) else self.function_parts(value)
        if hasattr(value, "__wrapped__"):  # a kernel, an intrinsic, a cached function or a class method
            return [value.__wrapped__, getattr(value, "targetoptions", None)]
        return None

    def class_parts(self, kind: type) -> list[Any]:
        members = [item for item in vars(kind).items() if callable(item[1]) or not item[0].startswith("__")]
        return [kind.__bases__, members]

    def function_parts(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        used = self.named_in(function.__globals__, _names(code))
        return [code, function.__defaults__, function.__kwdefaults__, closure, used]

    def named_in(self, namespace: dict[str, Any], names: list[str]) -> list[Any]:
        """The values of those names, also where they are reached as ``module.name``."""
        values, namespaces = [], [namespace]
        for searched in namespaces:
            for value in (searched[name] for name in names if name in searched):
                values.append(value)
                is_our_module = isinstance(value, ModuleType) and self.is_ours(value.__name__)
                if is_our_module and not any(vars(value) is known for known in namespaces):
                    namespaces.append(vars(value))
        return values
