"""A field's statistics at every scale, for every labelling.

Each is -log(1 - r²), where r² is the share of some variance that the labelling explains. For one
normal cell that is a t test, and its tail is close to exponential.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.scores import LOCATION, SPREAD, Sums, score_means, score_scale
from seatrial.equivalence.verdict.labellings import Labellings

Statistics = dict[str, NDArray[np.float32]]

ONE_CELL = "the mean of single cells"
GLOBAL_MEAN = "the global mean"
_CELL_SPREAD = "the spread of single cells"
_OVERALL_SPREAD = "the overall spread"
_LOCAL_SPREAD = "the spread in one region"
_REGIONAL_SPREADS = "the regional spreads"
OF_SPREAD = frozenset({_CELL_SPREAD, _OVERALL_SPREAD, _LOCAL_SPREAD, _REGIONAL_SPREADS})

# Of the Gram matrix's mean eigenvalue. Directions with less variance than this are not magnified.
_RIDGE = 0.01
# Up to this many regions, their pattern finds whatever the largest of them would.
_FEW_REGIONS = 16
# A spread is known less well than a mean, so its pattern is taken over few, large regions.
_FEW_SPREAD_REGIONS = 32
# With more regions a member than this, their pattern would only repeat the cells'.
_REGIONS_A_MEMBER = 2
# A share of one, as where each side is constant, would make the statistic infinite.
_LARGEST_SHARE = 1 - 1e-6


def field_statistics(sums: Sums, regions: Regions, labellings: Labellings) -> Statistics:
    """Named by what each one looks at. Empty if no cell is evidence."""
    if sums.cells == 0:
        return {}
    explained = dict(_explained(sums, regions, _Shares(labellings)))
    values = -np.log1p(-np.clip(np.array(list(explained.values()), np.float32), 0, _LARGEST_SHARE))
    return dict(zip(explained, values, strict=True))


class _Shares:
    """The share of variance that each labelling explains."""

    def __init__(self, labellings: Labellings) -> None:
        self.labellings = labellings
        self._full_sum = score_scale(labellings) * (labellings.control * labellings.test) ** 0.5

    def of_peaks(self, peaks: NDArray[Any]) -> NDArray[Any]:
        """... in the cell or region where that share is largest: a local change."""
        return (peaks / self._full_sum) ** 2

    def of_total(self, gram: NDArray[Any]) -> NDArray[Any]:
        """... of all cells or regions together: a diffuse change."""
        return self._quadratic(_symmetric(gram))

    def of_best_pattern(self, gram: NDArray[Any]) -> NDArray[Any]:
        """... in the combination of them where it is largest: Hotelling's test with a ridge.

        This finds changes in directions that natural variability leaves quiet.
        """
        ridge = _RIDGE / len(gram)
        identity = np.eye(len(gram))
        return self._quadratic(identity - ridge * np.linalg.inv(_symmetric(gram) + ridge * identity))

    def of_mean(self, means: NDArray[Any]) -> NDArray[Any]:
        """... in one number a member."""
        anomalies = means - means[0]
        anomalies = anomalies - anomalies.mean()
        anomalies /= np.abs(anomalies).max() or 1
        unit = anomalies / (np.linalg.norm(anomalies) or 1)
        return (self.labellings.contrasts @ unit.astype(np.float32)) ** 2

    def _quadratic(self, matrix: NDArray[Any]) -> NDArray[Any]:
        contrasts = self.labellings.contrasts
        return np.vecdot(contrasts @ matrix.astype(np.float32), contrasts)


def _symmetric(lower: NDArray[Any]) -> NDArray[np.float64]:
    """The whole matrix, with a trace of one."""
    whole = (lower + lower.T) / max(lower.trace(), 1)
    whole.flat[:: len(whole) + 1] /= 2
    return whole


def _explained(sums: Sums, regions: Regions, shares: _Shares) -> Iterator[tuple[str, NDArray[Any]]]:
    yield ONE_CELL, shares.of_peaks(sums.peaks[LOCATION])
    if sums.cells > 1:
        yield from _of_location(sums, regions, shares)
        yield from _of_spread(sums, regions, shares)
    yield _CELL_SPREAD, shares.of_peaks(sums.peaks[SPREAD])


def _of_location(sums: Sums, regions: Regions, shares: _Shares) -> Iterator[tuple[str, NDArray[Any]]]:
    yield "the means of all cells", shares.of_total(sums.gram)
    yield "the pattern of cell means", shares.of_best_pattern(sums.gram)

    labellings = shares.labellings
    for means in regions.scales(sums.regions[LOCATION]):
        if len(means) == 1:
            yield "the mean over all cells", shares.of_mean(means[0])
        elif len(means) < regions.field.size:
            are_many = len(means) > _FEW_REGIONS
            are_few = len(means) <= _REGIONS_A_MEMBER * labellings.members
            peaks, gram = score_means(means, labellings, with_peaks=are_many, with_gram=are_few)
            if are_many:
                yield f"the mean of one of {len(means)} regions", shares.of_peaks(peaks)
            if are_few:
                yield f"the pattern of {len(means)} regional means", shares.of_best_pattern(gram)

    _, _, round_off = sums.level_totals
    levels = sums.levels[np.ptp(sums.levels, axis=1) > round_off]
    if len(levels) > 1 and regions.field.columns.size > 1:
        peaks, gram = score_means(levels, labellings)
        yield "the mean of one level", shares.of_peaks(peaks)
        yield "the profile of level means", shares.of_best_pattern(gram)
    if sums.has_global_signal:
        yield GLOBAL_MEAN, shares.of_mean(sums.levels.sum(axis=0))


def _of_spread(sums: Sums, regions: Regions, shares: _Shares) -> Iterator[tuple[str, NDArray[Any]]]:
    labellings = shares.labellings
    spreads = list(regions.scales(sums.regions[SPREAD]))
    yield _OVERALL_SPREAD, shares.of_mean(spreads[-1].sum(axis=0))
    if len(fine := spreads[min(1, len(spreads) - 1)]) > _FEW_REGIONS:
        yield _LOCAL_SPREAD, shares.of_peaks(score_means(fine, labellings, with_gram=False)[0])
    if len(coarse := next(scale for scale in spreads if len(scale) <= _FEW_SPREAD_REGIONS)) > 1:
        yield _REGIONAL_SPREADS, shares.of_total(score_means(coarse, labellings, with_peaks=False)[1])
