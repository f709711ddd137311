"""A verdict from as few test members as will do: a twin first, and then more until the answer is clear.

Each look is a whole comparison with its own share of alpha. The shares add up to alpha, so the rule's false
alarms are at most that, however the looks depend on each other and wherever it stops.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.diagnosis.doubts import precision_doubts
from seatrial.equivalence.findings import ComparisonFindings, Twins, WildMember
from seatrial.equivalence.options import MOST_MEMBERS, VerdictOptions
from seatrial.equivalence.sequential.strays import allowing_for_strays
from seatrial.equivalence.survey import CellSink
from seatrial.equivalence.twins import twin_gaps
from seatrial.equivalence.verdict.labellings import distinct_labellings, most_permutations
from seatrial.equivalence.verdict.usable_members import with_members, without_members
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import thread_map

# Gives the baseline, and at least so many test members. The first of each are twins.
Supply = Callable[[int], tuple[Ensemble, Ensemble]]

ALPHA = 0.005
MAX_MEMBERS = 12

_GROWTH = 1.5  # of the members, from look to look
_PLACES = 20  # labellings that alpha is worth, which the looks share out
_SHARE = 0.5  # of the alpha that is left, for each look but the last
# One baseline serves many checks, and one in twenty lacks an event that this many of its runs would be due.
_UNSEEN = 3
# Just before the last look, a p-value above this passes. Earlier ones must be larger, up to a half.
_HOPELESS, _EARLIER = 0.02, 1.5
_CLOSE = 10  # times the last look's share of alpha
_SLACK = 1e-6  # of a place, so that a p-value at the level does not miss it by rounding


@dataclass(frozen=True)
class Look:
    """One comparison on the way to a verdict."""

    members: int  # on the test side, with the twin
    level: float  # it fails at or below this p-value; 0 where the members are too few to
    passes_above: float = field(compare=False)  # NaN, which equals nothing, where it cannot end in a pass
    p_value: float = math.nan

    @property
    def can_decide(self) -> bool:
        return not math.isnan(self.passes_above)


@dataclass(frozen=True)
class StoppingRule:
    baseline: int
    alpha: float
    permutations: int
    looks: Sequence[Look]

    @classmethod
    def plan(cls, baseline: int, most: int, alpha: float) -> StoppingRule:
        """Refuses a design that could never fail a build."""
        VerdictOptions(alpha=alpha)
        if not 1 <= most <= MOST_MEMBERS:
            raise InputError(f"--max-members {most} is out of range", f"Give 1 to {MOST_MEMBERS:,}.")
        if (rule := cls._plan(baseline, most, alpha)).can_fail_from:
            return rule
        cause = f"a baseline of {baseline} members is too small to reach alpha = {alpha:g} in {most} runs"
        larger = (
            size for size in range(baseline, MOST_MEMBERS + 1) if cls._plan(size, most, alpha).can_fail_from
        )
        if (least := next(larger, None)) is None:
            raise InputError(cause, "No baseline would do: raise --max-members or --alpha.")
        ample = f", and {size} decide soonest" if (size := ample_baseline(alpha)) > least else ""
        raise InputError(cause, f"It needs at least {least} members{ample}.")

    @classmethod
    def _plan(cls, baseline: int, most: int, alpha: float) -> StoppingRule:
        permutations = min(max(math.ceil(_PLACES / alpha) - 1, 999), most_permutations(baseline + most))
        left, looks = alpha, []
        for members in _sizes(most):
            count = _labellings(baseline, members, permutations)
            if members == most:
                places = int(left * count + _SLACK)
            else:
                places = max(int(_SHARE * left * count + _SLACK), 1)
                # The last look needs a place of its own.
                places *= places / count <= left - 1 / _labellings(baseline, most, permutations)
            places *= (_UNSEEN / baseline) ** members <= alpha
            left -= places / count
            level = (places + _SLACK) / count if places else 0.0
            hopeless = min(max(_HOPELESS, alpha) * (most / members) ** _EARLIER, max(0.5, alpha))
            looks.append(Look(members, level, hopeless if count * alpha >= 1 else math.nan))
        looks[-1] = replace(looks[-1], passes_above=looks[-1].level)
        return cls(baseline, alpha, permutations, looks)

    @property
    def can_fail_from(self) -> int:
        """The fewest test members; 0 if no number will do."""
        return next((look.members for look in self.looks if look.level), 0)

    def next_size(self, have: int, capacity: int) -> int:
        """The furthest look that one batch of runs reaches."""
        useful = [look.members for look in self.looks if look.members > have and look.can_decide]
        return max([useful[0], *(members for members in useful if members <= have + capacity)])

    def options(self, look: Look) -> VerdictOptions:
        lowest = (1 + _SLACK) / _labellings(self.baseline, look.members, self.permutations)
        return VerdictOptions(alpha=look.level or lowest, permutations=self.permutations)


def _sizes(most: int) -> Iterator[int]:
    sizes = itertools.accumulate(itertools.count(), lambda size, _: math.ceil(_GROWTH * size), initial=1)
    return itertools.chain(itertools.takewhile(lambda size: size < most, sizes), [most])


def _labellings(baseline: int, members: int, permutations: int) -> int:
    """The twin takes the place of its baseline member."""
    return min(distinct_labellings(baseline - 1, members), permutations + 1) if baseline > 2 else 1


def ample_baseline(alpha: float) -> int:
    """The round size at which two runs can fail a build."""
    VerdictOptions(alpha=alpha)
    return min(10 * math.ceil(_UNSEEN / math.sqrt(alpha) / 10), MOST_MEMBERS)


@dataclass(frozen=True)
class Decision:
    findings: ComparisonFindings  # of the look that decided
    rule: StoppingRule
    looks: Sequence[Look]  # that were made
    twin: Twins
    members: int  # that were supplied

    @property
    def deciding_size(self) -> int:
        return self.looks[-1].members if self.looks else 1

    @property
    def p_value(self) -> float:
        """Over all looks: each one's, over its share of alpha."""
        if self.findings.blow_ups:
            return 0.0
        shares = (look.p_value / look.level for look in self.looks if look.level)
        return min(1.0, self.rule.alpha * min(shares, default=math.inf))


def sides_at(control: Ensemble, test: Ensemble, members: int) -> tuple[Ensemble, Ensemble]:
    """Without its baseline member, the twin is as independent as any other."""
    return without_members(control, [0]), with_members(test, range(min(members, len(test.members))))


def first_twins(control: Ensemble, test: Ensemble) -> Twins:
    pairs = [(control.members[0], name) for name in test.members[:1]]
    if test.crashed:
        return Twins(pairs, [])
    return Twins(pairs, twin_gaps(control.for_first_member(), test, [(0, 0)], thread_map))


def decide(
    supply: Supply, rule: StoppingRule, *, capacity: int = 1, seed: int = 0, sink: CellSink | None = None
) -> Decision:
    """``capacity`` is how many runs can be made at once. ``sink`` is left with the last look's cells."""
    control, test = supply(1)
    twin = first_twins(control, test)
    # Records after the period are not compared, but a blow-up in them still fails.
    if twin.are_alike and not any(map(test.has_ending, test.fields)):
        return Decision(_of_twins(control, test, twin, rule), rule, [], twin, len(test.members))

    made: list[Look] = []
    for look in rule.looks:
        if look.members > len(test.members) and not test.crashed:
            # A twin beyond every baseline member will hardly need more runs than it takes to prove it.
            is_glaring = len(made) == 1 and made[0].p_value <= rule.options(made[0]).alpha
            have = len(test.members)
            control, test = supply(
                max(rule.can_fail_from, have + 1) if is_glaring else rule.next_size(have, capacity)
            )
        if made and not look.can_decide and not test.crashed:
            continue
        sides, rng = sides_at(control, test, look.members), np.random.default_rng(seed)
        findings = compare_ensembles(*sides, rule.options(look), rng, sink=sink)
        p_value = findings.p_value
        # Strays can raise a p-value to the chance that one of them falls on the test side, at most.
        may_pass = p_value <= look.passes_above < look.members / (rule.baseline - 1 + look.members)
        if may_pass or (look.level and p_value <= look.level):
            p_value = allowing_for_strays(findings, *sides, seed)
        made.append(replace(look, p_value=p_value))
        has_blown_up = not all(isinstance(one, WildMember) for one in findings.blow_ups)
        if twin.are_alike and not has_blown_up:
            return Decision(_of_twins(control, test, twin, rule), rule, [], twin, len(test.members))
        if has_blown_up or (look.level and p_value <= look.level):
            return Decision(findings, rule, made, twin, len(test.members) + len(test.crashed))
        # Runs that have been made are looked at, whatever fewer of them showed.
        is_last_paid = not any(look.members < later.members <= len(test.members) for later in rule.looks)
        if is_last_paid and p_value > look.passes_above:
            break
    return Decision(_as_pass(findings, look), rule, made, twin, len(test.members))


def _as_pass(findings: ComparisonFindings, look: Look) -> ComparisonFindings:
    """A comparison fails by its own p-value, which may have come from a few strays."""
    doubts = list(findings.doubts)
    if not findings.passed:
        doubts.append("some runs are unlike any in the baseline: enlarge that, or raise --max-members")
    elif findings.p_value <= _CLOSE * look.level:
        doubts.append("the last look came close to failing: raise --max-members to settle it")
    fields = [replace(found, at_fault=False) for found in findings.fields]
    return replace(findings, passed=True, fields=fields, onset=None, doubts=doubts)


def _of_twins(control: Ensemble, test: Ensemble, twin: Twins, rule: StoppingRule) -> ComparisonFindings:
    return ComparisonFindings(
        passed=True,
        p_value=1.0,
        options=VerdictOptions(alpha=rule.alpha),
        permutations=0,
        control_members=control.members[:1],
        test_members=test.members[:1],
        fields=[],
        scores=np.zeros(1),
        identical=not any(gap.relative for gap in twin.gaps),
        doubts=list(
            dict.fromkeys([*precision_doubts(control, test, control.fields), *control.doubts, *test.doubts])
        ),
        twins=twin,
        accepted=control.accepted,
    )
