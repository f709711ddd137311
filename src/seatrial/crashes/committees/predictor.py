"""What the rest of the analysis needs of a committee, whichever method trained it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.data.features import FeatureMap
from seatrial.runtime.cores import thread_map
from seatrial.space.parameters import Space

_BLOCK = 1024  # points at a time: few enough for the cache, and enough to spend little time under the GIL
LEAST_SPREAD = 1e-12  # keeps the ratio finite where all members agree


class Committee(Protocol):
    def mean(self, x: Floats) -> Floats:
        """The probability of failure."""

    def mean_and_members(self, x: Floats) -> Floats:
        """The mean, and under it a row for each member. A member has seen four fifths of the runs."""

    def member(self, index: int, x: Floats) -> Floats:
        """One member's probability of failure. The first ones have each missed the fold of their number."""


@dataclass(frozen=True)
class Votes:
    """The committee's probability of failure for some runs, and its members' spread around that."""

    mean: Floats
    std: Floats

    @classmethod
    def of(cls, mean_and_members: Floats) -> Votes:
        mean = mean_and_members[0]
        return cls(mean, np.sqrt(((mean_and_members[1:] - mean) ** 2).mean(axis=0)))

    @property
    def signal_to_noise(self) -> Floats:
        return self.mean / np.maximum(self.std, LEAST_SPREAD)

    def take(self, rows: Flags | Indices) -> Votes:
        return Votes(self.mean[rows], self.std[rows])


@dataclass(frozen=True)
class Sample:
    """Runs to learn from. Rows with one number in ``settings`` are replicates, and share a fold."""

    x: Floats
    failed: Flags
    settings: Indices

    def take(self, rows: Flags | Indices) -> Sample:
        return Sample(self.x[rows], self.failed[rows], self.settings[rows])


@dataclass(frozen=True)
class Training:
    committee: Committee
    unseen: Votes  # for each training run, from members that did not train on it
    summary: Mapping[str, Any]
    folds: Indices  # each run's fold; of the first split, where there are several


@dataclass(frozen=True)
class Predictor:
    """A committee as a function on the unit cube."""

    feature_map: FeatureMap
    committee: Committee

    @property
    def space(self) -> Space:
        return self.feature_map.space

    def risk(self, unit: Floats) -> Floats:
        return self._blockwise(self.committee.mean, unit)

    def risk_and_members(self, unit: Floats) -> Floats:
        return self._blockwise(self.committee.mean_and_members, unit)

    def member_risk(self, index: int, unit: Floats) -> Floats:
        return self._blockwise(partial(self.committee.member, index), unit)

    def votes(self, unit: Floats) -> Votes:
        def summary(x: Floats) -> Floats:
            votes = Votes.of(self.committee.mean_and_members(x))
            return np.stack([votes.mean, votes.std])

        return Votes(*self._blockwise(summary, unit))

    def _blockwise(self, function: Callable[[Floats], Floats], unit: Floats) -> Floats:
        def task(start: int) -> Floats:
            return function(self.feature_map.features(unit[start : start + _BLOCK]))

        if not len(unit):
            return function(self.feature_map.means[None])[..., :0]
        if len(unit) <= _BLOCK:
            return task(0)
        return np.hstack(list(thread_map(task, range(0, len(unit), _BLOCK))))
