"""The kind, range and scale of a parameter, as the bulk of its column shows them."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Floats
from seatrial.errors import InputError
from seatrial.space.parameters import Parameter, Scale
from seatrial.tables.parameters import MAX_CHOICES, as_numbers
from seatrial.tables.words import fold

_MOST_ODD, _MOST_ODD_SHARE = 3, 0.02  # distinct values at either end, whichever allows more
_MANY_LEVELS = 12  # fewer are a grid, whose steps may be as uneven as its maker liked
# A gap sets values apart if it is so many times wider than all the rest: of many levels, and of few.
_ODD_GAP, _ODD_GAP_IN_A_GRID = 1.5, 40
_LEAST_LOG_RATIO = 3  # of the ends; a narrower range looks the same in both scales
_LEAST_RATIO_PAST_ZERO = 30  # only for so wide a range is a log scale worth leaving a zero outside
_CLEARLY_EVENER = 0.8


def infer_parameter(cells: pd.Series) -> Parameter:
    """``cells`` are ``typed``. Odd values, such as -999 or a zero among logarithms, lie outside the range."""
    if pd.api.types.is_bool_dtype(cells) or not pd.api.types.is_numeric_dtype(cells):
        return as_choices(cells)
    numbers = as_numbers(cells)
    values = np.unique(numbers[np.isfinite(numbers)])
    bulk, scale = _bulk_and_scale(values)
    low, high = bulk[[0, -1]].tolist()
    if _are_whole(bulk):
        return Parameter(str(cells.name), "integer", int(low), int(high), scale)
    return Parameter(str(cells.name), "real", low, high, scale)


def as_choices(cells: pd.Series) -> Parameter:
    """Each value is a choice, in no order."""
    values = cells.dropna().unique()
    if len(values) > MAX_CHOICES:
        raise InputError(
            f"column {cells.name!r} has {len(values)} different choices; the limit is {MAX_CHOICES}",
            "Leave it out with --ignore, or take it out of --categorical if it is a quantity.",
        )
    if pd.api.types.is_bool_dtype(cells) or not pd.api.types.is_numeric_dtype(cells):
        return Parameter(str(cells.name), "categorical", choices=tuple(sorted(values.tolist(), key=fold)))
    numbers = np.sort(np.asarray(values, np.float64))
    choices = numbers.astype(np.int64) if _are_whole(numbers) else numbers
    return Parameter(str(cells.name), "categorical", choices=tuple(choices.tolist()))


def _are_whole(values: Floats) -> bool:
    return bool((values == values.round()).all() and np.abs(values).max() < 2**31)


def _bulk_and_scale(values: Floats) -> tuple[Floats, Scale]:
    """Log where the logarithms lie more evenly. The ratio of the ends would mistake [0, 1]."""
    linear, positive = _bulk(values), values[values > 0]
    if len(positive) < 3 or len(values) - len(positive) > min(2, len(positive) // 3):
        return linear, "linear"
    logged = positive[np.isin(np.log(positive), _bulk(np.log(positive)))]
    is_cut = (linear <= 0).any()
    if len(logged) < 3 or logged[-1] < logged[0] * (_LEAST_RATIO_PAST_ZERO if is_cut else _LEAST_LOG_RATIO):
        return linear, "linear"
    # A grid is judged whole. Of many levels, those that either scale finds odd have no say.
    judged = np.intersect1d(linear, logged) if len(values) >= _MANY_LEVELS else logged
    if len(judged) >= 3 and _unevenness(np.log(judged)) < _CLEARLY_EVENER * _unevenness(judged):
        return logged, "log"
    return linear, "linear"


def _unevenness(points: Floats) -> float:
    return float(np.std((points - points[0]) / np.ptp(points) - np.linspace(0, 1, len(points)), mean=0))


def _bulk(values: Floats) -> Floats:
    """The sorted distinct values, without a few at either end that a wide gap sets apart."""
    count = len(values)
    if count >= _MANY_LEVELS:
        most, wide = max(_MOST_ODD, math.floor(_MOST_ODD_SHARE * count)), _ODD_GAP
        widths = [values[-most - 1] - values[most]] * 2
    elif count >= 3:
        most, wide = 1, _ODD_GAP_IN_A_GRID
        widths = [values[-1] - values[1], values[-2] - values[0]]
    else:
        return values
    gaps = np.diff(values)
    below, above = (
        _innermost(ends[:most] > wide * width) for ends, width in zip((gaps, gaps[::-1]), widths, strict=True)
    )
    return values[below : count - above]


def _innermost(is_wide: np.ndarray) -> int:
    """How many values lie beyond the last wide gap, counted from the end."""
    return int(np.flatnonzero(is_wide).max(initial=-1)) + 1
