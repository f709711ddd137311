"""Columns that follow from others in every run: copies, sums, products, ratios and power laws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import Any

import numpy as np

from seatrial.crashes.arrays import Floats

Term = tuple[tuple[str, int], ...]  # a product of (column, power)

_TOLERANCE = 5e-3  # of the column's spread: a table may keep only three or four digits
_WORST_MISFIT = 0.05  # even for whole numbers, which were rounded
_CLEARLY_BETTER = 3  # times, for a formula of a more general kind to win
_MOST_TERMS, _RUNS_PER_TERM = 12, 6
_LEAST_GAIN = 0.04  # of the misfit left; each part of a sum of twelve explains more
_MOST_MULTIPLIED = 30  # columns; more have too many products
_SLACK = 1.5  # a simpler formula may miss by this factor more
_SINGLE_DIGITS, _ERROR_GROWTH = 7, 50  # no table is trusted beyond single precision
_ROUND_OFF = 1e-11


@dataclass(frozen=True)
class Formula:
    """A constant plus a weighted sum of terms; or, ``in_logs``, a constant times their powers.

    A term may have the target as its first factor. Solved for the target, such terms make a denominator.
    """

    target: str
    terms: tuple[Term, ...]
    weights: tuple[float, ...]
    constant: float
    in_logs: bool

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name, _ in term if name != self.target))

    def values(self, columns: Mapping[str, Any]) -> Floats:
        ones, weights = np.ones(len(columns[self.sources[0]])), np.array(self.weights)
        below = np.array([term[0][0] == self.target for term in self.terms])
        with np.errstate(all="ignore"):
            terms = _evaluate(self.terms, {**columns, self.target: ones})
            if self.in_logs:
                return self.constant * (terms**weights).prod(axis=1)
            return (self.constant + terms @ (weights * ~below)) / (1 - terms @ (weights * below))


def _evaluate(terms: Sequence[Term], columns: Mapping[str, Any]) -> Floats:
    return np.column_stack(
        [
            np.prod([np.asarray(columns[name], float) ** power for name, power in term], axis=0)
            for term in terms
        ]
    )


@dataclass(frozen=True)
class _Family:
    """The terms that one kind of formula may use, and their values as (run, term)."""

    terms: list[Term]
    values: Floats
    in_logs: bool = False

    def without(self, barred: set[str]) -> _Family:
        kept = [at for at, term in enumerate(self.terms) if not any(name in barred for name, _ in term)]
        return _Family([self.terms[at] for at in kept], self.values[:, kept], self.in_logs)

    def with_denominators(self, target: str, cells: Floats) -> _Family:
        plain = [at for at, term in enumerate(self.terms) if len(term) == 1]
        terms: list[Term] = [((target, 1), *self.terms[at]) for at in plain]
        return _Family(self.terms + terms, np.hstack([self.values, cells[:, None] * self.values[:, plain]]))


def _families(columns: Mapping[str, Floats]) -> list[_Family]:
    """Sums, power laws, and sums of products; the simplest first."""
    plain: list[Term] = [((name, 1),) for name in columns]
    positive = [term for term in plain if columns[term[0][0]].min() > 0]
    families = [_Family(plain, _evaluate(plain, columns))]
    if positive:
        families.append(_Family(positive, np.log(_evaluate(positive, columns)), in_logs=True))
    if len(columns) <= _MOST_MULTIPLIED:
        terms = plain + [a + b for a, b in combinations_with_replacement(plain, 2)]
        terms += [(*a, (b[0][0], -1)) for a, b in permutations(plain, 2) if b in positive]
        families.append(_Family(terms, _evaluate(terms, columns)))
    return families


def find_formulas(columns: Mapping[str, Floats], targets: Sequence[str]) -> list[Formula]:
    """In the order of evaluation. A relation is solved for the first of ``targets`` that it can be."""
    families, found = _families(columns) if targets else [], list[Formula]()
    for target in targets:
        cells, barred = columns[target], _followers(target, found)
        usable = [f.without(barred) for f in families if cells.min() > 0 or not f.in_logs]
        if len(columns) <= _MOST_MULTIPLIED:
            usable.append(usable[-1].with_denominators(target, cells))
        best, least = None, _CLEARLY_BETTER * min(_rounding_error(cells) / cells.std(), _WORST_MISFIT)
        for formula in filter(None, (_fit(target, cells, family) for family in usable)):
            misfit = (formula.values(columns) - cells).std() / cells.std() + _ROUND_OFF
            if misfit < least / _CLEARLY_BETTER:
                best, least = formula, misfit
        found += [best] if best else []
    return sorted(found, key=lambda formula: -len(_followers(formula.target, found)))


def _rounding_error(cells: Floats) -> float:
    """What the table's digits can excuse. A formula that misses by more only imitates the true one."""
    digits = next(
        (
            d
            for d in range(1, _SINGLE_DIGITS)
            if np.allclose([float(f"{v:.{d}g}") for v in cells[:20]], cells[:20], 1e-12, 0)
        ),
        _SINGLE_DIGITS,
    )
    return float(_ERROR_GROWTH * 10.0**-digits * np.sqrt(np.mean(cells**2)))


def _followers(name: str, formulas: Sequence[Formula]) -> set[str]:
    """This column, and all that are computed from it."""
    return {name}.union(*(_followers(f.target, formulas) for f in formulas if name in f.sources))


def _fit(target: str, cells: Floats, family: _Family) -> Formula | None:
    terms, values, in_logs = family.terms, family.values, family.in_logs
    wanted = np.log(cells) if in_logs else cells
    rounding = np.sqrt(np.mean((0.3 / (cells if in_logs else 1)) ** 2)) * (cells == cells.round()).all()
    allowed = min(_TOLERANCE * wanted.std() + rounding, _WORST_MISFIT * wanted.std())
    chosen = _select(values, wanted)
    if not chosen or (misfit := _solve(values[:, chosen], wanted)[1]) > allowed:
        return None
    enough = _SLACK * misfit + _ROUND_OFF * np.abs(wanted).max()
    for term in list(chosen):
        fewer = [other for other in chosen if other != term]
        if fewer and _solve(values[:, fewer], wanted)[1] <= enough:
            chosen = fewer
    exact = _solve(values[:, chosen], wanted)[0]
    for digits in range(1, 18):
        weights = [float(f"{weight:.{digits}g}") for weight in exact]
        if (rest := wanted - values[:, chosen] @ weights).std() <= enough:
            break
    level = float(np.exp(rest.mean()) if in_logs else rest.mean())
    for constant in (float(in_logs), *(float(f"{level:.{digits}g}") for digits in range(1, 18))):
        if np.sqrt(np.mean((rest - (np.log(constant) if in_logs else constant)) ** 2)) <= enough:
            break
    return Formula(target, tuple(terms[at] for at in chosen), tuple(weights), constant, in_logs)


def _select(values: Floats, wanted: Floats) -> list[int]:
    """Forward selection: each term in turn is the one that explains most of what is left."""
    basis, left = values - values.mean(axis=0), wanted - wanted.mean()
    basis /= np.maximum(np.linalg.norm(basis, axis=0), 1e-300)
    chosen: list[int] = []
    while len(chosen) < min(_MOST_TERMS, len(wanted) // _RUNS_PER_TERM, basis.shape[1]):
        lengths = np.einsum("ij,ij->j", basis, basis)
        gains = np.where(lengths > 1e-14, (left @ basis) ** 2 / np.maximum(lengths, 1e-14), 0)
        best = int(gains.argmax())
        if gains[best] <= _LEAST_GAIN * (left @ left) or left.std() <= _ROUND_OFF * wanted.std():
            break
        chosen.append(best)
        direction = basis[:, best] / np.sqrt(lengths[best])
        left, basis = left - direction * (direction @ left), basis - np.outer(direction, direction @ basis)
    return chosen


def _solve(values: Floats, wanted: Floats) -> tuple[Floats, float]:
    """Least squares beside a constant: the weights, and the spread of what they miss."""
    centred, spread = values - values.mean(axis=0), values.std(axis=0)
    weights = np.linalg.lstsq(centred / spread, wanted - wanted.mean())[0] / spread
    return weights, float((wanted - centred @ weights).std())
