"""Where each condition cuts: at the roundest number that is as good as the best.

Every run has a gain, which the rules collect by excluding it: positive for a failure, negative for a success.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.limits.rules import Columns, Condition, Inequality, Rule

# What a rounder bound may lose: well under one failure, or with many runs this share of the gain.
_TOLERANCE, _TOLERANCE_SHARE = 0.25, 0.002
_NO_BOUND_FACTOR = 2  # `a > b` reads so much better than `a - b > 0.01` that it may lose more
_LEAST_GAIN = 1.5  # of a rule: more than any one run gives
_SWEEPS = 3
_MOST_DIGITS = 15


def place_bounds(
    drafts: Sequence[Sequence[Condition]], starts: Sequence[Sequence[Flags]], columns: Columns, gains: Floats
) -> list[Rule]:
    """Each bound in turn, given the others; ``starts`` say where each condition holds at first.

    A condition or a rule that gains nothing is dropped. The rule that gains most comes first.
    """
    rules = [dict(enumerate(draft)) for draft in drafts]
    holds = [dict(enumerate(start)) for start in starts]

    def excluded(index: int, but: int | None = None) -> Flags:
        parts = [flags for at, flags in holds[index].items() if at != but]
        return np.all([np.full(len(gains), bool(holds[index])), *parts], axis=0)

    for sweep, index in product(range(_SWEEPS), range(len(rules))):
        open_gains = gains.copy()
        for other in set(range(len(rules))) - {index}:
            open_gains[excluded(other)] = 0
        for at, condition in list(rules[index].items()):
            at_stake = open_gains * excluded(index, but=at)
            if isinstance(condition, Inequality):
                condition = _placed(condition, columns, at_stake)
            rules[index][at], holds[index][at] = condition, condition.holds(columns)
            if sweep and len(rules[index]) > 1 and at_stake @ ~holds[index][at] > -_TOLERANCE:
                del rules[index][at], holds[index][at]
        # At first, the rule that makes this one look needless may itself be about to go.
        if (open_gains if sweep else gains) @ excluded(index) < _LEAST_GAIN:
            rules[index], holds[index] = {}, {}
    order = sorted(range(len(rules)), key=lambda index: -gains @ excluded(index))
    return [Rule(tuple(sorted(rules[index].values(), key=_reading_order))) for index in order if rules[index]]


def _reading_order(condition: Condition) -> tuple[int, str, bool]:
    """The longest first, and the lower end of a band before its upper end."""
    is_upper_end = isinstance(condition, Inequality) and "<" in condition.sign
    return -len(condition.parameters), condition.parameters[0].name, is_upper_end


def _placed(inequality: Inequality, columns: Columns, gains: Floats) -> Inequality:
    sign = inequality.sign[0]
    side = 1 if sign == ">" else -1
    left = side * inequality.left_side(columns)
    matters = (gains != 0) & ~np.isnan(left)
    values, level = np.unique(left[matters], return_inverse=True)
    finite = values[np.isfinite(values)]
    if len(finite) < 2:
        return inequality
    # The gain of excluding the runs from each value upward, and last that of excluding none.
    collected = np.append(np.bincount(level, gains[matters])[::-1].cumsum()[::-1], 0)
    best = int(collected[1:-1].argmax()) + 1
    middle = side * values[best - 1 : best + 1].clip(finite[0], finite[-1]).mean()
    tolerance = max(_TOLERANCE, _TOLERANCE_SHARE * collected[best])

    def gain(option: tuple[str, float]) -> float:
        return collected[np.searchsorted(values, side * option[1], "left" if "=" in option[0] else "right")]

    for digits, bounds in enumerate(_round_bounds(middle, neutral=float(inequality.is_power_law))):
        option = max(((each, bound) for each in (sign, f"{sign}=") for bound in bounds), key=gain)
        if gain(option) >= collected[best] - tolerance * (1 if digits else _NO_BOUND_FACTOR):
            break
    return replace(inequality, sign=option[0], bound=option[1])


def _round_bounds(value: float, neutral: float) -> Iterator[list[float]]:
    """The neutral bound, and then the value's two neighbours with ever more digits, the nearer first."""
    yield [neutral]
    for digits in range(_MOST_DIGITS if value else 0):
        exponent = math.floor(math.log10(abs(value))) - digits
        below = math.floor(value / 10.0**exponent)
        neighbours = (float(f"{whole}e{exponent}") for whole in (below, below + 1))
        yield sorted(neighbours, key=lambda neighbour: abs(neighbour - value))
