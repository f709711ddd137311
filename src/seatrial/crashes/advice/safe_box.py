"""The largest box of parameter ranges whose runs fail no more often than a chosen risk."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.sensitivity.sobol import leading_axes
from seatrial.space.designs import latin_hypercube
from seatrial.space.parameters import Parameter, Space

# (risk, least share of the space): half of the space if that is nearly as safe, else a fifth.
_DEFAULT_GOALS = [
    *((risk, 0.5) for risk in (0.01, 0.011, 0.012, 0.013, 0.014, 0.015, 0.0175, 0.02)),
    *((risk, 0.2) for risk in (0.01, 0.02, 0.05, 0.1, 0.2)),
]
_WORTHWHILE = 0.8  # of the whole space's risk: where failures are rare anyway, a box must make them rarer
_RAREST_GOAL = (0.001, 0.0)  # where they are so rare that no other goal does
_POINTS = 20_000  # 400 in a slice
_FEWEST_POINTS = 100  # in a box: fewer cannot vouch for its risk
_SLICES = 50  # so a limit is placed to 2% of its range
_FRESH_POINTS = 4096  # for the last word on a box's risk
_MOST_CHECKED = 8  # boxes: each further try is another chance for a lucky sample
_PRICES, _MOST_SWEEPS = 25, 6  # of the search: prices an eighth apart, and passes over the axes for each
_HIGHEST_PRICE = 0.5  # no box grows into runs that more likely fail than not
_STEEPEST_EDGE = 16  # no face of the box is riskier than this many times the risk asked for

Kept = dict[int, Flags]  # for each searched axis, which of its slices are in the box


def _edges(parameter: Parameter) -> Floats:
    """Where the unit axis may be cut: anywhere for a real number, else between integers or choices."""
    if parameter.kind == "categorical":
        return np.linspace(0, 1, len(parameter.choices) + 1)
    edges = np.linspace(0, 1, _SLICES + 1)
    if parameter.kind == "integer":
        return np.unique(
            np.append(np.clip(parameter.to_unit(parameter.from_unit(edges) - 0.5), 0, 1), 1).round(12)
        )
    return edges


def _slice_of(parameter: Parameter, column: Floats) -> Indices:
    return np.searchsorted(_edges(parameter)[1:-1], column)


@dataclass(frozen=True)
class SafeBox:
    """Ranges of the parameters within which runs seldom fail.

    Attributes
    ----------
    ranges : dict
        ``low`` and ``high``, or ``choices``, of each parameter that is narrowed.
    risk : float
        The mean predicted probability of failure inside.
    risk_limit : float
        The most that ``risk`` was allowed to be.
    share : float
        The share of the parameter space that the ranges keep.

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> model = seatrial.fit_crashes(runs, failed)
    >>> box = model.safe_ranges(0.05)
    >>> box.risk <= 0.05 and box.share > 0.4
    True
    """

    space: Space = field(repr=False)
    kept: Mapping[int, Flags] = field(repr=False)  # only the axes that are narrowed
    risk_limit: float
    risk: float
    share: float

    @property
    def ranges(self) -> dict[str, dict[str, Any]]:
        """``low`` and ``high``, or ``choices``, of each narrowed parameter in the user's units."""
        ranges: dict[str, dict[str, Any]] = {}
        for axis, kept in self.kept.items():
            parameter = self.space.parameters[axis]
            if parameter.kind == "categorical":
                ranges[parameter.name] = {"choices": [parameter.choices[at] for at in np.flatnonzero(kept)]}
                continue
            inward = np.array([1e-9, -1e-9]) * (parameter.kind == "integer")
            low, high = parameter.from_unit(self.spans(axis)[0] + inward).tolist()
            ranges[parameter.name] = {"low": low, "high": high}
        return ranges

    def spans(self, axis: int) -> Floats:
        """Give the stretches of one unit axis that the box keeps.

        Parameters
        ----------
        axis : int
            The parameter's place in ``space``.

        Returns
        -------
        numpy.ndarray
            A row for each stretch, with its start and its end.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> box = model.safe_ranges(0.05)
        >>> box.spans(0).shape
        (1, 2)
        """
        if axis not in self.kept:
            return np.array([[0.0, 1.0]])
        changes = np.flatnonzero(np.diff(self.kept[axis], prepend=False, append=False))
        return _edges(self.space.parameters[axis])[changes].reshape(-1, 2)

    def contains(self, unit: Floats) -> Flags:
        """Say which runs lie inside. One beyond an end of the whole range does, if the box keeps that end.

        Parameters
        ----------
        unit : numpy.ndarray
            The runs, from ``space.to_unit``.

        Returns
        -------
        numpy.ndarray of bool
            A flag for each run.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> box = model.safe_ranges(0.05)
        >>> box.contains(box.space.to_unit({"dt": [0.1, 0.9], "wind": [0.1, 0.9]})).tolist()
        [True, False]
        """
        inside = np.ones(len(unit), bool)
        for axis, kept in self.kept.items():
            inside &= kept[_slice_of(self.space.parameters[axis], unit[:, axis])] & ~np.isnan(unit[:, axis])
        return inside


def _best_slices(gains: Floats, *, contiguous: bool) -> Flags:
    if not contiguous:
        return (gains > 0) | (gains == gains.max())
    running = np.append(0, gains.cumsum())
    end = int(np.argmax(running[1:] - np.minimum.accumulate(running[:-1]))) + 1
    slices = np.arange(len(gains))
    return (slices >= np.argmin(running[:end])) & (slices < end)


class _Search:
    """Maximises the box's sum of (price - risk), one axis at a time. A higher price buys a larger box."""

    def __init__(self, predictor: Predictor, axes: Indices, rng: np.random.Generator) -> None:
        self.predictor, self.space, self.rng = predictor, predictor.space, rng
        unit = latin_hypercube(_POINTS, len(self.space), rng=rng)
        self.risk = predictor.risk(unit)
        self.widths = {int(axis): np.diff(_edges(self.space.parameters[axis])) for axis in axes}
        self.slices = {axis: _slice_of(self.space.parameters[axis], unit[:, axis]) for axis in self.widths}

    def whole(self) -> Kept:
        return {axis: np.ones(len(widths), bool) for axis, widths in self.widths.items()}

    def inside(self, kept: Kept) -> Flags:
        return np.all([slices[self.slices[axis]] for axis, slices in kept.items()], axis=0)

    def share(self, kept: Kept) -> float:
        return math.prod(float(self.widths[axis][slices].sum()) for axis, slices in kept.items())

    def ascend(self, start: Kept, price: float) -> Kept:
        kept = dict(start)
        outside = {axis: ~kept[axis][slices] for axis, slices in self.slices.items()}
        violations = np.sum(list(outside.values()), axis=0, dtype=np.int8)
        gain = price - self.risk
        for _ in range(_MOST_SWEEPS):
            changed = False
            for axis, slices in self.slices.items():
                violations -= outside[axis]
                # The small bonus keeps a slice that holds no sample point.
                gains: Any = np.bincount(slices, gain * (violations == 0), len(kept[axis])) + 1e-12
                best = _best_slices(gains, contiguous=self.space.parameters[axis].kind != "categorical")
                if (best != kept[axis]).any():
                    changed, kept[axis], outside[axis] = True, best, ~best[slices]
                violations += outside[axis]
            if not changed:
                break
        return kept

    def candidates(self, limit: float) -> list[Kept]:
        """Boxes from the dearest price down, each starting from the last; then up, to escape poor starts."""
        prices = np.minimum(limit * np.geomspace(_STEEPEST_EDGE, 1, _PRICES), _HIGHEST_PRICE)
        boxes, kept = [], self.whole()
        for price in (*prices, *prices[::-1]):
            kept = self.ascend(kept, price)
            inside = self.inside(kept)
            if inside.sum() >= _FEWEST_POINTS and self.risk[inside].mean() <= limit:
                boxes.append(kept)
        distinct = {self.share(kept): kept for kept in boxes}
        return [distinct[share] for share in sorted(distinct, reverse=True)]

    def fresh_risk(self, kept: Kept) -> float:
        """The search favours boxes whose sample was lucky, so new points have the last word."""
        unit = latin_hypercube(_FRESH_POINTS, len(self.space), rng=self.rng)
        for axis, slices in kept.items():
            edges = _edges(self.space.parameters[axis])
            ends = (self.widths[axis] * slices).cumsum()
            along = unit[:, axis] * ends[-1]
            chosen = np.searchsorted(ends, along)
            unit[:, axis] = edges[chosen + 1] - (ends[chosen] - along)
        return float(self.predictor.risk(unit).mean())

    def largest(self, limit: float) -> SafeBox | None:
        for kept in self.candidates(limit)[:_MOST_CHECKED]:
            if (risk := self.fresh_risk(kept)) <= limit:
                narrowed = {axis: slices for axis, slices in kept.items() if not slices.all()}
                return SafeBox(self.space, narrowed, limit, risk, self.share(kept))
        return None


def find_safe_box(
    predictor: Predictor, totals: Floats, risk: float | None, rng: np.random.Generator
) -> SafeBox | None:
    """Narrows the axes with the largest ``totals``.

    Without a ``risk``, the first of the default ones whose box is large enough.
    """
    search = _Search(predictor, leading_axes(totals), rng)
    largest = cache(search.largest)
    if risk is not None:
        return largest(risk)
    worthwhile = _WORTHWHILE * float(search.risk.mean())
    box = None
    for limit, share in [goal for goal in _DEFAULT_GOALS if goal[0] < worthwhile] or [_RAREST_GOAL]:
        box = largest(limit) or box
        if box is not None and box.share >= share:
            break
    return box
