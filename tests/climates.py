"""Small made-up ensembles with a seasonal cycle."""

import numpy as np
import xarray as xr


def climate(seed, members=15, months=12, cycle=5.0, variability=1.0, shape=(8, 12)):
    """The noise of a month has one standard deviation. ``variability`` leaves the time mean's as it is."""
    noise = np.random.default_rng(seed).normal(size=(members, months, *shape))
    mean = noise.mean(axis=1, keepdims=True)
    season = cycle * np.cos(2 * np.pi * np.arange(months) / 12)[:, None, None]
    time = ("time", 15 + 30.0 * np.arange(months), {"units": "days since 2001-01-01", "calendar": "360_day"})
    return xr.Dataset(
        {"tas": (("member", "time", "lat", "lon"), 280 + season + mean + variability * (noise - mean))},
        {"time": time, "lat": np.linspace(-70, 70, shape[0]), "lon": np.linspace(0, 330, shape[1])},
    )


def of_members(**fields):
    return xr.Dataset({name: (("member", "x", "z")[: v.ndim], v) for name, v in fields.items()})


def answer(result):
    return result.document().answer
