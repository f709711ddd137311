"""How the risk changes along one parameter or two, averaged over all the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.predictor import Predictor
from seatrial.space.designs import latin_hypercube
from seatrial.space.parameters import Parameter, Value

# (points along an axis, points of the other parameters to average over): enough for a smooth curve or map.
_CURVE_POINTS, _CURVE_BACKGROUND = 21, 256
_MAP_POINTS, _MAP_BACKGROUND = 25, 64
_LEAST_REVERSAL = 0.3  # of the main swing: a smaller one the other way is taken as the learners' wiggle
_END_POINTS = 2  # a tenth of the curve at either end
# Observed rates: bins of about this many runs, so that a rate is known to a few percent.
_RUNS_IN_A_BIN, _FEWEST_BINS, _MOST_BINS = 60, 4, 12


@dataclass(frozen=True)
class Effect:
    values: tuple[Value, ...]  # in the user's units
    p_fail: Floats
    direction: str

    @property
    def riskiest(self) -> Value:
        return self.values[int(self.p_fail.argmax())]

    @property
    def is_safest_in_the_middle(self) -> bool:
        inner = range(_END_POINTS, len(self.values) - _END_POINTS)
        return int(self.p_fail.argmin()) in inner and int(self.p_fail.argmax()) not in inner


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


def effect_of(predictor: Predictor, axis: int, *, acts_alone: bool) -> Effect:
    parameter = predictor.space.parameters[axis]
    grid = _axis_grid(parameter, _CURVE_POINTS)
    risk = _mean_risk(predictor, [axis], [grid], _CURVE_BACKGROUND)
    rise = (risk - np.minimum.accumulate(risk)).max()
    fall = (np.maximum.accumulate(risk) - risk).max()
    if not acts_alone:
        direction = "interacts"
    elif parameter.kind == "categorical":
        direction = "choice"
    elif min(rise, fall) > _LEAST_REVERSAL * max(rise, fall):
        direction = "mixed"
    else:
        direction = "raises" if rise > fall else "lowers"
    return Effect(tuple(parameter.from_unit(grid).tolist()), risk, direction)
