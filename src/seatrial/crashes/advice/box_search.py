"""The search for boxes of ranges that hold much of the space and little of the risk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.data.features import is_odd
from seatrial.crashes.sensitivity.effects import direction_of
from seatrial.runtime.jit import kernel
from seatrial.space.parameters import Parameter, Space

HIGHEST_PRICE = 0.5  # no box grows into runs that more likely fail than not
_SLICES = 50  # so a limit is placed to 2% of its range
_PROFILE_BINS = 20
_MOST_SWEEPS = 6  # passes over the axes for each price

Kept = dict[int, Flags]  # for each searched axis, which of its slices are in the box


def slice_edges(parameter: Parameter) -> Floats:
    """Where the unit axis may be cut: anywhere for a real number, else between integers or choices."""
    if parameter.kind == "categorical":
        return np.linspace(0, 1, len(parameter.choices) + 1)
    edges = np.linspace(0, 1, _SLICES + 1)
    if parameter.kind == "integer":
        return np.unique(
            np.append(np.clip(parameter.to_unit(parameter.from_unit(edges) - 0.5), 0, 1), 1).round(12)
        )
    return edges


def slice_of(parameter: Parameter, column: Floats) -> Indices:
    return np.searchsorted(slice_edges(parameter)[1:-1], column)


def in_box(space: Space, kept: Mapping[int, Flags], unit: Floats) -> Flags:
    inside = np.ones(len(unit), bool)
    for axis, slices in kept.items():
        inside &= slices[slice_of(space.parameters[axis], unit[:, axis])] & ~is_odd(unit[:, axis])
    return inside


def _best_slices(gains: Floats, direction: str) -> Flags:
    """Where the risk only rises or only falls, the safe end stays: a cut there would only dodge bad luck."""
    if direction == "choice":
        return (gains > 0) | (gains == gains.max())
    if direction == "lowers":
        return _best_slices(gains[::-1], "raises")[::-1]
    running, slices = np.append(0, gains.cumsum()), np.arange(len(gains))
    if direction == "raises":
        return slices <= np.argmax(running[1:])
    end = int(np.argmax(running[1:] - np.minimum.accumulate(running[:-1]))) + 1
    return (slices >= np.argmin(running[:end])) & (slices < end)


def _direction(parameter: Parameter, positions: Floats, risk: Floats) -> str:
    if parameter.kind == "categorical":
        return "choice"
    place = np.unique(np.floor(positions * _PROFILE_BINS), return_inverse=True)[1]
    return direction_of(np.bincount(place, risk) / np.bincount(place))


@kernel
def _add_gains(slices: Indices, kept: Flags, violations: np.ndarray, gain: Floats, gains: Floats) -> None:
    """By slice of one axis, the gain of the points that no other axis excludes."""
    for point in range(len(slices)):
        own = np.uint32(slices[point])
        gains[own] += gain[point] * (violations[point] + kept[own] == 1)


class BoxSearch:
    """Maximises the box's sum of (price - risk), one axis at a time. A higher price buys a larger box."""

    def __init__(self, space: Space, axes: Indices, unit: Floats, risk: Floats) -> None:
        self.space, self.risk = space, risk
        self.slices = {int(axis): slice_of(space.parameters[axis], unit[:, axis]) for axis in axes}
        self.directions = {
            int(axis): _direction(space.parameters[axis], unit[:, axis], risk) for axis in axes
        }

    def boxes(self, prices: Floats) -> Iterator[tuple[Kept, Flags]]:
        """Each with the points inside it, and starting from the last: down the prices, then up again."""
        kept = {
            axis: np.ones(len(slice_edges(self.space.parameters[axis])) - 1, bool) for axis in self.slices
        }
        violations = np.zeros(len(self.risk), np.int8)  # how many axes exclude each point
        for price in (*prices, *prices[::-1]):
            self._ascend(kept, violations, price - self.risk)
            yield dict(kept), violations == 0

    def _ascend(self, kept: Kept, violations: np.ndarray, gain: Floats) -> None:
        for _ in range(_MOST_SWEEPS):
            changed = False
            for axis, slices in self.slices.items():
                gains = np.zeros(len(kept[axis]))
                _add_gains(slices, kept[axis], violations, gain, gains)
                # The small bonus keeps a slice that holds no sample point.
                best = np.ascontiguousarray(_best_slices(gains + 1e-12, self.directions[axis]))
                if (best != kept[axis]).any():
                    violations += (kept[axis].astype(np.int8) - best)[slices]
                    changed, kept[axis] = True, best
            if not changed:
                break
