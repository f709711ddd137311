"""The whole analysis of one kind of failure: skill first, and causes and advice only if there is skill."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.crashes.advice.safe_box import SafeBox, checked_on, planned_safe_box
from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.committees.predictor import Sample, Votes
from seatrial.crashes.committees.training import Learned, Method, TooFewRuns, learn
from seatrial.crashes.data.dependence import Dependence, find_dependence
from seatrial.crashes.data.features import is_odd
from seatrial.crashes.data.history import History
from seatrial.crashes.data.replicates import find_replicates
from seatrial.crashes.limits.findings import LimitFindings, LimitRuns, Outcome, find_limits
from seatrial.crashes.sensitivity.causes import Causes, Decomposition, find_causes
from seatrial.crashes.sensitivity.effects import ObservedRates, RiskMap
from seatrial.crashes.skill.assessment import ALPHA, Skill, dependence_p, measure_skill, rank_sum_p
from seatrial.crashes.skill.ranking import ThresholdCurve
from seatrial.crashes.skill.rules import (
    RuleScore,
    ThresholdPolicy,
    choose_thresholds,
    decision_variables,
    score_rules,
)
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.errors import InputError
from seatrial.runtime.processes import meanwhile
from seatrial.space.parameters import Space, Value

_POSSIBLE_POINTS = 20_000  # over which a limit's share of the space is taken
_MAPPED_PAIRS = 3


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
    groups: Indices
    votes: Votes
    skill: Skill
    rules: Mapping[str, RuleScore]

    def curve(self, rule: str) -> ThresholdCurve:
        return ThresholdCurve.of(self.failed, decision_variables(self.votes)[rule])

    def kept(self, rows: Flags) -> KeptRuns:
        return KeptRuns(int(rows.sum()), int(self.failed[rows].sum()))


@dataclass(frozen=True)
class FailureMode:
    """One kind of failure against the successes."""

    failures: int
    skill: Skill | None = None
    causes: Causes | None = None
    refusal: str = ""
    unseen: Floats | None = None  # each training run's probability of this mode, out of fold


@dataclass(frozen=True)
class CrashFindings:
    runs: Runs
    plan: AnalysisPlan
    fitted: FittedModel
    possible: PossibleRuns
    committee_summary: Mapping[str, Any]
    cross_validated: Evaluation
    holdout: Evaluation | None
    causes: Causes | None
    dependence: Dependence | None
    modes: Mapping[str, FailureMode]
    box: SafeBox | None = None
    limits: LimitFindings = field(default_factory=LimitFindings)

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
        """Twins come last, since they show nothing new."""
        axes = [self.runs.space.names.index(name) for name in self.ranked_names]
        return sorted(axes, key=self.possible.twins().__contains__)[:most]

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
    def _risk_maps(self) -> dict[tuple[int, ...], RiskMap]:
        return {}

    def _risk_over(self, axes: Sequence[int]) -> RiskMap:
        if (key := tuple(sorted(axes))) not in self._risk_maps:
            self._risk_maps[key] = RiskMap.of(self.fitted.predictor, key)
        return self._risk_maps[key].along(axes)

    def risk_map(self) -> RiskMap:
        """Over the two leading parameters."""
        return self._risk_over(self.ranked_axes(2))

    def interaction_maps(self) -> dict[tuple[str, ...], RiskMap]:
        """Over the pairs that interact most."""
        names, pairs = self.runs.space.names, self.causes.interacting_pairs if self.causes else []
        return {pair: self._risk_over([names.index(name) for name in pair]) for pair in pairs[:_MAPPED_PAIRS]}


@dataclass(frozen=True)
class _Trained:
    learned: Learned
    history: History


def _train(runs: Runs, method: Method, rng: np.random.Generator, *, nested: bool = True) -> _Trained:
    unit, failed = runs.unit[runs.trains], runs.failed[runs.trains]
    learned = learn(runs.space, unit, failed, method, rng, nested=nested, groups=runs.groups)
    return _Trained(learned, History(unit, failed, learned.folds, runs.groups, runs.unit[~runs.trains]))


def _fitted(runs: Runs, learned: Learned, history: History, policy: ThresholdPolicy) -> FittedModel:
    # An odd value, such as -999, vouches for nothing between itself and the range.
    usual = np.where(is_odd(history.unit), 0.5, history.unit)
    return replace(FittedModel.of(learned, usual, history.failed, policy, runs.constants), history=history)


def fit_model(runs: Runs, method: Method, policy: ThresholdPolicy, rng: np.random.Generator) -> FittedModel:
    """The model alone, without the nested folds that an honest measure of its skill takes."""
    trained = _train(runs, method, rng, nested=False)
    return _fitted(runs, trained.learned, trained.history, policy)


def _causes(
    trained: _Trained, possible: PossibleRuns, plan: AnalysisPlan, rng: np.random.Generator
) -> Causes | None:
    if not trained.learned.skill.has_skill:
        return None
    return find_causes(trained.learned, trained.history, possible, plan.decomposition, rng)


def _mode(
    runs: Runs, failed: Flags, possible: PossibleRuns, plan: AnalysisPlan, rng: np.random.Generator
) -> FailureMode:
    """A run that died of something else might have died of this too, so it does not train.

    It still judges skill and drivers, lest the model get credit for knowing where such runs are missing.
    """
    failures, unit, outcome = int(failed[runs.counted].sum()), runs.unit[runs.trains], failed[runs.trains]
    known = outcome | ~runs.failed[runs.trains]
    groups = find_replicates(runs.space, unit, outcome).groups
    try:
        learned = learn(
            runs.space, unit[known], outcome[known], plan.method, rng, nested=True, groups=groups[known]
        )
    except TooFewRuns as refusal:
        return FailureMode(failures, refusal=str(refusal))
    folds, unseen = np.zeros(len(unit), np.intp), np.empty(len(unit))
    folds[known], unseen[known], unseen[~known] = (
        learned.folds,
        learned.unseen.mean,
        learned.predictor.risk(unit[~known]),
    )
    if not known.all() and learned.skill.has_skill:
        p_value = max(
            learned.skill.p_value, dependence_p(Sample(np.nan_to_num(unit, nan=0.5), outcome, groups), unseen)
        )
        learned = replace(learned, skill=replace(learned.skill, p_value=p_value, has_skill=p_value <= ALPHA))
    trained = _Trained(learned, History(unit, outcome, folds, groups, runs.unit[~runs.trains]))
    return FailureMode(failures, learned.skill, _causes(trained, possible, plan, rng), unseen=unseen)


def _evaluations(runs: Runs, learned: Learned, plan: AnalysisPlan) -> tuple[Evaluation, Evaluation | None]:
    """In cross-validation, and on the held-out runs."""
    failed = runs.failed[runs.trains]
    published = plan.method.name == "paper" and plan.policy == ThresholdPolicy()
    thresholds = choose_thresholds(failed, learned.unseen, plan.policy, published=published)
    rules = score_rules(failed, learned.unseen, thresholds)
    cross_validated = Evaluation(
        np.flatnonzero(runs.trains), failed, runs.groups, learned.unseen, learned.skill, rules
    )
    if not runs.tests.any():
        return cross_validated, None
    tested, outcome = runs.unit[runs.tests], runs.failed[runs.tests]
    votes, groups = learned.predictor.votes(tested), find_replicates(runs.space, tested, outcome).groups
    skill = measure_skill(outcome, votes.mean, groups, rank_sum_p(outcome, votes.mean, groups))
    rules = score_rules(outcome, votes, thresholds)
    return cross_validated, Evaluation(np.flatnonzero(runs.tests), outcome, groups, votes, skill, rules)


def _limits(findings: CrashFindings, rng: np.random.Generator) -> LimitFindings:
    runs, possible = findings.runs, findings.possible

    def as_limit_runs(evaluation: Evaluation) -> LimitRuns:
        values = {name: column[evaluation.rows] for name, column in runs.values.items()}
        return LimitRuns(values, evaluation.failed, evaluation.votes.mean, evaluation.groups)

    def outcome(name: str, mode: FailureMode) -> Outcome | None:
        return (
            Outcome(runs.modes[name][runs.trains], mode.unseen)
            if mode.causes and mode.unseen is not None
            else None
        )

    modes = {name: outcome(name, mode) for name, mode in findings.modes.items()}
    if findings.causes is None and not any(modes.values()):
        return LimitFindings()
    anywhere = np.empty(0) if possible.is_whole_space else possible.sample(_POSSIBLE_POINTS, rng)
    return find_limits(
        runs.space,
        as_limit_runs(findings.cross_validated),
        findings.folds[runs.trains],
        findings.plan.policy,
        rng,
        modes=modes,
        holdout=as_limit_runs(findings.holdout) if findings.holdout else None,
        anywhere=runs.space.columns_from_unit(anywhere) if len(anywhere) else None,
    )


def _box_search(findings: CrashFindings, rng: np.random.Generator) -> Callable[[], SafeBox | None]:
    causes, runs = findings.causes, findings.runs
    if causes is None or not causes.drivers:
        return lambda: None
    totals = np.array([causes.parameters[name].total * (name in causes.effects) for name in runs.space.names])
    totals[list(findings.possible.twins())] = 0
    return planned_safe_box(findings.fitted, findings.possible, totals, findings.plan.risk, rng)


def investigate(runs: Runs, plan: AnalysisPlan, rng: np.random.Generator) -> CrashFindings:
    ties = cache(partial(PossibleRuns.like, runs.space, runs.unit[runs.trains]))
    with meanwhile(ties, partial(import_module, "scipy.stats")):  # for Sobol's sequence
        trained = _train(runs, plan.method, rng)
    fitted, possible = _fitted(runs, trained.learned, trained.history, plan.policy), ties()
    findings = CrashFindings(
        runs,
        plan,
        fitted,
        possible,
        trained.learned.summary,
        *_evaluations(runs, trained.learned, plan),
        _causes(trained, possible, plan, rng),
        find_dependence(trained.history.unit),
        {name: _mode(runs, mode, possible, plan, rng) for name, mode in runs.modes.items()},
    )
    largest_box = cache(_box_search(findings, rng))
    with meanwhile(largest_box):
        limits = _limits(findings, rng)
    if (box := largest_box()) and (holdout := findings.holdout):
        box = checked_on(box, runs.unit[holdout.rows], holdout.failed, holdout.groups)
    history = replace(trained.history, limits=tuple(limit.expression for limit in limits.limits))
    return replace(findings, fitted=replace(fitted, history=history), box=box, limits=limits)
