"""The smallest change of its parameters that makes a risky run safe."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Floats, Indices
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.data.features import snapped
from seatrial.crashes.sensitivity.sobol import leading_axes
from seatrial.space.designs import latin_hypercube
from seatrial.space.parameters import Space, Value
from seatrial.tables.parameters import matching_columns, unit_positions

CHOICE_COST = 0.5  # another choice counts as moving half a range
_LEAST_MOVE = 1e-3  # of a range: less is not worth the user's edit
# The first scan: a grid along each axis alone, then points that move all axes, half of them to an end.
_GRID_POINTS, _SCATTERED_POINTS, _TO_AN_END = 33, 256, 0.5
# The walk: proposals reach half of the move at first, and a fortieth of it in the last round.
_ROUNDS, _PROPOSALS = 30, 24
_FIRST_REACH, _COOLING = 0.5, 0.9
_AXES_SHIFTED = 1.5  # on average in a proposal: few, so that it stays near the boundary
_DROP_CHANCE = 0.1  # of an axis, so that changes of fewer parameters are tried
_MOST_STRETCH = 1.5  # of what is left after a drop, which may have to move further
_RUNS_AT_ONCE = 100


@dataclass(frozen=True)
class Repair:
    """The smallest change found that makes a risky run safe, from `CrashModel.smallest_changes`.

    Attributes
    ----------
    old, new : mapping
        The parameters that move, before and after, in their own units.
    size : float
        The sum of the moves, each as a share of its parameter's range.
    p_fail : float
        The probability of failure afterwards.

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> model = seatrial.fit_crashes(runs, failed)
    >>> (repair,) = model.smallest_changes(pd.DataFrame({"dt": [0.9], "wind": [0.6], "albedo": [0.5]}))
    >>> repair.p_fail < model.threshold
    True
    """

    old: Mapping[str, Value]
    new: Mapping[str, Value]
    size: float
    p_fail: float

    def __str__(self) -> str:
        return "; ".join(
            f"{name}: {_short(self.old[name])} -> {_short(value)}" for name, value in self.new.items()
        )


def _short(value: Value) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def find_repairs(
    fitted: FittedModel, table: pd.DataFrame, limit: float, rng: np.random.Generator
) -> list[Repair | None]:
    """For each run the least change found that brings its risk under ``limit``, or None."""
    predictor, space = fitted.predictor, fitted.predictor.space
    unit = unit_positions(space, table)
    moved, risky = unit.copy(), predictor.risk(unit) >= limit
    moved[risky] = smallest_changes(predictor, unit[risky], leading_axes(fitted.totals), limit, rng)
    return _describe_changes(predictor, table[matching_columns(table, space.names)], unit, moved)


def _describe_changes(
    predictor: Predictor, values: pd.DataFrame, before: Floats, after: Floats
) -> list[Repair | None]:
    """``values`` has the runs as the user gave them, in the order of the axes."""
    space, names = predictor.space, predictor.space.names
    new = space.columns_from_unit(np.nan_to_num(after))
    sizes, risks = change_size(space, before, after).tolist(), predictor.risk(after).tolist()
    changes: list[Repair | None] = []
    for run, old in enumerate(values.to_numpy(object)):
        axes = np.flatnonzero(np.abs(after[run] - before[run]) > 1e-9)
        moved = {names[axis]: new[names[axis]].item(run) for axis in axes}
        change = Repair({names[axis]: old[axis] for axis in axes}, moved, sizes[run], risks[run])
        changes.append(None if np.isnan(after[run]).all() else change)
    return changes


def change_size(space: Space, before: Floats, after: Floats) -> Floats:
    """The sum of the moves, each as a share of its parameter's range. A sum favours few moves."""
    moves = np.nan_to_num(np.abs(after - before))
    is_choice = np.array([parameter.kind == "categorical" for parameter in space])
    return np.where(is_choice, CHOICE_COST * (moves > 0), moves).sum(axis=-1)


def smallest_changes(
    predictor: Predictor, unit: Floats, axes: Indices, limit: float, rng: np.random.Generator
) -> Floats:
    """For each run the nearest point found with a risk under ``limit``, moving only ``axes``; or all NaN."""
    if not len(unit):
        return unit
    batches = np.array_split(unit, 1 + len(unit) // _RUNS_AT_ONCE)
    return np.concatenate([_search(predictor, batch, axes, limit, rng) for batch in batches])


def _search(
    predictor: Predictor, unit: Floats, axes: Indices, limit: float, rng: np.random.Generator
) -> Floats:
    """Trees give no gradient, so start from a coarse scan and let random proposals walk the boundary."""
    space, runs = predictor.space, np.arange(len(unit))
    start = unit[:, None, axes]
    best, best_size = np.full(unit.shape, np.nan), np.full(len(unit), np.inf)

    def consider(moves: Floats) -> None:
        points = np.repeat(unit[:, None], moves.shape[1], axis=1)
        points[..., axes] = np.where(np.abs(moves) > _LEAST_MOVE, np.clip(start + moves, 0, 1), start)
        points = snapped(space, points.reshape(-1, len(space))).reshape(points.shape)
        sizes = change_size(space, unit[:, None], points)
        closer = sizes < best_size[:, None]
        sizes[~closer] = np.inf
        sizes[closer] = np.where(predictor.risk(points[closer]) < limit, sizes[closer], np.inf)
        pick = sizes.argmin(axis=1)
        better = np.isfinite(sizes[runs, pick])
        best[better], best_size[better] = points[runs, pick][better], sizes[runs, pick][better]

    grid = np.linspace(0, 1, _GRID_POINTS)
    consider(np.concatenate([(grid[:, None] - start) * one for one in np.eye(len(axes))], axis=1))
    targets = latin_hypercube(_SCATTERED_POINTS, len(axes), rng=rng)
    consider(np.where(rng.random(targets.shape) < _TO_AN_END, targets.round(), targets) - start)
    shape = (len(unit), _PROPOSALS, len(axes))
    for done in range(_ROUNDS):
        move = np.nan_to_num(best[:, None, axes] - start)
        size = np.abs(move).sum(axis=2, keepdims=True)
        reach = _FIRST_REACH * _COOLING**done
        # Shift some of the move to other axes, or drop an axis; then shorten the whole.
        shift = reach * size * rng.standard_normal(shape) * (rng.random(shape) < _AXES_SHIFTED / len(axes))
        shifted = move + shift
        shifted *= rng.random(shape) > _DROP_CHANCE
        length = np.maximum(np.abs(shifted).sum(axis=2, keepdims=True), 1e-9)
        stretch = np.minimum(_MOST_STRETCH, size / length)
        consider(shifted * stretch * (1 - reach * rng.random((*shape[:2], 1)) ** 2))
    return best
