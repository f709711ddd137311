"""Means over groups of records, which arrive some at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.reading.kernels import add_changes, add_records, finish_mean
from seatrial.fields.time.timeline import Times

type Floats = NDArray[np.floating[Any]]


class _Mean:
    """A weighted mean that is rounded only once, so neither the order nor the blocks can change it."""

    def __init__(self, size: int) -> None:
        self._sums = np.zeros((3, size))

    def add(self, records: Floats, weights: Times) -> None:
        add_records(records, np.array(weights, np.float64), self._sums)

    def result(self, needed: float) -> Floats:
        high, low, present = self._sums
        finish_mean(high, low, present, needed)
        return high


class _Jitter:
    """The root mean square change from record to record, which the means of groups would hide."""

    def __init__(self, size: int) -> None:
        self._state = np.zeros((3, size))
        self._state[0] = np.nan

    def add(self, records: Floats) -> None:
        add_changes(records, *self._state)

    def result(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.sqrt(self._state[1] / self._state[2])


def group_means(
    stretches: Iterator[Floats],
    size: int,
    all_weights: Times,
    edges: Sequence[int],
    *,
    skips_gaps: bool,
    with_jitter: bool,
) -> Iterator[Floats]:
    """A (1, size) plane for the records between each two ``edges``, and then one for their jitter."""
    jitter = _Jitter(size) if with_jitter else None
    left: Floats = np.empty((0, size))
    for first, last in pairwise(edges):
        mean, weights = _Mean(size), all_weights[first:last]
        weights = to_come = weights if weights.any() else weights + 1
        while to_come.size:
            left = left if len(left) else next(stretches).reshape(-1, size)
            records, left = left[: to_come.size], left[to_come.size :]
            mean.add(records, to_come[: len(records)])
            to_come = to_come[len(records) :]
            if jitter:
                jitter.add(records)
        yield mean.result(1.0 if skips_gaps else float(weights.sum()))[None]
    if jitter:
        yield jitter.result()[None]
