"""Columns that follow from others in every run: copies, sums, products and power laws."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import Any

import numpy as np

from seatrial.crashes.arrays import Floats

Term = tuple[tuple[str, int], ...]  # a product of (column, power)

_TOLERANCE = 5e-3  # of the column's spread: a table may keep only three or four digits
_MOST_TERMS, _RUNS_PER_TERM = 12, 6
_LEAST_GAIN = 0.04  # of the misfit left; each part of a sum of twelve explains more
_MOST_MULTIPLIED = 30  # columns; more have too many products
_SLACK = 1.5  # a simpler formula may miss by this factor more
_ROUND_OFF = 1e-11


@dataclass(frozen=True)
class Formula:
    """A constant plus a weighted sum of terms; or, ``in_logs``, a constant times their powers."""

    target: str
    terms: tuple[Term, ...]
    weights: tuple[float, ...]
    constant: float
    in_logs: bool

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name, _ in term))

    def values(self, columns: Mapping[str, Any]) -> Floats:
        with np.errstate(all="ignore"):
            terms, weights = _evaluate(self.terms, columns), np.array(self.weights)
            return (
                self.constant * (terms**weights).prod(axis=1)
                if self.in_logs
                else self.constant + terms @ weights
            )


def _evaluate(terms: Sequence[Term], columns: Mapping[str, Any]) -> Floats:
    return np.column_stack(
        [
            np.prod([np.asarray(columns[name], float) ** power for name, power in term], axis=0)
            for term in terms
        ]
    )


def find_formulas(columns: Mapping[str, Floats], targets: Sequence[str]) -> list[Formula]:
    """In the order of evaluation. A relation is solved for the first of ``targets`` that it can be."""
    free = list(columns)
    positive = [name for name in free if columns[name].min() > 0]
    plain: list[Term] = [((name, 1),) for name in free]
    families: list[tuple[list[Term], bool]] = [(plain, False), ([((name, 1),) for name in positive], True)]
    if len(free) <= _MOST_MULTIPLIED:
        products: list[Term] = [((a, 1), (b, 1)) for a, b in combinations_with_replacement(free, 2)]
        ratios: list[Term] = [((a, 1), (b, -1)) for a, b in permutations(free, 2) if b in positive]
        families.append(([*plain, *products, *ratios], False))
    found: list[Formula] = []
    for terms, in_logs in families:
        if not terms:
            continue
        values = np.log(_evaluate(terms, columns)) if in_logs else _evaluate(terms, columns)
        for target in targets:
            if any(formula.target == target for formula in found) or (in_logs and target not in positive):
                continue
            barred = _followers(target, found)
            usable = [at for at, term in enumerate(terms) if not any(name in barred for name, _ in term)]
            formula = _fit(target, columns[target], [terms[at] for at in usable], values[:, usable], in_logs)
            found += [formula] if formula else []
    return sorted(found, key=lambda formula: -len(_followers(formula.target, found)))


def _followers(name: str, formulas: Sequence[Formula]) -> set[str]:
    """This column, and all that are computed from it."""
    return {name}.union(*(_followers(f.target, formulas) for f in formulas if name in f.sources))


def _fit(target: str, cells: Floats, terms: list[Term], values: Floats, in_logs: bool) -> Formula | None:
    wanted = np.log(cells) if in_logs else cells
    rounding = np.sqrt(np.mean((0.3 / (cells if in_logs else 1)) ** 2)) * (cells == cells.round()).all()
    allowed = min(_TOLERANCE * wanted.std() + rounding, 10 * _TOLERANCE * wanted.std())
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
