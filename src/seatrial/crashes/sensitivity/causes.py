"""Which parameters cause the failures: a variance decomposition of the committee's prediction."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from seatrial.crashes.arrays import Floats
from seatrial.crashes.committees.predictor import LEAST_SPREAD, Predictor, Votes
from seatrial.crashes.committees.training import Learned
from seatrial.crashes.sensitivity.effects import Effect, effect_of
from seatrial.crashes.sensitivity.expansion import MOST_INTERACTING, POINTS, Expansion, fit_expansion
from seatrial.crashes.sensitivity.sobol import SobolIndices, rough_totals, sample_indices
from seatrial.errors import InputError, require_choice
from seatrial.intervals import Z_95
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

# Drivers. The weaker the predictions, the more of their variance is noise that lands on innocent parameters.
_LEAST_SHARE = 0.02  # of the variance: less is not worth acting on, however sure
_NOISE_PER_MISRANKING = 0.7  # the share of the leading total that noise may reach, for each unit of 1 - AUC
_LEAST_MISRANKING = 0.1  # even a perfect ranking leaves noise in the probabilities
# A share that chance gave to one fit is missing from the members that saw other runs.
_STEADY_QUANTILE = 0.2  # four members in five must show it ...
_STEADY_PART = 0.5  # ... at this part of the bar or more, since each has seen fewer runs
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
    def visible_interactions(self) -> dict[tuple[str, ...], float]:
        return {names: share for names, share in self.interactions.items() if share >= _LEAST_INTERACTION}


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


def _drivers(parameters: Mapping[str, VarianceShare], steady: Mapping[str, float], auc: float) -> list[str]:
    """Those whose total stands above the noise, in the committee and in its members; at least the leader."""
    leading = max(share.total for share in parameters.values())
    bar = max(_LEAST_SHARE, _NOISE_PER_MISRANKING * max(1 - auc, _LEAST_MISRANKING) * leading)
    clear = [name for name, share in parameters.items() if share.total >= bar]
    return [name for name in clear if steady[name] >= _STEADY_PART * bar] or list(parameters)[:1]


def find_causes(learned: Learned, how: Decomposition, rng: np.random.Generator) -> Causes:
    predictor = learned.predictor
    space, names = predictor.space, predictor.space.names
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
    parameters = _ranked(names, shares[: len(names)])
    steady = dict(zip(names, np.quantile(members.total[1:], _STEADY_QUANTILE, axis=0), strict=False))
    acts_alone = {name: share.main > _LEAST_MAIN_PART * share.total for name, share in parameters.items()}
    effects = {
        name: effect_of(predictor, names.index(name), acts_alone=acts_alone[name])
        for name in _drivers(parameters, steady, learned.skill.auc)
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
    )
