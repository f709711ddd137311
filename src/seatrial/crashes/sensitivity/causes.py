"""Which parameters cause the failures: a variance decomposition of the committee's prediction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from seatrial.crashes.arrays import Floats
from seatrial.crashes.committees.predictor import Predictor, Votes
from seatrial.crashes.committees.training import Learned
from seatrial.crashes.sensitivity.effects import Effect, effect_of
from seatrial.crashes.sensitivity.expansion import MOST_INTERACTING, POINTS, Expansion, fit_expansion
from seatrial.crashes.sensitivity.sobol import SobolIndices, rough_totals, sample_indices
from seatrial.errors import InputError, require_choice
from seatrial.intervals import Z_95
from seatrial.space.designs import latin_hypercube, sobol

Quantity = Literal["mean", "log", "snr"]
Estimator = Literal["auto", "expansion", "sampled"]

GOOD_FIT = 0.95
_LEAST_SHARE = 0.02

_T_95_FIVE_MEMBERS = 2.776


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


def _quantity(predictor: Predictor, quantity: Quantity, unit: Floats, *, members: bool) -> Floats:
    if quantity == "snr":
        rows = predictor.risk_and_members(unit)
        return rows[: None if members else 1] / np.maximum(Votes.of(rows).std, 1e-12)
    rows = predictor.risk_and_members(unit) if members else predictor.risk(unit)[None]
    return np.log10(np.maximum(rows, 1e-12)) if quantity == "log" else rows


def _reach(of_members: Floats, sampling_error: Floats | float) -> Floats:
    """Half a 95% interval. Members that each miss a fifth of the runs vary by half a standard error."""
    jackknife_error = 2 * of_members.std(axis=0)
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
        design = sobol(
            4096 if len(space) <= 24 else 2048 if len(space) <= 64 else 1024, 2 * len(space), rng=rng
        )
        best = sample_indices(committee, design, groups=groups, interacting=6, order=how.order)
        members = sample_indices(with_members, design[: max(len(design) // 8, 256)], groups=groups)
    else:
        best = expansion.indices(groups)
        members = fit_expansion(unit, with_members(unit), order=how.order, ranking=ranking).indices(groups)
    shares = _shares(best, members)
    parameters = _ranked(names, shares[: len(names)])
    # A share that chance gave to one fit is missing from the members that saw other runs.
    steady = dict(zip(names, np.quantile(members.total[1:], 0.2, axis=0), strict=False))
    # The weaker the predictions, the more of their variance is noise that lands on innocent parameters.
    least = max(_LEAST_SHARE, 0.7 * max(1 - learned.skill.auc, 0.1) * best.total[0, : len(names)].max())
    drivers = [
        name for name, share in parameters.items() if min(share.total, 2 * steady[name]) >= least
    ] or list(parameters)[:1]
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
        {
            name: effect_of(
                predictor, names.index(name), acts_alone=parameters[name].main > 0.05 * parameters[name].total
            )
            for name in drivers
        },
    )
