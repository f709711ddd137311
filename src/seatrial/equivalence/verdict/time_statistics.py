"""A field's scores in time: each step, all steps together, the seasonal cycle and the variability.

Most changes move the time mean, which is the least noisy. So these get small shares of alpha, and find what
the mean hides by being far beyond chance.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.scores import score_means
from seatrial.equivalence.scan.time_views import CYCLE, VARIABILITY, ViewSums
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import FieldScores, best_of, rank_scores
from seatrial.equivalence.verdict.shares import Shares, as_statistics
from seatrial.equivalence.verdict.statistics import allowed_for
from seatrial.fields.ensemble import Field

OF_VARIABILITY = "the variability in time"
_SUMMARY, _ALL_STEPS, _TOGETHER = 0.3, 0.25, 0.15  # each view's part of the weight
# Beside a statistic of the time mean. A view of a grid has five statistics, and one of a number has one.
_OF_NUMBER, _OF_GRID = 0.4, 0.12


@dataclass(frozen=True)
class TimeScores:
    overall: FieldScores
    steps: Floats  # (step, labelling), as they are


def score_time(sums: ViewSums, field: Field, labellings: Labellings) -> TimeScores:
    history = field.history
    assert history is not None
    steps, shares = len(history), Shares(labellings)
    by_view = sums.grams, sums.regions, sums.leeway, sums.cells, sums.blur
    together = sums.peaks[0] * 0, *(part[:steps].sum(axis=0) for part in by_view)
    views: list[tuple[Any, ...]] = [*zip(sums.peaks, *by_view, strict=True), together]
    explained = [list(_explained(shares, *view)) for view in views]
    scores = np.full((len(views), len(labellings)), -np.inf)
    if rows := [row for view in explained for row in view]:
        counts = np.array([len(view) for view in explained])
        firsts = (counts.cumsum() - counts)[counts > 0]
        scores[counts > 0] = np.maximum.reduceat(rank_scores(as_statistics(rows)), firsts)
    planes, joined = scores[:-1], scores[-1]
    single = f"the values of {history.times[int(planes[:steps, 0].argmax())]}"
    weighed = [
        (planes[CYCLE], _SUMMARY, "the seasonal cycle or trend"),
        (planes[VARIABILITY], _SUMMARY, OF_VARIABILITY),
        *((jitter, _SUMMARY, OF_VARIABILITY) for jitter in planes[steps:CYCLE]),
        (planes[:steps].max(axis=0), _ALL_STEPS / steps, single),
        (joined, _TOGETHER, "all records together"),
    ]
    weight = _OF_NUMBER if field.size == 1 else _OF_GRID
    candidates = [FieldScores(row + math.log(weight * part), name) for row, part, name in weighed]
    return TimeScores(best_of(candidates) if rows else FieldScores(joined, ""), planes[:steps])


def _explained(
    shares: Shares,
    peaks: NDArray[Any],
    gram: NDArray[Any],
    regions: NDArray[Any],
    leeway: NDArray[Any],
    cells: int,
    blur: float,
) -> Iterator[NDArray[Any]]:
    labellings = shares.labellings
    if cells and peaks.any():
        yield shares.of_peaks(peaks)
    if cells > 1 or (cells and not peaks.any()):
        yield shares.of_mean(allowed_for(regions.sum(axis=0), leeway.sum(axis=0), labellings))
    if cells > 1 and gram.size:
        yield shares.of_total(gram)
        yield shares.of_best_pattern(gram, blur / cells)
    if cells > 1 and len(regions) > 1:
        means = allowed_for(regions, leeway, labellings)
        yield shares.of_peaks(score_means(means, labellings, with_gram=False)[0])
