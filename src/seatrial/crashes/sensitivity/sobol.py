"""Sobol indices by sampling, for functions that no low-order polynomial fits."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from seatrial.crashes.arrays import Floats, Indices
from seatrial.space.designs import latin_hypercube

Functions = Callable[[Floats], Floats]  # (point, axis) -> (function, point)
_BLOCKS = 8  # parts of the design, whose scatter gives the sampling error
_ROUGH_POINTS = 512  # enough to rank the axes
_MOST_SEARCHED = 8  # advice on more parameters than this is hard to follow, and its search too thin
_NEGLIGIBLE = 0.01  # of the largest total: moving such a parameter would only exploit the model's noise


@dataclass(frozen=True)
class SobolIndices:
    """Shares of variance. The first axis runs over functions; the second over parameters, then groups."""

    main: Floats
    total: Floats
    interactions: Mapping[tuple[int, ...], Floats]
    main_error: Floats | float = 0.0  # the standard error from sampling
    total_error: Floats | float = 0.0


def _swapped(functions: Functions, design: Floats, sets: Sequence[Sequence[int]]) -> Floats:
    """(function, set, point): values at the design's left half, with each set of axes from its right half."""
    left, right = np.hsplit(design, 2)
    values = []
    for start in range(0, len(sets), 16):
        masks = [np.isin(np.arange(left.shape[1]), axes) for axes in sets[start : start + 16]]
        points = np.concatenate([np.where(mask, right, left) for mask in masks])
        values.append(functions(points).reshape(-1, len(masks), len(left)))
    return np.concatenate(values, axis=1)


def sample_indices(
    functions: Functions,
    design: Floats,
    *,
    groups: Sequence[Sequence[int]] = (),
    interacting: int = 0,
    order: int = 2,
) -> SobolIndices:
    """Pick-freeze estimates: Saltelli's (2010) main indices and Jansen's (1999) totals.

    ``design`` has two columns for each axis, and a multiple of eight rows. Interactions up to ``order`` are
    found among the ``interacting`` axes with the largest totals.
    """
    dimensions = design.shape[1] // 2
    values = _swapped(
        functions, design, [[], range(dimensions), *([axis] for axis in range(dimensions)), *groups]
    )
    centre = values[:, :2].mean(axis=(1, 2), keepdims=True)
    spread = np.maximum(values[:, :2].std(axis=(1, 2), keepdims=True), 1e-12)
    values = (values - centre) / spread
    left, right, change = values[:, :1], values[:, 1:2], values[:, 2:] - values[:, :1]
    main, total = (
        terms.reshape(*terms.shape[:2], _BLOCKS, -1).mean(axis=3) for terms in (right * change, change**2 / 2)
    )

    leading = sorted(np.argsort(-total[0, :dimensions].mean(axis=1))[:interacting].tolist())
    sets = [axes for size in range(2, order + 1) for axes in combinations(leading, size)]
    shares: dict[tuple[int, ...], Floats] = {(axis,): main[:, axis].mean(axis=1) for axis in leading}
    if sets:
        joint = (_swapped(functions, design, sets) - centre) / spread
        for axes, closed in zip(sets, (right * (joint - left)).mean(axis=2).T, strict=True):
            shares[axes] = closed - sum(share for part, share in shares.items() if set(part) < set(axes))
    totals = np.clip(total.mean(axis=2), 0, 1)
    return SobolIndices(
        np.clip(main.mean(axis=2), 0, totals),
        totals,
        {axes: np.clip(shares[axes], 0, totals[:, list(axes)].min(axis=1)) for axes in sets},
        main.std(axis=2, ddof=1) / np.sqrt(_BLOCKS),
        total.std(axis=2, ddof=1) / np.sqrt(_BLOCKS),
    )


def rough_totals(function: Callable[[Floats], Floats], dimensions: int) -> Floats:
    """Total indices that are good enough to tell which axes are worth a search."""
    return sample_indices(function, latin_hypercube(_ROUGH_POINTS, 2 * dimensions)).total[0]


def leading_axes(totals: Floats) -> Indices:
    """The axes that matter most, in order, leaving out those with next to no effect."""
    order = np.argsort(-totals, kind="stable")[:_MOST_SEARCHED]
    return order[totals[order] >= _NEGLIGIBLE * totals.max()]
