"""Space-filling samples of the unit cube, as arrays of (run, dimension)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Rng = int | np.random.Generator | None


def latin_hypercube(runs: int, dimensions: int, *, rng: Rng = 0) -> NDArray[np.float64]:
    """One run in each of ``runs`` equal intervals of every axis (McKay et al. 1979).

    SciPy has this too, but importing ``scipy.stats`` takes longer than starting a study does.
    """
    generator = np.random.default_rng(rng)
    intervals = generator.permuted(np.tile(np.arange(runs), (dimensions, 1)), axis=1).T
    return (intervals + generator.random((runs, dimensions))) / runs


def sobol(runs: int, dimensions: int, *, rng: Rng = 0) -> NDArray[np.float64]:
    """The first points of a scrambled Sobol sequence; with one seed, a longer design extends a shorter."""
    from scipy.stats import qmc

    sequence = qmc.Sobol(dimensions, rng=np.random.default_rng(rng))
    return sequence.random_base2(max(runs - 1, 0).bit_length())[:runs]


def extend_latin_hypercube(points: NDArray[np.float64], more: int, *, rng: Rng = 0) -> NDArray[np.float64]:
    """``more`` points in the intervals that ``points`` leave empty once every axis is cut finer.

    Where the total is a multiple of the old number, old and new together are a Latin hypercube again.
    """
    generator = np.random.default_rng(rng)
    total = len(points) + more
    added = np.empty((more, points.shape[1]))
    for axis, taken in enumerate(points.T):
        empty = np.setdiff1d(np.arange(total), (taken * total).astype(np.intp))
        evenly = ((np.arange(more) + generator.random()) * len(empty) / more).astype(np.intp)
        added[:, axis] = (generator.permutation(empty[evenly]) + generator.random(more)) / total
    return added
