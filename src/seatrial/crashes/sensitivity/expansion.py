"""Polynomial chaos: a least-squares expansion in shifted Legendre polynomials on the unit cube."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from seatrial.crashes.arrays import Floats
from seatrial.crashes.sensitivity.sobol import SobolIndices

POINTS = 10_000  # as in Lucas et al. (2013)
# How many parameters may meet in terms of each order, so that the points far outnumber the terms.
MOST_INTERACTING = {2: 30, 3: 18}

# Plain coefficients, from the constant up, of the shifted Legendre polynomials of degree 0 to 3.
_LEGENDRE = ((1,), (-1, 2), (1, -6, 6), (-1, 12, -30, 20))

Term = tuple[tuple[int, int], ...]  # (axis, degree) of each factor; the constant has none


@dataclass(frozen=True)
class Expansion:
    """Several functions expanded on the same terms; the first axis of each array runs over them."""

    dimensions: int
    terms: tuple[Term, ...]
    coefficients: Floats
    adjusted_r2: Floats

    @property
    def shares(self) -> Floats:
        """Each term's share of the expansion's variance (Lucas et al. 2013, equation 18)."""
        norms = np.array([math.prod(2 * degree + 1 for _, degree in term) for term in self.terms])
        variances = self.coefficients**2 / norms
        variances[:, 0] = 0
        return variances / np.maximum(variances.sum(axis=1, keepdims=True), 1e-300)

    def indices(self, groups: Sequence[Sequence[int]] = ()) -> SobolIndices:
        shares = self.shares
        involves = np.zeros((len(self.terms), self.dimensions), bool)
        interactions: dict[tuple[int, ...], Floats] = {}
        for index, term in enumerate(self.terms):
            axes = tuple(axis for axis, _ in term)
            involves[index, list(axes)] = True
            if len(axes) > 1:
                interactions[axes] = interactions.get(axes, 0) + shares[:, index]
        sets = [[axis] for axis in range(self.dimensions)] + [list(group) for group in groups]
        inside = np.column_stack([involves[:, axes].sum(axis=1) for axes in sets])
        only = inside == involves.sum(axis=1, keepdims=True)
        return SobolIndices(shares @ only, shares @ (inside > 0), interactions)

    def leading_terms(self, *, plain: bool) -> list[tuple[Term, float]]:
        """Of the first function: the constant, then the terms by the size of their coefficients."""
        terms = self.plain_polynomial() if plain else dict(zip(self.terms, self.coefficients[0], strict=True))
        ordered = sorted(terms.items(), key=lambda item: (bool(item[0]), -abs(item[1])))
        return [(term, float(coefficient)) for term, coefficient in ordered]

    def plain_polynomial(self) -> dict[Term, float]:
        """The first function in powers of the unit coordinates; terms then hold (axis, power)."""
        plain: dict[Term, float] = defaultdict(float)
        for term, coefficient in zip(self.terms, self.coefficients[0], strict=True):
            for factors in product(*(enumerate(_LEGENDRE[degree]) for _, degree in term)):
                powers = tuple(
                    (axis, power) for (axis, _), (power, _) in zip(term, factors, strict=True) if power
                )
                plain[powers] += coefficient * math.prod(weight for _, weight in factors)
        return dict(plain)


def _terms(ranking: Sequence[int], order: int) -> list[Term]:
    terms: list[Term] = [()]
    for degree in range(1, order + 1):
        terms += [((axis, degree),) for axis in sorted(ranking)]
        meeting = combinations_with_replacement(sorted(ranking[: MOST_INTERACTING.get(degree, 0)]), degree)
        terms += [tuple(Counter(axes).items()) for axes in meeting if len(set(axes)) > 1]
    return terms


def fit_expansion(
    unit: Floats, values: Floats, *, order: int = 2, ranking: Sequence[int] | None = None
) -> Expansion:
    """Expand each row of ``values``. ``ranking`` lists the axes, those that matter most first."""
    points, dimensions = unit.shape
    terms = _terms(range(dimensions) if ranking is None else ranking, order)
    axes = np.ascontiguousarray(unit.T)
    polynomials = [np.polyval(plain[::-1], axes) for plain in _LEGENDRE[: order + 1]]
    basis = np.ones((len(terms), points))
    for row, term in zip(basis, terms, strict=True):
        for axis, degree in term:
            row *= polynomials[degree][axis]
    # The basis is nearly orthogonal on the sample, so the normal equations are well conditioned.
    coefficients = np.linalg.solve(basis @ basis.T, basis @ values.T).T.astype(np.float64)
    residual = ((values - coefficients @ basis) ** 2).sum(axis=1) / (points - len(terms))
    adjusted_r2 = 1 - residual / np.maximum(values.var(axis=1, ddof=1), 1e-300)
    return Expansion(dimensions, tuple(terms), coefficients, adjusted_r2)
