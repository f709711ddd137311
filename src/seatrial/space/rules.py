"""What ties the parameters of a run together: constraints, and parameters that are derived from others."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.space.expressions import Expression
from seatrial.space.values import Value


@dataclass(frozen=True)
class Rules:
    """``columns`` are a DataFrame, or a mapping from the names of the varied parameters to arrays."""

    constraints: tuple[str, ...] = ()
    derived: Mapping[str, str] = field(default_factory=dict, hash=False)  # name: expression
    integers: tuple[str, ...] = ()  # the derived parameters that are rounded
    fixed: Mapping[str, Value] = field(default_factory=dict, hash=False)  # for a name that has no column

    def __bool__(self) -> bool:
        return bool(self.constraints or self.derived)

    @cached_property
    def conditions(self) -> list[Expression]:
        return [Expression(text, f"the constraint {text!r}") for text in self.constraints]

    @cached_property
    def formulas(self) -> dict[str, Expression]:
        """Each after those that it needs."""
        parsed = {name: Expression(text, f"{name} = {text!r}") for name, text in self.derived.items()}
        try:
            order = list(
                TopologicalSorter({n: formula.names for n, formula in parsed.items()}).static_order()
            )
        except CycleError as cycle:
            cause = f"parameters are derived in a circle ({' from '.join(reversed(cycle.args[1]))})"
            raise InputError(cause, "Give one of them a range.") from None
        return {name: parsed[name] for name in order if name in parsed}

    def sources(self, names: Collection[str]) -> set[str]:
        """These names, with each derived one replaced by all that it comes from."""
        found = set(names)
        for name, formula in reversed(self.formulas.items()):
            if name in found:
                found = found - {name} | set(formula.names)
        return found

    def derive(self, columns: Any) -> dict[str, NDArray[Any]]:
        """The derived parameters of each run."""
        values = self._numbers(columns)
        derived = {}
        for name, formula in self.formulas.items():
            if not np.isfinite(values[name]).all():
                remedy = "Add a constraint that keeps the runs to where it has one."
                raise formula.error("has no finite value in some runs", remedy)
            kind = np.int64 if name in self.integers else bool if formula.is_condition else np.float64
            derived[name] = np.broadcast_to(values[name], _runs(columns)).astype(kind)
        return derived

    def met(self, columns: Any) -> NDArray[np.bool_]:
        """(constraint, run)"""
        values, runs = self._numbers(columns), _runs(columns)
        met = [np.broadcast_to(condition.holds(values), runs) for condition in self.conditions]
        return np.array(met, bool).reshape(len(met), runs)

    def allows(self, columns: Any) -> NDArray[np.bool_]:
        """The runs that meet every constraint."""
        return np.asarray(self.met(columns).all(axis=0))

    def within(self, names: Collection[str], fixed: Mapping[str, Value]) -> Rules:
        """The rules that can be kept where only ``names`` vary, and other parameters have these values."""
        fixed = {**self.fixed, **fixed}
        known = {*names, *fixed}
        derived = {
            n: text for n, text in self.derived.items() if n not in names and self.sources([n]) <= known
        }
        conditions = [c for c in self.conditions if self.sources(set(c.names) - set(names)) <= known]
        used = self.sources([*derived, *(name for condition in conditions for name in condition.names)])
        return Rules(
            tuple(condition.text for condition in conditions),
            derived,
            tuple(name for name in self.integers if name in derived),
            {name: value for name, value in fixed.items() if name in used and name not in names},
        )

    def _numbers(self, columns: Any) -> dict[str, Any]:
        values = {**self.fixed, **{name: columns[name] for name in columns}}
        for name, formula in self.formulas.items():
            values[name] = (
                np.floor(formula.values(values) + 0.5) if name in self.integers else formula.values(values)
            )
        return values


def _runs(columns: Any) -> int:
    return next((len(columns[name]) for name in columns), 1)
