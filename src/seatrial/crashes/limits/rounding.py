"""Round weights for the edges of a soft fit: the roundest that the runs do not object to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from seatrial.crashes.arrays import Floats
from seatrial.crashes.limits.rules import Choice, Condition, Inequality
from seatrial.crashes.limits.search import Search
from seatrial.crashes.limits.soft import Edge, SoftFit, fit_soft, information
from seatrial.crashes.limits.terms import Terms

# What a number costs to read, in units of the log likelihood.
_DIGIT_PRICE = 1.0
_USUAL_EXPONENTS = {1.0: 0.0, 2.0: 0.5, 0.5: 0.5, 3.0: 0.8, 1.5: 0.8, 4.0: 1.0, 0.25: 1.2}
_OTHER_EXPONENT_PRICE, _FACTOR_PRICE = 0.5, 1.0  # on top of their digits
# Weights are either all round, from theory, or all fitted. One more odd number is then little surprise.
_FITTED_PRICE, _FITTED_SHARE = 1.2, 0.35
_LARGEST_EXPONENT = 8  # beyond it, another term gets the exponent 1
_FARTHEST_ROUNDING = 0.25  # of a weight
_SHARPNESS = 400.0  # now that the terms are settled, every run near an edge may have its say
_TRIES = 4  # roundings that are fitted, of those that a quadratic approximation likes best


@dataclass(frozen=True)
class _Rounding:
    weights: Floats  # in the user's units
    edge: Edge
    price: float
    likely_loss: float
    source: SoftFit


def round_weights(search: Search, fit: SoftFit) -> tuple[SoftFit, list[list[Condition]]]:
    """The fit with round weights, and each of its edges as a condition that still lacks its bound."""
    conditions: list[list[Condition]] = []
    for index, mechanism in enumerate(fit.mechanisms):
        conditions.append([])
        for at, edge in enumerate(mechanism.edges):
            terms, weights = search.terms.forms(edge.terms)[0], np.sign(edge.weights[:1])
            if len(terms) > 1:
                fit, terms, weights = _round_edge(search, fit, index, at)
            conditions[-1].append(_condition(search.terms, terms, weights))
    return fit, conditions


def _round_edge(search: Search, fit: SoftFit, index: int, at: int) -> tuple[SoftFit, tuple[int, ...], Floats]:
    """Each form is tried again, since a power law with round exponents may beat a sum that fitted better."""

    def refitted(source: SoftFit, edge: Edge) -> SoftFit:
        mechanisms, edges = list(source.mechanisms), list(source.mechanisms[index].edges)
        edges[at] = edge
        mechanisms[index] = replace(mechanisms[index], edges=tuple(edges))
        return fit_soft(tuple(mechanisms), source.background, search.terms.x, search.failed, _SHARPNESS)

    edge = fit.mechanisms[index].edges[at]
    forms = dict.fromkeys([edge.terms, *search.terms.forms(edge.terms)])
    sources = [
        refitted(fit, edge if form == edge.terms else replace(edge, terms=form).blurred()) for form in forms
    ]
    roundings = [rounding for source in sources for rounding in _roundings(search, source, index, at)]
    roundings.sort(key=lambda rounding: rounding.likely_loss + rounding.price)
    tried = [(refitted(rounding.source, rounding.edge), rounding) for rounding in roundings[:_TRIES]]
    best, rounding = min(tried, key=lambda pair: pair[0].loss + pair[1].price)
    return best, rounding.edge.terms, rounding.weights


def _roundings(search: Search, fit: SoftFit, index: int, at: int) -> Iterator[_Rounding]:
    """Every choice of a term to have the weight 1, and of round weights for the others."""
    terms, edge = search.terms, fit.mechanisms[index].edges[at]
    scales, is_power_law = terms.scales[list(edge.terms)], bool(terms.is_logged[list(edge.terms)].all())
    exact, curvature = edge.weights[:-1] / scales, information(fit, index, edge, terms.x)
    choices = [
        choice
        for lead in np.abs(exact)
        if not is_power_law or np.abs(exact).max() <= _LARGEST_EXPONENT * lead
        for choice in product(*(_round_sizes(abs(weight) / lead, is_power_law).items() for weight in exact))
    ]
    sizes, prices = np.moveaxis(np.array(choices), -1, 0)
    weights = np.sign(exact) * sizes
    directions = weights * scales / np.linalg.norm(weights * scales, axis=1, keepdims=True)
    # With the intercept and the sharpness free to follow, the loss rises by a quadratic form of the turn.
    follows = curvature[:-1, -1] / curvature[-1, -1]
    curvature, fitted = curvature[:-1, :-1] - np.outer(follows, curvature[:-1, -1]), edge.weights[:-1]
    sharpness = directions @ curvature @ fitted / np.vecdot(directions @ curvature, directions)
    turns = sharpness[:, None] * directions - fitted
    rises, prices = np.vecdot(turns @ curvature, turns) / 2, prices.sum(axis=1)
    prices = np.minimum(prices, _FITTED_PRICE + _FITTED_SHARE * prices) + search.form_price(edge.terms)
    for one in np.argsort(rises + prices, kind="stable")[:_TRIES]:
        start = np.array([sharpness[one], edge.weights[-1] - follows @ turns[one]])
        tied = Edge(edge.terms, start, direction=directions[one])
        yield _Rounding(weights[one], tied, prices[one], fit.loss + rises[one], fit)


def _round_sizes(size: float, is_exponent: bool) -> dict[float, float]:
    """Round numbers near the size of a weight, with their prices."""
    extra = _OTHER_EXPONENT_PRICE + _DIGIT_PRICE * (size < 0.1) if is_exponent else _FACTOR_PRICE
    prices = {float(f"{size:.{digits}g}"): digits * _DIGIT_PRICE + extra for digits in (3, 2, 1)}
    prices |= _USUAL_EXPONENTS if is_exponent else {1.0: 0.0}
    return {near: price for near, price in prices.items() if abs(near - size) <= _FARTHEST_ROUNDING * size}


def _condition(terms: Terms, chosen: tuple[int, ...], weights: Floats) -> Condition:
    first = terms.terms[chosen[0]]
    if first.choice is not None:
        choices = first.parameter.choices
        if weights[0] < 0 and len(choices) == 2:
            return Choice(first.parameter, choices[0])
        return Choice(first.parameter, first.choice, bool(weights[0] > 0))
    sign = ">" if weights.max() > 0 else "<"
    order = np.lexsort((chosen, np.abs(weights) != 1))
    spread = ((weights * terms.scales[list(chosen)]) @ terms.x[list(chosen)]).std()
    return Inequality(
        tuple(terms.terms[chosen[one]] for one in order),
        tuple((weights[order] * (1 if sign == ">" else -1)).tolist()),
        sign,
        spread=float(spread) or 1.0,
    )
