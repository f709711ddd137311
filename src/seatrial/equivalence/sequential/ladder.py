"""One rung of a pilot: the spread of a few members, and the shifts of variants, record by record.

A variant's two members are twins of the first two of the control. What their two differences have in common
is its shift; the rest is chaos.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.blocks import Block, cut_blocks, planes_of
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import field_round_off
from seatrial.fields.ensemble import Ensemble, Field, History
from seatrial.runtime.cores import thread_map

TWINS = 2

_SHARED = 0.5  # the correlation of the two differences, from which they are a shift
_LONE_CELL = 8  # standard deviations in one cell count as much as one in all cells
_NOISY = 3  # standard deviations of a difference that is no shift; two independent runs have 1.4


@dataclass(frozen=True)
class Spread:
    """Of one field in one step. Sizes are shares of the field's root mean square."""

    size: float  # the root mean square of the cells' standard deviations
    round_off: float  # the shift that every verdict ignores
    is_resolved: bool  # somewhere, the members differ by more than their storage rounds them
    has_changed: bool  # since the first step


@dataclass(frozen=True)
class Step:
    records: int  # of a run that ends with this step
    time: str
    spreads: dict[str, Spread] = field(default_factory=dict)
    # By variant, in its clearest field. About 1 is what a few runs find; 0 is round-off, or chaos alone.
    strengths: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Rung:
    amplitude: float
    steps: Sequence[Step]  # none where the rung gave no answer
    problem: str = ""
    may_hold_start: bool = False  # the first record may be the initial state, which tests no code


def _steps_of(block: Block, sides: Sequence[Ensemble]) -> Floats:
    """(member, step, position), with zeros where the first member has no data."""
    own = sides[0].fields[block.field]
    if own.history is None or not planes_of(own):
        values = block.read(sides)[:, None].astype(np.float64)
    else:
        values = block.read_history(sides)[:, : len(own.history)].astype(np.float64)
    return np.where(np.isnan(values), np.nan_to_num(values[0]), values)


def _spreads(control: Ensemble, own: Field) -> list[Spread]:
    round_off, size = field_round_off([control], own.name)

    def sums(block: Block) -> Floats:
        values = _steps_of(block, [control])
        low, high = values.min(axis=0), values.max(axis=0)
        stored = round_off.shift(low, high) - round_off.computed
        with np.errstate(invalid="ignore", over="ignore"):
            variances = (values - values[0]).var(axis=0, ddof=1)
            return np.array([variances, high != 0, high - low > 2 * stored, values[0] != values[0, 0]]).sum(
                axis=2
            )

    blocks = cut_blocks([control], Regions.of(own, len(control.members)), round_off)
    variances, cells, resolved, changed = np.sum(list(thread_map(sums, blocks)), axis=0)
    scale = size.root_mean_square or math.inf
    bound = round_off.relative + (round_off.stored + round_off.computed) / scale
    sizes = np.sqrt(variances / cells.clip(1)) / scale
    return [
        Spread(float(s), bound, bool(r), bool(c)) for s, r, c in zip(sizes, resolved, changed, strict=True)
    ]


def _strengths(control: Ensemble, variant: Ensemble, own: Field) -> Floats:
    sides, members = [control, variant], len(control.members)
    round_off, _ = field_round_off(sides, own.name)

    def sums(block: Block) -> Floats:
        values = _steps_of(block, sides)
        before, after = values[:TWINS], values[members : members + TWINS]
        with np.errstate(all="ignore"):
            bounds, gaps = round_off.shift(before[0], before[1]), after - before
            variances = (values[:members] - values[0]).var(axis=0, ddof=1)
            # A few members know a cell's variance badly, so the typical cell has a say in it.
            typical = np.ma.median(np.ma.masked_equal(variances, 0), axis=1).filled(0)[:, None]
            errors = np.sqrt(((members - 1) * variances + typical) / members + np.square(bounds / _LONE_CELL))
            one, other = np.nan_to_num((gaps - gaps.clip(-bounds, bounds)) / errors).clip(-1e100, 1e100)
        peaks = np.where(one * other > 0, np.minimum(abs(one), abs(other)), 0).max(axis=1)
        counted = (variances > 0) | (one != 0)
        return np.array([*np.sum([one * other, (one**2 + other**2) / 2, counted], axis=2), peaks])

    parts = np.array(list(thread_map(sums, cut_blocks(sides, Regions.of(own, members + TWINS), round_off))))
    shared, whole, cells = parts[:, :3].sum(axis=0)
    peaks, cells = parts[:, 3].max(axis=0) / _LONE_CELL, cells.clip(1)
    shift, noise = np.maximum(np.sqrt(shared.clip(0) / cells), peaks), np.sqrt(whole / cells) / _NOISY
    return np.where((shared >= _SHARED * whole) | (peaks >= 1), shift, np.where(noise >= 1, noise, 0))


def _places(own: History | None, axis: History | None) -> Sequence[int]:
    """The step of the axis by which each of a field's own steps has been written."""
    if own is None or axis is None:
        return [-1]
    if np.array_equal(own.starts, axis.starts):
        return range(len(own))
    return [*axis.starts.searchsorted(own.starts[1:]).clip(max=len(axis) - 1).tolist(), -1]


def measure_steps(control: Ensemble, variants: Mapping[str, tuple[Ensemble, Ensemble]]) -> list[Step]:
    """Each variant comes with the control as it was opened beside it."""
    axis = max((own.history for own in control.fields.values() if own.history), key=len, default=None)
    steps = (
        [Step(1, "")]
        if axis is None
        else [Step(*pair) for pair in zip(axis.edges[1:], axis.times, strict=True)]
    )
    for name, own in control.fields.items():
        # A field without times is written whenever the run ends.
        for place, spread in zip(
            _places(own.history, axis) if own.history else [0], _spreads(control, own), strict=True
        ):
            steps[place].spreads[name] = spread
    for variant, (before, after) in variants.items():
        for step in steps:
            step.strengths[variant] = math.inf if after.crashed else 0.0
        for own in () if after.crashed else before.fields.values():
            for place, strength in zip(
                _places(own.history, axis), _strengths(before, after, own), strict=True
            ):
                steps[place].strengths[variant] = max(steps[place].strengths[variant], float(strength))
    return steps
