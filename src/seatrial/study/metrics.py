"""Named numbers from a run's output."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from seatrial.study.judge import mapped

_REDUCTIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "last": lambda values: values[-1],
    "first": lambda values: values[0],
    "mean": lambda values: math.fsum(values) / len(values),
    "sum": math.fsum,
    "min": min,
    "max": max,
    "absmax": lambda values: max(map(abs, values)),
}
_TILE = 2**21
# Fortran writes 1.5D+03, and drops the letter from an exponent of three digits.
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])(?:[dD]|(?=[-+]\d{3}$))")


def read_metrics(folder: Path, metrics: Mapping[str, Mapping[str, Any]]) -> dict[str, float | None]:
    """None stands for a number that is not there, or not finite."""
    found: dict[str, float | None] = {}
    for name, metric in metrics.items():
        try:
            value = _read(folder, metric)
        except (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError):
            value = math.nan
        found[name] = value if math.isfinite(value) else None
    return found


def _read(folder: Path, metric: Mapping[str, Any]) -> float:
    path = folder / metric["file"]
    if not path.exists():
        path = max(folder.glob(metric["file"]))  # of dated files, the latest
    if "variable" in metric:
        return _from_netcdf(path, metric["variable"], metric.get("reduce", "mean"))
    values = _from_json(path, metric["key"]) if "key" in metric else _from_text(path, metric["pattern"])
    reduce = metric.get("reduce", "last")
    if not values or (reduce not in ("first", "last") and any(map(math.isnan, values))):
        return math.nan
    return _REDUCTIONS[reduce](values)


def _from_text(path: Path, pattern: str) -> list[float]:
    with mapped(path) as content:
        texts = re.findall(pattern.encode(), content, re.MULTILINE)
    return [float(_FORTRAN_EXPONENT.sub("e", text.decode().strip().rstrip(",;"))) for text in texts]


def _from_json(path: Path, key: str) -> list[float]:
    value = json.loads(path.read_bytes())
    for part in [key] if key in value else key.split("."):
        value = value[int(part)] if isinstance(value, list) else value[part]
    return [float(item) for item in (value if isinstance(value, list) else [value])]


def _from_netcdf(path: Path, name: str, reduce: str) -> float:
    """Over the cells that hold data, unweighted. A series of single numbers also has a first and a last."""
    import numpy as np

    from seatrial.fields.boxes import tile_shape, tiles, whole
    from seatrial.fields.formats.opening import open_container

    container = open_container(path)
    variable = container.variables[name]
    of_tile = {"first": lambda v: v[0], "last": lambda v: v[-1], "absmax": lambda v: abs(v).max()}
    of_tile |= {"min": np.min, "max": np.max, "sum": np.sum, "mean": np.sum}
    parts, cells = [], 0
    tile = tile_shape(variable.shape, variable.chunks or (1,) * len(variable.shape), _TILE)
    for box in tiles(whole(variable.shape), tile):
        values = variable.encoding.decode(np.atleast_1d(container.read(name, box)))
        values = values[~np.isnan(values)]
        if np.isinf(values).any():
            return math.nan
        if values.size:
            parts.append(float(of_tile[reduce](values)))
            cells += values.size
    if not parts:
        return math.nan
    return math.fsum(parts) / cells if reduce == "mean" else _REDUCTIONS[reduce](parts)
