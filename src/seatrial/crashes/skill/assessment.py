"""How good predictions of unseen runs are, and whether they beat chance at all."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from seatrial.crashes.arrays import Flags, Floats, Indices, bounded_logit, log_loss
from seatrial.crashes.committees.predictor import Sample
from seatrial.crashes.skill.ranking import ThresholdCurve, auc, mid_ranks
from seatrial.intervals import Z_95

ALPHA = 0.05  # how often failures that strike at random may be said to follow the parameters
_TREND_SHARE = 0.25  # of that level; the test of the predictions sees any shape, so it gets the rest
# In cross-validation two runs each train the other's prediction, so every pair enters the rank sum
# twice. That doubles its variance under the null; the textbook test would cry wolf.
_CROSS_VALIDATION_INFLATION = 2
_MOST_TIED = 0.6  # of the runs on one value: beyond this, as for a rare flag, a rank sum is not normal
_RULE_OF_THREE = 3  # an event never seen in n trials may still be as common as 3 in n, at 95%
_FEWEST_IN_A_BIN = 8  # fewer runs say nothing of a rate
_CALIBRATION_EDGES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class CalibrationBin:
    runs: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class Skill:
    """How well crashes are predicted, measured on runs that did not train the prediction.

    Attributes
    ----------
    auc : float
        The chance that a failure is ranked above a success: 0.5 is chance, and 1 is perfect.
    auc_interval : tuple of float
        Its 95% interval.
    brier, brier_baseline : float
        The mean squared error of the probabilities, and that of always predicting the failure rate.
    log_loss, average_precision : float
        The mean log loss, and the precision averaged over all thresholds.
    p_value : float
        Of the hypothesis that failures do not depend on the parameters.
    has_skill : bool
        Whether the predictions beat chance.
    calibration : tuple
        Bins of ``runs``, each with its ``predicted`` and its ``observed`` failure rate.

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> skill = seatrial.analyze_crashes(runs, failed).skill
    >>> skill.has_skill and skill.auc > 0.9
    True
    """

    auc: float
    auc_interval: tuple[float, float]
    brier: float
    brier_baseline: float
    log_loss: float
    average_precision: float
    p_value: float
    has_skill: bool
    calibration: tuple[CalibrationBin, ...]


def measure_skill(failed: Flags, p: Floats, settings: Indices, p_value: float) -> Skill:
    edges = [0.0]
    for edge in _CALIBRATION_EDGES:
        if min(((p >= edges[-1]) & (p < edge)).sum(), (p >= edge).sum()) >= _FEWEST_IN_A_BIN:
            edges.append(edge)
    bins = np.digitize(p, edges)
    members = [bins == index for index in np.unique(bins)]
    return Skill(
        auc=auc(failed, p),
        auc_interval=_auc_interval(failed, p, settings),
        brier=float(np.mean((p - failed) ** 2)),
        brier_baseline=float(failed.var()),
        log_loss=float(log_loss(bounded_logit(p), failed).mean()),
        average_precision=ThresholdCurve.of(failed, p).average_precision,
        p_value=p_value,
        has_skill=p_value <= ALPHA and auc(failed, p) > 0.5,
        calibration=tuple(CalibrationBin(int(m.sum()), p[m].mean(), failed[m].mean()) for m in members),
    )


def rank_sum_p(failed: Flags, scores: Floats, settings: Indices, *, inflation: float = 1) -> float:
    """A one-sided rank-sum test in which the replicates of a setting count as one observation.

    The sum has a part between the settings, and one within those whose replicates score differently.
    """
    _, setting = np.unique(settings, return_inverse=True)
    centred, own_ranks = failed - failed.mean(), mid_ranks(scores)
    excess = np.bincount(setting, centred)
    ranks = np.bincount(setting, own_ranks) / np.bincount(setting)
    within = np.bincount(setting, centred * (own_ranks - ranks[setting]))
    between = (excess @ excess) * ranks.var() * len(ranks) / max(len(ranks) - 1, 1)
    total, variance = excess @ ranks + within.sum(), inflation * between + within @ within
    return math.erfc(total / math.sqrt(2 * variance)) / 2 if variance > 1e-12 else 0.5


def dependence_p(sample: Sample, unseen: Floats) -> float:
    """Whether failures depend on the parameters at all: two tests that share the level between them."""
    predictable = rank_sum_p(sample.failed, unseen, sample.settings, inflation=_CROSS_VALIDATION_INFLATION)
    # A weak trend shows sooner in one parameter's own ranks.
    spread_out = [x for x in sample.x.T if np.unique(x, return_counts=True)[1].max() < _MOST_TIED * len(x)]
    one_sided = np.array([0.5, *(rank_sum_p(sample.failed, x, sample.settings) for x in spread_out)])
    trend = 2 * max(len(spread_out), 1) * min(one_sided.min(), 1 - one_sided.max())
    return float(min(predictable / (1 - _TREND_SHARE), trend / _TREND_SHARE, 1))


def _auc_interval(failed: Flags, p: Floats, settings: Indices) -> tuple[float, float]:
    """DeLong's variance, summed by setting (Obuchowski 1997), on the log-odds scale."""
    area = auc(failed, p)
    if math.isnan(area):
        return (math.nan, math.nan)
    ranks, influence = mid_ranks(p) * len(p), np.empty(len(p))
    for kind, sign in ((failed, 1), (~failed, -1)):
        others_below = (ranks[kind] - mid_ranks(p[kind]) * kind.sum()) / (~kind).sum()
        influence[kind] = sign * (others_below - others_below.mean()) / kind.sum()
    error = math.sqrt((np.bincount(settings, influence) ** 2).sum())
    if error < 1e-12 or not 0 < area < 1:
        # No pair was out of order: unseen failures that rank at random would misorder half of theirs.
        reach = _RULE_OF_THREE / 2 / min(failed.sum(), (~failed).sum())
        return (max(area - reach, 0.0), min(area + reach, 1.0))
    low, high = expit(bounded_logit(np.array(area)) + np.array([-1, 1]) * Z_95 * error / (area * (1 - area)))
    return (float(low), float(high))
