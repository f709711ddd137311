"""A study whose parameters are given as Python values, or whose file serves a Python function."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from seatrial.errors import InputError
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.study.spec.file import Study, build_study, read_toml
from seatrial.study.spec.schema import listed

DEFAULT_RUNS = 100


def function_study(
    parameters: Mapping[str, Any] | StrPath,
    design: dict[str, Any],
    seed: Rng,
    constraints: str | Sequence[str] = (),
) -> Study:
    """``design`` has the keys of a study file's design; None leaves one as it is."""
    design = {key: _plain(value) for key, value in design.items() if value is not None}
    if not isinstance(parameters, str | os.PathLike):
        tables = {name: _parameter_table(name, given) for name, given in parameters.items()}
        content = {
            "parameters": tables,
            "constraints": listed(_plain(constraints)),
            "design": {"runs": DEFAULT_RUNS} | design,
        }
        return build_study(content, None, seed=seed)
    content = read_toml(parameters)
    content.pop("metrics", None)
    content["constraints"] = listed(content.get("constraints", [])) + listed(_plain(constraints))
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
