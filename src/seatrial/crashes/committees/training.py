"""From runs and their outcomes to a predictor, by either method."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees import paper
from seatrial.crashes.committees.mixed import train_mixed
from seatrial.crashes.committees.predictor import Predictor, Sample, Votes
from seatrial.crashes.data.features import FeatureMap
from seatrial.crashes.data.folds import setting_ids
from seatrial.crashes.learners.svm import SvmKernel
from seatrial.crashes.skill.assessment import Skill, dependence_p, measure_skill
from seatrial.errors import InputError, require_choice
from seatrial.space.parameters import Space

MethodName = Literal["auto", "paper"]

FEWEST = 8  # of failures, and of successes: each of the five folds needs one, and three folds several
ENOUGH = 20  # only for advice: four failures in every fold
MAX_RUNS = 200_000
MAX_FEATURES = 500


class TooFewRuns(InputError):
    """One of the two outcomes is too rare to learn from."""


@dataclass(frozen=True)
class Method:
    name: MethodName = "auto"
    kernel: SvmKernel | None = None
    penalty: float | None = None
    gamma: float | None = None
    tune: bool = False

    def __post_init__(self) -> None:
        require_choice("--method", self.name, MethodName)
        if self.kernel is not None:
            require_choice("--kernel", self.kernel, SvmKernel)
        for option, value in (("--penalty", self.penalty), ("--gamma", self.gamma)):
            if value is not None and not 0 < value <= 1e6:
                raise InputError(f"{option} is {value}", "Give a positive number up to a million.")
        if self.name != "paper" and (self.kernel or self.penalty or self.gamma or self.tune):
            raise InputError("--kernel, --penalty, --gamma and --tune set up the SVMs", "Add --method paper.")


@dataclass(frozen=True)
class Learned:
    predictor: Predictor
    unseen: Votes  # for each run, from models that trained neither on it nor on a repeat of it
    skill: Skill
    summary: Mapping[str, Any]
    folds: Indices  # each run's fold of the cross-validation


def require_enough(failed: Flags, settings: Indices) -> None:
    """Refuse too rare an outcome, and say how many more runs would help."""
    runs = len(np.unique(settings))
    for kind, word, other in ((failed, "failed", "succeeded"), (~failed, "succeeded", "failed")):
        count = len(np.unique(settings[kind]))
        if count >= FEWEST:
            continue
        distinct = " with distinct parameter values" if runs < len(settings) else ""
        if count == 0:
            raise TooFewRuns(
                f"all {len(settings)} runs {other}, so there is nothing to learn from",
                "Check the failure condition. If it is right, widen the ranges or add at least "
                f"{FEWEST * runs // 3 + FEWEST} more runs.",
            )
        needed, better = (math.ceil((goal - count) * runs / count) for goal in (FEWEST, ENOUGH))
        raise TooFewRuns(
            f"only {count} of {runs} runs{distinct} {word}, too few to learn from (it takes {FEWEST})",
            f"At this rate, about {needed} more runs would reach {FEWEST}, and {better} more runs would give "
            f"the {ENOUGH} that a useful answer takes.",
        )


def require_within_limits(*, runs: int = 0, features: int = 0, method: MethodName = "auto") -> None:
    most = paper.MAX_RUNS if method == "paper" else MAX_RUNS
    if runs > most:
        remedy = "Use --method auto." if runs <= MAX_RUNS else "Give a random part of them."
        raise InputError(f"{runs:,} runs are past the limit of {most:,} for --method {method}", remedy)
    if features > MAX_FEATURES:
        raise InputError(
            f"{features} parameters and choices are past the limit of {MAX_FEATURES}",
            "Leave some out with --ignore, or name the parameters with --space.",
        )


def learn(
    space: Space,
    unit: Floats,
    failed: Flags,
    method: Method,
    rng: np.random.Generator,
    *,
    nested: bool,
    groups: Indices | None = None,
) -> Learned:
    """Runs with one number in ``groups`` share a fold. Identical rows must have the same number."""
    feature_map = FeatureMap.fit(space, unit)
    x = feature_map.features(unit)
    require_within_limits(runs=len(x), features=x.shape[1], method=method.name)
    settings = setting_ids(x)
    sample = Sample(x, failed, settings if groups is None else groups)
    require_enough(failed, sample.settings)
    # Repeats that always agree are copies, and add no evidence. If some disagree, each is a new trial.
    _, first = np.unique(settings, return_index=True)
    used = np.arange(len(x))
    source = used
    if (failed[first][settings] == failed).all():
        used = np.sort(first)
        source = np.searchsorted(used, first[settings])
    sample = sample.take(used)
    if method.name == "paper":
        options = paper.candidates(method.kernel, method.penalty, method.gamma, tune=method.tune)
        training = paper.train_paper(sample, options, rng, nested=nested)
    else:
        training = train_mixed(sample, rng, nested=nested)
    p_value = dependence_p(sample, training.unseen.mean)
    skill = measure_skill(sample.failed, training.unseen.mean, sample.settings, p_value)
    predictor = Predictor(feature_map, training.committee)
    return Learned(predictor, training.unseen.take(source), skill, training.summary, training.folds[source])
