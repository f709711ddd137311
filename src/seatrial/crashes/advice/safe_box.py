"""The largest box of parameter ranges whose runs fail no more often than a chosen risk."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from seatrial.crashes.advice.box_search import HIGHEST_PRICE, BoxSearch, Kept, in_box, slice_edges
from seatrial.crashes.advice.risk_bound import Evidence, Tally, borne_out
from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.data.features import is_odd
from seatrial.crashes.sensitivity.sobol import leading_axes
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.runtime.processes import process_map
from seatrial.space.parameters import Space

# (risk, least share of the space): half of the space if that is nearly as safe, else a fifth.
_DEFAULT_GOALS = [
    *((risk, 0.5) for risk in (0.01, 0.011, 0.012, 0.013, 0.014, 0.015, 0.0175, 0.02)),
    *((risk, 0.2) for risk in (0.01, 0.02, 0.05, 0.1, 0.2)),
]
_WORTHWHILE = 0.8  # of the whole space's risk: where failures are rare anyway, a box must make them rarer
_RAREST_GOAL = (0.001, 0.0)  # where they are so rare that no other goal does
_POINTS = 20_000  # 400 in a slice
_FEWEST_POINTS = 100  # in a box: fewer cannot vouch for its risk
_FRESH_POINTS = 4096  # for the last word on a box's risk
_MOST_CHECKED = 8  # boxes: each further try is another chance for a lucky sample
_PRICES = 25  # an eighth apart
_WORTH_A_FORK = 0.1  # seconds; the first goal is often the last
_STEEPEST_EDGE = 16  # no face of the box is riskier than this many times the risk asked for


@dataclass(frozen=True)
class SafeBox:
    """Ranges of the parameters within which runs seldom fail.

    Attributes
    ----------
    ranges : dict
        ``low`` and ``high``, or ``choices``, of each parameter that is narrowed.
    risk : float
        The mean predicted probability of failure inside; or, if the runs inside contradict that, their rate.
    risk_bound : float
        A 95% upper bound on the failure rate inside, from runs that the ranges were not fitted to. It is a
        mean over the box, whose corners are riskier. It is 1 if a saved model does not remember its runs.
    risk_limit : float
        The ``risk`` that the search aimed at.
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
    risk_bound: float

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
            low, high = (
                parameter.low if kept[0] else low,
                parameter.high if kept[-1] else high,
            )  # to the last bit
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
        return slice_edges(self.space.parameters[axis])[changes].reshape(-1, 2)

    def contains(self, unit: Floats) -> Flags:
        """Say which runs lie inside. One a little beyond the whole range does, if the box keeps that end.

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
        return in_box(self.space, self.kept, unit)


class _Finder:
    def __init__(
        self, fitted: FittedModel, possible: PossibleRuns, axes: Indices, unit: Floats, fresh: Floats
    ) -> None:
        self.fitted, self.possible, self.space = fitted, possible, possible.space
        self.fresh = fresh
        self.search = BoxSearch(self.space, axes, unit, fitted.predictor.risk(unit))
        history = fitted.history
        # Such an axis is listed even with its whole range, which leaves the odd values out.
        self.with_odd = (
            np.flatnonzero((is_odd(history.unit) & ~np.isnan(history.unit)).any(axis=0)) if history else ()
        )
        self.evidence = Evidence(fitted.predictor, history, axes, self.fresh) if history else None

    def largest(self, limit: float) -> SafeBox | None:
        prices = np.minimum(limit * np.geomspace(_STEEPEST_EDGE, 1, _PRICES), HIGHEST_PRICE)
        boxes = {
            int(inside.sum()): kept
            for kept, inside in self.search.boxes(prices)
            if inside.sum() >= _FEWEST_POINTS and self.search.risk[inside].mean() <= limit
        }
        checked = 0
        for size in sorted(boxes, reverse=True):
            kept = {
                axis: slices
                for axis, slices in boxes[size].items()
                if axis in self.with_odd or not slices.all()
            }
            tallies = self.evidence.tallies(kept) if self.evidence else []
            if borne_out(limit, tallies) > limit:
                continue
            # The search favours boxes whose sample was lucky, so new points have the last word.
            fresh = self.fresh[in_box(self.space, kept, self.fresh)]
            predicted = float(self.fitted.predictor.risk(fresh[:_FRESH_POINTS]).mean())
            if (risk := borne_out(predicted, tallies)) <= limit:
                bound = max(self.evidence.bound(kept, predicted), risk) if self.evidence else 1.0
                return SafeBox(self.space, kept, limit, risk, self.share(kept, len(fresh)), bound)
            if (checked := checked + 1) == _MOST_CHECKED:
                break
        return None

    def share(self, kept: Kept, fresh_points: int) -> float:
        if not self.possible.is_whole_space:
            return fresh_points / len(self.fresh)
        widths = {axis: np.diff(slice_edges(self.space.parameters[axis])) for axis in kept}
        return math.prod(float(widths[axis][slices].sum()) for axis, slices in kept.items())

    def default(self) -> SafeBox | None:
        """The first of the default goals whose box is large enough."""
        worthwhile = _WORTHWHILE * float(self.search.risk.mean())
        goals = [goal for goal in _DEFAULT_GOALS if goal[0] < worthwhile] or [_RAREST_GOAL]
        limits = dict.fromkeys(limit for limit, _ in goals)
        box, largest = None, dict[float, SafeBox | None]()
        with closing(process_map(self.largest, limits, alone_for=_WORTH_A_FORK)) as boxes:
            for limit, share in goals:
                if limit not in largest:
                    largest[limit] = next(boxes)
                box = largest[limit] or box
                if box is not None and box.share >= share:
                    break
        return box


def planned_safe_box(
    fitted: FittedModel, possible: PossibleRuns, totals: Floats, risk: float | None, rng: np.random.Generator
) -> Callable[[], SafeBox | None]:
    """The search, with its random numbers drawn. It narrows the axes with the largest ``totals``."""
    unit, fresh = (possible.sample(_POINTS, rng) for _ in range(2))

    def search() -> SafeBox | None:
        finder = _Finder(fitted, possible, leading_axes(totals), unit, fresh)
        return finder.default() if risk is None else finder.largest(risk)

    return search


def checked_on(box: SafeBox, unit: Floats, failed: Flags, groups: Indices) -> SafeBox:
    """The same ranges, with the risk of these held-out runs where they contradict the stated one."""
    runs = Tally.of(box.contains(unit), failed, groups)
    if not runs.contradict(box.risk):
        return box
    return replace(box, risk=runs.rate, risk_bound=max(box.risk_bound, runs.bound))
