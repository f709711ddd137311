"""Limits beside the committee, on runs that trained neither."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.skill.ranking import auc

# How much of the committee's lead over chance the limits must reach: in ranking runs, and in excluding them.
_NEAR_IN_AUC, _NEAR_IN_FAILURES = 0.85, 2 / 3
_BEYOND_CHANCE = 4.0  # standard errors, for the failures among the runs kept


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

    @property
    def comes_near_committee(self) -> bool:
        rate, kept = self.failures / self.runs, self.runs_kept / self.runs
        by_chance, error = kept * self.failures, np.sqrt(self.runs * rate * (1 - rate) * kept * (1 - kept))
        lead = by_chance - self.failures_kept
        return bool(
            lead > _BEYOND_CHANCE * error
            and lead >= _NEAR_IN_FAILURES * (by_chance - self.committee_failures_kept)
            and self.auc - 0.5 >= _NEAR_IN_AUC * (self.committee_auc - 0.5)
        )
