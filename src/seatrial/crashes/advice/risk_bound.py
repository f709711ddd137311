"""What the runs themselves say of the failure rate inside a box."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from seatrial.crashes.advice.box_search import HIGHEST_PRICE, BoxSearch, in_box
from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.data.folds import FOLDS
from seatrial.crashes.data.history import History

_CONFIDENCE = 0.95
_CONTRADICTION = 0.15  # lenient: to promise too little costs less than to promise too much
_POINTS = 6000  # for each fold's search
_PRICES = np.geomspace(HIGHEST_PRICE, 0.001, 40)
_COMPARED_RUNS = 2000


@dataclass(frozen=True)
class Tally:
    """The failure rate of some runs. Replicates are one trial together."""

    rate: float = 0.0
    trials: int = 0

    @classmethod
    def of(cls, rows: Flags, failed: Flags, groups: Indices) -> Tally:
        if not rows.any():
            return cls()
        group = np.unique(groups[rows], return_inverse=True)[1]
        rates = np.bincount(group, failed[rows]) / np.bincount(group)
        return cls(float(max(rates.mean(), failed[rows].mean())), len(rates))

    @property
    def bound(self) -> float:
        """Clopper and Pearson's (1934), one-sided."""
        failures = self.rate * self.trials
        return (
            float(betaincinv(failures + 1, self.trials - failures, _CONFIDENCE))
            if failures < self.trials
            else 1.0
        )

    def contradict(self, risk: float) -> bool:
        """Whether so many failures would be unlikely at this risk."""
        failures = self.rate * self.trials
        return self.rate > risk and bool(betainc(failures, self.trials - failures + 1, risk) < _CONTRADICTION)


class Evidence:
    """The training runs, as witnesses for any box.

    A box is fitted to leave the known failures out, so its own runs flatter it. Each fold's runs are
    therefore also counted against the box of the same size that the committee finds without them.
    """

    def __init__(self, predictor: Predictor, history: History, axes: Indices, points: Floats) -> None:
        """``points`` fill the possible space."""
        self.predictor, self.space, self.history, self.points = (
            predictor,
            predictor.space,
            history,
            points[:_POINTS],
        )
        self.boxes_by_size = [
            {
                int(inside.sum()): kept
                for kept, inside in BoxSearch(self.space, axes, self.points, risk).boxes(_PRICES)
            }
            for risk in predictor.risk_and_members(self.points)[1 : 1 + FOLDS]
        ]

    def tallies(self, kept: Mapping[int, Flags]) -> list[Tally]:
        """Of the runs inside, and of those inside the folds' own boxes."""
        history, size = self.history, in_box(self.space, kept, self.points).sum()
        inside = in_box(self.space, kept, history.unit)
        unseen = inside.copy()
        for fold, boxes in enumerate(self.boxes_by_size if kept else ()):
            alike, rows = boxes[min(boxes, key=lambda other: abs(other - size))], history.folds == fold
            cuts = {axis: slices for axis, slices in alike.items() if axis in kept or not slices.all()}
            unseen[rows] = in_box(self.space, cuts, history.unit[rows])
        return [Tally.of(rows, history.failed, history.groups) for rows in (inside, unseen)]

    def bound(self, kept: Mapping[int, Flags], predicted: float) -> float:
        """On the mean risk in a box, for which the committee has ``predicted`` so much."""
        runs = self.history.unit[in_box(self.space, kept, self.history.unit)]
        if not len(runs):
            return 1.0
        # Runs that keep to the safer parts of the box, as screened ones do, understate its mean.
        understated = predicted - self.predictor.risk(runs[:: 1 + len(runs) // _COMPARED_RUNS]).mean()
        return float(min(max(tally.bound for tally in self.tallies(kept)) + max(understated, 0), 1))


def borne_out(risk: float, tallies: Iterable[Tally]) -> float:
    """This risk, unless runs contradict it; then their own rate."""
    return max((tally.rate for tally in tallies if tally.contradict(risk)), default=risk)
