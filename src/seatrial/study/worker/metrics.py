"""Named numbers from a run's output."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seatrial.study.worker.logs import find_all
from seatrial.tables import fortran


def read_metrics(folder: Path, metrics: Mapping[str, Mapping[str, Any]]) -> dict[str, float | None]:
    """None stands for a number that is not there, or not finite."""
    found: dict[str, float | None] = {}
    for name, metric in metrics.items():
        try:
            value = _read(folder, metric)
        except OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError:
            value = math.nan
        found[name] = value if math.isfinite(value) else None
    return found


def _read(folder: Path, metric: Mapping[str, Any]) -> float:
    from seatrial.study.worker.reductions import reduce_variable, reduced  # without metrics, no NumPy

    path = folder / metric["file"]
    if not path.exists():
        path = max(folder.glob(metric["file"]))  # of dated files, the latest
    if "variable" in metric:
        return reduce_variable(path, metric["variable"], metric.get("reduce", "mean"))
    values = _from_json(path, metric["key"]) if "key" in metric else _from_text(path, metric["pattern"])
    return reduced(values, metric.get("reduce", "last"))


def _from_text(path: Path, pattern: str) -> list[float]:
    texts = find_all(path, re.compile(pattern.encode(), re.MULTILINE))
    numbers = (text.decode().strip().rstrip(",;") for text in texts)
    return [float(re.sub(fortran.EXPONENT, fortran.WITH_E, number)) for number in numbers]


def _from_json(path: Path, key: str) -> list[float]:
    value = json.loads(path.read_bytes())
    for part in [key] if key in value else key.split("."):
        value = value[int(part)] if isinstance(value, list) else value[part]
    return [float(item) for item in (value if isinstance(value, list) else [value])]
