"""The shortest soft rules that explain the failures: a local search in which every term has a price."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from seatrial.crashes.arrays import Flags, Floats, base_log_odds
from seatrial.crashes.limits.soft import Edge, Mechanism, SoftFit, fit_soft, promise_of_terms
from seatrial.crashes.limits.terms import Terms

Draft = tuple[Mechanism, ...]

_MOST_MECHANISMS, _MOST_CONDITIONS = 4, 4
_SHORT, _MOST_PARAMETERS = 4, 5  # in one mechanism
# Prices, in units of the log likelihood. The best of d idle parameters gains about log(d) by chance.
_TERM_PRICE, _EDGE_PRICE, _MECHANISM_PRICE = 2.5, 1.5, 1.0
_LEAST_SHARE = 0.012  # of the loss without any rule: with many runs, a term must matter and not only be real
_LONG_FACTOR = 2.5  # for each parameter past _SHORT
_MIXED_PRICE, _SUM_PRICE = 3.0, 0.5  # a power law reads best, and a sum with some logarithms worst
_LEAST_STEP = 0.1  # a smaller fall of the cost is only a fit that has converged further
_SEEDS = 2  # thresholds tried as the start of a mechanism, or of a further condition
_FIRST_SHARPNESS = 6.0  # log-odds in a standard deviation, for a new edge
_SHARPENING = 5
_LEAST_BACKGROUND = -4.0  # log-odds at the start of a fit: a lower rate would leave no failure unexplained


class Search:
    def __init__(self, terms: Terms, failed: Flags) -> None:
        self.terms, self.failed = terms, failed
        self.nothing = fit_soft((), base_log_odds(failed), terms.x, failed)
        by_chance = np.log(terms.owner.max() + 1) + _TERM_PRICE
        self.term_price = max(by_chance, _LEAST_SHARE * self.nothing.loss)
        self._thresholded = np.flatnonzero(terms.is_as_sampled)
        self._order = terms.x[self._thresholded].argsort(axis=1)
        self._sorted = np.take_along_axis(terms.x[self._thresholded], self._order, axis=1)

    def best(self) -> SoftFit:
        """Mechanisms are added one at a time. Each is grown before it is judged, and then all may change."""
        best = self.nothing
        while (count := len(best.mechanisms)) < _MOST_MECHANISMS:
            unexplained = (1 - best.strikes).prod(axis=0)
            starts = [(*best.mechanisms, cut) for cut in self._thresholds(unexplained)]
            grown = [self._climb(self._fit(start, best), count) for start in starts]
            found = min(grown, key=self.cost, default=best)
            if self.cost(found) < self.cost(best) + self.term_price:
                found = self._climb(found, 0)
            if self.cost(found) > self.cost(best) - _LEAST_STEP:
                break
            best = found
        return best

    def cost(self, fit: SoftFit) -> float:
        return fit.loss + self._price(fit.mechanisms)

    def form_price(self, terms: tuple[int, ...]) -> float:
        chosen = [self.terms.terms[term] for term in terms]
        if len(chosen) == 1 or all(term.logged for term in chosen):
            return 0
        if any(term.logged and term.may_be_zero for term in chosen):
            return np.inf
        return _MIXED_PRICE if any(term.logged for term in chosen) else _SUM_PRICE

    def _price(self, draft: Draft) -> float:
        price = 0.0 if len(draft) <= _MOST_MECHANISMS else np.inf
        for mechanism in draft:
            terms = [term for edge in mechanism.edges for term in edge.terms]
            parameters = len(set(self.terms.owner[terms].tolist()))
            if parameters > _MOST_PARAMETERS or len(mechanism.edges) > _MOST_CONDITIONS:
                return np.inf
            price += self.term_price * (len(terms) + (_LONG_FACTOR - 1) * max(parameters - _SHORT, 0))
            price += _MECHANISM_PRICE + sum(_EDGE_PRICE + self.form_price(e.terms) for e in mechanism.edges)
        return price

    def _fit(self, draft: Draft, source: SoftFit) -> SoftFit:
        return fit_soft(draft, max(source.background, _LEAST_BACKGROUND), self.terms.x, self.failed)

    def _climb(self, fit: SoftFit, first: int) -> SoftFit:
        """Take the best change of any mechanism from ``first`` on, for as long as one pays."""
        while True:
            cost = self.cost(fit)
            drafts = (draft for draft in self._changes(fit, first) if self._price(draft) < cost)
            better = min((self._fit(draft, fit) for draft in drafts), key=self.cost, default=fit)
            if self.cost(better) > cost - _LEAST_STEP:
                return fit
            fit = better

    def _changes(self, fit: SoftFit, first: int) -> Iterator[Draft]:
        for index, mechanism in list(enumerate(fit.mechanisms))[first:]:
            before, after = fit.mechanisms[:index], fit.mechanisms[index + 1 :]
            yield from ((*before, *changed, *after) for changed in self._with_new_cut(fit, index))
            for edges in self._other_edges(fit, index):
                yield (*before, Mechanism(edges, min(mechanism.rate, Mechanism.rate)), *after)
            if not first and len(fit.mechanisms) > 1:
                yield (*before, *after)

    def _with_new_cut(self, fit: SoftFit, index: int) -> Iterator[Draft]:
        """A threshold beside the edges, or in place of one that has gone astray."""
        edges = fit.mechanisms[index].edges
        unexplained = np.delete(1 - fit.strikes, index, axis=0).prod(axis=0)
        holds = np.array([expit(edge.margin(self.terms.x)) for edge in edges])
        inside = unexplained * holds.prod(axis=0)
        for cut in self._thresholds(inside):
            yield (replace(cut, edges=edges + cut.edges),)
            # One of several risky choices would pay too little, since it leaves the others' failures behind.
            if len(risky := self._risky_choices(cut.edges[0], inside)) > 1:
                yield tuple(Mechanism((*edges, choice)) for choice in risky)
        for at, edge in enumerate(edges):
            if len(edges) > 1 and len(edge.terms) > 1:
                cut = next(self._thresholds(unexplained * np.delete(holds, at, axis=0).prod(axis=0)))
                yield (replace(cut, edges=edges[:at] + edges[at + 1 :] + cut.edges),)

    def _risky_choices(self, edge: Edge, weights: Floats) -> list[Edge]:
        """Those of the edge's parameter with more than their share of the weighted failures."""
        terms = self.terms
        choices = np.flatnonzero(terms.is_choice & (terms.owner == terms.owner[edge.terms[0]]))
        excess = weights * (self.failed * weights.sum() - weights @ self.failed)
        return [Edge.of_choice(int(term), True) for term in choices[terms.x[choices] @ excess > 0]]

    def _other_edges(self, fit: SoftFit, index: int) -> Iterator[tuple[Edge, ...]]:
        edges = fit.mechanisms[index].edges
        for at, edge in enumerate(edges):
            rest = edges[:at] + edges[at + 1 :]
            if rest:
                yield rest
            if edge.pinned:
                continue
            # An odd failure near an edge can blur it, though the background would explain that run better.
            yield (*rest, replace(edge, weights=edge.weights * _SHARPENING))
            for changed in self._other_terms(fit, index, edge):
                yield (*rest, changed.blurred())
            for other in edges[at + 1 :]:
                if not other.pinned:
                    others = tuple(each for each in rest if each is not other)
                    yield from ((*others, joined) for joined in self._joined(edge, other))

    def _other_terms(self, fit: SoftFit, index: int, edge: Edge) -> Iterator[Edge]:
        terms = self.terms
        weights, promise = promise_of_terms(fit, index, edge, terms.x, self.failed)
        promise[terms.is_choice | np.isin(terms.owner, terms.owner[list(edge.terms)])] = 0
        term = int(promise.argmax())
        if promise[term] > self.term_price / 3:
            yield from self._in_every_form(Edge((term, *edge.terms), np.append(weights[term], edge.weights)))
        if len(edge.terms) > 1:
            yield from self._in_every_form(edge)
            weakest = int(np.abs(edge.weights[:-1]).argmin())
            yield Edge(edge.terms[:weakest] + edge.terms[weakest + 1 :], np.delete(edge.weights, weakest))

    def _in_every_form(self, edge: Edge) -> Iterable[Edge]:
        """As a sum, as a power law, and with each parameter in the scale that it was sampled in."""
        terms = self.terms
        as_sampled = tuple(int(t if terms.is_as_sampled[t] else terms.twin[t]) for t in edge.terms)
        return (replace(edge, terms=form) for form in dict.fromkeys([*terms.forms(edge.terms), as_sampled]))

    def _joined(self, one: Edge, other: Edge) -> Iterable[Edge]:
        """One slanting edge in place of a corner."""
        owners = self.terms.owner[[*one.terms, *other.terms]]
        if len(set(owners.tolist())) < len(owners):
            return ()
        one, other = one.blurred(), other.blurred()
        weights = np.concatenate(
            [one.weights[:-1], other.weights[:-1], one.weights[-1:] + other.weights[-1:]]
        )
        return self._in_every_form(Edge(one.terms + other.terms, weights).blurred())

    def _thresholds(self, weights: Floats) -> Iterator[Mechanism]:
        """The single cuts that best part the failures from the successes, among runs so weighted."""
        runs, failures = (part[self._order].cumsum(axis=1) for part in (weights, weights * self.failed))
        below = runs[:, :-1], failures[:, :-1]
        above = runs[:, -1:] - below[0], failures[:, -1:] - below[1]
        gain = _log_likelihood(*below) + _log_likelihood(*above)
        gain[self._sorted[:, 1:] == self._sorted[:, :-1]] = -np.inf
        for row in np.argsort(-gain.max(axis=1), kind="stable")[:_SEEDS]:
            at, term = gain[row].argmax(), int(self._thresholded[row])
            low, high = ((fails[row, at] + 0.5) / (count[row, at] + 1) for count, fails in (below, above))
            if self.terms.is_choice[term]:
                edge = Edge.of_choice(term, high > low)
            else:
                cut = self._sorted[row, at : at + 2].mean()
                edge = Edge((term,), np.array([1, -cut]) * np.copysign(_FIRST_SHARPNESS, high - low))
            yield Mechanism((edge,), min(logit(max(low, high)), Mechanism.rate))


def _log_likelihood(runs: Floats, failures: Floats) -> Floats:
    rate = (failures + 1e-6) / (runs + 2e-6)
    return failures * np.log(rate) + (runs - failures) * np.log(1 - rate)
