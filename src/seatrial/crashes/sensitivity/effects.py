"""How the risk changes along one parameter or two, averaged over all the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.data.history import History
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.space.designs import latin_hypercube
from seatrial.space.parameters import Parameter, Value

# (points along an axis, points of the other parameters to average over): enough for a smooth curve or map.
_CURVE_POINTS, _CURVE_BACKGROUND = 21, 256
_MAP_POINTS, _MAP_BACKGROUND = 25, 64
_LEAST_REVERSAL = 0.3  # of the main swing: a smaller one the other way is taken as the learners' wiggle
_NEAR_THE_PEAK = 0.7  # of the swing
_SURE_PEAK = 2.5  # standard errors by which the runs must show a peak that the smooth curve has missed
# Observed rates: bins of about this many runs, so that a rate is known to a few percent.
_RUNS_IN_A_BIN, _FEWEST_BINS, _MOST_BINS = 60, 4, 12


@dataclass(frozen=True)
class Effect:
    values: tuple[Value, ...]  # in the user's units
    p_fail: Floats
    direction: str
    risky: Sequence[tuple[Value, Value]]  # the stretches of values, or the choices, where the risk is highest


@dataclass(frozen=True)
class RiskMap:
    """The risk over two parameters, averaged over the others."""

    axes: Sequence[int]
    grids: Sequence[Floats]  # unit positions along each
    p_fail: Floats  # (first axis, second axis)

    @classmethod
    def of(cls, predictor: Predictor, axes: Sequence[int]) -> RiskMap:
        grids = [_axis_grid(predictor.space.parameters[axis], _MAP_POINTS) for axis in axes]
        return cls(axes, grids, _mean_risk(predictor, axes, grids, _MAP_BACKGROUND))

    def along(self, axes: Sequence[int]) -> RiskMap:
        """With its axes in this order."""
        order = [self.axes.index(axis) for axis in axes]
        return RiskMap(axes, [self.grids[at] for at in order], self.p_fail.transpose(order))


@dataclass(frozen=True)
class ObservedRates:
    """The share of runs that failed, in bins along one parameter."""

    positions: Floats  # on the unit axis
    runs: Floats
    rates: Floats

    @classmethod
    def of(cls, parameter: Parameter, positions: Floats, failed: Flags) -> ObservedRates:
        known = ~np.isnan(positions)
        positions, failed = positions[known], failed[known]
        levels, level = np.unique(positions, return_inverse=True)
        if len(levels) > _MOST_BINS and parameter.kind != "categorical":
            bins = int(np.clip(len(positions) // _RUNS_IN_A_BIN, _FEWEST_BINS, _MOST_BINS))
            level = np.unique(np.clip(positions * bins, 0, bins - 1).astype(int), return_inverse=True)[1]
        runs = np.bincount(level).astype(float)
        return cls(np.bincount(level, positions) / runs, runs, np.bincount(level, failed) / runs)

    def peaks_inside(self, end: int) -> bool:
        """Whether runs clearly fail more often in an inner bin than in the one at this ``end``."""
        both = [int(self.rates.argmax()), end]
        if not 0 < both[0] < len(self.rates) - 1:
            return False
        pooled = np.average(self.rates[both], weights=self.runs[both])
        error = np.sqrt(pooled * (1 - pooled) * (1 / self.runs[both]).sum())
        return bool(self.rates[both[0]] - self.rates[end] > _SURE_PEAK * error)


def _axis_grid(parameter: Parameter, points: int) -> Floats:
    """Unit positions that span a parameter: every choice, or distinct values from end to end."""
    if parameter.kind == "categorical":
        return parameter.to_unit(np.array(parameter.choices, dtype=object))
    return np.unique(parameter.to_unit(parameter.from_unit(np.linspace(0, 1, points))))


def _mean_risk(predictor: Predictor, axes: Sequence[int], grids: Sequence[Floats], background: int) -> Floats:
    """Partial dependence, with one array axis for each of ``axes``."""
    nodes = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
    points = np.tile(latin_hypercube(background, len(predictor.space)), (*nodes.shape[:-1], 1, 1))
    points[..., list(axes)] = nodes[..., None, :]
    return predictor.risk(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1]).mean(axis=-1)


def _risk_where_possible(
    predictor: Predictor, possible: PossibleRuns, axis: int, grid: Floats
) -> tuple[Floats, Floats]:
    """The positions of ``grid`` that occur, and the mean risk at each over the combinations that exist."""
    points = possible.sample(_CURVE_POINTS * _CURVE_BACKGROUND, np.random.default_rng(0))
    places, place = np.unique(np.abs(points[:, [axis]] - grid).argmin(axis=1), return_inverse=True)
    return grid[places], np.bincount(place, predictor.risk(points)) / np.bincount(place)


def effect_of(
    predictor: Predictor, history: History, possible: PossibleRuns, axis: int, *, acts_alone: bool
) -> Effect:
    parameter, lead = predictor.space.parameters[axis], possible.twins().get(axis, axis)
    grid = _axis_grid(predictor.space.parameters[lead], _CURVE_POINTS)
    if any(axis in block.axes and not block.is_one_to_one for block in possible.blocks):
        (grid, risk), acts_alone = _risk_where_possible(predictor, possible, axis, grid), True
    else:
        risk = _mean_risk(predictor, [lead], [grid], _CURVE_BACKGROUND)
    if lead != axis:
        grid = possible.with_twins(np.repeat(grid[:, None], len(predictor.space), axis=1))[:, axis]
        grid, risk = np.sort(grid), risk[np.argsort(grid)]
    values = parameter.from_unit(grid)
    if not acts_alone:
        direction = "interacts"
    elif parameter.kind == "categorical":
        direction = "choice"
    else:
        direction = direction_of(risk)
    observed = ObservedRates.of(parameter, history.unit[:, axis], history.failed)
    if direction in ("raises", "lowers") and observed.peaks_inside(-1 if direction == "raises" else 0):
        seen = _stretches(parameter.from_unit(observed.positions), observed.rates, _NEAR_THE_PEAK)
        return Effect(tuple(values.tolist()), risk, "mixed", seen)
    if direction == "choice":
        risky = [(choice, choice) for choice in values[risk >= risk.min() + np.ptp(risk) / 2]]
    else:
        risky = _stretches(values, risk, _LEAST_REVERSAL if _is_a_valley(risk) else _NEAR_THE_PEAK)
    return Effect(tuple(values.tolist()), risk, direction, risky)


def direction_of(risk: Floats) -> str:
    rise = (risk - np.minimum.accumulate(risk)).max()
    fall = (np.maximum.accumulate(risk) - risk).max()
    if min(rise, fall) > _LEAST_REVERSAL * max(rise, fall):
        return "mixed"
    return "raises" if rise > fall else "lowers"


def _is_a_valley(risk: Floats) -> bool:
    return bool(min(risk[0], risk[-1]) >= risk.min() + _LEAST_REVERSAL * np.ptp(risk))


def _stretches(values: NDArray[Any], risk: Floats, height: float) -> list[tuple[Value, Value]]:
    """The first and last value of each stretch in which the risk is above this part of its swing."""
    ends = np.flatnonzero(np.diff(risk >= risk.min() + height * np.ptp(risk), prepend=False, append=False))
    return [(values.item(start), values.item(stop - 1)) for start, stop in ends.reshape(-1, 2)]
