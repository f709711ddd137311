"""Standardised scores of many cells, reduced to the small sums from which the verdict is made.

Scores are whole numbers, so their sums don't depend on how the cells are split into blocks.
"""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.fetching import fetch
from seatrial.equivalence.scan.lanes import SCORE_WIDTH, add_rows, largest_sum, row_product, tile
from seatrial.equivalence.scan.levels import AreaSums, area_sums
from seatrial.equivalence.scan.regions import Places
from seatrial.equivalence.scan.round_off import RANGE_IN_SHIFTS, without_round_off
from seatrial.equivalence.verdict.labellings import Bundles, Labellings
from seatrial.runtime.jit import kernel

LOCATION, SPREAD = 0, 1
# A block's sums of scores must fit an int32.
MOST_BLOCK_CELLS = 1 << 19
_LARGEST_SUM = 32_000  # of a group's scores: an int16, with room for each score's rounding
# Anomalies run from 0 to 1, so a smaller variance is float32's round-off, and scores nothing.
_NO_VARIANCE = 1e-9
_MISSING = -1  # a value of its own, below all the others
# The rows of a cell's fences. There is a width for each kind of score, and the last row may be absent.
_BOTTOM, _TOP, _IGNORED, _WIDTH, _ALLOWED = 0, 1, 2, 3, 5


@dataclass(frozen=True)
class Sums:
    """What a field's cells add up to. The first axis of some of them is LOCATION, SPREAD."""

    peaks: NDArray[np.int16]  # for each labelling, the largest magnitude of its group's sum in any cell
    gram: NDArray[np.int64]  # members x members products of location scores, summed over cells; lower half
    regions: NDArray[np.signedinteger[Any]]  # regions x members sums of scores
    leeway: NDArray[np.float64]  # regions x 2: the least and most shift of those that is still allowed
    levels: NDArray[np.float64]  # levels x members area-weighted sums, less the cells' lowest values
    level_totals: NDArray[np.float64]  # area-weighted sums a level, of: 1, lowest value, round-off
    areas: AreaSums  # by region
    cells: int  # that were scored
    blur: float  # their sum of CellRanges.blur

    @property
    def has_global_signal(self) -> bool:
        """The global mean of a conserved quantity varies by round-off only."""
        return bool(np.ptp(self.levels.sum(axis=0)) > self.level_totals[2].sum())

    def global_signal(self, control: int) -> NDArray[np.float64] | None:
        """Each member's sum over the field, less the shift that round-off could explain."""
        sums, bound = self.levels.sum(axis=0), self.level_totals[2].sum()
        return without_round_off(sums, bound, control) if self.has_global_signal else None

    def __add__(self, other: Sums) -> Sums:
        return Sums(
            np.maximum(self.peaks, other.peaks),
            self.gram + other.gram,
            np.add(self.regions, other.regions, dtype=np.int64),
            self.leeway + other.leeway,
            self.levels + other.levels,
            self.level_totals + other.level_totals,
            self.areas + other.areas,
            self.cells + other.cells,
            self.blur + other.blur,
        )


def score_scale(labellings: Labellings) -> float:
    """The score of one standard deviation: the most that overflows no group's sum and no row product."""
    largest_score = math.isqrt((2**31 - 1) // SCORE_WIDTH) - 1
    return min(
        largest_score / math.sqrt(labellings.members),
        _LARGEST_SUM / math.sqrt(labellings.control * labellings.test),
    )


@kernel
def _absorb(
    anomalies: NDArray[Any],
    moments: NDArray[Any],
    scale: float,
    bundles: Bundles,
    scores: NDArray[Any],
    peaks: NDArray[Any],
    gram: NDArray[Any],
) -> None:
    """Score a tile of anomalies of order one, add it to the sums, and leave absolute deviations in it.

    An empty ``peaks`` or ``gram`` is not worked out.
    """
    members = anomalies.shape[0]
    mean, factor = moments[0], moments[1]
    for c in range(SCORE_WIDTH):
        mean[c] = factor[c] = 0
    for k in range(members):
        for c in range(SCORE_WIDTH):
            mean[c] += anomalies[k, c]
    for c in range(SCORE_WIDTH):
        mean[c] /= np.float32(members)
    for k in range(members):
        for c in range(SCORE_WIDTH):
            anomalies[k, c] -= mean[c]
            factor[c] += anomalies[k, c] * anomalies[k, c]
    for c in range(SCORE_WIDTH):
        variance = factor[c] / np.float32(members)
        factor[c] = np.float32(scale) / np.sqrt(variance) if variance > _NO_VARIANCE else np.float32(0)
    for k in range(members):
        for c in range(SCORE_WIDTH):
            scores[k, c] = np.int32(np.rint(anomalies[k, c] * factor[c]))
            anomalies[k, c] = abs(anomalies[k, c])
    for k in range(len(gram)):
        for other in range(k + 1):
            gram[k, other] += row_product(scores, k, other)
    for k in range(members if bundles.width and peaks.size else 0):
        first, known = members + (k // bundles.width << bundles.width), 1 << k % bundles.width
        for subset in range(first, first + known):
            add_rows(scores, subset, k, subset + known)
    picks = bundles.picks
    for labelling in range(peaks.size):
        peaks[labelling] = max(peaks[labelling], largest_sum(scores, picks, labelling))


@kernel
def _anomalies_between(
    raw: NDArray[Any], bounds: NDArray[Any], width: NDArray[Any], first_moved: int, anomalies: NDArray[Any]
) -> None:
    """From 0 to 1, less the shift to ignore in the members from ``first_moved`` on."""
    for k in range(len(anomalies)):
        is_moved = np.float32(k >= first_moved)
        for c in range(SCORE_WIDTH):
            value = raw[k, c]
            above = min(max(value, bounds[_BOTTOM, c]), bounds[_TOP, c]) - bounds[_BOTTOM, c]
            above -= is_moved * bounds[_IGNORED, c]
            anomaly = np.float32(above / width[c])
            anomalies[k, c] = (anomaly if width[c] > 0 else np.float32(0)) if value == value else _MISSING


@kernel
def _allow(
    anomalies: NDArray[Any], control: int, bounds: NDArray[Any], kind: int, left: NDArray[Any]
) -> None:
    """Take off the shift that each cell is allowed. ``left`` gets the least and most that it still could be.

    Shifts too small to show in any cell add up in a region, and must be allowed there.
    """
    members = len(anomalies)
    for c in range(SCORE_WIDTH):
        left[0, c] = left[1, c] = 0
        width = bounds[_WIDTH + kind, c]
        if not (width > 0 and bounds[_ALLOWED, c] > 0):
            continue
        before = after = 0.0
        in_control = in_test = 0
        for k in range(members):
            if anomalies[k, c] != _MISSING and k < control:
                before, in_control = before + anomalies[k, c], in_control + 1
            elif anomalies[k, c] != _MISSING:
                after, in_test = after + anomalies[k, c], in_test + 1
        if in_control and in_test:
            # What was taken off the values before was worked out without pulling in their ends.
            allowed, so_far = bounds[_ALLOWED, c] / width, (kind == LOCATION) * bounds[_IGNORED, c] / width
            taken = min(max(after / in_test - before / in_control + so_far, -allowed), allowed)
            for k in range(control, members):
                anomalies[k, c] -= (taken - so_far) * (anomalies[k, c] != _MISSING)
            left[0, c], left[1, c] = -allowed - taken, allowed - taken


@kernel
def _score_cells(
    values: NDArray[Any],
    rows: NDArray[Any],
    cells: NDArray[Any],
    fences: NDArray[Any],
    region: NDArray[Any],
    control: int,
    scale: float,
    bundles: Bundles,
    scratch: tuple[NDArray[Any], ...],
    sums: tuple[NDArray[Any], ...],
) -> None:
    anomalies, moments, scores, paired, turning, left, fetched = scratch
    peaks, gram, regions, leeway = sums
    no_gram = gram[:0]
    turned, bounds, raw = turning[0], fetched[: len(fences)], fetched[len(fences) :]
    members = rows.size
    for start in range(0, cells.size, SCORE_WIDTH):
        count = min(SCORE_WIDTH, cells.size - start)
        picked = cells[start : start + count]
        for c in range(SCORE_WIDTH):
            for bound in range(len(fences)):
                bounds[bound, c] = fences[bound, start + c] if c < count else 0
        fetch(values, rows, picked, paired[0], raw)
        for k in range(members):
            for c in range(count, SCORE_WIDTH):
                raw[k, c] = 0
        _anomalies_between(raw, bounds, bounds[_WIDTH + LOCATION], control, anomalies)

        # Both scores go in one word, so that a cell's members are fetched across the rows only once.
        for kind in range(len(regions)):
            # About each side's own mean, a skewed cell would seem to differ in spread too often.
            if kind == SPREAD and bounds[_IGNORED, :count].any():
                _anomalies_between(raw, bounds, bounds[_WIDTH + SPREAD], members, anomalies)
                _absorb(anomalies, moments, scale, bundles, scores, peaks[kind, :0], no_gram)
            wanted_gram = gram if kind == LOCATION else no_gram
            if len(fences) > _ALLOWED:
                _allow(anomalies, control, bounds, kind, left)
            _absorb(anomalies, moments, scale, bundles, scores, peaks[kind], wanted_gram)
            for c in range(count if len(fences) > _ALLOWED else 0):
                for end in range(2):
                    leeway[kind, region[picked[c]], end] += left[end, c] * moments[1, c]
            for k in range(members):
                for c in range(SCORE_WIDTH):
                    paired[k, c] = np.uint16(paired[k, c] >> 16) | (np.int32(scores[k, c]) << 16)
        for c in range(count):
            into, last_into = regions[LOCATION, region[picked[c]]], regions[-1, region[picked[c]]]
            for k in range(members):
                turned[k] = paired[k, c]
            for k in range(members):
                last_into[k] += turned[k] >> 16
            if len(regions) > SPREAD:
                for k in range(members):
                    into[k] += np.int16(turned[k])


_per_thread = threading.local()


def _scratch(labellings: Labellings) -> tuple[NDArray[Any], ...]:
    """Kept between calls: fresh pages for the bundles' sums cost more than scoring a small field."""
    members, (width, sums, _) = labellings.members, labellings.bundled
    if getattr(_per_thread, "shape", None) != (members, width):
        _per_thread.shape = (members, width)
        _per_thread.tiles = (
            tile(members, SCORE_WIDTH, np.float32),
            tile(2, SCORE_WIDTH, np.float32),
            tile(members + sums, SCORE_WIDTH, np.int16),
            tile(members, SCORE_WIDTH, np.int32),
            tile(1, members, np.int32),
            tile(2, SCORE_WIDTH, np.float32),
        )
    return _per_thread.tiles


def _fences(found: CellRanges, labellings: Labellings) -> NDArray[Any]:
    """For each cell of evidence: its bounds, the shift to ignore, and its width for location and for spread.

    One wild member would swamp the cell's variance and hide a shift of the others, so each end is
    held within the range of the inner members. That uses no labels.
    """
    low, next_low, next_high, high = found.extremes.take(found.evidence, axis=1)
    with np.errstate(invalid="ignore", over="ignore"):
        inner, bound = next_high - next_low, found.round_off.shift(next_low, next_high)
        may_clip = inner > RANGE_IN_SHIFTS * bound
        may_clip &= min(labellings.control, labellings.test) > 1
        bottom = np.where(may_clip, np.maximum(low, next_low - inner), low)
        top = np.where(may_clip, np.minimum(high, next_high + inner), high)
        width = top - bottom
        # Of a cell within round-off, only a larger shift may be evidence, or that some members lack it.
        round_off = found.round_off.shift(bottom, top)
        resolved = np.where(width > RANGE_IN_SHIFTS * round_off, width, 0)
    fences = [bottom, top, found.ignored, np.where(found.ignored == 0, resolved, width), resolved]
    if found.allowed.size:
        allowed = found.allowed[found.evidence]
        fences.append(np.where(allowed > 0, allowed + round_off, 0))
    return np.array(fences, found.extremes.dtype)


class CellScorer:
    """Adds the scores of a block's cells of evidence to sums. Those say what is wanted by their shapes.

    ``peaks`` and ``regions`` have LOCATION alone or with SPREAD, and an empty ``gram`` is not worked out.
    """

    def __init__(
        self,
        values: NDArray[np.floating[Any]],
        rows: NDArray[np.intp],
        found: CellRanges,
        labellings: Labellings,
    ) -> None:
        self._values, self._rows, self._evidence = values, rows, found.evidence
        self._fences = _fences(found, labellings)
        scratch = (*_scratch(labellings), tile(len(self._fences) + rows.size + 1, SCORE_WIDTH, values.dtype))
        self._setting = labellings.control, score_scale(labellings), labellings.bundled, scratch

    def add(self, part: slice, region: NDArray[np.int32], *sums: NDArray[Any]) -> None:
        """``part`` is of the cells of evidence, and ``sums`` are peaks, Gram matrix, regions and leeway."""
        fences = np.ascontiguousarray(self._fences[:, part])
        _score_cells(self._values, self._rows, self._evidence[part], fences, region, *self._setting, sums)


def score_cells(
    values: NDArray[np.floating[Any]],
    rows: NDArray[np.intp],
    found: CellRanges,
    places: Places,
    labellings: Labellings,
) -> Sums:
    """The sums of one block of time means."""
    members = rows.size
    levels, areas = area_sums(values, rows, found, places)
    sums = Sums(
        np.zeros((2, len(labellings)), np.int16),
        np.zeros((members, members), np.int64),
        np.zeros((2, places.regions, members), np.int32),
        np.zeros((2, places.regions, 2)),
        levels.sums,
        levels.totals,
        areas,
        found.evidence.size,
        float(found.blur.sum()),
    )
    CellScorer(values, rows, found, labellings).add(
        slice(None), places.region, sums.peaks, sums.gram, sums.regions, sums.leeway
    )
    return sums


@kernel
def _anomalies_of(means: NDArray[Any], anomalies: NDArray[Any]) -> None:
    """Each row of ``means`` becomes a column of order one."""
    for k in range(means.shape[1]):
        for c in range(SCORE_WIDTH):
            anomalies[k, c] = 0
    for c in range(len(means)):
        reach = 1e-300
        for k in range(means.shape[1]):
            reach = max(reach, abs(means[c, k] - means[c, 0]))
        for k in range(means.shape[1]):
            anomalies[k, c] = (means[c, k] - means[c, 0]) / reach


def score_means(
    means: NDArray[Any], labellings: Labellings, *, with_peaks: bool = True, with_gram: bool = True
) -> tuple[NDArray[np.int16], NDArray[np.int64]]:
    """The peaks and the Gram matrix of (regions, members) means, scored as cells are."""
    members = labellings.members
    means = np.ascontiguousarray(means, np.float64)
    part, moments, scores, *_ = _scratch(labellings)
    peaks = np.zeros(len(labellings) if with_peaks else 0, np.int16)
    gram = np.zeros((members if with_gram else 0, members), np.int64)
    for start in range(0, len(means), SCORE_WIDTH):
        _anomalies_of(means[start : start + SCORE_WIDTH], part)
        _absorb(part, moments, score_scale(labellings), labellings.bundled, scores, peaks, gram)
    return peaks, gram
