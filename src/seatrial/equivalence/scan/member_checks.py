"""What each member's values show by themselves: blow-ups, gaps, and a fingerprint that gives away copies."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.runtime.jit import kernel, tile_kernel

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class MemberChecks:
    """(member, plane). A field without a history has one plane, its mean."""

    fingerprints: NDArray[np.uint64]
    infinite: NDArray[np.int64]  # cells
    present: NDArray[np.int64]  # cells with data, the infinite ones too
    largest: NDArray[np.float64]  # finite magnitude

    def __add__(self, other: MemberChecks) -> MemberChecks:
        return MemberChecks(
            self.fingerprints + other.fingerprints,
            self.infinite + other.infinite,
            self.present + other.present,
            np.maximum(self.largest, other.largest),
        )

    def __getitem__(self, index: Any) -> MemberChecks:
        return MemberChecks(
            self.fingerprints[index], self.infinite[index], self.present[index], self.largest[index]
        )

    def followed_by(self, other: MemberChecks) -> MemberChecks:
        return MemberChecks(*map(np.hstack, zip(vars(self).values(), vars(other).values(), strict=True)))

    def by_member(self) -> NDArray[np.uint64]:
        """One fingerprint for all planes, in their order."""
        return (
            self.fingerprints * _ODD_MULTIPLIER ** np.arange(self.fingerprints.shape[1], dtype=np.uint64)
        ).sum(axis=1)


@kernel
def _fingerprint(words: NDArray[Any], first: int, keys: NDArray[Any], out: NDArray[Any]) -> None:
    """A sum over positions, so that blocks of any size add up to the same."""
    for c in range(keys.size):
        mixed = np.uint64(first + c + 1) * _ODD_MULTIPLIER
        keys[c] = ((mixed ^ (mixed >> np.uint64(31))) * _ODD_MULTIPLIER) >> np.uint64(32)
    for row in range(words.shape[0]):
        total = np.uint64(0)
        for c in range(keys.size):
            total += np.uint64(words[row, c]) * np.uint64(keys[c])
        out[row] = total


@tile_kernel
def _count(bits: NDArray[Any], marks: NDArray[Any], counts: NDArray[Any], largest: NDArray[Any]) -> None:
    """As integers, whose order is that of the magnitudes, and whose maximum the compiler puts in vectors.

    Numba would widen every number to 64 bits, which halves the lanes.
    """
    word = bits.dtype.type
    unsigned, infinity = marks[0], marks[1]
    for row in range(bits.shape[0]):
        finite = present = top = word(0)
        for c in range(bits.shape[1]):
            magnitude = word(bits[row, c] & unsigned)
            finite = word(finite + (magnitude < infinity))
            present = word(present + (magnitude <= infinity))
            top = max(top, magnitude if magnitude < infinity else word(0))
        counts[0, row], counts[1, row], largest[row] = present - finite, present, top


def check_members(planes: NDArray[np.floating[Any]], start: int) -> MemberChecks:
    """Of (member, plane, position). Blow-ups are counted, and then count as missing in ``planes``."""
    rows, integer = planes.reshape(-1, planes.shape[2]), np.dtype(f"i{planes.itemsize}")
    fingerprints, counts = np.empty(len(rows), np.uint64), np.empty((2, len(rows)), np.int64)
    largest = np.empty(len(rows), planes.dtype)
    words = rows.view(np.uint32)
    _fingerprint(words, start * (planes.itemsize // 4), np.empty(words.shape[1], np.uint32), fingerprints)
    marks = np.array([np.iinfo(integer).max, np.array(np.inf, planes.dtype).view(integer)], integer)
    _count(rows.view(integer), marks, counts, largest.view(integer))
    if counts[0].any():
        planes[np.isinf(planes)] = np.nan
    found: list[Any] = [fingerprints, *counts, largest.astype(np.float64)]
    return MemberChecks(*(one.reshape(planes.shape[:2]) for one in found))


def fingerprint(fields: Sequence[NDArray[np.uint64]], control: int) -> str:
    """Of every member's values in every field, and of the side that it is on."""
    return f"{control}:{hashlib.sha256(np.array(fields).tobytes()).hexdigest()}"


def alike_groups(fields: Sequence[NDArray[np.uint64]]) -> list[list[int]]:
    """The members, grouped by having the same data in every field and record."""
    groups = defaultdict(list)
    for index, prints in enumerate(np.transpose(fields)):
        groups[prints.tobytes()].append(index)
    return list(groups.values())
