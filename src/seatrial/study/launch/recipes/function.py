"""Orders for a Python function."""

from __future__ import annotations

import functools
import inspect
import pickle
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from seatrial.errors import InputError
from seatrial.study.launch.recipes.recipe import Recipe
from seatrial.study.spec.file import Study
from seatrial.study.spec.plan import RunPlan

_OFFERED = ("seed", "run", "run_dir")  # to a function that has arguments of these names


class FunctionRecipe(Recipe):
    def __init__(
        self,
        study: Study,
        function: Callable[..., Any],
        timeout: float | None,
        scratch: Path,
        *,
        can_resume: bool,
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
        self.model = {"timeout": timeout}
        if can_resume:
            from seatrial.study.launch.recipes.function_fingerprint import describe_function

            self.model |= describe_function(function, self._file)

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
