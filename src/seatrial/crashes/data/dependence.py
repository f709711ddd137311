"""Whether the parameters were sampled independently, as Sobol indices assume."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Floats
from seatrial.crashes.data.folds import setting_ids
from seatrial.crashes.skill.ranking import mid_ranks

_ALPHA = 0.001  # strict, since nearly every table is a proper design and should get no warning
_SLIGHT = 0.05  # a correlation too small to move an index, however sure


@dataclass(frozen=True)
class Dependence:
    """The most closely linked pair of axes."""

    first: int
    second: int
    correlation: float


def find_dependence(unit: Floats) -> Dependence | None:
    """Tests correlations between ranks, and between their squares, which show a cut-out middle or corner."""
    filled = np.nan_to_num(unit, nan=0.5)
    distinct = filled[np.unique(setting_ids(filled), return_index=True)[1]]
    runs, dimensions = distinct.shape
    if dimensions < 2:
        return None
    ranks = np.column_stack([mid_ranks(column) - 0.5 for column in distinct.T])
    scores = np.hstack([ranks, ranks**2 - (ranks**2).mean(axis=0)])
    scores /= np.maximum(scores.std(axis=0), 1e-9)
    correlations = (scores.T @ scores / runs).reshape(2, dimensions, 2, dimensions)
    first, second = np.triu_indices(dimensions, 1)
    pairs = correlations[:, first, :, second]
    largest = np.abs(pairs).max(axis=(1, 2))
    worst = int(np.argmax(largest))
    one_strong = pairs.size * math.erfc(largest[worst] * math.sqrt((runs - 1) / 2)) < _ALPHA
    # Screening leaves many weak links. Wilson and Hilferty's normal form of their chi-squared sum:
    ratio, variance = (runs - 1) * np.mean(pairs[:, 0, 0] ** 2), 2 / (9 * len(pairs))
    many_weak = math.erfc((np.cbrt(ratio) - 1 + variance) / math.sqrt(2 * variance)) / 2 < _ALPHA
    if largest[worst] > _SLIGHT and (one_strong or many_weak):
        return Dependence(int(first[worst]), int(second[worst]), float(largest[worst]))
    return None
