"""Which parameters cause the failures: a variance decomposition of the committee's prediction."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy.special import ndtri

from seatrial.crashes.arrays import Floats
from seatrial.crashes.committees.predictor import LEAST_SPREAD, Predictor, Votes
from seatrial.crashes.committees.training import Learned
from seatrial.crashes.data.features import FeatureMap
from seatrial.crashes.data.history import History
from seatrial.crashes.sensitivity.effects import Effect, effect_of
from seatrial.crashes.sensitivity.evidence import evidence_for, judged_runs
from seatrial.crashes.sensitivity.expansion import MOST_INTERACTING, POINTS, Expansion, fit_expansion
from seatrial.crashes.sensitivity.sobol import SobolIndices, rough_totals, sample_indices
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.errors import InputError, require_choice
from seatrial.intervals import Z_95
from seatrial.runtime.cores import thread_map
from seatrial.space.designs import latin_hypercube, sobol

Quantity = Literal["mean", "log", "snr"]
Estimator = Literal["auto", "expansion", "sampled"]
QUANTITIES = {"mean": "probability", "log": "log10 probability", "snr": "probability / spread"}

GOOD_FIT = 0.95  # below this adjusted R², too much of the variance escapes the expansion for its indices
_T_95_FIVE_MEMBERS = 2.776  # Student's t with 4 degrees of freedom
_JACKKNIFE_FACTOR = 2  # members that each miss a fifth of the runs vary by half a standard error
_FLOOR = 1e-12  # keeps the logarithm finite where trees see no risk at all

# Sampling: (most parameters, points). The cost is their product, so wider spaces get fewer points.
_SAMPLED_POINTS = ((24, 4096), (64, 2048), (math.inf, 1024))
_SAMPLED_INTERACTING = 6  # each pair costs as much as a parameter, so only the leading ones are paired
_MEMBER_THINNING, _FEWEST_MEMBER_POINTS = 8, 256  # the members' indices give only a spread
_LEAST_INTERACTION = 0.001  # a smaller share would print as 0.0%

# Drivers.
_LARGE_SHARE, _LEVEL_OF_A_LARGE_SHARE, _LEVEL_OF_SMALL_SHARES = 0.08, 0.025, 0.01
_NOISE_PER_MISRANKING = 0.7  # the share that noise may reach, for each unit of 1 - AUC
_LEAST_SHARE = 0.01  # of the variance: less is not worth acting on, however sure
_MOST_TESTED = 16
_IDLE = 1.0  # standard errors of evidence
_LEAST_MAIN_PART = 0.05  # of its total: with a smaller main effect, a driver has no direction of its own


@dataclass(frozen=True)
class Decomposition:
    """What to decompose, and how."""

    quantity: Quantity = "mean"
    order: int = 2
    estimator: Estimator = "auto"

    def __post_init__(self) -> None:
        require_choice("--quantity", self.quantity, Quantity)
        require_choice("--indices", self.estimator, Estimator)
        if self.order not in MOST_INTERACTING:
            raise InputError(f"--order is {self.order}", "Choose 2 or 3.")


@dataclass(frozen=True)
class VarianceShare:
    """Of the variance: alone, and with all interactions. The intervals are 95% ones."""

    main: float
    total: float
    main_interval: tuple[float, float]
    total_interval: tuple[float, float]


@dataclass(frozen=True)
class Causes:
    quantity: Quantity
    sampled: bool
    expansion: Expansion
    parameters: Mapping[str, VarianceShare]  # the largest total first, here and below
    groups: Mapping[str, VarianceShare]
    interactions: Mapping[tuple[str, ...], float]
    effects: Mapping[str, Effect]  # of the drivers
    evidence: Mapping[str, float]  # in standard errors, for the parameters whose share was large enough

    @property
    def drivers(self) -> list[str]:
        return list(self.effects)

    @property
    def r2(self) -> float:
        return float(self.expansion.adjusted_r2[0])

    @property
    def fits_badly(self) -> bool:
        return self.r2 < GOOD_FIT

    @property
    def is_expansion_unused(self) -> bool:
        return self.sampled and self.fits_badly

    @property
    def visible_interactions(self) -> dict[tuple[str, ...], float]:
        return {names: share for names, share in self.interactions.items() if share >= _LEAST_INTERACTION}

    @property
    def interacting_pairs(self) -> list[tuple[str, ...]]:
        """Of drivers, the strongest first."""
        return [
            names
            for names in self.visible_interactions
            if len(names) == 2 and set(names) <= set(self.effects)
        ]


@dataclass(frozen=True)
class _TwinnedFeatures(FeatureMap):
    """Columns that always moved together keep doing so, where Sobol's method would pull them apart."""

    possible: PossibleRuns

    def features(self, unit: Floats) -> Floats:
        return super().features(self.possible.with_twins(unit))


def _quantity(predictor: Predictor, quantity: Quantity, unit: Floats, *, members: bool) -> Floats:
    if quantity == "snr":
        rows = predictor.risk_and_members(unit)
        return rows[: None if members else 1] / np.maximum(Votes.of(rows).std, LEAST_SPREAD)
    rows = predictor.risk_and_members(unit) if members else predictor.risk(unit)[None]
    return np.log10(np.maximum(rows, _FLOOR)) if quantity == "log" else rows


def _reach(of_members: Floats, sampling_error: Floats | float) -> Floats:
    """Half a 95% interval."""
    jackknife_error = _JACKKNIFE_FACTOR * of_members.std(axis=0)
    quantile = _T_95_FIVE_MEMBERS if len(of_members) <= 5 else Z_95
    return np.hypot(quantile * jackknife_error, Z_95 * np.ravel(sampling_error))


def _shares(best: SobolIndices, members: SobolIndices) -> list[VarianceShare]:
    def interval(value: float, reach: float) -> tuple[float, float]:
        return (max(value - reach, 0.0), min(value + reach, 1.0))

    main_reach, total_reach = (
        _reach(members.main[1:], best.main_error),
        _reach(members.total[1:], best.total_error),
    )
    columns = np.column_stack([best.main[0], best.total[0], main_reach, total_reach]).tolist()
    return [
        VarianceShare(main, total, interval(main, low), interval(total, high))
        for main, total, low, high in columns
    ]


def _ranked(names: list[str], shares: list[VarianceShare]) -> dict[str, VarianceShare]:
    return dict(sorted(zip(names, shares, strict=True), key=lambda item: -item[1].total))


def _is_driver(share: float, evidence: float, parameters: int, auc: float) -> bool:
    """Chance seldom gives an idle parameter a large share. At a small one, each has had its try."""
    is_large = share >= max(_LARGE_SHARE, _NOISE_PER_MISRANKING * (1 - auc))
    level = _LEVEL_OF_A_LARGE_SHARE if is_large else _LEVEL_OF_SMALL_SHARES / parameters
    return bool(evidence > -ndtri(level))


def _evidence(
    predictor: Predictor,
    history: History,
    possible: PossibleRuns,
    shares: Mapping[str, VarianceShare],
    rng: np.random.Generator,
) -> dict[str, float]:
    """For the parameters with the largest shares. Twins are tested as one."""
    names, leaders, rows = possible.space.names, possible.twins(), judged_runs(history, rng)
    large = [names.index(name) for name, share in shares.items() if share.total >= _LEAST_SHARE]
    axes = list(dict.fromkeys(leaders.get(axis, axis) for axis in large))[:_MOST_TESTED]
    needed = sorted({*axes, *(mover for axis in axes[1:] for mover in possible.movers([axis]))})
    test = partial(evidence_for, predictor, history, possible, rows)
    tested = dict(zip(needed, thread_map(test, needed), strict=True))
    evidence = {axis: tested[axis] for axis in axes}
    for axis in axes[1:]:
        # A derived column may only stand in for one of its sources. If it is a cause, they all matter.
        if min(tested[mover] for mover in possible.movers([axis])) < _IDLE:
            evidence[axis] = min(evidence[axis], _IDLE)
    return {
        names[axis]: evidence[leaders.get(axis, axis)]
        for axis in large
        if leaders.get(axis, axis) in evidence
    }


def find_causes(
    learned: Learned, history: History, possible: PossibleRuns, how: Decomposition, rng: np.random.Generator
) -> Causes:
    space, names, leaders = possible.space, possible.space.names, possible.twins()
    twinned = _TwinnedFeatures(space, learned.predictor.feature_map.means, possible)
    predictor = replace(learned.predictor, feature_map=twinned) if leaders else learned.predictor
    group_names = sorted({parameter.group for parameter in space} - {""})
    groups = [
        [axis for axis, parameter in enumerate(space) if parameter.group == name] for name in group_names
    ]

    def committee(unit: Floats) -> Floats:
        return _quantity(predictor, how.quantity, unit, members=False)

    def with_members(unit: Floats) -> Floats:
        return _quantity(predictor, how.quantity, unit, members=True)

    crowded = len(space) > MOST_INTERACTING[how.order]
    ranking = np.argsort(-rough_totals(committee, len(space))).tolist() if crowded else None
    unit = latin_hypercube(POINTS, len(space), rng=rng)
    expansion = fit_expansion(unit, committee(unit), order=how.order, ranking=ranking)
    sampled = how.estimator == "sampled" or (how.estimator == "auto" and expansion.adjusted_r2[0] < GOOD_FIT)
    if sampled:
        points = next(points for most, points in _SAMPLED_POINTS if len(space) <= most)
        design = sobol(points, 2 * len(space), rng=rng)
        best = sample_indices(
            committee, design, groups=groups, interacting=_SAMPLED_INTERACTING, order=how.order
        )
        thinned = design[: max(points // _MEMBER_THINNING, _FEWEST_MEMBER_POINTS)]
        members = sample_indices(with_members, thinned, groups=groups)
    else:
        best = expansion.indices(groups)
        members = fit_expansion(unit, with_members(unit), order=how.order, ranking=ranking).indices(groups)
    shares = _shares(best, members)
    lead = {name: leaders.get(axis, axis) for axis, name in enumerate(names)}
    parameters = _ranked(names, [shares[lead[name]] for name in names])
    evidence = _evidence(predictor, history, possible, parameters, rng)
    effects = {
        name: effect_of(
            predictor,
            history,
            possible,
            names.index(name),
            acts_alone=parameters[name].main > _LEAST_MAIN_PART * parameters[name].total,
        )
        for name in evidence
        if _is_driver(parameters[name].total, evidence[name], len(names) - len(leaders), learned.skill.auc)
    }
    interactions = {
        tuple(names[axis] for axis in axes): float(share[0]) for axes, share in best.interactions.items()
    }
    return Causes(
        how.quantity,
        bool(sampled),
        expansion,
        parameters,
        _ranked(group_names, shares[len(names) :]),
        dict(sorted(interactions.items(), key=lambda item: -item[1])),
        effects,
        evidence,
    )
