"""Test members that start from the perturbation of a control member, and have not yet drifted from it.

Twins are not independent. Their difference has none of the ensemble's scatter, so one pair can show that a
change is round-off; but relabelling them hides a change that independent members would show.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from seatrial.equivalence.findings import Floats, TwinGap
from seatrial.equivalence.scan.blocks import Block, cut_blocks, planes_of
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import field_round_off
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import Mapper

Pairs = Sequence[tuple[int, int]]  # a control member and a test member, each counted on its own side

# Of the least squared distance within a side. Twins that are further apart are nearly independent.
_NEAR = 0.5
_INSEPARABLE = 0.1
_BY_CHANCE = 1e-5
_RESOLVED = 1e-6  # of that distance: scores are whole numbers


def find_twins(gram: Floats, control: int) -> tuple[Pairs, bool]:
    """From the products of all members' scores. Also whether every pair is still very close."""
    squares = np.diag(gram)
    distances = squares[:, None] + squares - 2 * gram
    np.fill_diagonal(distances, np.inf)
    within = min(distances[:control, :control].min(), distances[control:, control:].min())
    if not within > _RESOLVED * squares.mean():
        return [], False
    across = distances[:control, control:] / within
    pairs = [
        (int(own), test)
        for test, own in enumerate(across.argmin(axis=0))
        if across[own, test] < _NEAR and across[own].argmin() == test
    ]
    # Points that fill d dimensions come within a distance r of each other with a chance like r^d.
    dimensions = squares.sum() ** 2 / np.square(gram).sum()
    odds = across.size / (math.comb(len(gram), 2) - across.size)
    ratios = np.array([across[pair] for pair in pairs]).clip(_RESOLVED)
    if np.minimum(math.log(odds) + dimensions / 2 * np.log(ratios), 0).sum() > math.log(_BY_CHANCE):
        return [], False
    return pairs, len(pairs) == min(across.shape) and bool(ratios.max() < _INSEPARABLE)


def one_of_each(pairs: Pairs, control: int, test: int) -> list[int]:
    """Members to leave out, counted through control and then test. The larger side gives way."""
    sizes, dropped = [control, test], []
    for own, other in pairs:
        side = int(sizes[1] > sizes[0])
        sizes[side] -= 1
        dropped.append(control + other if side else own)
    return sorted(dropped)


@dataclass(frozen=True)
class _GapReader:
    """Runs on a thread or on a Dask worker."""

    sides: tuple[Ensemble, Ensemble]
    pairs: Pairs

    def __call__(self, block: Block) -> tuple[float, bool]:
        field, control = self.sides[0].fields[block.field], len(self.sides[0].members)
        planes = planes_of(field)
        values = block.read_history(self.sides) if planes else block.read(self.sides)[:, None]
        allowed = np.array(field.allowance.of_planes(planes) if planes else [field.allowance.mean])[:, None]
        largest, is_harmless = 0.0, True
        for own, other in self.pairs:
            before, after = values[own].astype(np.float64), values[control + other].astype(np.float64)
            with np.errstate(invalid="ignore", over="ignore"):
                gaps = np.nan_to_num(abs(after - before), nan=np.inf, posinf=np.inf)
                gaps[np.isnan(before) & np.isnan(after)] = 0
                bounds = np.nan_to_num(block.round_off.shift(before, after), posinf=0) + allowed
            largest, is_harmless = max(largest, gaps.max()), is_harmless and bool((gaps <= bounds).all())
        return largest, is_harmless


def twin_gaps(control: Ensemble, test: Ensemble, pairs: Pairs, mapper: Mapper) -> list[TwinGap]:
    """For each field, over every cell and step."""
    sides, gaps = (control, test), []
    for name, field in control.fields.items():
        round_off, size = field_round_off(sides, name)
        blocks = cut_blocks(sides, Regions.of(field, len(control.members) + len(test.members)), round_off)
        with closing(mapper(_GapReader(sides, pairs), blocks)) as results:
            sizes, verdicts = zip(*results, strict=True)
        largest = float(max(sizes))
        relative = largest / size.root_mean_square if size.root_mean_square else math.inf if largest else 0.0
        gaps.append(TwinGap(field, relative, all(verdicts)))
    return gaps
