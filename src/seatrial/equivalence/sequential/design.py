"""From a pilot's rungs to the cheapest amplitude and run length that tell harmless changes from bugs."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from seatrial.equivalence.sequential.ladder import Rung, Step
from seatrial.equivalence.sequential.stopping import StoppingRule

_PASSES, _FOUND = 0.25, 1.0  # strengths; between them, a check can go either way
_EARLY_STEPS = 3  # a field that the perturbation reaches within these is worth waiting for
# Runs twice as long must allow an amplitude 2^8 times as small, and so find a change that much smaller.
_DEARER = 8
# A smaller perturbation is lost in the model's own round-off, which a harmless build changes.
_CLEAR_AMPLITUDE = 1e-12
SINGLE_SPREAD = 1e-5  # buries the errors of single precision, which are some 1e-7 to 1e-6


@dataclass(frozen=True)
class Option:
    """One amplitude and run length, and what the pilot's few members expect of it."""

    amplitude: float
    records: int
    time: str  # of the last step
    spread: float  # of the median field at the end, over its size; 0 if the members are all alike
    is_settled: bool  # all fields are written, and the perturbation has reached them, clear of round-off
    alarms: Sequence[str]  # harmless variants that may fail
    misses: Sequence[str]  # bugs that may pass

    @property
    def separates(self) -> bool:
        return bool(self.spread) and not (self.alarms or self.misses)

    @property
    def rank(self) -> tuple[int, int, bool, float]:
        cost = math.log(self.amplitude) + _DEARER * math.log(self.records)
        return len(self.alarms), len(self.misses), not self.is_settled, cost


@dataclass(frozen=True)
class Tried:
    """A variant's check under a design."""

    is_harmless: bool
    passed: bool
    runs: int
    at_fault: Sequence[str]

    @property
    def is_right(self) -> bool:
        return self.passed == self.is_harmless


@dataclass(frozen=True)
class PilotFindings:
    rungs: Sequence[Rung]
    options: Sequence[Option]
    chosen: Option
    tried: Mapping[str, Tried]
    rule: StoppingRule
    sets_records: bool  # the model is told how long to run
    coarse: Sequence[str]  # fields that are stored in less than double precision

    @property
    def precision(self) -> str:
        return "float32" if self.chosen.spread >= SINGLE_SPREAD else "float64"


def _resolved(steps: Sequence[Step]) -> set[str]:
    return {name for step in steps for name, spread in step.spreads.items() if spread.is_resolved}


def weigh_options(rungs: Sequence[Rung], harmless: Sequence[str], bugs: Sequence[str]) -> Iterator[Option]:
    awaited = _resolved([step for rung in rungs for step in rung.steps[:_EARLY_STEPS]])
    for rung in rungs:
        written = {name for step in rung.steps for name in step.spreads}
        for count, last in enumerate(rung.steps, 1):
            if rung.may_hold_start and last.records == 1 and len(rung.steps) > 1:
                continue
            steps = rung.steps[:count]
            latest = {name: spread for step in steps for name, spread in step.spreads.items()}
            reached = [latest[name] for name in _resolved(steps)]
            clear = sum(spread.size >= spread.round_off for spread in reached)
            is_whole = awaited <= _resolved(steps) and written <= latest.keys()
            strongest = {name: max(step.strengths[name] for step in steps) for name in last.strengths}
            yield Option(
                rung.amplitude,
                last.records,
                last.time,
                statistics.median(spread.size for spread in reached) if reached else 0.0,
                is_whole and 2 * clear >= len(reached) and rung.amplitude >= _CLEAR_AMPLITUDE,
                [name for name in harmless if strongest[name] > _PASSES],
                [name for name in bugs if strongest[name] < _FOUND],
            )


def as_tried(options: Sequence[Option], design: Option, tried: Mapping[str, Tried]) -> list[Option]:
    """A real check overrules what the few members expected, there and wherever it can only be worse."""
    wrong = {name: one for name, one in tried.items() if not one.is_right}

    def corrected(option: Option) -> Option:
        alarms = [n for n, one in wrong.items() if one.is_harmless and option.records >= design.records]
        misses = [n for n, one in wrong.items() if not one.is_harmless and option.records <= design.records]
        return replace(
            option, alarms=sorted({*option.alarms, *alarms}), misses=sorted({*option.misses, *misses})
        )

    return [corrected(option) if option.amplitude == design.amplitude else option for option in options]


def best_options(options: Sequence[Option]) -> list[Option]:
    """The best run length at each amplitude; the best of all first."""
    ranked = sorted((option for option in options if option.spread), key=lambda option: option.rank)
    best: dict[float, Option] = {}
    for option in ranked:
        best.setdefault(option.amplitude, option)
    return list(best.values())


def first_seen(rungs: Sequence[Rung], variant: str) -> Step | None:
    """The earliest step in which a variant has a shift beyond round-off, at any amplitude."""
    steps = (step for rung in rungs for step in rung.steps if step.strengths[variant] > 0)
    return min(steps, key=lambda step: step.records, default=None)


def idle_fields(rung: Rung, records: int) -> list[str]:
    """Fields that stand still in a run of this length, and that move later on."""
    moving = [
        [n for n, one in step.spreads.items() if one.is_resolved or one.has_changed] for step in rung.steps
    ]
    # Only a second step can show that the first one was no constant.
    count = max(sum(step.records <= records for step in rung.steps), 2)
    early = {name for names in moving[:count] for name in names}
    return list(dict.fromkeys(name for names in moving[count:] for name in names if name not in early))
