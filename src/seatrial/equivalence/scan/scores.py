"""Standardised scores of many cells, reduced to the small sums from which the verdict is made.

Scores are whole numbers, so their sums don't depend on how the cells are split into blocks.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.cell_ranges import CellRanges
from seatrial.equivalence.scan.fences import (
    FENCES,
    Evidence,
    allow,
    anomalies_between,
    set_fences,
    to_put_back,
)
from seatrial.equivalence.scan.fences import LOCATION as LOCATION
from seatrial.equivalence.scan.fences import SPREAD as SPREAD
from seatrial.equivalence.scan.fetching import fetch
from seatrial.equivalence.scan.lanes import SCORE_WIDTH
from seatrial.equivalence.scan.levels import AreaSums, area_sums
from seatrial.equivalence.scan.regions import Places
from seatrial.equivalence.scan.round_off import without_round_off
from seatrial.equivalence.scan.score_tiles import Tiles, absorb, tiles_for, whole_strips
from seatrial.equivalence.scan.score_tiles import score_scale as score_scale
from seatrial.equivalence.verdict.labellings import Bundles, Labellings
from seatrial.runtime.jit import tile, tile_kernel

# A block's sums of scores must fit an int32.
MOST_BLOCK_CELLS = 1 << 19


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


class Wanted(NamedTuple):
    """Sums to add to, for each view. The kinds are LOCATION alone or with SPREAD. Empty ones are skipped."""

    peaks: NDArray[np.int16]  # (view, kind, labelling)
    grams: NDArray[np.int64]  # (view, member, member)
    regions: NDArray[Any]  # (view, kind, region, member)
    leeway: NDArray[np.float64]  # (view, kind, region, 2)


@tile_kernel
def _add_by_region(
    scores: NDArray[Any], picked: NDArray[Any], region: NDArray[Any], sums: NDArray[Any]
) -> None:
    for c in range(picked.size):
        into = np.uint32(region[picked[c]])
        for k in range(len(scores)):
            sums[into, k] += scores[k, c]


@tile_kernel
def _score_cells(
    values: NDArray[Any],
    rows: NDArray[Any],
    evidence: Evidence,
    allowed: NDArray[np.float64] | None,
    edges: NDArray[Any],
    region: NDArray[Any],
    setting: tuple[int, float, Bundles],
    scratch: tuple[Tiles, NDArray[Any], NDArray[Any], NDArray[Any]],
    wanted: Wanted,
) -> None:
    (control, scale, bundles), (tiles, raw, fences, left) = setting, scratch
    peaks, grams, regions, leeway = wanted
    members = rows.size
    for view in range(len(regions)):
        for start in range(edges[view], edges[view + 1], SCORE_WIDTH):
            count = min(SCORE_WIDTH, edges[view + 1] - start)
            picked = evidence.cells[start : start + count]
            is_any_moved = set_fences(evidence, start, count, min(control, members - control) > 1, fences)
            fetch(values, rows, picked, raw)
            # Each turn leaves the absolute deviations, which SPREAD scores. If a shift was ignored, a turn
            # between them puts it back: about each side's own mean, a skewed cell would too often seem to
            # differ in spread.
            for turn in range(2 * regions.shape[1] - 1):
                kind, counts = (turn + 1) // 2, turn != 1
                if (turn == 0) | ((turn == 1) & is_any_moved):
                    first_moved = control if counts else members
                    anomalies_between(raw, fences, kind, first_moved, whole_strips(count), tiles.anomalies)
                elif not counts:
                    continue
                if allowed is not None:  # or else this is not even compiled
                    for c in range(count * counts):
                        shifts = allow(tiles.anomalies, control, fences, kind, c, allowed[picked[c]])
                        left[0, c], left[1, c] = shifts
                    with_leeway = count * counts
                else:
                    with_leeway = count * (turn == 0) * is_any_moved
                    for c in range(with_leeway):
                        left[0, c], left[1, c] = to_put_back(fences, c)
                own_peaks = peaks[view, kind, : peaks.shape[2] * counts]
                absorb(tiles, count, scale, bundles, own_peaks, grams[view, : grams.shape[1] * (turn == 0)])
                for c in range(with_leeway):
                    leeway[view, kind, region[picked[c]], 0] += left[0, c] * tiles.moments[1, c]
                    leeway[view, kind, region[picked[c]], 1] += left[1, c] * tiles.moments[1, c]
                if counts:
                    _add_by_region(tiles.scores, picked, region, regions[view, kind])


def add_scores(
    values: NDArray[np.floating[Any]],
    rows: NDArray[np.intp],
    found: CellRanges,
    region: NDArray[np.int32],
    labellings: Labellings,
    wanted: Wanted,
) -> NDArray[np.intp]:
    """The views are equal stretches of the positions. Gives the number of cells that were scored in each."""
    bounds = np.arange(0, region.size + 1, region.size // len(wanted.regions), dtype=np.uint32)
    edges = found.evidence.searchsorted(bounds)
    scratch = (
        tiles_for(labellings),
        tile(rows.size, SCORE_WIDTH, values.dtype),
        tile(FENCES, SCORE_WIDTH, values.dtype),
        tile(2, SCORE_WIDTH, np.float32),
    )
    setting = labellings.control, score_scale(labellings), labellings.bundled
    allowed = found.allowed if found.allowed.size else None
    _score_cells(values, rows, Evidence.of(found), allowed, edges, region, setting, scratch, wanted)
    return edges[1:] - edges[:-1]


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
    wanted = Wanted(sums.peaks[None], sums.gram[None], sums.regions[None], sums.leeway[None])
    add_scores(values, rows, found, places.region, labellings, wanted)
    return sums


@tile_kernel
def _score_means(
    means: NDArray[Any],
    scale: float,
    bundles: Bundles,
    tiles: Tiles,
    peaks: NDArray[Any],
    grams: NDArray[Any],
) -> None:
    views, regions, members = means.shape
    for view in range(views):
        for start in range(0, regions, SCORE_WIDTH):
            count = min(SCORE_WIDTH, regions - start)
            for c in range(count):  # each region becomes a column of order one
                own, reach = means[view, start + c], 1e-300
                for k in range(members):
                    reach = max(reach, abs(own[k] - own[0]))
                for k in range(members):
                    tiles.anomalies[k, c] = (own[k] - own[0]) / reach
            absorb(tiles, count, scale, bundles, peaks[view], grams[view])


def score_means(
    means: NDArray[Any], labellings: Labellings, *, with_peaks: bool = True, with_gram: bool = True
) -> tuple[NDArray[np.int16], NDArray[np.int64]]:
    """The peaks and the Gram matrix of (regions, members) means, or of each of a stack of them."""
    members, stack = labellings.members, np.ascontiguousarray(means if means.ndim > 2 else means[None], "f8")
    peaks = np.zeros((len(stack), len(labellings) if with_peaks else 0), np.int16)
    grams = np.zeros((len(stack), members if with_gram else 0, members), np.int64)
    _score_means(stack, score_scale(labellings), labellings.bundled, tiles_for(labellings), peaks, grams)
    return (peaks, grams) if means.ndim > 2 else (peaks[0], grams[0])
