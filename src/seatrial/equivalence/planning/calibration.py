"""How often each rule raises a false alarm."""

from __future__ import annotations

import numpy as np

from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.findings import Calibration
from seatrial.equivalence.options import MOST_MEMBERS, VerdictOptions
from seatrial.equivalence.planning.trials import check_trials, draw_members, run_trials
from seatrial.equivalence.verdict.labellings import check_design
from seatrial.equivalence.verdict.usable_members import refuse_blow_ups, with_members, without_members
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import Mapper
from seatrial.runtime.progress import Progress

PUBLISHED_MEMBERS = 30


def _sizes(pool: Ensemble, members: int | None, control: int | None) -> tuple[int, int]:
    """Of the control and the test."""
    size = len(pool.members)
    most = size // 2 if control is None else size - control
    members = min(PUBLISHED_MEMBERS, max(most, 1)) if members is None else members
    if members > most:
        samples = f"two samples of {members}" if control is None else f"samples of {control} and {members}"
        remedy = f"Give --members {most} or fewer." if most > 0 else "Give a smaller control."
        raise InputError(f"{size} members cannot be split into {samples}", remedy, pool.name)
    return members if control is None else control, members


def false_alarms(
    pool: Ensemble,
    members: int | None,
    control_members: int | None,
    trials: int,
    options: VerdictOptions,
    rng: np.random.Generator,
    mapper: Mapper,
    progress: Progress,
) -> Calibration:
    size = len(pool.members)
    check_trials(trials, options)
    check_design(*_sizes(pool, members, control_members), options)

    # Random splits are exact on any pool, so only a split in member order can find a mixed one.
    half = min(size // 2, MOST_MEMBERS)
    rows = [*range(half), *range(max(half, size - MOST_MEMBERS), size)]
    halves = with_members(pool, rows[:half]), with_members(pool, rows[half:])
    ordered = compare_ensembles(*halves, options, rng, mapper=mapper)
    refuse_blow_ups(pool, ordered.blow_ups)

    pool = without_members(pool, {rows[index] for index in ordered.dropped})
    control_members, members = _sizes(pool, members, control_members)
    draws = draw_members([len(pool.members)], control_members, members, trials, options, rng)
    outcomes = run_trials([pool], draws, options, mapper, progress)
    cells = {found.field.name: found.cells for found in ordered.fields}
    return Calibration(
        options=options,
        pool=size,
        members=members,
        control_members=control_members,
        trials=trials,
        unanswered=int(np.isnan(outcomes.p_values).sum()),
        rates=outcomes.rates(options.alpha),
        p_values=np.nan_to_num(outcomes.p_values, nan=1.0),
        cells={name: cells[name] for name in pool.fields},
        rejecting=outcomes.rejecting,
        ordered_p_value=ordered.p_value,
        duplicates=ordered.duplicates,
    )
