"""The whole analysis of one kind of failure: skill first, and causes and advice only if there is skill."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.crashes.advice.safe_box import SafeBox, find_safe_box
from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.committees.predictor import Votes
from seatrial.crashes.committees.training import Learned, Method, TooFewRuns, learn
from seatrial.crashes.data.dependence import Dependence, find_dependence
from seatrial.crashes.data.features import FARTHEST
from seatrial.crashes.data.history import History
from seatrial.crashes.data.replicates import find_replicates
from seatrial.crashes.sensitivity.causes import Causes, Decomposition, find_causes
from seatrial.crashes.sensitivity.effects import ObservedRates, RiskMap
from seatrial.crashes.skill.assessment import Skill, measure_skill, rank_sum_p
from seatrial.crashes.skill.ranking import ThresholdCurve
from seatrial.crashes.skill.rules import (
    RuleScore,
    ThresholdPolicy,
    choose_thresholds,
    decision_variables,
    score_rules,
)
from seatrial.errors import InputError
from seatrial.space.parameters import Space, Value


@dataclass(frozen=True)
class Runs:
    """Every row of a table. A row whose outcome is unknown neither trains nor tests."""

    space: Space
    unit: Floats
    values: Mapping[str, NDArray[Any]]  # the same, in the user's units
    failed: Flags
    trains: Flags
    tests: Flags
    groups: Indices  # of the training runs alone: replicates have one number
    modes: Mapping[str, Flags] = field(default_factory=dict)  # empty if there is one kind of failure
    constants: Mapping[str, Value] = field(default_factory=dict)

    @property
    def counted(self) -> Flags:
        return self.trains | self.tests


@dataclass(frozen=True)
class AnalysisPlan:
    method: Method = field(default_factory=Method)
    policy: ThresholdPolicy = field(default_factory=ThresholdPolicy)
    decomposition: Decomposition = field(default_factory=Decomposition)
    risk: float | None = None

    def __post_init__(self) -> None:
        require_risk(self.risk)


def require_risk(risk: float | None) -> None:
    if risk is not None and not 0 < risk < 1:
        raise InputError(f"--risk is {risk}", "Give a probability between 0 and 1, such as 0.01.")


@dataclass(frozen=True)
class KeptRuns:
    """The runs that a piece of advice would have let through, and the failures among them."""

    runs: int
    failures: int


@dataclass(frozen=True)
class Evaluation:
    """Predictions for runs that did not train them, against what happened."""

    rows: Indices
    failed: Flags
    votes: Votes
    skill: Skill
    rules: Mapping[str, RuleScore]

    def curve(self, rule: str) -> ThresholdCurve:
        return ThresholdCurve.of(self.failed, decision_variables(self.votes)[rule])

    def kept(self, rows: Flags) -> KeptRuns:
        return KeptRuns(int(rows.sum()), int(self.failed[rows].sum()))


@dataclass(frozen=True)
class FailureMode:
    """One kind of failure against all other runs."""

    failures: int
    skill: Skill | None = None
    causes: Causes | None = None
    refusal: str = ""


@dataclass(frozen=True)
class CrashFindings:
    runs: Runs
    plan: AnalysisPlan
    fitted: FittedModel
    committee_summary: Mapping[str, Any]
    cross_validated: Evaluation
    holdout: Evaluation | None
    causes: Causes | None
    dependence: Dependence | None
    box: SafeBox | None
    modes: Mapping[str, FailureMode]

    @property
    def sternest(self) -> Evaluation:
        """On the held-out runs, if there are any."""
        return self.holdout or self.cross_validated

    @property
    def folds(self) -> Indices:
        """For each row of the table its fold, from 1; or 0 if it did not train."""
        assert self.fitted.history is not None
        folds = np.zeros(len(self.runs.unit), np.intp)
        folds[self.runs.trains] = self.fitted.history.folds + 1
        return folds

    @cached_property
    def votes(self) -> Votes:
        """For each row of the table, from models that did not train on it."""
        trains = self.runs.trains
        mean, std = np.empty((2, len(trains)))
        others = self.fitted.predictor.votes(self.runs.unit[~trains])
        for rows, votes in ((trains, self.cross_validated.votes), (~trains, others)):
            mean[rows], std[rows] = votes.mean, votes.std
        return Votes(mean, std)

    @property
    def screened_out(self) -> Flags:
        """For each row of the table, whether screening would have skipped it."""
        return self.votes.mean >= self.fitted.threshold

    @property
    def ranked_names(self) -> list[str]:
        """The parameters, the strongest cause first; without skill, in their own order."""
        return list(self.causes.parameters) if self.causes else self.runs.space.names

    def ranked_axes(self, most: int) -> list[int]:
        return [self.runs.space.names.index(name) for name in self.ranked_names[:most]]

    def kept_by_screen(self, evaluation: Evaluation) -> KeptRuns:
        return evaluation.kept(evaluation.votes.mean < self.fitted.threshold)

    def kept_by_box(self, evaluation: Evaluation) -> KeptRuns:
        assert self.box is not None
        return evaluation.kept(self.box.contains(self.runs.unit[evaluation.rows]))

    def observed_rates(self, name: str) -> ObservedRates:
        """Of the training runs."""
        space, training = self.runs.space, self.cross_validated
        positions = self.runs.unit[training.rows, space.names.index(name)]
        return ObservedRates.of(space[name], positions, training.failed)

    @cached_property
    def risk_map(self) -> RiskMap:
        """Over the two leading parameters."""
        return RiskMap.of(self.fitted.predictor, self.ranked_axes(2))


def _learn(runs: Runs, failed: Flags, plan: AnalysisPlan, rng: np.random.Generator) -> Learned:
    unit, outcome = runs.unit[runs.trains], failed[runs.trains]
    groups = runs.groups if failed is runs.failed else find_replicates(runs.space, unit, outcome).groups
    return learn(runs.space, unit, outcome, plan.method, rng, nested=True, groups=groups)


def _fitted(runs: Runs, learned: Learned, policy: ThresholdPolicy) -> FittedModel:
    unit, failed = runs.unit[runs.trains], runs.failed[runs.trains]
    history = History(
        unit,
        failed,
        learned.folds,
        runs.groups,
        runs.unit[~runs.trains],
    )
    # An odd value, such as -999, vouches for nothing between itself and the range.
    usual = np.where(np.abs(unit - 0.5) > 0.5 + FARTHEST, 0.5, unit)
    return replace(FittedModel.of(learned, usual, failed, policy, runs.constants), history=history)


def _mode(runs: Runs, failed: Flags, plan: AnalysisPlan, rng: np.random.Generator) -> FailureMode:
    failures = int(failed[runs.counted].sum())
    try:
        learned = _learn(runs, failed, plan, rng)
    except TooFewRuns as refusal:
        return FailureMode(failures, refusal=str(refusal))
    causes = find_causes(learned, plan.decomposition, rng) if learned.skill.has_skill else None
    return FailureMode(failures, learned.skill, causes)


def fit_model(runs: Runs, method: Method, policy: ThresholdPolicy, rng: np.random.Generator) -> FittedModel:
    """The model alone, without the nested folds that an honest measure of its skill takes."""
    unit, failed = runs.unit[runs.trains], runs.failed[runs.trains]
    learned = learn(runs.space, unit, failed, method, rng, nested=False, groups=runs.groups)
    return _fitted(runs, learned, policy)


def investigate(runs: Runs, plan: AnalysisPlan, rng: np.random.Generator) -> CrashFindings:
    learned = _learn(runs, runs.failed, plan, rng)
    predictor, unit, failed = learned.predictor, runs.unit[runs.trains], runs.failed[runs.trains]
    fitted = _fitted(runs, learned, plan.policy)
    published = plan.method.name == "paper" and plan.policy == ThresholdPolicy()
    thresholds = choose_thresholds(failed, learned.unseen, plan.policy, published=published)
    rules = score_rules(failed, learned.unseen, thresholds)
    cross_validated = Evaluation(np.flatnonzero(runs.trains), failed, learned.unseen, learned.skill, rules)
    holdout = None
    if runs.tests.any():
        tested, outcome = runs.unit[runs.tests], runs.failed[runs.tests]
        votes = predictor.votes(tested)
        settings = find_replicates(runs.space, tested, outcome).groups
        skill = measure_skill(outcome, votes.mean, settings, rank_sum_p(outcome, votes.mean, settings))
        holdout = Evaluation(
            np.flatnonzero(runs.tests), outcome, votes, skill, score_rules(outcome, votes, thresholds)
        )
    causes = box = None
    if learned.skill.has_skill:
        causes = find_causes(learned, plan.decomposition, rng)
        totals = np.array(
            [causes.parameters[name].total * (name in causes.effects) for name in runs.space.names]
        )
        box = find_safe_box(predictor, totals, plan.risk, rng)
    modes = {name: _mode(runs, mode, plan, rng) for name, mode in runs.modes.items()}
    return CrashFindings(
        runs,
        plan,
        fitted,
        learned.summary,
        cross_validated,
        holdout,
        causes,
        find_dependence(unit),
        box,
        modes,
    )
