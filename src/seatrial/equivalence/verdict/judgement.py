"""From the fields' scans to the verdict. A comparison and every draw of a trial come through here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seatrial.equivalence.findings import BlowUp, Floats, WildMember
from seatrial.equivalence.scan.member_checks import alike_groups
from seatrial.equivalence.verdict.across_fields import AcrossFields
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import step_down
from seatrial.equivalence.verdict.usable_members import check_varied, refuse_blow_ups
from seatrial.equivalence.verdict.weighing import Weighed, Weighing
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble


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
    """Takes the weighed fields in their order, and keeps little of each."""

    def __init__(self, control: Ensemble, test: Ensemble, labellings: Labellings) -> None:
        self._control, self._test, self._labellings = control, test, labellings
        self.across = AcrossFields(labellings)
        self.fields: list[Weighed] = []
        self.highest_step = np.full(len(labellings), -np.inf)  # of each labelling, in any field

    def take(self, weighing: Weighing) -> None:
        self.fields.append(weighing.weighed)
        np.maximum(self.highest_step, weighing.highest_step, out=self.highest_step)
        if weighing.contribution is not None:
            self.across.add(self._control.fields[weighing.weighed.name], weighing.contribution)

    def judge(self, alpha: float) -> Judgement:
        """Raises InputError where there is no answer."""
        size, members = self._labellings.control, [*self._control.members, *self._test.members]
        groups = alike_groups([one.fingerprints for one in self.fields])
        identical = all(2 * sum(index < size for index in group) == len(group) for group in groups)
        blown, unjudged = self._blow_ups(members)
        # Where both sides blew up alike, they are still the same model.
        late = {one.name for one in self.fields if min(one.late_faults, default=-1) >= size}
        failures = [
            found for index, found in blown if index >= size and (not identical or found.field in late)
        ]
        if not (blown or any(one.has_data for one in self.fields)):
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
        if not (identical or failures or any(one.has_spread for one in self.fields)):
            raise InputError(
                "the members differ only by the round-off of the stored type, so there is nothing to test",
                "Run longer, so that the perturbation can grow, or write the output in double precision.",
                self._control.name,
            )

        p_values, evidence, scores = self._p_values(alpha)
        blow_ups = [found for _, found in blown]
        if not failures and p_values.min() > alpha:
            failures = [
                WildMember(members[index], one.name, fault.cause)
                for one in self.fields
                for index, fault in one.wild.items()
            ]
            blow_ups += failures
        failed = {found.field for found in failures}
        for index, one in enumerate(self.fields):
            if one.name in failed:
                p_values[index], evidence[index] = 0.0, "a blow-up"
        return Judgement(p_values, evidence, scores, groups, identical and not failures, blow_ups, unjudged)

    def _blow_ups(self, members: Sequence[str]) -> tuple[list[tuple[int, BlowUp]], list[BlowUp]]:
        blown, unjudged = [], list[BlowUp]()
        for one in self.fields:
            name, history = one.name, self._control.fields[one.name].history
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
            named = [index for index in by_strength if self.fields[index].name in one.fields]
            is_explained = not named or adjusted[named[0]] <= alpha
            for index in (named or by_strength)[: 1 if is_explained else None]:
                if p_value <= alpha < p_values[index]:
                    evidence[index] = one.scores.evidence
                p_values[index] = min(p_values[index], p_value)
        lowest = -np.log(len(self._labellings))
        return p_values, evidence, np.array([one.scores for one in everything]).max(axis=0, initial=lowest)
