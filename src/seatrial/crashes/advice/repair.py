"""The smallest change of its parameters that makes a risky run safe."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from seatrial.crashes.advice.screen import breaks_a_limit
from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.sensitivity.evidence import evidence_for, judged_runs
from seatrial.crashes.sensitivity.sobol import leading_axes
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.printable import printable
from seatrial.space.designs import latin_hypercube
from seatrial.space.expressions import Expression
from seatrial.space.parameters import Parameter, Space, Value
from seatrial.tables.parameters import as_numbers, matching_columns, unit_positions

_LOW_RISK = 0.01  # what a repair aims at: at the threshold itself, one run in six would fail
_ABOVE_THE_USUAL = 1.25  # where failures strike anywhere, it aims near the median of the safe runs
_BACKGROUND_POINTS = 1024
_SOME_EVIDENCE = 2  # standard errors
_RELAXED = 2.5  # times the last aim, for a run that cannot reach it
_RESOLUTION = 1e-3  # of a range: new values are round to this
CHOICE_COST = 0.5  # another choice counts as moving half a range
_EDIT_COST = 0.05  # of a range, for each parameter moved: small extra moves only exploit the model's noise
_LEAST_MOVE = 2 * _RESOLUTION  # of a range: less is not worth the user's edit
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
        changes = (
            f"{name}: {_beside(self.old[name], new)} -> {_exact(new)}" for name, new in self.new.items()
        )
        return printable("; ".join(changes))


def _exact(value: Value) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _beside(old: Value, new: Value) -> str:
    """The old value, to as many digits as the new one has, and as it takes to show the move."""
    if not isinstance(old, float) or not isinstance(new, float | int):
        return str(old)
    texts = (f"{old:.{digits}g}" for digits in range(5, 18))
    return next((text for text in texts if abs(float(text) - old) <= abs(new - old) / 20), str(old))


def repair_aims(fitted: FittedModel, possible: PossibleRuns) -> list[float]:
    """The risks to try in turn: a low one, and then higher ones up to the threshold."""
    risks = fitted.predictor.risk(possible.sample(_BACKGROUND_POINTS, np.random.default_rng(0)))
    safe = risks[risks < fitted.threshold]
    aim = max(_LOW_RISK, _ABOVE_THE_USUAL * float(np.median(safe))) if len(safe) else 1
    aims = []
    while aim < fitted.threshold:
        aims.append(aim)
        aim *= _RELAXED
    return [*aims, fitted.threshold]


def _movable(fitted: FittedModel, possible: PossibleRuns, rng: np.random.Generator) -> list[int]:
    """The leading axes, but for those that the runs show to be idle; and those of the limits."""
    axes, history = possible.movers(leading_axes(fitted.totals).tolist()), fitted.history
    if history is None:
        return axes
    rows = judged_runs(history, rng)
    shown = [
        axis
        for axis in axes
        if evidence_for(fitted.predictor, history, possible, rows, axis) > _SOME_EVIDENCE
    ]
    limited = [possible.space.names.index(name) for text in history.limits for name in Expression(text).names]
    return possible.movers([*(shown or axes), *limited])


def find_repairs(
    fitted: FittedModel,
    possible: PossibleRuns,
    table: pd.DataFrame,
    risk: float | None,
    rng: np.random.Generator,
) -> list[Repair | None]:
    """For each risky run the least change found that brings it under ``risk`` (by default a low one)."""
    space = possible.space
    unit = unit_positions(space, table)
    aims = [risk] if risk else repair_aims(fitted, possible)
    moved = unit.copy()
    moved[fitted.predictor.risk(unit) >= aims[-1]] = np.nan
    axes = _movable(fitted, possible, rng)
    for aim in aims:

        def is_safe(points: Floats, aim: float = aim) -> Flags:
            safe = possible.allows(points) & ~breaks_a_limit(fitted, points)
            safe[safe] = fitted.predictor.risk(points[safe]) < aim
            return safe

        waiting = np.flatnonzero(np.isnan(moved).all(axis=1))
        for start in range(0, len(waiting), _RUNS_AT_ONCE):
            rows = waiting[start : start + _RUNS_AT_ONCE]
            moved[rows] = _search(possible, is_safe, unit[rows], axes, rng)
    return _describe_changes(fitted, possible, table[matching_columns(table, space.names)], unit, moved)


def _describe_changes(
    fitted: FittedModel, possible: PossibleRuns, given: pd.DataFrame, before: Floats, after: Floats
) -> list[Repair | None]:
    """``given`` has the runs as the user wrote them, in the order of the axes."""
    space, names = possible.space, possible.space.names
    moves = np.abs(after - before) > 1e-9
    new = possible.columns(np.nan_to_num(after))
    for formula in possible.formulas:
        sources = {
            name: np.where(moves[:, axis], new[name], as_numbers(given.iloc[:, axis]))
            for name, axis in ((name, names.index(name)) for name in formula.sources)
        }
        new[formula.target] = possible.derived_values(formula, sources)
    sizes, risks = change_size(space, before, after).tolist(), fitted.predictor.risk(after).tolist()
    changes: list[Repair | None] = []
    for run, old in enumerate(given.to_numpy(object)):
        axes = np.flatnonzero(moves[run])
        moved = {names[axis]: new[names[axis]].item(run) for axis in axes}
        change = Repair({names[axis]: old[axis] for axis in axes}, moved, sizes[run], risks[run])
        changes.append(None if np.isnan(after[run]).all() else change)
    return changes


def change_size(space: Space, before: Floats, after: Floats) -> Floats:
    """The sum of the moves, each as a share of its parameter's range. A sum favours few moves."""
    moves = np.nan_to_num(np.abs(after - before))
    is_choice = np.array([parameter.kind == "categorical" for parameter in space])
    return np.where(is_choice, CHOICE_COST * (moves > 0), moves).sum(axis=-1)


def _rounded(parameter: Parameter, positions: Floats) -> Floats:
    """The nearest values in the range that have few digits, so that what is printed is what was judged."""
    if parameter.kind != "real" or parameter.low == parameter.high:
        return positions
    values = parameter.from_unit(positions)
    width = (
        values * min(np.log(parameter.high / parameter.low), 10)
        if parameter.scale == "log"
        else parameter.high - parameter.low
    )
    step = 10 ** np.floor(np.log10(_RESOLUTION * width))
    steps = np.clip(np.rint(values / step), np.ceil(parameter.low / step), np.floor(parameter.high / step))
    return parameter.to_unit(steps * step)


def _search(
    possible: PossibleRuns,
    is_safe: Callable[[Floats], Flags],
    unit: Floats,
    axes: list[int],
    rng: np.random.Generator,
) -> Floats:
    """For each run the nearest safe point found, moving only ``axes`` and what is tied to them; or all NaN.

    Trees give no gradient, so start from a coarse scan and let random proposals walk the boundary.
    """
    space, runs = possible.space, np.arange(len(unit))
    start = unit[:, None, axes]
    best, best_size = np.full(unit.shape, np.nan), np.full(len(unit), np.inf)

    def consider(moves: Floats) -> None:
        before = np.repeat(unit[:, None], moves.shape[1], axis=1)
        points = before.copy()
        for axis, move in zip(axes, np.moveaxis(moves, 2, 0), strict=True):
            goes = np.abs(move) > _LEAST_MOVE
            points[goes, axis] = _rounded(
                space.parameters[axis], np.clip((before[..., axis] + move)[goes], 0, 1)
            )
        points = possible.following(*(each.reshape(-1, len(space)) for each in (before, points))).reshape(
            points.shape
        )
        moved = np.abs(points - before) > 1e-9
        sizes = change_size(space, before, points) + _EDIT_COST * moved.sum(axis=2)
        leaves = moved & (np.abs(points - 0.5) > 0.5 + 1e-9)
        closer = (sizes < best_size[:, None]) & ~leaves.any(axis=2)
        sizes[~closer] = np.inf
        sizes[closer] = np.where(is_safe(points[closer]), sizes[closer], np.inf)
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
