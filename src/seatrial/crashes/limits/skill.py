"""Limits beside the committee, on runs that trained neither."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.skill.ranking import auc

# How much of the committee's lead over chance the limits must reach: in ranking runs, and in excluding them.
NEAR_IN_AUC, NEAR_IN_GAIN = 0.9, 2 / 3
_BEYOND_CHANCE = 4.0  # standard errors, for the failures among the excluded runs


@dataclass(frozen=True)
class Calls:
    excluded: Flags
    margin: Floats  # how far beyond the limits


@dataclass(frozen=True)
class LimitSkill:
    runs: int
    failures: int
    runs_kept: int
    failures_kept: int
    committee_failures_kept: int  # if it keeps as many runs
    auc: float  # of the distance from the limits
    committee_auc: float

    @classmethod
    def of(cls, calls: Calls, failed: Flags, committee: Floats) -> LimitSkill:
        kept = int((~calls.excluded).sum())
        # Runs that the committee cannot tell apart share their failures.
        _, level = np.unique(committee, return_inverse=True)
        counts, failures = (np.append(0, np.bincount(level, part).cumsum()) for part in (None, failed))
        return cls(
            len(failed),
            int(failed.sum()),
            kept,
            int(failed[~calls.excluded].sum()),
            round(float(np.interp(kept, counts, failures))),
            auc(failed, calls.margin),
            auc(failed, committee),
        )


def comes_near(calls: Calls, failed: Flags, committee: Floats, level: float) -> bool:
    """Excluding a run gains ``failed - level``, so it pays where the risk is above the level."""
    gains, excluded = failed.astype(np.float64) - level, calls.excluded
    by_chance = np.sqrt(len(failed) * failed.var() * excluded.var())
    return bool(
        (failed - failed.mean()) @ excluded > _BEYOND_CHANCE * by_chance
        and auc(failed, calls.margin) - 0.5 >= NEAR_IN_AUC * (auc(failed, committee) - 0.5)
        and _lead(gains, excluded) >= NEAR_IN_GAIN * max(_lead(gains, committee > level), 0)
    )


def _lead(gains: Floats, excluded: Flags) -> float:
    """Over excluding all runs or none, whichever is better."""
    return float(gains @ excluded - max(gains.sum(), 0))
