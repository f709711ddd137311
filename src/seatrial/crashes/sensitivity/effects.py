"""How the risk changes along one parameter or two, averaged over all the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Floats
from seatrial.crashes.committees.predictor import Predictor
from seatrial.space.designs import latin_hypercube
from seatrial.space.parameters import Parameter, Value


@dataclass(frozen=True)
class Effect:
    values: tuple[Value, ...]  # in the user's units
    p_fail: Floats
    direction: str


def axis_grid(parameter: Parameter, points: int) -> Floats:
    """Unit positions that span a parameter: every choice, or distinct values from end to end."""
    if parameter.kind == "categorical":
        return parameter.to_unit(np.array(parameter.choices, dtype=object))
    return np.unique(parameter.to_unit(parameter.from_unit(np.linspace(0, 1, points))))


def mean_risk(predictor: Predictor, axes: Sequence[int], grids: Sequence[Floats], background: int) -> Floats:
    """Partial dependence, with one array axis for each of ``axes``."""
    nodes = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
    points = np.tile(latin_hypercube(background, len(predictor.space)), (*nodes.shape[:-1], 1, 1))
    points[..., list(axes)] = nodes[..., None, :]
    return predictor.risk(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1]).mean(axis=-1)


def effect_of(predictor: Predictor, axis: int, *, acts_alone: bool) -> Effect:
    parameter = predictor.space.parameters[axis]
    grid = axis_grid(parameter, 21)
    risk = mean_risk(predictor, [axis], [grid], background=256)
    rise = (risk - np.minimum.accumulate(risk)).max()
    fall = (np.maximum.accumulate(risk) - risk).max()
    if not acts_alone:
        direction = "interacts"
    elif parameter.kind == "categorical":
        direction = "choice"
    elif min(rise, fall) > 0.3 * max(rise, fall):
        direction = "mixed"
    else:
        direction = "raises" if rise > fall else "lowers"
    return Effect(tuple(parameter.from_unit(grid).tolist()), risk, direction)
