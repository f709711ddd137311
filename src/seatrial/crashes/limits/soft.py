"""Rules with blurred edges, whose numbers can be fitted.

A condition holds with probability expit(weights @ terms). A mechanism strikes where all its conditions hold,
at a rate of its own, and a run fails if any mechanism strikes, or else at a background rate. The two kinds of
rate take up the runs that no rule explains, which would otherwise tilt the edges.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit

from seatrial.crashes.arrays import Flags, Floats

# Normal priors, in log-odds. That of the weights is wide, since an edge may be sharp.
SHARPNESS = 60.0  # their standard deviation; with a larger one, idle terms would pay by parting the last runs
_INTERCEPT_FACTOR = 3
_RATE_PRECISION = 1 / 2.5**2
_USUAL_RATE, _USUAL_BACKGROUND = 4.0, -5.0
_PINNED = 1e6  # a precision that holds a weight where it is
_SUREST = 20.0  # log-odds, which keep every probability off 0 and 1
_BLURRED = 8.0  # log-odds in a standard deviation
_MOST_STEPS, _MOST_HALVINGS = 30, 6
_TOLERANCE = 0.03  # of the loss: far below the price of any term
_CONSTANT = -1  # its row among the terms


@dataclass(frozen=True)
class Edge:
    """One condition. That on a choice is ``pinned``: it holds or does not, and is not fitted.

    With a ``direction`` the terms' ratios are fixed, and one weight serves them all.
    """

    terms: tuple[int, ...]
    weights: Floats  # the intercept is last
    pinned: bool = False
    direction: Floats | None = None

    @classmethod
    def of_choice(cls, term: int, is_equal: bool) -> Edge:
        return cls((term,), np.array([_SUREST if is_equal else -_SUREST, 0]), pinned=True)

    def blurred(self) -> Edge:
        """A start for a fit: a sharp edge feels too few runs to turn."""
        sharpness = float(np.linalg.norm(self.weights[:-1]))
        return replace(self, weights=self.weights * (_BLURRED / max(sharpness, _BLURRED)))

    def design(self, x: Floats) -> Floats:
        rows = x[[*self.terms, _CONSTANT]]
        return rows if self.direction is None else np.stack([self.direction @ rows[:-1], rows[-1]])

    def margin(self, x: Floats) -> Floats:
        return self.weights @ self.design(x)


@dataclass(frozen=True)
class Mechanism:
    edges: tuple[Edge, ...]
    rate: float = 2.0  # log-odds; at first unsure, so that the runs can still move the edges


@dataclass(frozen=True)
class SoftFit:
    mechanisms: tuple[Mechanism, ...]
    background: float  # log-odds
    loss: float  # minus the log of likelihood times prior
    probability: Floats  # of each run's failure
    strikes: Floats  # (mechanism, run)


class _Problem:
    """All the weights in one vector. A rate is a condition without terms; the background is one alone."""

    def __init__(
        self, mechanisms: tuple[Mechanism, ...], background: float, x: Floats, failed: Flags, sharpness: float
    ) -> None:
        rows: list[Floats] = []
        weights: list[float] = []
        priors: list[tuple[float, float]] = []
        condition_of: list[int] = []
        mechanism_of: list[int] = []
        self.firsts = []  # each mechanism's first condition
        for index, mechanism in enumerate((*mechanisms, Mechanism((), background))):
            self.firsts.append(len(mechanism_of))
            for edge in mechanism.edges:
                rows.append(edge.design(x))
                weights += edge.weights.tolist()
                if edge.pinned:
                    priors += [(weight, _PINNED) for weight in edge.weights]
                else:
                    priors += [(0, sharpness**-2)] * (len(edge.weights) - 1)
                    priors.append((0, (_INTERCEPT_FACTOR * sharpness) ** -2))
                condition_of += [len(mechanism_of)] * len(edge.weights)
                mechanism_of.append(index)
            rows.append(x[_CONSTANT:])
            weights.append(mechanism.rate)
            priors.append((_USUAL_RATE if mechanism.edges else _USUAL_BACKGROUND, _RATE_PRECISION))
            condition_of.append(len(mechanism_of))
            mechanism_of.append(index)
        self.design, self.start, self.failed = np.concatenate(rows), np.array(weights), failed
        self.usual, self.precision = np.array(priors).T
        self.condition_of, self.mechanism_of = np.array(condition_of), np.array(mechanism_of)
        self.members = (self.condition_of == np.arange(len(mechanism_of))[:, None]).astype(np.float64)

    def evaluate(self, weights: Floats) -> float:
        """The loss; and what `step` needs of these weights is kept."""
        margins = (self.members * weights) @ self.design
        self.holds = 1 / (1 + np.exp(-margins.clip(-_SUREST, _SUREST)))
        self.strikes = np.multiply.reduceat(self.holds, self.firsts)
        self.survives = (1 - self.strikes).prod(axis=0)
        likelihood = np.where(self.failed, 1 - self.survives, self.survives)
        return float(self.precision @ (weights - self.usual) ** 2 / 2 - np.log(likelihood).sum())

    def step(self, weights: Floats) -> tuple[Floats, float]:
        """A step of Fisher scoring, and the fall of the loss that it promises."""
        # The derivatives of -log(survives), by each condition's margin and then by each weight.
        by_margin = (self.strikes / (1 - self.strikes))[self.mechanism_of] * (1 - self.holds)
        by_weight = by_margin[self.condition_of] * self.design
        odds = self.survives / (1 - self.survives)
        downhill = by_weight @ np.where(self.failed, odds, -1) - self.precision * (weights - self.usual)
        information = (by_weight * odds) @ by_weight.T
        information.flat[:: len(weights) + 1] += self.precision
        step = dposv(information, downhill)[1]
        return step, float(step @ downhill / 2)


def fit_soft(
    mechanisms: tuple[Mechanism, ...],
    background: float,
    x: Floats,
    failed: Flags,
    sharpness: float = SHARPNESS,
) -> SoftFit:
    """The nearest mode of the posterior, from the numbers given."""
    problem = _Problem(mechanisms, background, x, failed, sharpness)
    weights = problem.start
    loss = problem.evaluate(weights)
    for _ in range(_MOST_STEPS):
        step, promise = problem.step(weights)
        if promise < _TOLERANCE:
            break
        for _ in range(_MOST_HALVINGS):
            if (lower := problem.evaluate(weights + step)) < loss:
                break
            step /= 3
        else:
            problem.evaluate(weights)
            break
        weights, loss = weights + step, lower
    fitted, at = [], 0
    for mechanism in mechanisms:
        edges = []
        for edge in mechanism.edges:
            edges.append(edge if edge.pinned else replace(edge, weights=weights[at : at + len(edge.weights)]))
            at += len(edge.weights)
        fitted.append(Mechanism(tuple(edges), float(weights[at])))
        at += 1
    return SoftFit(tuple(fitted), float(weights[-1]), loss, 1 - problem.survives, problem.strikes[:-1])


def soft_probability(fit: SoftFit, x: Floats) -> Floats:
    """Of failure, for any runs."""
    problem = _Problem(fit.mechanisms, fit.background, x, np.zeros(x.shape[1], bool), SHARPNESS)
    problem.evaluate(problem.start)
    return 1 - problem.survives


def _pull(fit: SoftFit, mechanism: int, edge: Edge, x: Floats) -> tuple[Floats, Floats]:
    """For each run, the derivative of -log(survives) by the edge's margin, and the odds of survival."""
    strikes = fit.strikes[mechanism]
    return strikes / (1 - strikes) * expit(-edge.margin(x)), (1 - fit.probability) / fit.probability


def information(fit: SoftFit, mechanism: int, edge: Edge, x: Floats) -> Floats:
    """Fisher's, on the weights of one edge."""
    (by_margin, odds), own = _pull(fit, mechanism, edge, x), edge.design(x)
    return (own * by_margin**2 * odds) @ own.T + SHARPNESS**-2 * np.eye(len(own))


def promise_of_terms(
    fit: SoftFit, mechanism: int, edge: Edge, x: Floats, failed: Flags
) -> tuple[Floats, Floats]:
    """For every term, its weight and the fall of the loss if it joined this edge: Rao's score test."""
    (by_margin, odds), own = _pull(fit, mechanism, edge, x), edge.design(x)
    weight = by_margin**2 * odds
    # Only the part of a term counts that the edge's own terms cannot mimic.
    rest = x - np.linalg.solve(information(fit, mechanism, edge, x), (own * weight) @ x.T).T @ own
    downhill = rest @ (by_margin * np.where(failed, odds, -1))
    weights = downhill / (rest**2 @ weight + SHARPNESS**-2)
    return weights[:-1], (weights * downhill / 2)[:-1]
