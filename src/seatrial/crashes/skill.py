"""How good predictions of unseen runs are, and whether they beat chance at all."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices, log_loss, logit, sigmoid
from seatrial.crashes.scores import Curve, auc, mid_ranks

ALPHA = 0.05
Z_95 = 1.959964
_CALIBRATION_EDGES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class CalibrationBin:
    runs: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class Skill:
    auc: float
    auc_interval: tuple[float, float]
    brier: float
    brier_baseline: float  # of always predicting the failure rate
    log_loss: float
    average_precision: float
    p_value: float
    has_skill: bool
    calibration: tuple[CalibrationBin, ...]


def measure_skill(failed: Flags, p: Floats, settings: Indices, *, cross_validated: bool = True) -> Skill:
    p_value = _p_value(failed, p, settings, cross_validated)
    bins = np.digitize(p, _CALIBRATION_EDGES)
    members = [bins == index for index in np.unique(bins)]
    return Skill(
        auc=auc(failed, p),
        auc_interval=_auc_interval(failed, p, settings),
        brier=float(np.mean((p - failed) ** 2)),
        brier_baseline=float(failed.var()),
        log_loss=float(log_loss(logit(p), failed).mean()),
        average_precision=Curve.of(failed, p).average_precision,
        p_value=p_value,
        has_skill=p_value <= ALPHA,
        calibration=tuple(CalibrationBin(int(m.sum()), p[m].mean(), failed[m].mean()) for m in members),
    )


def _p_value(failed: Flags, p: Floats, settings: Indices, cross_validated: bool) -> float:
    """A one-sided rank-sum test in which the repeats of a setting count as one observation.

    In cross-validation two runs each train the other's prediction, so every pair enters the rank sum
    twice. That doubles its variance under the null; the textbook test would cry wolf.
    """
    _, setting = np.unique(settings, return_inverse=True)
    excess = np.bincount(setting, failed - failed.mean())
    ranks = np.bincount(setting, mid_ranks(p)) / np.bincount(setting)
    variance = (1 + cross_validated) * (excess @ excess) * ranks.var() * len(ranks) / max(len(ranks) - 1, 1)
    return math.erfc(excess @ ranks / math.sqrt(2 * variance)) / 2 if variance > 1e-12 else 1.0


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
        # No pair was out of order: a failure that ranks at random may still be as common as 3 in n.
        reach = 1.5 / min(failed.sum(), (~failed).sum())
        return (max(area - reach, 0.0), min(area + reach, 1.0))
    low, high = sigmoid(logit(np.array(area)) + np.array([-1, 1]) * Z_95 * error / (area * (1 - area)))
    return (float(low), float(high))
