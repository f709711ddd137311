"""What one field shows by itself. It needs no other field, so any worker can work it out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.scanner import Scan
from seatrial.equivalence.verdict.across_fields import Contribution, contribution_of
from seatrial.equivalence.verdict.blow_ups import find_blow_ups, find_late_blow_ups, find_wild
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import FieldScores, best_of, score_field
from seatrial.equivalence.verdict.statistics import Statistics, field_statistics
from seatrial.equivalence.verdict.time_statistics import score_time
from seatrial.fields.soundness import Fault


@dataclass(frozen=True)
class Weighed:
    """What is known of a field before the others have had their say."""

    name: str
    scores: FieldScores
    step_scores: Floats  # the true labelling's
    faults: dict[int, Fault]  # by member
    late_faults: dict[int, Fault]  # after the compared period
    wild: dict[int, Fault]
    fingerprints: NDArray[np.uint64]
    has_data: bool
    has_spread: bool  # beyond round-off


@dataclass(frozen=True)
class Weighing:
    """All that the judge needs of a field. It holds no grid, so it is cheap to send."""

    weighed: Weighed
    highest_step: Floats  # each labelling's score
    contribution: Contribution | None  # None if no cell is evidence


def weigh_field(
    regions: Regions, scan: Scan, labellings: Labellings, fields: int
) -> tuple[Weighing, Statistics]:
    """Also returns the statistics of the time mean. ``fields`` is how many the comparison has."""
    field, control = regions.field, labellings.control
    statistics = field_statistics(scan.sums, regions, labellings)
    scores = score_field(statistics, len(labellings))
    # A single dated record is a step, and a field without times has none.
    steps = np.empty((0, len(labellings))) if field.history is None else scores.scores[None]
    if scan.views is not None:
        in_time = score_time(scan.views, field, labellings)
        both = np.array([scores.scores, in_time.overall.scores])
        scores, steps = best_of(both, [scores.evidence, in_time.overall.evidence]), in_time.steps

    checks = scan.checks[:, : max(len(steps), 1)]
    faults, late = find_blow_ups(checks, control), {}
    if scan.endings is not None:
        to_the_end = find_late_blow_ups(checks, scan.endings, control)
        late = {member: fault for member, fault in to_the_end.items() if member not in faults}
    patches = scan.sums.areas.in_broad_patches(regions)
    weighed = Weighed(
        name=field.name,
        scores=scores,
        step_scores=steps[:, 0].copy(),
        faults=faults,
        late_faults=late,
        wild=find_wild(scan.sums, patches, control, fields),
        fingerprints=scan.checks.by_member(),
        has_data=bool(scan.counts["all"]),
        has_spread=bool(scan.counts["resolved"] or scores.evidence),
    )
    contribution = contribution_of(scan.sums, patches, labellings) if scan.sums.cells else None
    return Weighing(weighed, steps.max(axis=0, initial=-np.inf), contribution), statistics
