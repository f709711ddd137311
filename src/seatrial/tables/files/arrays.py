"""Python's arrays and dictionaries as a table of runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seatrial.errors import InputError, listing

if TYPE_CHECKING:
    pass


def frame_of(runs: Any, names: Sequence[str] = ()) -> pd.DataFrame:
    """From a dictionary, a list of them, or an array, whose columns take ``names`` or x0, x1 and so on."""
    if isinstance(runs, pd.Series):
        runs = runs.to_dict() if set(names) <= set(runs.index) and names else {runs.name or "x0": runs}
    try:
        if isinstance(runs, Mapping):
            return pd.DataFrame(runs if any(map(np.ndim, runs.values())) else [runs])
        is_records = isinstance(runs, Sequence) and all(isinstance(run, Mapping) for run in runs)
        if is_records or getattr(getattr(runs, "dtype", None), "names", None) or hasattr(runs, "columns"):
            return runs.to_pandas() if hasattr(runs, "to_pandas") else pd.DataFrame(runs)
        array = np.asanyarray(runs, None if isinstance(runs, np.ndarray) else object)
    except ValueError as error:
        raise InputError(f"these runs make no table ({error})", "Give each column one value a run.") from None
    if array.ndim == 1 and not any(map(np.ndim, array)):
        array = array[None, :] if len(names) > 1 else array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"the runs have the shape {array.shape}", "Give a row a run, and a column a parameter."
        )
    numbered = [f"x{column}" for column in range(array.shape[1])]
    if len(names) != len(numbered) and not set(names) <= set(numbered):
        remedy = f"Give one for each of {listing(names, 20)}, in that order."
        raise InputError(f"the array has {len(numbered)} columns", remedy)
    return pd.DataFrame(
        array, columns=list(names) if len(names) == len(numbered) else numbered
    ).infer_objects()
