"""Rules as they are printed: a run fails where all the conditions of any one rule hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.limits.spelling import OURS, Language
from seatrial.space.expressions import Expression
from seatrial.space.parameters import Parameter, Value

Columns = Mapping[str, NDArray[Any]]

_FAR = 1e6  # the margin of a condition that has no degrees: beyond that of any other


@dataclass(frozen=True)
class Term:
    """A parameter, or its logarithm, or whether it has one choice."""

    parameter: Parameter
    logged: bool = False
    choice: Value | None = None
    may_be_zero: bool = False


@dataclass(frozen=True)
class Inequality:
    """A weighted sum against a bound. A sum of logarithms is a power law, and its bound is the product's."""

    terms: tuple[Term, ...]
    weights: tuple[float, ...]  # at least one is positive
    sign: str = ">"
    bound: float = 0.0
    spread: float = 1.0  # of the sum over the training runs, to set margins side by side

    @property
    def is_power_law(self) -> bool:
        return all(term.logged for term in self.terms)

    @property
    def parameters(self) -> list[Parameter]:
        return [term.parameter for term in self.terms]

    def text(self, language: Language = OURS) -> str:
        above, below = self._parts(language)
        bound = language.number(self.bound)
        if not self.is_power_law:
            left, right = (" + ".join(above), " + ".join(below)) if below and not self.bound else ("", "")
        elif self.bound == 1 or any(t.may_be_zero for t, w in self._weighted if w < 0):
            left, right = " * ".join(above), " * ".join([bound] * (self.bound != 1) + below)
        else:
            left = right = ""
        return f"{left} {self.sign} {right}" if right else f"{self._left(language)} {self.sign} {bound}"

    def left_side(self, columns: Columns) -> Floats:
        return Expression(self._left(OURS)).values(columns)

    def holds(self, columns: Columns) -> Flags:
        return Expression(self.text()).holds(columns)

    def margin(self, columns: Columns) -> Floats:
        """How far beyond the bound each run lies."""
        left = self.left_side(columns)
        with np.errstate(divide="ignore", invalid="ignore"):
            beyond = np.log(left / self.bound) if self.is_power_law else left - self.bound
        beyond = beyond / self.spread * (1 if ">" in self.sign else -1)
        return np.nan_to_num(beyond, nan=-_FAR, posinf=_FAR, neginf=-_FAR)

    @property
    def _weighted(self) -> list[tuple[Term, float]]:
        return list(zip(self.terms, self.weights, strict=True))

    def _left(self, language: Language) -> str:
        above, below = self._parts(language)
        up, down = (" * ", " / ") if self.is_power_law else (" + ", " - ")
        return down.join([up.join(above), *below])

    def _parts(self, language: Language) -> tuple[list[str], list[str]]:
        """The terms with positive weights, and those with negative ones, without their signs."""

        def part(term: Term, size: float) -> str:
            name = (language.real if term.logged else language.name)(term.parameter)
            if self.is_power_law:
                return name if size == 1 else f"{name}**{language.number(size)}"
            name = f"{language.log}({name})" if term.logged else name
            return name if size == 1 else f"{language.number(size)} * {name}"

        return (
            [part(term, weight) for term, weight in self._weighted if weight > 0],
            [part(term, -weight) for term, weight in self._weighted if weight < 0],
        )


@dataclass(frozen=True)
class Choice:
    parameter: Parameter
    value: Value
    is_equal: bool = True

    @property
    def parameters(self) -> list[Parameter]:
        return [self.parameter]

    def text(self, language: Language = OURS) -> str:
        return language.choice(self.parameter, self.value, self.is_equal)

    def holds(self, columns: Columns) -> Flags:
        # Words are compared one at a time, so each is asked only once.
        codes, words = pd.factorize(columns[self.parameter.name])
        return np.append(Expression(self.text()).holds({self.parameter.name: words}), False)[codes]

    def margin(self, columns: Columns) -> Floats:
        return np.where(self.holds(columns), _FAR, -_FAR)


Condition = Inequality | Choice


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]

    @property
    def parameters(self) -> list[Parameter]:
        return list(dict.fromkeys(one for condition in self.conditions for one in condition.parameters))

    def text(self, language: Language = OURS) -> str:
        return f" {language.conjunction} ".join(condition.text(language) for condition in self.conditions)

    def holds(self, columns: Columns) -> Flags:
        return np.all([condition.holds(columns) for condition in self.conditions], axis=0)

    def margin(self, columns: Columns) -> Floats:
        return np.stack([condition.margin(columns) for condition in self.conditions]).min(axis=0)


def count_runs(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def take(columns: Columns, rows: NDArray[Any]) -> Columns:
    return {name: cells[rows] for name, cells in columns.items()}


def breaks_any(rules: Sequence[Rule], columns: Columns) -> Flags:
    return np.any([np.zeros(count_runs(columns), bool), *(rule.holds(columns) for rule in rules)], axis=0)


def worst_margin(rules: Sequence[Rule], columns: Columns) -> Floats:
    """Ranks the runs: positive beyond a limit, and the lower the farther inside all of them."""
    return np.max([np.full(count_runs(columns), -_FAR), *(rule.margin(columns) for rule in rules)], axis=0)
