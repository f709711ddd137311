"""Odd input that shows only in the values: blow-ups, holes, and members that are copies."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import BlowUp
from seatrial.equivalence.scan.blocks import Block
from seatrial.equivalence.scan.cell_ranges import CellRanges, measure_ranges
from seatrial.fields.ensemble import Field
from seatrial.runtime.jit import kernel

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# A value this large, and this many times the usual largest, is on its way to Inf. The limits leave room for
# quotients that divide by almost nothing.
_ABSURD, _ABSURD_RATIO = 1e15, 1e9


@dataclass(frozen=True)
class MemberChecks:
    """One entry a member."""

    fingerprints: NDArray[np.uint64]
    infinite: NDArray[np.int64]  # cells
    lacking: NDArray[np.int64]  # cells where this member has no data and most control members do
    surplus: NDArray[np.int64]  # the reverse
    largest: NDArray[np.float64]  # finite magnitude

    def __add__(self, other: MemberChecks) -> MemberChecks:
        return MemberChecks(
            self.fingerprints + other.fingerprints,
            self.infinite + other.infinite,
            self.lacking + other.lacking,
            self.surplus + other.surplus,
            np.maximum(self.largest, other.largest),
        )


@kernel
def _fingerprint(words: NDArray[Any], first: int, out: NDArray[Any]) -> None:
    """A sum over positions, so that blocks of any size add up to the same."""
    keys = np.empty(words.shape[1], np.uint32)
    for c in range(keys.size):
        mixed = np.uint64(first + c + 1) * _ODD_MULTIPLIER
        keys[c] = ((mixed ^ (mixed >> np.uint64(31))) * _ODD_MULTIPLIER) >> np.uint64(32)
    for member in range(words.shape[0]):
        total = np.uint64(0)
        for c in range(keys.size):
            total += np.uint64(words[member, c]) * np.uint64(keys[c])
        out[member] = total


def check_members(
    values: NDArray[np.floating[Any]], block: Block, control: int
) -> tuple[CellRanges, MemberChecks]:
    """Check a block of all members. Blow-ups are counted, and then count as missing in ``values``."""
    members = len(values)
    fingerprints = np.empty(members, np.uint64)
    _fingerprint(values.view(np.uint32), block.places.start * (values.itemsize // 4), fingerprints)
    infinite, lacking, surplus = np.zeros((3, members), np.int64)
    found = measure_ranges(values, np.arange(members), block.stored_dtype, block.rounding)
    if (is_patchy := (found.present > 0) & (found.present < members)).any():
        is_missing = np.isnan(values)[:, is_patchy]
        is_usually_missing = 2 * is_missing[:control].sum(axis=0) > control
        lacking = (is_missing & ~is_usually_missing).sum(axis=1)
        surplus = (~is_missing & is_usually_missing).sum(axis=1)
    if found.extremes[3].max() == np.inf or found.extremes[0].min() == -np.inf:
        is_infinite = np.isinf(values)
        infinite = is_infinite.sum(axis=1)
        values[is_infinite] = np.nan
        found = measure_ranges(values, np.arange(members), block.stored_dtype, block.rounding)
    largest = np.maximum(np.fmax.reduce(values, 1, initial=0), -np.fmin.reduce(values, 1, initial=0))
    return found, MemberChecks(fingerprints, infinite, lacking, surplus, largest.astype(np.float64))


def blow_ups(found: MemberChecks, field: Field, members: Sequence[str], control: int) -> dict[int, BlowUp]:
    """By the member's index. Missing values count only where the field's mask is fixed."""
    varies_in_control = (found.lacking[:control] + found.surplus[:control]).any()
    causes = {"an Inf or an undeclared NaN": found.infinite}
    if field.mask == "fixed" or (field.mask == "unknown" and not varies_in_control):
        causes |= {"a missing value": found.lacking, "data outside the control's mask": found.surplus}
    usual = float(np.quantile(found.largest[:control], 0.5, method="lower"))
    absurd = np.flatnonzero((found.largest > max(_ABSURD, _ABSURD_RATIO * usual)) & (usual > 0)).tolist()
    return {
        index: BlowUp(
            members[index],
            field.name,
            f"values up to {found.largest[index]:.2g}, where the control reaches {usual:.2g}",
        )
        for index in absurd
    } | {
        index: BlowUp(members[index], field.name, f"{cause} in {_cells(counts[index])}")
        for cause, counts in reversed(causes.items())
        for index in counts.nonzero()[0].tolist()
    }


def _cells(count: int) -> str:
    return "1 cell" if count == 1 else f"{count:,} cells"


def fingerprint(checks: Sequence[MemberChecks], control: int) -> str:
    """Of every member's values in every field, and of the side that it is on."""
    prints = np.array([found.fingerprints for found in checks])
    return f"{control}:{hashlib.sha256(prints.tobytes()).hexdigest()}"


def alike_groups(checks: Sequence[MemberChecks]) -> list[list[int]]:
    """The members, grouped by having the same data in every field."""
    groups = defaultdict(list)
    for index, prints in enumerate(np.array([found.fingerprints for found in checks]).T):
        groups[prints.tobytes()].append(index)
    return list(groups.values())
