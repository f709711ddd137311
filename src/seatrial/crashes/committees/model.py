"""A trained predictor, with what it must remember of its training runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.committees.training import Learned
from seatrial.crashes.data.history import History
from seatrial.crashes.sensitivity.sobol import rough_totals
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.errors import InputError
from seatrial.space.parameters import Value

# n runs leave a gap of about 1/n at each end of a range; one gap in 150 is over five times that.
_MARGIN_IN_GAPS = 5
_MARGIN_LIMITS = (0.01, 0.05)  # of the range: rounding is no extrapolation, and few runs excuse little


@dataclass(frozen=True)
class FittedModel:
    predictor: Predictor
    threshold: float  # a run with at least this probability of failure is risky
    has_skill: bool
    runs: int
    failures: int
    seen: Floats  # the lowest and the highest trained position on each axis
    constants: Mapping[str, Value]  # columns that never varied
    history: History | None = None  # a model saved by an early release has none

    @classmethod
    def of(
        cls,
        learned: Learned,
        unit: Floats,
        failed: Flags,
        policy: ThresholdPolicy,
        constants: Mapping[str, Value],
    ) -> FittedModel:
        return cls(
            learned.predictor,
            policy.on_probability(failed, learned.unseen.mean),
            learned.skill.has_skill,
            len(failed),
            int(failed.sum()),
            np.stack([np.nanmin(unit, axis=0), np.nanmax(unit, axis=0)]),
            constants,
        )

    @cached_property
    def totals(self) -> Floats:
        """Roughly how much each axis matters."""
        return rough_totals(lambda unit: self.predictor.risk(unit)[None], len(self.predictor.space))

    def require_skill(self) -> None:
        if not self.has_skill:
            raise InputError(
                "the model found no link between the parameters and the failures, so it has no advice",
                "Look for another cause, or add runs.",
            )

    def beyond_training(self, unit: Floats) -> Flags:
        """(run, axis). New samples of the same ranges pass the old extremes a little, which is allowed."""
        low, high = self.seen
        margin = np.clip(_MARGIN_IN_GAPS / self.runs, *_MARGIN_LIMITS) * (high - low)
        return (unit < low - margin) | (unit > high + margin)
