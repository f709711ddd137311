"""Orders for a Python function."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np

from seatrial.errors import InputError
from seatrial.study.launch.recipe import Recipe
from seatrial.study.spec.file import Study
from seatrial.study.spec.plan import RunPlan

_OFFERED = ("seed", "run", "run_dir")  # to a function that has arguments of these names
_PLAIN = (bool, int, float, str, type(None))


class FunctionRecipe(Recipe):
    def __init__(
        self, study: Study, function: Callable[..., Any], timeout: float | None, scratch: Path
    ) -> None:
        super().__init__(study)
        self._timeout, self._file = timeout, scratch / "function.pickle"
        self._signature = inspect.signature(function)
        self._offered = [name for name in _OFFERED if name in self._signature.parameters]
        if isinstance(function, functools.partial):
            self._offered = [name for name in self._offered if name not in function.keywords]
        try:
            self._file.write_bytes(pickle.dumps(sys.path) + cloudpickle.dumps(function))
        except (pickle.PicklingError, TypeError) as error:
            remedy = "Open files, locks and connections inside the function."
            raise InputError(f"the function cannot be sent to another process ({error})", remedy) from error
        description = repr(_describe(function, {})).encode()
        self.model = {"function": hashlib.sha256(description).hexdigest(), "timeout": timeout}

    def check(self, plans: Sequence[RunPlan]) -> None:
        if (ensemble := self.study.tables.ensemble) and ensemble.file:
            remedy = "Remove it, and perturb inside the function from its argument `seed`."
            raise self.study.error("a function gets no ensemble.file", remedy)
        try:
            self._signature.bind(**self._fields(plans[0], 1, self.values(plans[0], 1, Path()))["call"])
        except TypeError as error:
            remedy = "It is called with one keyword argument for each parameter."
            raise InputError(f"the function does not fit the parameters ({error})", remedy) from None

    def _fields(self, plan: RunPlan, run: int, values: dict[str, Any]) -> dict[str, Any]:
        names = [name for name in (*plan.columns, *self._offered) if name != "study"]
        return {
            "command": [sys.executable, "-P", "-m", "seatrial.study.worker.function", str(self._file)],
            "call": {name: values[name] for name in names},
            "timeout": self._timeout,
        }


def _describe(thing: Any, seen: dict[int, Any]) -> Any:
    """What a function does, in a form that is the same in another session, as a pickle is not.

    It takes in the code, and the plain values, arrays and neighbouring functions that the code names.
    """
    thing = getattr(thing, "py_func", thing)  # Numba's
    if isinstance(thing, _PLAIN):
        return thing
    if id(thing) in seen and not isinstance(thing, tuple):
        return None
    seen[id(thing)] = thing  # kept alive, so that no other object gets its id
    if isinstance(thing, tuple | list):
        return [_describe(item, seen) for item in thing]
    if isinstance(thing, dict):
        return [(str(key), _describe(value, seen)) for key, value in thing.items()]
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_names, _describe(thing.co_consts, seen)]
    if isinstance(thing, functools.partial):
        return _describe((thing.func, thing.args, thing.keywords), seen)
    if inspect.ismethod(thing):
        return _describe((thing.__func__, getattr(thing.__self__, "__dict__", None)), seen)
    if inspect.isfunction(thing):
        named = [thing.__globals__.get(name) for name in _names_in(thing.__code__)]
        for cell in thing.__closure__ or ():
            with suppress(ValueError):  # not filled yet
                named.append(cell.cell_contents)
        own = [v for v in named if not inspect.isfunction(v) or v.__module__ == thing.__module__]
        return _describe((thing.__code__, thing.__defaults__, thing.__kwdefaults__, own), seen)
    if isinstance(thing, np.ndarray | np.generic) and thing.dtype != object:
        return hashlib.sha256(thing.tobytes()).hexdigest()
    if isinstance(thing, Path):
        return str(thing)
    if dataclasses.is_dataclass(thing) and not callable(thing):
        return [_describe(getattr(thing, field.name), seen) for field in dataclasses.fields(thing)]
    if callable(thing) and not inspect.isclass(thing) and inspect.isfunction(type(thing).__call__):
        return _describe(thing.__call__, seen)
    return type(thing).__qualname__


def _names_in(code: CodeType) -> list[str]:
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant)
    )
    return [*code.co_names, *inner]
