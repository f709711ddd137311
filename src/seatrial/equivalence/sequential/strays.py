"""A few runs that stand far from the baseline, beside others that are like it.

In a short run, a switch such as convection may flip in one member of ten, and a baseline may have no such
member. Every relabelling that keeps the strays together is then extreme, and the true one's place among
those is luck. All that the strays show is how unlikely it was that they all fell on the test side.
"""

from __future__ import annotations

import math

import numpy as np

from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.findings import ComparisonFindings, FieldFindings
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.verdict.labellings import distinct_labellings
from seatrial.equivalence.verdict.usable_members import with_members
from seatrial.fields.ensemble import Ensemble

_FAR = 12  # normal cells would put a member so far out about once in e^12
_SUSPECT = 0.05  # the p-value at which the other members show a difference of their own


def allowing_for_strays(findings: ComparisonFindings, control: Ensemble, test: Ensemble, seed: int) -> float:
    """The comparison's p-value, or a larger one where it rests on strays alone."""
    size, members = len(control.members), len(test.members)
    is_first_of_all = findings.p_value * distinct_labellings(size, members) < 1.5
    if members == 1 or findings.blow_ups or findings.has_wild_members or is_first_of_all:
        return findings.p_value

    def compared(rows: list[int]) -> ComparisonFindings:
        alpha = max(_SUSPECT, 1.5 / distinct_labellings(size, len(rows)))
        rng = np.random.default_rng(seed)
        return compare_ensembles(control, with_members(test, rows), VerdictOptions(alpha=alpha), rng)

    others = [
        row for row in range(members) if not any(_is_far(found, size) for found in compared([row]).fields)
    ]
    if len(others) == members or (others and not compared(others).passed):
        return findings.p_value
    # Had all of them strayed in one way, as under a bug, no relabelling would come near.
    strays = members - max(len(others), 1)
    return max(findings.p_value, math.comb(members, strays) / math.comb(size + members, strays))


def _is_far(found: FieldFindings, control: int) -> bool:
    """For one member against the control, by the tail of Student's t in its worst cell."""
    worst = (found.change.cells or [found.change.global_mean])[0].deviations
    return (control - 1) / 2 * math.log1p(worst * worst / control) > _FAR + math.log(max(found.cells, 1))
