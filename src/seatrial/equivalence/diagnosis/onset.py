"""When the sides begin to differ, by how much, and which field to suspect first."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seatrial.equivalence.findings import FieldFindings, FieldHistory, Floats, Onset
from seatrial.equivalence.scan.step_shifts import StepShifts
from seatrial.equivalence.verdict.p_values import shares_beyond
from seatrial.equivalence.verdict.weighing import Weighed
from seatrial.fields.ensemble import Field, FieldSize


@dataclass(frozen=True)
class Course:
    """Of one field."""

    history: FieldHistory | None
    first: int | None  # step that differs
    start: float  # of that step, or infinite
    size: float  # the largest shift, over the field's root mean square
    suspicion: float


def follow(
    field: Field, weighed: Weighed, shifts: StepShifts, size: FieldSize, highest: Floats, alpha: float
) -> Course:
    """``highest`` is each labelling's score over all fields and steps. ``shifts`` end with the mean's."""
    own, excess = field.history, shifts.excess
    p_values = shares_beyond(highest, weighed.step_scores)
    if own is not None and weighed.faults:
        p_values[min(fault.step for fault in weighed.faults.values()) :] = 0
    differing = np.flatnonzero(p_values <= alpha)
    first = int(differing[0]) if differing.size else None
    magnitude = size.root_mean_square or math.nan
    largest = shifts.beyond_chance[differing if differing.size else [-1]].max()
    with np.errstate(all="ignore"):
        deviations = np.where(excess > 0, excess / shifts.noise, 0)
        # In standard deviations, a field that the perturbation has hardly reached would always lead.
        suspicion = np.nan_to_num(excess / (size.contrast + shifts.noise))[-1 if first is None else first]
    history, start = None, math.inf
    if own is not None:
        records, steps = own.edges[:-1], slice(len(own))
        history = FieldHistory(own.times, records, p_values, deviations[steps], excess[steps] / magnitude)
        start = math.inf if first is None else float(own.starts[first])
    return Course(history, first, start, float(largest / magnitude), float(suspicion))


def find_onset(fields: Sequence[tuple[FieldFindings, Course]]) -> Onset | None:
    """``fields`` are in the order of suspicion."""
    at_fault = [(found, course) for found, course in fields if found.at_fault]
    if not at_fault:
        return None
    found, earliest = at_fault[0]
    if (step := earliest.first) is None or (history := found.field.history) is None:
        return None
    names = [found.field.name for found, course in at_fault if course.start == earliest.start]
    return Onset(history.edges[step], history.edges[step + 1] - 1, history.times[step], names)
