"""The three rules that call a crash, and thresholds for them chosen on training runs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.predictor import Votes
from seatrial.crashes.skill.ranking import ThresholdCurve, auc
from seatrial.errors import InputError

DEFAULT_COST_RATIO = 5.0  # a crash wastes node-hours and attention; a false alarm only moves a planned run
_PUBLISHED_THRESHOLD = 0.5  # Lucas et al. (2013), for the mean and for the sum


@dataclass(frozen=True)
class ThresholdPolicy:
    """What a threshold aims at: the cost of a missed crash over a false alarm's, or a share of crashes."""

    cost_ratio: float | None = None
    catch: float | None = None

    def __post_init__(self) -> None:
        if self.cost_ratio is not None and self.catch is not None:
            raise InputError("--cost-ratio and --catch both set the threshold", "Give one of them.")
        if self.cost_ratio is not None and not 0 < self.cost_ratio < math.inf:
            raise InputError(f"--cost-ratio is {self.cost_ratio}", "Give a positive number, such as 10.")
        if self.catch is not None and not 0 < self.catch <= 1:
            raise InputError(f"--catch is {self.catch}", "Give a share above 0 and up to 1, such as 0.9.")

    @property
    def cost(self) -> float:
        return self.cost_ratio or DEFAULT_COST_RATIO

    def on_scores(self, failed: Flags, scores: Floats) -> float:
        """The best threshold for these runs, halfway to the next lower score."""
        curve = ThresholdCurve.of(failed, scores)
        if self.catch is not None:
            best = int(np.argmax(curve.recall >= self.catch))
        else:
            best = int(np.argmin(curve.false_alarms - self.cost * curve.caught))
        return float(curve.thresholds[best : best + 2].mean())

    def on_probability(self, failed: Flags, p: Floats) -> float:
        """Calibrated probabilities need no search: the two costs balance at 1 / (1 + ratio)."""
        return 1 / (1 + self.cost) if self.catch is None else self.on_scores(failed, p)


@dataclass(frozen=True)
class RuleScore:
    threshold: float
    tp: int
    fp: int
    fn: int
    tn: int
    auc: float
    tpr: float
    fpr: float
    distance: float  # from the perfect classifier, in the ROC plane


def decision_variables(votes: Votes) -> dict[str, Floats]:
    return {"mean": votes.mean, "sum": votes.mean + votes.std, "snr": votes.signal_to_noise}


def choose_thresholds(
    failed: Flags, votes: Votes, policy: ThresholdPolicy, *, published: bool
) -> dict[str, float]:
    variables = decision_variables(votes)
    if published:
        # The paper's 3.53 was chosen on its test study, where misses and false alarms then balanced.
        # Here they balance on the training runs.
        balanced = float(np.quantile(variables["snr"], 1 - failed.mean()))
        return {"mean": _PUBLISHED_THRESHOLD, "sum": _PUBLISHED_THRESHOLD, "snr": balanced}
    searched = {name: policy.on_scores(failed, variables[name]) for name in ("sum", "snr")}
    return {"mean": policy.on_probability(failed, votes.mean), **searched}


def score_rules(failed: Flags, votes: Votes, thresholds: Mapping[str, float]) -> dict[str, RuleScore]:
    scores = {}
    for name, variable in decision_variables(votes).items():
        tn, fp, fn, tp = np.bincount(2 * failed + (variable >= thresholds[name]), minlength=4).tolist()
        tpr, fpr = tp / (tp + fn or math.nan), fp / (fp + tn or math.nan)
        area = auc(failed, variable)
        scores[name] = RuleScore(thresholds[name], tp, fp, fn, tn, area, tpr, fpr, math.hypot(fpr, 1 - tpr))
    return scores
