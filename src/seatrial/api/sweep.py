"""A study whose model is a Python function."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.api.status import StudyStatus
from seatrial.errors import InputError
from seatrial.runtime.output import StrPath
from seatrial.study.launch.controller import conduct
from seatrial.study.launch.function_recipe import FunctionRecipe
from seatrial.study.launch.open_folder import RunOptions
from seatrial.study.ledger.folder import read_variants
from seatrial.study.ledger.records import ANSWERS, CRASHED
from seatrial.study.spec.file import Study, build_study, read_toml, with_run_settings
from seatrial.study.spec.seeds import as_seed

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_RUNS = 100


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(StudyStatus):
    @property
    def _answered(self) -> pd.DataFrame:
        return self.table[self.table["status"].isin(ANSWERS)]

    @property
    def parameters(self) -> pd.DataFrame:
        """The varied parameters of the runs that succeeded or crashed, as ``fit_crashes`` takes them."""
        return self._answered[next(iter(self.variants.values())).space.names]

    @property
    def failed(self) -> pd.Series:
        """Which rows of ``parameters`` crashed."""
        return self._answered["status"] == CRASHED


def sweep(
    function: Callable[..., Any],
    parameters: Mapping[str, Any] | StrPath,
    *,
    runs: int | None = None,
    method: str | None = None,
    out: StrPath | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    keep_results: bool = False,
    rng: int | np.random.Generator | None = None,
) -> Sweep:
    """Call ``function`` with keyword arguments from a design, on all cores.

    ``parameters`` is a study file, or gives each name a ``(low, high)`` tuple, a ``range`` of integers, a
    list of choices, a constant, or a dictionary as in a study file. A function with an argument ``seed``,
    ``run`` or ``run_dir`` gets that too.

    A run crashes if it raises, returns NaN or Inf, dies, or outlasts ``timeout`` seconds. A number, or a
    dictionary of numbers, that it returns goes into the table; an xarray object becomes the run's output.
    With ``out``, the runs are kept in a study folder, and a second call resumes.
    """
    if timeout is not None and not timeout > 0:
        raise InputError(f"the timeout is {timeout}", "Give seconds, or None.")
    study = _study(parameters, {"runs": runs, "method": method}, None if rng is None else as_seed(rng))
    study = with_run_settings(study, scheduler="local", jobs=jobs)
    timeout = timeout or (study.tables.model.timeout if study.tables.model else None)
    with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
        folder = Path(scratch, "sweep") if out is None else Path(out)
        options = RunOptions(keep_going=keep_going, keep_results=keep_results)
        conduct(FunctionRecipe(study, function, timeout, Path(scratch)), folder, options)
        result = Sweep(folder, read_variants(folder))
        result.table  # noqa: B018 (read now, while the folder exists)
    return result


def _study(parameters: Mapping[str, Any] | StrPath, design: dict[str, Any], seed: int | None) -> Study:
    design = {key: _plain(value) for key, value in design.items() if value is not None}
    if not isinstance(parameters, str | os.PathLike):
        tables = {name: _parameter_table(name, given) for name, given in parameters.items()}
        return build_study({"parameters": tables, "design": {"runs": DEFAULT_RUNS} | design}, None, seed=seed)
    content = read_toml(parameters)
    content.pop("metrics", None)
    if design or not {"design", "ensemble"} & set(content):
        own = content.get("design", {"runs": DEFAULT_RUNS})
        if "ensemble" in content or not isinstance(own, dict):
            raise InputError(
                "runs and method apply to a study with one design", "Leave them out.", parameters
            )
        content["design"] = own | design
    return build_study(content, Path(parameters), seed=seed)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _parameter_table(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {key: _plain(value) for key, value in given.items()}
    if isinstance(given, range) and given.step == 1 and len(given) > 1:
        return {"type": "integer", "low": given[0], "high": given[-1]}
    if isinstance(given, tuple):
        if len(given) != 2:
            raise InputError(f"{name} is a tuple of {len(given)}", "Give (low, high), or a list of choices.")
        return dict(zip(("low", "high"), _plain(given), strict=True))
    if isinstance(given, list | range | np.ndarray):
        return {"choices": _plain(list(given))}
    return {"default": _plain(given)}
