"""Samples of the part of the unit cube that a space's constraints allow, as arrays of (run, parameter)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.space.designs import Rng
from seatrial.space.parameters import Space

Points = NDArray[np.float64]

_BATCH = 2**13
_LEAST_TRIALS = 2**21  # a second or so; a design that is larger gets a hundred trials a run
_POOL = 4096  # allowed points that show how each parameter is spread


def allowed(space: Space, unit: Points) -> NDArray[np.bool_]:
    return space.rules.allows(space.columns_from_unit(unit))


def allowed_share(space: Space) -> float:
    part = _tied(space)[1]
    return float(allowed(part, np.random.default_rng(0).random((8 * _BATCH, len(part)))).mean())


def constrained_sobol(space: Space, runs: int, *, rng: Rng) -> Points:
    """The sequence's first allowed points, so that a longer design still extends a shorter."""
    from scipy.stats import qmc

    sequence = qmc.Sobol(len(space), rng=np.random.default_rng(rng))
    return _first_allowed(space, lambda: sequence.random(_BATCH), runs, runs)[:runs]


def constrained_hypercube(space: Space, unit: Points, *, rng: Rng) -> Points:
    """A Latin hypercube with its constrained axes drawn anew, if it breaks a constraint. The others stay.

    The new points are uniform in the allowed region. Axis by axis, each then moves to the stratum of its
    rank in that region's own distribution, unless the move would break a constraint.
    """
    if allowed(space, unit).all():
        return unit
    (axes, part), runs = _tied(space), len(unit)
    generator = np.random.default_rng(rng).spawn(1)[0]  # the same seed has drawn the other axes
    pool = _first_allowed(part, lambda: generator.random((_BATCH, len(part))), runs, max(4 * runs, _POOL))
    points = pool[:runs].copy()
    for axis in range(len(part)):
        ranks, moved = points[:, axis].argsort().argsort(), points.copy()
        moved[:, axis] = np.quantile(pool[:, axis], (ranks + generator.random(runs)) / runs)
        points = np.where(allowed(part, moved)[:, None], moved, points)
    drawn = unit.copy()
    drawn[:, axes] = points
    return drawn


def _tied(space: Space) -> tuple[list[int], Space]:
    """The axes that a constraint depends on, and their space."""
    rules = space.rules
    names = rules.sources([name for condition in rules.conditions for name in condition.names])
    axes = [axis for axis, name in enumerate(space.names) if name in names] or [0]
    part = Space(tuple(space.parameters[axis] for axis in axes))
    return axes, Space(part.parameters, rules.within(part.names, {}))


def _first_allowed(space: Space, draw: Callable[[], Points], needed: int, wanted: int) -> Points:
    most = max(_LEAST_TRIALS, 100 * needed)
    kept: list[Points] = []
    trials = count = 0
    each = np.zeros(len(space.rules.constraints), np.int64)
    while count < wanted and trials < most:
        unit = draw()
        met = space.rules.met(space.columns_from_unit(unit))
        kept.append(unit[met.all(axis=0)])
        trials, count, each = trials + len(unit), count + len(kept[-1]), each + met.sum(axis=1)
        if trials >= _LEAST_TRIALS // 8 and (count + 10) * most < needed * trials:
            break
    if count < needed:
        hardest = space.rules.constraints[int(each.argmin())]
        together = f"meet all the constraints, and {each.min():,} meet" if each.min() > count else "meet"
        raise InputError(
            f"{needed:,} runs are wanted, but {count:,} of {trials:,} trial runs {together} {hardest!r}",
            "Loosen the constraints, or narrow the ranges to them. In place of an equation, derive one "
            "parameter from the others with `expression`.",
        )
    return np.concatenate(kept)
