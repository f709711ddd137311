"""How often each rule finds a known change, by ensemble size."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.findings import PowerCurve, Rate
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.planning.trials import check_trials, draw_members, run_trials
from seatrial.equivalence.verdict.labellings import check_design, fewest_members
from seatrial.equivalence.verdict.usable_members import refuse_blow_ups, without_copies
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.printable import printable
from seatrial.runtime.cores import Mapper
from seatrial.runtime.progress import Progress

PUBLISHED_COUNTS = (30, 40, 50, 60)
RULES = ("permutation", "ks_fdr", "cucconi_fdr", "ks_by")
TARGET = 0.8  # the customary power


@dataclass(frozen=True)
class PowerPlan:
    members: Sequence[int] | None  # None: the published counts, and smaller ones while power stays high
    control_members: int | None  # None: as many as on the test side
    trials: int
    options: VerdictOptions


def power_curve(
    control: Ensemble,
    test: Ensemble,
    label: str,
    plan: PowerPlan,
    rng: np.random.Generator,
    mapper: Mapper,
    progress: Progress,
) -> PowerCurve:
    options = plan.options
    check_trials(plan.trials, options)
    for count in _counts(control, test, plan):
        check_design(plan.control_members or count, count, options)
    whole = compare_ensembles(control, test, options, rng, mapper=mapper)
    refuse_blow_ups(test, whole.blow_ups)
    control, test = without_copies(control, test, whole.dropped)
    pools = [len(control.members), len(test.members)]

    def labelled(done: int, total: int, description: str) -> None:
        progress(done, total, f"{description}, {printable(label)}")

    def rates_at(count: int) -> dict[str, Rate]:
        draws = draw_members(pools, plan.control_members or count, count, plan.trials, options, rng)
        return run_trials([control, test], draws, options, mapper, labelled).rates(options.alpha)

    rates = {count: rates_at(count) for count in _counts(control, test, plan)}
    fewest = fewest_members(options.alpha, plan.control_members)
    while plan.members is None and min(rates) > fewest and rates[min(rates)]["permutation"].rate >= TARGET:
        count = max((min(rates) + 1) // 2, fewest)
        rates[count] = rates_at(count)
    counts = sorted(rates)
    curves = {rule: [rates[count][rule] for count in counts] for rule in RULES}
    needed = {rule: members_needed(counts, [rate.rate for rate in curve]) for rule, curve in curves.items()}
    return PowerCurve(label, pools[1] if plan.control_members else min(pools), counts, curves, needed)


def _counts(control: Ensemble, test: Ensemble, plan: PowerPlan) -> list[int]:
    smaller = test if plan.control_members else min(control, test, key=lambda one: len(one.members))
    pool = len(smaller.members)
    if plan.members is None:
        counts = [count for count in PUBLISHED_COUNTS if count <= pool] or [pool]
    else:
        counts = sorted(set(plan.members))
    if not counts:
        raise InputError("no member count was given", "Give one or more, such as 15 30.")
    for ensemble, wanted in ((smaller, counts[-1]), (control, plan.control_members or 0)):
        if wanted > (size := len(ensemble.members)):
            raise InputError(
                f"cannot draw {wanted} of its {size} members", f"Ask for {size} or fewer.", ensemble.name
            )
    return counts


def members_needed(counts: Sequence[int], power: Sequence[float]) -> int | None:
    """Where the curve reaches the target for good, interpolated between the counts tried."""
    short = [index for index, rate in enumerate(power) if rate < TARGET]
    if not short:
        return counts[0]
    if (last := short[-1]) == len(counts) - 1:
        return None
    return math.ceil(np.interp(TARGET, power[last : last + 2], counts[last : last + 2]) - 1e-9)
