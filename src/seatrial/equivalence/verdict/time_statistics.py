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
from numpy.typing import ArrayLike, NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.scores import score_means
from seatrial.equivalence.scan.time_views import CYCLE, VARIABILITY, ViewSums
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import FieldScores, best_of, rank_scores
from seatrial.equivalence.verdict.shares import ENTRIES_AT_A_TIME, Shares, as_statistics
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
    steps, views = len(history), _with_steps_together(sums, len(history))
    scores = np.full((len(views.cells), len(labellings)), -np.inf)
    for among, shares in _explained(views, Shares(labellings)):
        scores[among] = np.maximum(scores[among], rank_scores(as_statistics(shares)))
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
    candidates = np.array([row + math.log(weight * part) for row, part, _ in weighed])
    overall = best_of(candidates, [name for *_, name in weighed])
    return TimeScores(overall if views.cells.any() else FieldScores(joined, ""), planes[:steps])


def _with_steps_together(sums: ViewSums, steps: int) -> ViewSums:
    """One more view, in which single cells are not searched."""
    added: list[Any] = [sums.grams, sums.regions, sums.leeway, sums.cells, sums.blur]
    return ViewSums(
        np.concatenate([sums.peaks, np.zeros_like(sums.peaks[:1])]),
        *(np.concatenate([part, part[:steps].sum(axis=0, keepdims=True)]) for part in added),
    )


def _explained(views: ViewSums, shares: Shares) -> Iterator[tuple[NDArray[np.intp], ArrayLike]]:
    """For each statistic: the views that have it, and their shares."""
    labellings, cells = shares.labellings, views.cells
    has_peaks = (cells > 0) & views.peaks.any(axis=1)
    if (among := np.flatnonzero(has_peaks)).size:
        yield among, shares.of_peaks(views.peaks[among])
    if (among := np.flatnonzero(cells > has_peaks)).size:  # a lone cell's peak is its mean already
        totals, leeway = views.regions[among].sum(axis=1), views.leeway[among].sum(axis=1)
        yield among, shares.of_mean(allowed_for(totals, leeway, labellings))
    if not (among := np.flatnonzero(cells > 1)).size:
        return
    if views.grams.size:
        for some in np.array_split(among, min(-(-views.grams.size // ENTRIES_AT_A_TIME), among.size)):
            yield some, shares.of_total(views.grams[some])
            yield some, shares.of_best_pattern(views.grams[some], views.blur[some] / cells[some])
    if views.regions.shape[1] > 1:
        means = allowed_for(views.regions[among], views.leeway[among], labellings)
        yield among, shares.of_peaks(score_means(means, labellings, with_gram=False)[0])
