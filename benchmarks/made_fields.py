"""Made-up ensembles with known answers, for ``sensitivity``."""

from __future__ import annotations

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

MONTHS = 12
_SIDE = 16  # cells
_TIME = ("time", 30 * (np.arange(MONTHS) + 0.5), {"units": "days since 0001-01-01", "calendar": "360_day"})


def in_months(means: xr.Dataset, control: xr.Dataset, rng: np.random.Generator) -> xr.Dataset:
    """Twelve months whose mean is ``means``, and which say nothing more about a change.

    A month's weather is a control member's anomaly, moved at random over the periodic grid. It is as large
    as it would be if months were independent.
    """
    anomalies = (control.astype(float) - control.astype(float).mean("member")) * MONTHS**0.5
    draws = means.sizes["member"] * MONTHS
    donors = rng.integers(control.sizes["member"], size=draws)
    moves = rng.integers((control.sizes["y"], control.sizes["x"]), size=(draws, 2))
    fields = {}
    for name, mean in means.items():
        moved = [
            np.roll(one, move, (-2, -1))
            for one, move in zip(anomalies[name].values[donors], moves, strict=True)
        ]
        weather = np.reshape(moved, (-1, MONTHS, *mean.shape[1:]))
        months = mean.values[:, None] + weather - weather.mean(axis=1, keepdims=True)
        fields[name] = (("member", "time", *mean.dims[1:]), months)
    return xr.Dataset(fields, {"time": _TIME})


def _weather(members: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """(member, month, y, x) with a standard deviation of 1, correlated over a few cells."""
    smooth = gaussian_filter(
        rng.standard_normal((members, MONTHS, _SIDE, _SIDE)), 1.5, mode="wrap", axes=(2, 3)
    )
    return smooth / smooth.std()


def _monthly(values: NDArray[np.float64]) -> xr.Dataset:
    return xr.Dataset(
        {"t": (("member", "time", "y", "x"), values, {}, {"_FillValue": -999.0})}, {"time": _TIME}
    )


def seasonal(
    members: int, rng: np.random.Generator, *, cycle: float = 5, variability: float = 1
) -> xr.Dataset:
    """``variability`` scales the months about each member's own annual mean, which keeps its spread."""
    weather = _weather(members, rng)
    annual = weather.mean(axis=1, keepdims=True)
    seasons = cycle * np.sin(2 * np.pi * np.arange(MONTHS) / MONTHS)[:, None, None]
    return _monthly(280 + seasons + annual + variability * (weather - annual))


def awkward_pools(members: int, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    """Each is of one distribution, so every rejection is a false alarm."""
    weather = _weather(members, rng)
    kinds = {
        "rare gaps": np.where(rng.random(weather.shape) < 1 / weather[0].size, np.nan, weather),
        "heavy tails": weather / np.sqrt(rng.chisquare(2, weather.shape) / 2),
        "mostly zeros": np.maximum(weather - 2, 0),
    }
    pools = {f"{name}, 12 months": _monthly(values) for name, values in kinds.items()}
    kinds["rare gaps"] = np.where(rng.random(weather.shape) < 0.05 / _SIDE**2, np.nan, weather)
    return pools | {f"{name}, one record": _monthly(v).isel(time=0, drop=True) for name, v in kinds.items()}
