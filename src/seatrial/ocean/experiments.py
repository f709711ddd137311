"""Many runs of the ocean: round-off ensembles, and sweeps of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seatrial.ocean.basin import Array
from seatrial.ocean.history import as_dataset, settings
from seatrial.ocean.model import (
    AVERAGED_RECORDS,
    DEFAULTS,
    RANGES,
    RECORDS,
    BlowUpError,
    Parameters,
    Variant,
    simulate,
)

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def ensemble(
    members: int = 30,
    parameters: Parameters = DEFAULTS,
    *,
    variant: Variant = "reference",
    series: bool = False,
    rng: int | np.random.Generator = 0,
    mapper: MapFunction = map,
) -> xr.Dataset:
    """Runs that differ by round-off: each one's mean over year 3, or with ``series`` all 36 months.

    Give each ensemble of a comparison its own ``rng``.

    Parameters
    ----------
    members : int
        How many runs.
    parameters : Parameters
        The ocean's physics.
    variant : {"reference", "reordered", "bug"}
        The model as it is, with a sum in another order, or with a wrong density.
    series : bool
        Keep every month.
    rng : int or numpy.random.Generator
        The seed of the random numbers.
    mapper : callable
        A ``map``. Runs release the GIL, so a thread pool's spreads them over the cores.

    Returns
    -------
    xarray.Dataset
        The fields, with a dimension ``member``.

    Examples
    --------
    >>> from seatrial import ocean
    >>> ocean.ensemble(2, rng=1).sizes["member"]
    2
    """

    def run(seed: np.random.Generator) -> dict[str, Array]:
        history = simulate(parameters, variant=variant, rng=seed)
        if series:
            return history
        return {name: values[-AVERAGED_RECORDS:].mean(axis=0) for name, values in history.items()}

    runs = list(mapper(run, np.random.default_rng(rng).spawn(members)))
    stacked = {name: np.stack([one[name] for one in runs]) for name in runs[0]}
    return as_dataset(stacked, range(RECORDS) if series else None, settings(parameters, variant))


def member(build: Variant, seed: int) -> xr.Dataset:
    """One run's mean over year 3, as a function for a study of ensembles."""
    return ensemble(1, variant=build, rng=seed).squeeze("member")


def trial(**parameters: float) -> None:
    """One run that may blow up, as a function for a study of parameters."""
    simulate(Parameters(**parameters))


def design(runs: int, *, rng: int | np.random.Generator = 0) -> pd.DataFrame:
    """A Latin hypercube over the parameters' ranges.

    Parameters
    ----------
    runs : int
        How many runs.
    rng : int or numpy.random.Generator
        The seed of the random numbers.

    Returns
    -------
    pandas.DataFrame
        A row for each run, and a column for each of ``RANGES``.

    Examples
    --------
    >>> from seatrial import ocean
    >>> ocean.design(20).shape
    (20, 6)
    """
    import pandas as pd
    from scipy.stats.qmc import LatinHypercube

    shares = LatinHypercube(len(RANGES), rng=rng).random(runs).T
    return pd.DataFrame({name: RANGES[name].at(share) for name, share in zip(RANGES, shares, strict=True)})


def crashed(runs: pd.DataFrame, *, mapper: MapFunction = map) -> NDArray[np.bool_]:
    """Whether each row blows up.

    Parameters
    ----------
    runs : pandas.DataFrame
        A row for each run. Parameters without a column keep their defaults.
    mapper : callable
        A ``map``. Runs release the GIL, so a thread pool's spreads them over the cores.

    Returns
    -------
    numpy.ndarray of bool
        A flag for each run.

    Examples
    --------
    >>> from seatrial import ocean
    >>> import pandas as pd
    >>> ocean.crashed(pd.DataFrame({"depth": [800.0, 3000.0]})).tolist()
    [False, True]
    """

    def blows_up(row: dict[str, float]) -> bool:
        try:
            trial(**row)
        except BlowUpError:
            return True
        return False

    rows = runs[[name for name in RANGES if name in runs]].to_dict("records")
    if len(rows) != len(runs):
        raise ValueError(f"no column is one of the ocean's parameters: {', '.join(RANGES)}")
    return np.fromiter(mapper(blows_up, rows), bool, len(rows))
