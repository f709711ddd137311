"""From positions in the unit cube to the features that learners see."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.space.parameters import Space

_FARTHEST = 1  # in ranges: far outside the trained one, no learner knows better than at this distance
_FEW_CHOICES, _MANY_RUNS_A_CHOICE = 6, 2000


def is_odd(positions: Floats) -> Flags:
    """Empty cells, and values such as -999, which no range holds."""
    return ~(np.abs(positions - 0.5) <= 0.5 + _FARTHEST)


def snapped(space: Space, unit: Floats) -> Floats:
    """Integers and choices moved to the middle of their intervals, where real runs lie."""
    points = unit.copy()
    for parameter, column in zip(space, points.T, strict=True):
        if parameter.kind == "real":
            continue
        inside = (column >= 0) & (column <= 1)
        if parameter.kind == "integer":
            column[inside] = parameter.to_unit(parameter.from_unit(column[inside]))
        else:
            count = len(parameter.choices)
            column[inside] = (np.minimum(np.floor(column[inside] * count), count - 1) + 0.5) / count
    return points


def _raw_features(space: Space, unit: Floats, *, flags: bool) -> Floats:
    points = np.clip(snapped(space, unit), -_FARTHEST, 1 + _FARTHEST)
    if all(parameter.kind != "categorical" for parameter in space):
        return points
    columns = []
    for parameter, column in zip(space, points.T, strict=True):
        if parameter.kind != "categorical":
            columns.append(column)
            continue
        count = len(parameter.choices)
        if not flags:
            columns.append(np.floor(column * count) / max(count - 1, 1))
            continue
        for choice in range(count == 2, count):
            columns.append(np.where(np.isnan(column), np.nan, np.floor(column * count) == choice))
    return np.column_stack(columns)


@dataclass(frozen=True)
class FeatureMap:
    """A number stays one feature in [0, 1], and a choice becomes flags. A missing value takes the mean.

    In a very large table, a few numbered choices stay one feature too. There the trees part them unaided, in
    half the time, and can use what order the numbers have.
    """

    space: Space
    means: Floats

    @classmethod
    def fit(cls, space: Space, unit: Floats) -> FeatureMap:
        flags = any(
            len(p.choices) > min(_FEW_CHOICES, len(unit) / _MANY_RUNS_A_CHOICE) or str in map(type, p.choices)
            for p in space
        )
        return cls(space, np.nanmean(_raw_features(space, unit, flags=flags), axis=0))

    def features(self, unit: Floats) -> Floats:
        raw = _raw_features(self.space, unit, flags=len(self.means) > len(self.space))
        return np.where(np.isnan(raw), self.means, raw)
