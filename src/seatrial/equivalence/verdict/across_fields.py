"""Changes that no field shows by itself: many small shifts together, and a broken relation.

No label is used in weighing the fields, so the test stays exact.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.levels import AreaSums
from seatrial.equivalence.scan.scores import Sums
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import FieldScores, rank_scores
from seatrial.equivalence.verdict.relations import Mean, worst_relation
from seatrial.equivalence.verdict.shares import Shares, as_statistics, unit_anomalies, whole_gram
from seatrial.errors import listing
from seatrial.fields.ensemble import Field

TOGETHER = "small shifts of many fields together"
# On the fields' correlation matrix. A smaller one magnifies harmless traces in the quietest directions.
_RIDGE = 1.0
# The joint test's share of alpha for each further field, beside one statistic's.
_JOINT_SHARE = 0.6


@dataclass(frozen=True)
class SharedScores:
    scores: FieldScores
    fields: tuple[str, ...]  # that it speaks against; all if empty


@dataclass(frozen=True)
class Contribution:
    """What one field adds."""

    gram: Floats
    means: Floats  # (place, member): the whole field, and then its patches if it has several
    round_off: Floats  # by place
    varying: NDArray[np.intp]  # the places whose means differ by more than that


def contribution_of(sums: Sums, patches: AreaSums, labellings: Labellings) -> Contribution:
    gram = whole_gram(sums.gram)
    if sums.cells > 1 and (signal := sums.global_signal(labellings.control)) is not None:
        unit = unit_anomalies(signal)
        gram += np.outer(unit, unit)
    gram /= 1 + Shares(labellings).blur_ridge(sums.blur / sums.cells)
    means, bounds = patches.sums, patches.totals[2]
    if len(means) > 1:
        means, bounds = np.vstack([means.sum(axis=0), means]), np.append(bounds.sum(), bounds)
    ranges = np.ptp(means, axis=1)
    return Contribution(gram, means, bounds, np.flatnonzero((bounds < ranges) & (ranges < math.inf)))


class AcrossFields:
    """Gathers a little of each field."""

    def __init__(self, labellings: Labellings) -> None:
        self._labellings, self._fields = labellings, 0
        self.gram = np.zeros((labellings.members, labellings.members))
        self._means: dict[Hashable, list[Mean]] = defaultdict(list)  # by place

    def add(self, field: Field, contribution: Contribution) -> None:
        self._fields += 1
        self.gram += contribution.gram
        means, bounds = contribution.means, contribution.round_off
        for row in contribution.varying.tolist():
            place = (field.columns, len(means), row) if row else None
            self._means[place].append(Mean(field.name, means[row], bounds[row]))

    def scores(self) -> list[SharedScores]:
        if self._fields < 2:
            return []
        joint = Shares(self._labellings).with_ridge(self.gram, _RIDGE)
        scores = rank_scores(as_statistics([joint]))[0] + math.log(_JOINT_SHARE * (self._fields - 1))
        shared = [SharedScores(FieldScores(scores, TOGETHER), ())]
        if broken := worst_relation(list(self._means.values()), self._labellings):
            scores, fields = broken
            shared.append(
                SharedScores(FieldScores(scores, f"the relation between {listing(fields)}"), fields)
            )
        return shared
