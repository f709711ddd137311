"""The stopping rule of `check`, on members that are drawn from pools in place of being run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from seatrial.equivalence.sequential.stopping import Decision, StoppingRule, decide
from seatrial.equivalence.verdict.usable_members import with_members
from seatrial.fields.ensemble import Ensemble


def replay(
    pools: Sequence[Ensemble], rule: StoppingRule, rng: np.random.Generator, capacity: int = 1
) -> Decision:
    """From one pool, or a control and a test pool. They hold no twins, so any member stands for the first."""
    order = rng.permutation(len(pools[0].members))
    control = with_members(pools[0], order[: rule.baseline].tolist())
    rows = order[rule.baseline :] if len(pools) == 1 else rng.permutation(len(pools[1].members))
    return decide(
        lambda members: (control, with_members(pools[-1], rows[:members].tolist())),
        rule,
        capacity=capacity,
        seed=int(rng.integers(2**32)),
    )
