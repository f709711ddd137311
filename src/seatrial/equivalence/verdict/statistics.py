"""The statistics of a field's time mean at every scale, for every labelling."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.cell_ranges import RANGE_IN_DEVIATIONS
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import moved_back, without_round_off
from seatrial.equivalence.scan.scores import LOCATION, SPREAD, Sums, score_means
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.shares import ENTRIES_AT_A_TIME, Shares, as_statistics

Statistics = dict[str, NDArray[np.float32]]
_Wanted = tuple[str, Callable[..., NDArray[Any]], *tuple[Any, ...]]  # a name, a method of Shares, its inputs

ONE_CELL = "the mean of single cells"
GLOBAL_MEAN = "the global mean"
_CELL_SPREAD = "the spread of single cells"
_OVERALL_SPREAD = "the overall spread"
_LOCAL_SPREAD = "the spread in one region"
_REGIONAL_SPREADS = "the regional spreads"
OF_SPREAD = frozenset({_CELL_SPREAD, _OVERALL_SPREAD, _LOCAL_SPREAD, _REGIONAL_SPREADS})

# Up to this many regions, their pattern finds whatever the largest of them would.
_FEW_REGIONS = 16
# A spread is known less well than a mean, so its pattern is taken over few, large regions.
_FEW_SPREAD_REGIONS = 32
# With more regions a member than this, their pattern would only repeat the cells'.
_REGIONS_A_MEMBER = 2


def field_statistics(sums: Sums, regions: Regions, labellings: Labellings) -> Statistics:
    """Named by what each one looks at. Empty if no cell is evidence."""
    if sums.cells == 0:
        return {}
    names, batches = list[str](), defaultdict[Callable[..., NDArray[Any]], list[Any]](list)
    explained: dict[str, NDArray[Any]] = {}

    def work_out(method: Callable[..., NDArray[Any]]) -> None:
        own, *inputs = zip(*batches.pop(method), strict=True)
        explained.update(zip(own, method(*map(np.array, inputs)), strict=True))

    # With few members a call costs more than its arithmetic, so each method takes its inputs in one stack.
    for name, method, *inputs in _wanted(sums, regions, Shares(labellings)):
        names.append(name)
        batches[method].append((name, *inputs))
        if len(batches[method]) * labellings.members**2 >= ENTRIES_AT_A_TIME:
            work_out(method)
    for method in list(batches):
        work_out(method)
    return dict(zip(names, as_statistics([explained[name] for name in names]), strict=True))


def allowed_for(scores: NDArray[Any], leeway: NDArray[Any], labellings: Labellings) -> NDArray[Any]:
    """Sums of scores as (..., member), less the shift that their cells' moves made or allowances leave."""
    if not leeway.any():
        return scores
    return moved_back(
        scores, np.minimum(leeway[..., 0], 0), np.maximum(leeway[..., 1], 0), labellings.control
    )


def _blur(found: NDArray[Any], moved: NDArray[Any]) -> float:
    """The mean square of what was taken off the rows, over about their variances."""
    ranges = np.ptp(found, axis=1)
    return float(
        np.mean(((found - moved)[:, -1] / np.where(ranges > 0, ranges, 1) * RANGE_IN_DEVIATIONS) ** 2)
    )


def _scales(
    sums: Sums, kind: int, regions: Regions, labellings: Labellings
) -> list[tuple[NDArray[Any], float]]:
    """The regions' scores at each scale, and their blur."""
    scales = regions.scales(sums.regions[kind])
    if not sums.leeway[kind].any():
        return [(found, 0.0) for found in scales]
    pairs = [
        (found, allowed_for(found, leeway, labellings))
        for found, leeway in zip(scales, regions.scales(sums.leeway[kind]), strict=True)
    ]
    return [(moved, _blur(found, moved)) for found, moved in pairs]


def _wanted(sums: Sums, regions: Regions, shares: Shares) -> Iterator[_Wanted]:
    yield ONE_CELL, shares.of_peaks, sums.peaks[LOCATION]
    if sums.cells > 1:
        yield from _of_location(sums, regions, shares)
        yield from _of_spread(sums, regions, shares)
    yield _CELL_SPREAD, shares.of_peaks, sums.peaks[SPREAD]


def _of_location(sums: Sums, regions: Regions, shares: Shares) -> Iterator[_Wanted]:
    blur = sums.blur / sums.cells
    yield "the means of all cells", shares.of_total, sums.gram
    yield "the pattern of cell means", shares.of_best_pattern, sums.gram, blur

    labellings = shares.labellings
    for means, marked in _scales(sums, LOCATION, regions, labellings):
        if len(means) == 1:
            yield "the mean over all cells", shares.of_mean, means[0]
        elif len(means) < regions.field.size:
            are_many = len(means) > _FEW_REGIONS
            are_few = len(means) <= _REGIONS_A_MEMBER * labellings.members
            peaks, gram = score_means(means, labellings, with_peaks=are_many, with_gram=are_few)
            if are_many:
                yield f"the mean of one of {len(means)} regions", shares.of_peaks, peaks
            if are_few:
                yield (
                    f"the pattern of {len(means)} regional means",
                    shares.of_best_pattern,
                    gram,
                    blur + marked,
                )

    _, _, round_off = sums.level_totals
    varies = np.ptp(sums.levels, axis=1) > round_off
    if varies.sum() > 1 and regions.field.columns.size > 1:
        found = sums.levels[varies]
        levels = without_round_off(found, round_off[varies], labellings.control)
        peaks, gram = score_means(levels, labellings)
        yield "the mean of one level", shares.of_peaks, peaks
        yield "the profile of level means", shares.of_best_pattern, gram, _blur(found, levels)
    if (overall := sums.global_signal(labellings.control)) is not None:
        yield GLOBAL_MEAN, shares.of_mean, overall


def _of_spread(sums: Sums, regions: Regions, shares: Shares) -> Iterator[_Wanted]:
    labellings = shares.labellings
    spreads = [means for means, _ in _scales(sums, SPREAD, regions, labellings)]
    overall = allowed_for(sums.regions[SPREAD].sum(axis=0), sums.leeway[SPREAD].sum(axis=0), labellings)
    yield _OVERALL_SPREAD, shares.of_mean, overall
    if len(fine := spreads[min(1, len(spreads) - 1)]) > _FEW_REGIONS:
        yield _LOCAL_SPREAD, shares.of_peaks, score_means(fine, labellings, with_gram=False)[0]
    if len(coarse := next(scale for scale in spreads if len(scale) <= _FEW_SPREAD_REGIONS)) > 1:
        yield _REGIONAL_SPREADS, shares.of_total, score_means(coarse, labellings, with_peaks=False)[1]
