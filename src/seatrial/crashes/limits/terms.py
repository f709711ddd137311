"""What a rule can be made of: each number, its logarithm, and each choice."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices
from seatrial.crashes.limits.rules import Choice, Columns, Term, count_runs
from seatrial.space.parameters import Parameter, Space

_TAIL = 1  # per cent at each end: one odd value must not set a term's scale
_FARTHEST = 30  # standard deviations


@dataclass(frozen=True)
class Terms:
    """A number is standardised, and a choice is 1 or -1. The last row of ``x`` is the constant."""

    terms: tuple[Term, ...]
    x: Floats  # (term, run)
    scales: Floats  # what each term was divided by

    @classmethod
    def of(cls, space: Space, columns: Columns) -> Terms:
        found = [each for parameter in space for each in _terms(parameter, columns)]
        x = np.array([*(row for _, row, _ in found), np.ones(count_runs(columns))])
        return cls(tuple(term for term, _, _ in found), x, np.array([scale for _, _, scale in found]))

    def take(self, rows: Flags | Indices) -> Terms:
        return Terms(self.terms, np.ascontiguousarray(self.x[:, rows]), self.scales)

    @cached_property
    def is_choice(self) -> Flags:
        return np.array([term.choice is not None for term in self.terms])

    @cached_property
    def is_logged(self) -> Flags:
        return np.array([term.logged for term in self.terms])

    @cached_property
    def owner(self) -> Indices:
        """One number for each parameter."""
        return np.unique([term.parameter.name for term in self.terms], return_inverse=True)[1]

    @cached_property
    def twin(self) -> Indices:
        """Each number's logarithm and the reverse; a term without a twin is its own."""
        twin, logged = np.arange(len(self.terms)), np.flatnonzero(self.is_logged)
        twin[logged], twin[logged - 1] = logged - 1, logged
        return twin

    @cached_property
    def is_as_sampled(self) -> Flags:
        """One of each pair of twins: the one in its parameter's own scale."""
        in_logarithm = np.array([term.parameter.scale == "log" for term in self.terms])
        return (self.is_logged == in_logarithm) | (self.twin == np.arange(len(self.terms)))

    def forms(self, terms: tuple[int, ...]) -> list[tuple[int, ...]]:
        """These terms as a plain sum and, if all of them have a logarithm, as a power law."""
        plain, logged = (
            tuple(int(t if self.is_logged[t] == wanted else self.twin[t]) for t in terms)
            for wanted in (False, True)
        )
        return [plain, logged] if self.is_logged[list(logged)].all() else [plain]


def _terms(parameter: Parameter, columns: Columns) -> Iterator[tuple[Term, Floats, float]]:
    if parameter.kind == "categorical":
        for choice in parameter.choices[len(parameter.choices) == 2 :]:
            chosen = Choice(parameter, choice).holds(columns)
            if 0 < chosen.mean() < 1:
                yield Term(parameter, choice=choice), np.where(chosen, 1.0, -1.0), 1.0
        return
    values = np.asarray(columns[parameter.name], np.float64)
    known = values[np.isfinite(values)]
    if not len(known) or not np.ptp(known):
        return
    yield Term(parameter), *_standardised(values)
    if parameter.low >= 0 and (known > 0).any():
        # Half the least positive value stands in for zero, and for a code such as -999.
        logarithms = np.log(np.maximum(values, known[known > 0].min() / 2))
        may_be_zero = parameter.low == 0 or bool((known <= 0).any())
        yield Term(parameter, logged=True, may_be_zero=may_be_zero), *_standardised(logarithms)


def _standardised(values: Floats) -> tuple[Floats, float]:
    """A missing value takes the mean."""
    known = values[np.isfinite(values)]
    usual = np.clip(known, *np.percentile(known, [_TAIL, 100 - _TAIL], method="nearest"))
    usual = usual if np.ptp(usual) else known
    scale = float(usual.std()) or 1.0
    return np.clip(np.nan_to_num((values - usual.mean()) / scale), -_FARTHEST, _FARTHEST), scale
