"""How well scores rank failures above successes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats


@dataclass(frozen=True)
class ThresholdCurve:
    """Counts of the runs at or above each distinct score, from the highest score down."""

    thresholds: Floats
    caught: Floats
    false_alarms: Floats

    @classmethod
    def of(cls, failed: Flags, scores: Floats) -> ThresholdCurve:
        values, level = np.unique(scores, return_inverse=True)
        caught, false_alarms = (
            np.bincount(level, kind, len(values))[::-1].cumsum() for kind in (failed, ~failed)
        )
        return cls(values[::-1], caught, false_alarms)

    @property
    def recall(self) -> Floats:
        return self.caught / max(self.caught[-1], 1)

    @property
    def false_alarm_rate(self) -> Floats:
        return self.false_alarms / max(self.false_alarms[-1], 1)

    @property
    def precision(self) -> Floats:
        return self.caught / (self.caught + self.false_alarms)

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision) if self.caught[-1] else np.nan


def mid_ranks(values: Floats) -> Floats:
    """Ranks as shares in (0, 1); tied values share theirs."""
    if np.isnan(values).any():
        return np.full(len(values), np.nan)
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[level] / len(values)


def auc(failed: Flags, scores: Floats) -> float:
    """The chance that a failure scores above a success; NaN unless there are both."""
    if failed.all() or not failed.any():
        return np.nan
    ranks = mid_ranks(scores)
    return float(0.5 + ranks[failed].mean() - ranks[~failed].mean())
