"""How often each rule raises a false alarm."""

from __future__ import annotations

import numpy as np

from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.findings import Calibration
from seatrial.equivalence.options import MOST_MEMBERS, VerdictOptions
from seatrial.equivalence.planning.trials import check_trials, draw_members, run_trials
from seatrial.equivalence.verdict.labellings import check_design
from seatrial.equivalence.verdict.usable_members import refuse_blow_ups, without_members
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import Mapper

PUBLISHED_MEMBERS = 30


def false_alarms(
    pool: Ensemble,
    members: int | None,
    trials: int,
    options: VerdictOptions,
    rng: np.random.Generator,
    mapper: Mapper,
) -> Calibration:
    size = len(pool.members)
    members = min(PUBLISHED_MEMBERS, size // 2) if members is None else members
    check_trials(trials, options)
    if 2 * members > size:
        cause = f"{size} members cannot be split into two samples of {members}"
        raise InputError(cause, f"Give --members {size // 2} or fewer.", pool.name)
    check_design(members, members, options)
    draws = draw_members([size], members, members, trials, options, rng)

    # Random splits are exact on any pool, so only a split in member order can find a mixed one.
    half = min(size // 2, MOST_MEMBERS)
    halves = (
        without_members(pool, range(half, size)),
        without_members(pool, range(max(half, size - MOST_MEMBERS))),
    )
    ordered = compare_ensembles(*halves, options, rng, mapper=mapper)
    refuse_blow_ups(pool, ordered.blow_ups)

    outcomes = run_trials([pool], draws, options.alpha, mapper)
    cells = {found.field.name: found.cells for found in ordered.fields}
    return Calibration(
        options=options,
        pool=size,
        members=members,
        trials=trials,
        rates=outcomes.rates(options.alpha),
        p_values=outcomes.p_values,
        cells={name: cells[name] for name in pool.fields},
        rejecting=outcomes.rejecting,
        ordered_p_value=ordered.p_value,
        duplicates=ordered.duplicates,
    )
