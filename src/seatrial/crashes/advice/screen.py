"""What all advice asks of a model besides its probabilities: its limits, and which runs are possible."""

from __future__ import annotations

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.space.expressions import Expression


def possible_runs(fitted: FittedModel) -> PossibleRuns:
    space, history = fitted.predictor.space, fitted.history
    return PossibleRuns.like(space, history.unit if history else np.empty((0, len(space))))


def breaks_a_limit(fitted: FittedModel, unit: Floats) -> Flags:
    """An empty cell breaks none, and a value beyond its range counts as the range's end."""
    broken, space = np.zeros(len(unit), bool), fitted.predictor.space
    for limit in map(Expression, fitted.history.limits if fitted.history else ()):
        axes = {name: unit[:, space.names.index(name)] for name in limit.names}
        columns = {name: space[name].from_unit(np.nan_to_num(axis)) for name, axis in axes.items()}
        broken |= limit.holds(columns) & ~np.isnan(list(axes.values())).any(axis=0)
    return broken
