"""A tile of anomalies as whole-number scores, added to the peaks and to the Gram matrix."""

from __future__ import annotations

import math
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.lanes import SCORE_WIDTH, STRIP, largest_sum, row_product
from seatrial.equivalence.verdict.labellings import Bundles, Labellings
from seatrial.runtime.jit import tile, tile_kernel

_LARGEST_SUM = 32_000  # of a group's scores: an int16, with room for each score's rounding
# Anomalies run from 0 to 1, so a smaller variance is float32's round-off, and scores nothing.
_NO_VARIANCE = np.float32(1e-9)
_ROUNDING = np.float32(1.5 * 2**23)  # a float32 of this size has no digits left for a fraction


def score_scale(labellings: Labellings) -> float:
    """The score of one standard deviation: the most that overflows no group's sum and no row product."""
    largest_score = math.isqrt((2**31 - 1) // SCORE_WIDTH) - 1
    return min(
        largest_score / math.sqrt(labellings.members),
        _LARGEST_SUM / math.sqrt(labellings.control * labellings.test),
    )


class Tiles(NamedTuple):
    anomalies: NDArray[np.float32]
    moments: NDArray[np.float32]  # each cell's mean, and the factor from its anomalies to its scores
    scores: NDArray[np.int16]
    subsets: NDArray[np.int16]  # a strip of the scores, and then the sums within bundles


_per_thread = threading.local()


def tiles_for(labellings: Labellings) -> Tiles:
    """Kept between calls: fresh pages for the bundles' sums cost more than scoring a small field."""
    members, sums = shape = labellings.members, labellings.bundled.sums
    if getattr(_per_thread, "shape", None) != shape:
        _per_thread.shape = shape
        _per_thread.tiles = Tiles(
            tile(members, SCORE_WIDTH, np.float32),
            tile(2, SCORE_WIDTH, np.float32),
            tile(members, SCORE_WIDTH, np.int16),
            tile(members + sums, STRIP, np.int16),
        )
    return _per_thread.tiles


@tile_kernel
def whole_strips(count: int) -> int:
    """Loops over so many lanes leave the compiler no remainder to handle."""
    return (count + STRIP - 1) & -STRIP


@tile_kernel
def _standardise(
    anomalies: NDArray[Any], count: int, scale: float, moments: NDArray[Any], scores: NDArray[Any]
) -> None:
    members, lanes, zero = len(anomalies), whole_strips(count), np.float32(0)
    for c in range(SCORE_WIDTH):
        moments[0, c] = moments[1, c] = zero
    for k in range(members):
        for c in range(lanes):
            moments[0, c] += anomalies[k, c]
    for c in range(lanes):
        moments[0, c] /= np.float32(members)
    for k in range(members):
        for c in range(lanes):
            anomaly = anomalies[k, c] = anomalies[k, c] - moments[0, c]
            moments[1, c] += anomaly * anomaly
    for c in range(lanes):
        variance = moments[1, c] / np.float32(members)
        moments[1, c] = (
            np.float32(scale) / math.sqrt(variance) if (variance > _NO_VARIANCE) & (c < count) else zero
        )
    for k in range(members):
        for c in range(lanes):
            anomaly, factor = anomalies[k, c], moments[1, c]
            # Past the count, the lanes hold whatever came before.
            scores[k, c] = np.int32(anomaly * factor + _ROUNDING - _ROUNDING if factor > 0 else zero)
            anomalies[k, c] = abs(anomaly)


@tile_kernel
def _add_products(scores: NDArray[Any], count: int, gram: NDArray[Any]) -> None:
    for k in range(len(gram)):
        for c in range(whole_strips(count), SCORE_WIDTH):
            scores[k, c] = 0
        for other in range(k + 1):
            gram[k, other] += row_product(scores, k, other)


@tile_kernel
def _add_rows(first: NDArray[Any], second: NDArray[Any], into: NDArray[Any]) -> None:
    for c in range(STRIP):
        into[c] = first[c] + second[c]


@tile_kernel
def _raise_peaks(
    scores: NDArray[Any], count: int, bundles: Bundles, subsets: NDArray[Any], peaks: NDArray[Any]
) -> None:
    """A strip at a time, whose sums stay in a near cache."""
    members, (width, _, picks) = len(scores), bundles
    for strip in range(whole_strips(count) // STRIP):
        for k in range(members):
            for c in range(STRIP):
                subsets[k, c] = scores[k, strip * STRIP + c]
        for k in range(members if width else 0):
            first, known = members + (k // width << width), 1 << k % width
            for subset in range(first, first + known):
                _add_rows(subsets[subset], subsets[k], subsets[subset + known])
        for labelling in range(peaks.size):
            peaks[labelling] = max(peaks[labelling], largest_sum(subsets, picks, labelling))


@tile_kernel
def absorb(
    tiles: Tiles, count: int, scale: float, bundles: Bundles, peaks: NDArray[Any], gram: NDArray[Any]
) -> None:
    """Score the first anomalies, of order one, add them to the sums, and leave absolute deviations there.

    An empty ``peaks`` or ``gram`` is not worked out.
    """
    anomalies, moments, scores, subsets = tiles
    _standardise(anomalies, count, scale, moments, scores)
    _add_products(scores, count, gram)
    if peaks.size:
        _raise_peaks(scores, count, bundles, subsets, peaks)
