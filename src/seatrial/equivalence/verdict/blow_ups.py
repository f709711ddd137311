"""Members whose values no working model gives. An occasional declared fill value is data, and is not here."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.levels import AreaSums
from seatrial.equivalence.scan.member_checks import MemberChecks
from seatrial.equivalence.scan.scores import Sums
from seatrial.fields.soundness import (
    LOST_CELLS,
    LOST_STEPS,
    Fault,
    cells_text,
    has_gone_missing,
    is_absurd,
    loss_text,
    usual_reach,
)

_RUNAWAY = 100  # times the control's largest value in any record, at the end of a run
# Wild is this many times as far out as any control member, times the cube root of the number of fields.
_WILD = 12
_BY_CHANCE = 1e-3  # and Cauchy's tails, the heaviest in sight, must give such a control and member less often
_MOST_INDEPENDENT = 8  # of a field's means. Levels and patches cover the same cells, so half count at most
_FEWEST_MEMBERS = 6


def _firsts(found: NDArray[np.bool_]) -> list[tuple[int, int]]:
    members = np.flatnonzero(found.any(axis=1)).tolist() if np.count_nonzero(found) else []
    return [(member, int(found[member].argmax())) for member in members]


def _usual_cells(checks: MemberChecks, control: int) -> NDArray[np.int64]:
    return np.sort(checks.present[:control], axis=0)[control // 2]


def find_blow_ups(checks: MemberChecks, control: int) -> dict[int, Fault]:
    """By member."""
    return _blow_ups(checks, _usual_cells(checks, control), control)


def find_late_blow_ups(checks: MemberChecks, endings: MemberChecks, control: int) -> dict[int, Fault]:
    """No statistic sees the runs' last records, so less than the absurd counts there."""
    whole, steps = checks.followed_by(endings), checks.present.shape[1]
    usual = _usual_cells(whole, control)
    usual[-1] = usual.min()  # the sides may end in different seasons
    reach, last = whole.largest[:control].max(), endings.largest[:, 0]
    is_odd = last / _RUNAWAY > max(reach, checks.largest.max()) if reach else np.zeros(last.size, bool)
    if usual[-1] >= LOST_CELLS and checks.largest.all() and last[:control].all():
        is_odd |= last == 0
    odd = {int(member): Fault(_magnitudes(last[member], reach), steps) for member in np.flatnonzero(is_odd)}
    return odd | _blow_ups(whole, usual, control)


def _magnitudes(largest: float, reach: float) -> str:
    return f"values up to {largest:.2g}, where the control reaches {reach:.2g}"


def _blow_ups(checks: MemberChecks, usual: NDArray[np.int64], control: int) -> dict[int, Fault]:
    faults = {}
    for member, step in _firsts(_lost(checks.present, usual, control)):
        faults[member] = Fault(loss_text(checks.present[member, step], usual[step]), step)
    reach = usual_reach(checks.largest[:control].max(axis=1))
    for member, step in _firsts(is_absurd(checks.largest, reach)):
        faults[member] = Fault(_magnitudes(checks.largest[member].max(), reach), step)
    for member, step in _firsts(checks.infinite > 0):
        faults[member] = Fault(
            f"an Inf or an undeclared NaN in {cells_text(checks.infinite[member].max())}", step
        )
    return dict(sorted(faults.items()))


def _lost(present: NDArray[Any], usual: NDArray[Any], control: int) -> NDArray[np.bool_]:
    """(member, step)."""
    if not np.count_nonzero(present != usual):
        return np.zeros(present.shape, bool)
    typical = np.sort(abs(usual - present[:control]), axis=0)[control // 2].max()
    lost = has_gone_missing(present, usual, typical)
    if not (present == 0).any():
        return lost
    to_the_end = np.logical_and.accumulate(present[:, ::-1] == 0, axis=1)[:, ::-1] & (usual > 0)
    is_empty = present.sum(axis=1) == 0
    gone = to_the_end & (is_empty | (to_the_end.sum(axis=1) >= LOST_STEPS))[:, None]
    # Where the control has such members too, a number is just not always defined.
    if not gone[:control].any() and not typical:
        return lost | gone
    return lost | (gone & is_empty[:, None] & (usual >= LOST_CELLS))


def find_wild(sums: Sums, patches: AreaSums, control: int, fields: int) -> dict[int, Fault]:
    """Test members with a level's or a patch's mean far beyond all others. Too few may be for a p-value."""
    members = sums.levels.shape[1]
    if members < _FEWEST_MEMBERS:
        return {}
    means = np.concatenate([sums.levels, patches.sums])
    bounds = np.concatenate([sums.level_totals[2], patches.totals[2]])
    with np.errstate(all="ignore"):
        distances = abs(means - np.sort(means)[:, members // 2, None])
        typical = np.sort(distances)[:, members // 2]
        farthest = (distances / np.maximum(typical, bounds)[:, None])[typical > 0].max(axis=0, initial=1)
    tame, rows = farthest[:control].max(), int(np.count_nonzero(typical))
    all_tame = (2 / np.pi * np.arctan(tame)) ** (control * min(max(rows // 2, 1), _MOST_INDEPENDENT))
    chance = all_tame * fields * rows * (members - control) * 2 / np.pi / farthest
    is_wild = (farthest / tame > _WILD * fields ** (1 / 3)) & (chance < _BY_CHANCE)
    return {
        int(member): Fault(f"a mean {farthest[member] / tame:.2g} times as far out as any in the control", 0)
        for member in np.flatnonzero(is_wild)
    }
