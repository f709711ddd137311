"""From the fields' scans to the verdict. A comparison and every draw of a trial come through here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import BlowUp, Floats, WildMember
from seatrial.equivalence.scan.member_checks import alike_groups
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.scanner import Scan
from seatrial.equivalence.verdict.across_fields import AcrossFields
from seatrial.equivalence.verdict.blow_ups import find_blow_ups, find_late_blow_ups, find_wild
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import FieldScores, best_of, score_field, step_down
from seatrial.equivalence.verdict.statistics import Statistics, field_statistics
from seatrial.equivalence.verdict.time_statistics import score_time
from seatrial.equivalence.verdict.usable_members import check_varied, refuse_blow_ups
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble, Field
from seatrial.fields.soundness import Fault


@dataclass(frozen=True)
class Weighed:
    """What is known of a field before the others have had their say."""

    field: Field
    scores: FieldScores
    step_scores: Floats  # the true labelling's
    faults: dict[int, Fault]  # by member
    late_faults: dict[int, Fault]  # after the compared period
    wild: dict[int, Fault]
    fingerprints: NDArray[np.uint64]


@dataclass(frozen=True)
class Judgement:
    p_values: Floats  # by field, adjusted for all; 0 for a blow-up
    evidence: list[str]
    scores: Floats  # by labelling
    groups: list[list[int]]  # of members with the same data
    identical: bool
    blow_ups: list[BlowUp]
    unjudged: list[BlowUp]  # after the period, in fields where the control blows up too


class Judge:
    """Takes one field at a time, and keeps little of each."""

    def __init__(self, control: Ensemble, test: Ensemble, labellings: Labellings) -> None:
        self._control, self._test, self._labellings = control, test, labellings
        self.across = AcrossFields(labellings)
        self._has_data = self._has_spread = False
        self.fields: list[Weighed] = []
        self.highest_step = np.full(len(labellings), -np.inf)  # of each labelling, in any field

    def weigh(self, regions: Regions, scan: Scan) -> Statistics:
        """Returns the statistics of the time mean."""
        field, labellings, control = regions.field, self._labellings, self._labellings.control
        statistics = field_statistics(scan.sums, regions, labellings)
        scores = score_field(statistics, len(labellings))
        # A single dated record is a step, and a field without times has none.
        steps = np.empty((0, len(labellings))) if field.history is None else scores.scores[None]
        if scan.views is not None:
            in_time = score_time(scan.views, field, labellings)
            scores, steps = best_of([scores, in_time.overall]), in_time.steps
        self.highest_step = np.maximum(self.highest_step, steps.max(axis=0, initial=-np.inf))
        patches = scan.sums.areas.in_broad_patches(regions)
        self.across.add(field, scan.sums, patches)
        self._has_data |= bool(scan.counts["all"])
        self._has_spread |= bool(scan.counts["resolved"] or scores.evidence)

        checks = scan.checks[:, : max(len(steps), 1)]
        faults, late, fingerprints = find_blow_ups(checks, control), {}, scan.checks.by_member()
        if scan.endings is not None:
            to_the_end = find_late_blow_ups(checks, scan.endings, control)
            late = {member: fault for member, fault in to_the_end.items() if member not in faults}
        wild = find_wild(scan.sums, patches, control, len(self._control.fields))
        self.fields.append(Weighed(field, scores, steps[:, 0].copy(), faults, late, wild, fingerprints))
        return statistics

    def judge(self, alpha: float) -> Judgement:
        """Raises InputError where there is no answer."""
        size, members = self._labellings.control, [*self._control.members, *self._test.members]
        groups = alike_groups([one.fingerprints for one in self.fields])
        identical = all(2 * sum(index < size for index in group) == len(group) for group in groups)
        blown, unjudged = self._blow_ups(members)
        # Where both sides blew up alike, they are still the same model.
        late = {one.field.name for one in self.fields if min(one.late_faults, default=-1) >= size}
        failures = [
            found for index, found in blown if index >= size and (not identical or found.field in late)
        ]
        if not (self._has_data or blown):
            raise InputError(
                "no field holds any data, so there is nothing to test",
                "Check the selection.",
                self._control.name,
            )
        if not identical:
            refuse_blow_ups(self._control, [found for index, found in blown if index < size])
        check_varied(self._control, groups, range(size))
        if not failures:
            check_varied(self._test, groups, range(size, len(members)))
        if not (identical or failures or self._has_spread):
            raise InputError(
                "the members differ only by the round-off of the stored type, so there is nothing to test",
                "Run longer, so that the perturbation can grow, or write the output in double precision.",
                self._control.name,
            )

        p_values, evidence, scores = self._p_values(alpha)
        blow_ups = [found for _, found in blown]
        if not failures and p_values.min() > alpha:
            failures = [
                WildMember(members[index], one.field.name, fault.cause)
                for one in self.fields
                for index, fault in one.wild.items()
            ]
            blow_ups += failures
        failed = {found.field for found in failures}
        for index, one in enumerate(self.fields):
            if one.field.name in failed:
                p_values[index], evidence[index] = 0.0, "a blow-up"
        return Judgement(p_values, evidence, scores, groups, identical and not failures, blow_ups, unjudged)

    def _blow_ups(self, members: Sequence[str]) -> tuple[list[tuple[int, BlowUp]], list[BlowUp]]:
        blown, unjudged = [], list[BlowUp]()
        for one in self.fields:
            name, history = one.field.name, one.field.history
            for index, (cause, step) in one.faults.items():
                when = f", from {history.times[step]}" if history is not None and step else ""
                blown.append((index, BlowUp(members[index], name, cause + when)))
            late = {
                index: BlowUp(members[index], name, f"{fault.cause}, at the end of the run")
                for index, fault in one.late_faults.items()
            }
            if min(late, default=len(members)) < self._labellings.control:
                unjudged += late.values()
            else:
                blown += late.items()
        return blown, unjudged

    def _p_values(self, alpha: float) -> tuple[Floats, list[str], Floats]:
        """What several fields show together counts against them, unless one of them explains it."""
        own, shared = [one.scores for one in self.fields], self.across.scores()
        everything = [*own, *(one.scores for one in shared)]
        adjusted = step_down(everything)
        p_values, evidence = adjusted[: len(own)].copy(), [one.evidence for one in own]
        by_strength = sorted(range(len(own)), key=lambda index: -own[index].scores[0])
        for one, p_value in zip(shared, adjusted[len(own) :], strict=True):
            named = [index for index in by_strength if self.fields[index].field.name in one.fields]
            is_explained = not named or adjusted[named[0]] <= alpha
            for index in (named or by_strength)[: 1 if is_explained else None]:
                if p_value <= alpha < p_values[index]:
                    evidence[index] = one.scores.evidence
                p_values[index] = min(p_values[index], p_value)
        lowest = -np.log(len(self._labellings))
        return p_values, evidence, np.max([one.scores for one in everything], axis=0, initial=lowest)
