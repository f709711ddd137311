"""Whether the runs themselves bear out that a parameter matters.

A committee gives some of its variance to idle parameters that happened to fit its training runs. Such a
parameter does not help to predict other runs. So its values can be swapped at no loss: a holdout
randomisation test.
"""

from __future__ import annotations

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.data.history import History
from seatrial.crashes.ties.possible import PossibleRuns

_STAND_INS = 10  # values that each run is tried with in place of its own
_MOST_OF_A_KIND = 300  # failures, and successes
_NOISE = 0.03  # of any outcome, so that one surprising run cannot decide


def judged_runs(history: History, rng: np.random.Generator) -> Indices:
    """One run of each group of replicates, and of a large table only a part."""
    order = rng.permutation(len(history.failed))
    rows = order[np.sort(np.unique(history.groups[order], return_index=True)[1])]
    return np.concatenate([rows[history.failed[rows] == kind][:_MOST_OF_A_KIND] for kind in (True, False)])


def evidence_for(
    predictor: Predictor, history: History, possible: PossibleRuns, rows: Indices, axis: int
) -> float:
    """In standard errors: how much better unseen runs are predicted with their own value than with others."""
    known = history.unit[~np.isnan(history.unit[:, axis]), axis]
    quantiles = np.quantile(known, (np.arange(_STAND_INS) + 0.5) / _STAND_INS, method="nearest")
    stand_ins, counts = np.unique(quantiles, return_counts=True)
    points = np.repeat(history.unit[rows][None], 1 + len(stand_ins), axis=0)
    points[1:, :, axis] = stand_ins[:, None]
    tried = possible.rederived(points.reshape(-1, points.shape[2]), axis)
    folds, unseen = np.tile(history.folds[rows], len(points)), np.empty(len(tried))
    for fold in np.unique(folds).tolist():
        unseen[folds == fold] = predictor.member_risk(fold, tried[folds == fold])
    unseen = np.ascontiguousarray(unseen.reshape(len(points), -1).T)
    losses, weights = _loss(unseen, history.failed[rows]), counts / _STAND_INS
    by_chance = losses[:, 1:] @ weights
    variance = ((losses[:, 1:] - by_chance[:, None]) ** 2 @ weights).sum()
    return float((by_chance - losses[:, 0]).sum() / np.sqrt(variance + 1e-12))


def _loss(p_fail: Floats, failed: Flags) -> Floats:
    return -np.log(_NOISE + np.where(failed[:, None], p_fail, 1 - p_fail))
