"""From each field's statistics to one exact p-value, and adjusted ones that name the fields.

Every step treats all labellings alike, so the true one's final rank is uniform when nothing changed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.statistics import OF_SPREAD, Statistics

# How far a fitted tail may lift a labelling above its rank, lest a lumpy statistic take all the top places.
_MOST_LIFT = 1.5
# Past this score the plainest statistic is named as the evidence, not the highest.
_BEYOND_DOUBT = 20
# Most bugs move a mean, so a statistic of spread gets a quarter of the share of alpha.
_SPREAD_HANDICAP = math.log(4)
# A tail is fitted to the top twentieth of the labellings, and replaces the ranks in the top fiftieth, where
# they are coarsest. Few labellings still need a few places for each.
_FITTED_ONE_IN, _FEWEST_FITTED = 20, 6
_REPLACED_ONE_IN, _FEWEST_REPLACED = 50, 3
# A real change puts the true labelling, and perhaps a near twin, at the top; they must not widen the fit.
_UNFITTED_LEADERS = 2
# Of the value where the fit starts. A tail of equal values would otherwise have no width.
_LEAST_SCALE = 0.01
# The first place's lead over the second averages one scale, and ranks alone put it log 2 ahead. Taking off
# about the difference keeps an ordinary lead worth what its rank is, as it is for a tied statistic.
_ORDINARY_LEAD = 0.4
# Values closer than this differ by their rounding alone: statistics are float32, and scores float64.
_SAME_STATISTIC = np.float32(1 + 1e-6)
_SAME_SCORE = 1e-9
_NORMAL_80 = 0.8416  # the normal deviate of 80% power
_LARGEST_EXPONENT = 30  # a shift beyond this is out of reach anyway, and exp would overflow


@lru_cache(maxsize=16)
def _place_scores(labellings: int) -> Floats:
    return -np.log(np.arange(1, labellings + 1))


@lru_cache(maxsize=16)
def _expected_excess(depth: int, skipped: int) -> np.float64:
    """Of the places from ``skipped`` to ``depth`` over the next, summed, in an exponential of scale one."""
    return (1 / np.arange(depth, skipped, -1)).cumsum().sum()


@dataclass(frozen=True)
class _Tails:
    """Statistics, one a row, with an exponential fitted to each one's upper tail."""

    falling: NDArray[np.float32]
    anchor: int  # the fit takes over above this place
    scale: Floats
    gaps: int  # that the scale is taken from

    @classmethod
    def fit(cls, falling: NDArray[np.float32]) -> _Tails:
        labellings = falling.shape[1]
        depth = min(max(labellings // _FITTED_ONE_IN, _FEWEST_FITTED), labellings - 1)
        skipped = min(_UNFITTED_LEADERS, depth - 1)
        start = falling[:, depth, None]
        excess = (falling[:, skipped:depth] - start).sum(axis=1, keepdims=True)
        scale = excess / _expected_excess(depth, skipped) + _LEAST_SCALE * start + _SAME_SCORE
        anchor = min(max(labellings // _REPLACED_ONE_IN, _FEWEST_REPLACED), labellings - 1)
        return cls(falling, anchor, scale, depth - skipped)

    def scores(self) -> Floats:
        """-log(rank) for each sorted value, continued past the first rank by how far ahead it is.

        Ranks alone tie: with many statistics, nearly every labelling is first in one of them.
        """
        falling, anchor = self.falling, self.anchor
        scores = np.empty(falling.shape)
        scores[:] = _place_scores(falling.shape[1])
        # Equal values, to within their rounding, all take the last of their places.
        is_tied = np.zeros(falling.shape, bool)
        np.less_equal(falling[:, :-1], falling[:, 1:] * _SAME_STATISTIC, out=is_tied[:, :-1])
        (tied,) = is_tied.ravel().nonzero()
        ends_run = ~is_tied.take(tied + 1)
        scores.ravel()[tied] = scores.take(tied[ends_run] + 1)[ends_run.cumsum() - ends_run]
        is_fitted = scores[:, :anchor] > -math.log(anchor + 0.5)
        # A scale from few gaps is often too small. This allows for it, as Student's t does for a variance.
        lead = self.gaps * np.log1p((falling[:, :1] - falling[:, 1:2]) / self.scale / self.gaps)
        scores[:, :1] += ~is_tied[:, :1] * (lead - _ORDINARY_LEAD)
        fitted = (falling[:, :anchor] - falling[:, anchor, None]) / self.scale - math.log(anchor + 1)
        top = scores[:, :anchor]
        np.minimum(fitted, top + _MOST_LIFT, out=top, where=is_fitted)
        return scores

    def value_at(self, score: float) -> float:
        """The value of the first statistic that would earn this score."""
        if (lead := score + math.log(self.anchor + 1)) > 0:
            ahead = self.gaps * math.expm1((score - _MOST_LIFT + _ORDINARY_LEAD) / self.gaps)
            values = self.falling[0, [self.anchor, 0]] + np.array([lead, ahead]) * self.scale[0, 0]
            return float(values.max() if ahead > 0 else values[0])
        return float(self.falling[0, round(math.exp(-score)) - 1])


@dataclass(frozen=True)
class FieldScores:
    scores: Floats  # each labelling's highest score over the field's statistics
    evidence: str  # the statistic that gives the true labelling its score


def rank_scores(statistics: NDArray[np.float32]) -> Floats:
    """Each row on one scale: about -log of each labelling's rank. No statistic may be negative."""
    # Such floats have the order of their bits. Sorting those with the positions below them beats argsort.
    keys = statistics.view(np.int32).astype(np.int64, order="C")
    keys <<= 32
    keys |= np.arange(keys.size).reshape(keys.shape)
    keys.sort(axis=1)
    order = keys[:, ::-1] & 0xFFFFFFFF
    scores = np.empty(statistics.shape)
    scores.ravel()[order] = _Tails.fit(statistics.take(order)).scores()
    return scores


def best_of(scores: Floats, evidence: Sequence[str]) -> FieldScores:
    """A row a candidate. The plainest come first."""
    return FieldScores(scores.max(axis=0), evidence[int(np.minimum(scores[:, 0], _BEYOND_DOUBT).argmax())])


def score_field(statistics: Statistics, labellings: int) -> FieldScores:
    if not statistics:
        return FieldScores(np.full(labellings, -np.inf), "")
    scores = rank_scores(np.array(list(statistics.values())))
    for name, row in zip(statistics, scores, strict=True):
        if name in OF_SPREAD:
            row -= _SPREAD_HANDICAP
    return best_of(scores, list(statistics))


def shares_beyond(scores: Floats, observed: Floats) -> Floats:
    """For each observed score, the share of the labellings that reach it."""
    return np.count_nonzero(scores >= observed[:, None] - _SAME_SCORE, axis=1) / scores.size


def share_as_extreme(scores: Floats) -> float:
    return float(shares_beyond(scores, scores[:1])[0])


def step_down(fields: Sequence[FieldScores]) -> Floats:
    """Westfall and Young's adjusted p-values. The smallest is the p-value of the whole comparison."""
    order = np.argsort([field.scores[0] for field in fields], kind="stable")
    highest = np.full(fields[0].scores.size, -np.inf)
    p_values = np.empty(len(fields))
    for place, index in enumerate(order):
        highest = np.maximum(highest, fields[index].scores)
        p_values[place] = share_as_extreme(highest)
    adjusted = np.empty(len(fields))
    adjusted[order] = np.maximum.accumulate(p_values[::-1])[::-1]
    return adjusted


def critical_score(scores: Floats, alpha: float) -> float:
    """The score that the true labelling must beat."""
    others = np.sort(scores[1:])[::-1]
    return float(others[min(max(int(alpha * scores.size) - 1, 0), others.size - 1)])


def detectable_deviations(statistic: NDArray[np.float32], critical: float, labellings: Labellings) -> float:
    """The shift, in standard deviations, that takes a statistic past the critical score with 80% power."""
    freedom = max(labellings.members - 2, 1)
    value = _Tails.fit(np.sort(statistic)[None, ::-1]).value_at(critical)
    t = math.sqrt(freedom * math.expm1(min(value, _LARGEST_EXPONENT)))
    noncentrality = t * (1 - 1 / (4 * freedom)) + _NORMAL_80 * math.sqrt(1 + t * t / (2 * freedom))
    return noncentrality * math.sqrt(1 / labellings.control + 1 / labellings.test)
