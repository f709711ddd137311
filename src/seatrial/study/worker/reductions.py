"""Many numbers to one, as a metric's ``reduce`` names it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_REDUCTIONS: dict[str, Callable[[Any], Any]] = {
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "absmax": lambda values: np.abs(values).max(),
    "min": np.min,
    "max": np.max,
    "sum": np.sum,
    "mean": np.mean,
}


def reduced(values: ArrayLike, reduce: str) -> float:
    return float(_REDUCTIONS[reduce](values)) if np.size(values) else np.nan


def reduce_variable(path: Path, name: str, reduce: str) -> float:
    """Over the cells that hold data, unweighted. NaN if there are none, or if one has blown up."""
    from seatrial.fields.formats.opening import open_container
    from seatrial.fields.health import stored_tiles

    container = open_container(path)
    variable = container.variables[name]
    by_part = "sum" if reduce == "mean" else reduce
    parts, cells = [], 0
    for values in map(variable.encoding.decode, stored_tiles(container, variable)):
        data = values[~np.isnan(values)]
        if np.isinf(data).any():
            return np.nan
        if data.size:
            parts.append(reduced(data, by_part))
            cells += data.size
    return reduced(parts, by_part) / (max(cells, 1) if reduce == "mean" else 1)
