"""Changes that no field shows by itself: many small shifts together, and a broken relation.

No label is used in weighing the fields or in finding the relations, so the test stays exact.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.levels import AreaSums
from seatrial.equivalence.scan.round_off import without_round_off
from seatrial.equivalence.scan.scores import Sums
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import FieldScores, rank_scores
from seatrial.equivalence.verdict.shares import Shares, as_statistics, unit_anomalies, whole_gram
from seatrial.errors import listing
from seatrial.fields.ensemble import Field

TOGETHER = "small shifts of many fields together"
# On the fields' correlation matrix. A smaller one magnifies harmless traces in the quietest directions.
_RIDGE = 1.0
# The joint test's share of alpha for each further field, beside one statistic's.
_JOINT_SHARE = 0.6

_MOST_TERMS = 4  # that explain a field
_MEMBERS_A_TERM = 3
_LOOSEST = 0.5  # of a field's variance, that a relation may leave unexplained
# Of a relation's own standard deviation. A harmless change moves one by less than 1, and a leak by tens.
_BROKEN = 3.0
_DEPENDENT = 1e-10  # of a field's variance: with no more than this left, it is no new term
_PAIRS_AT_A_TIME = 1 << 16


class _Mean(NamedTuple):
    field: str
    members: Floats
    round_off: float


@dataclass(frozen=True)
class SharedScores:
    scores: FieldScores
    fields: tuple[str, ...]  # that it speaks against; all if empty


@dataclass(frozen=True)
class Contribution:
    """What one field adds."""

    gram: Floats
    means: Floats  # (place, member): the whole field, and then its patches if it has several
    round_off: Floats  # by place
    varying: NDArray[np.intp]  # the places whose means differ by more than that


def contribution_of(sums: Sums, patches: AreaSums, labellings: Labellings) -> Contribution:
    gram = whole_gram(sums.gram)
    if sums.cells > 1 and (signal := sums.global_signal(labellings.control)) is not None:
        unit = unit_anomalies(signal)
        gram += np.outer(unit, unit)
    gram /= 1 + Shares(labellings).blur_ridge(sums.blur / sums.cells)
    means, bounds = patches.sums, patches.totals[2]
    if len(means) > 1:
        means, bounds = np.vstack([means.sum(axis=0), means]), np.append(bounds.sum(), bounds)
    ranges = np.ptp(means, axis=1)
    return Contribution(gram, means, bounds, np.flatnonzero((bounds < ranges) & (ranges < math.inf)))


class AcrossFields:
    """Gathers a little of each field."""

    def __init__(self, labellings: Labellings) -> None:
        self._labellings, self._fields = labellings, 0
        self.gram = np.zeros((labellings.members, labellings.members))
        self._means: dict[Hashable, list[_Mean]] = defaultdict(list)  # by place

    def add(self, field: Field, contribution: Contribution) -> None:
        self._fields += 1
        self.gram += contribution.gram
        means, bounds = contribution.means, contribution.round_off
        for row in contribution.varying.tolist():
            place = (field.columns, len(means), row) if row else None
            self._means[place].append(_Mean(field.name, means[row], bounds[row]))

    def scores(self) -> list[SharedScores]:
        if self._fields < 2:
            return []
        joint = Shares(self._labellings).with_ridge(self.gram, _RIDGE)
        scores = rank_scores(as_statistics([joint]))[0] + math.log(_JOINT_SHARE * (self._fields - 1))
        return [SharedScores(FieldScores(scores, TOGETHER), ()), *self._worst_relation()]

    def _worst_relation(self) -> Iterator[SharedScores]:
        labellings, shares = self._labellings, Shares(self._labellings)
        highest = np.zeros(len(labellings), np.float32)
        worst: tuple[str, ...] = ()
        for means in self._means.values():
            for terms, residuals, bounds in _relations(means, labellings.members):
                explained = shares.of_mean(without_round_off(residuals, bounds, labellings.control))
                # A longer relation must do clearly better to be named in place of a shorter one.
                if 1 - explained[:, 0].max() < (1 - highest[0]) * (0.5 if worst else 2):
                    worst = tuple(means[term].field for term in terms[explained[:, 0].argmax()])
                highest = np.maximum(highest, explained.max(axis=0))
        t_squared = _BROKEN**2 * labellings.control * labellings.test / labellings.members
        is_broken = highest > t_squared / (t_squared + labellings.members - 2)
        if is_broken.any():
            scores = np.where(is_broken, rank_scores(as_statistics([highest]))[0], -np.inf)
            yield SharedScores(FieldScores(scores, f"the relation between {listing(worst)}"), worst)


def _relations(means: list[_Mean], members: int) -> Iterator[tuple[list[list[int]], Floats, Floats]]:
    """Of every field to the others: the terms, what they leave unexplained, and its round-off."""
    values = np.array([mean.members for mean in means])
    fields = unit_anomalies(values)
    bounds = np.array([mean.round_off for mean in means]) * np.ptp(fields, axis=1) / np.ptp(values, axis=1)
    most_terms = min(_MOST_TERMS, len(means) - 1, members // _MEMBERS_A_TERM - 1)
    for explained in np.array_split(np.arange(len(means)), -(-(len(means) ** 2) // _PAIRS_AT_A_TIME)):
        yield from _forward_selection(fields, bounds, explained, most_terms)


def _forward_selection(
    fields: Floats, own_bounds: Floats, explained: NDArray[np.intp], most_terms: int
) -> Iterator[tuple[list[list[int]], Floats, Floats]]:
    """A term at a time, each made orthogonal to those before it."""
    residuals, bounds, terms = fields[explained], own_bounds[explained], [explained]
    unused = np.ones((explained.size, len(fields)))  # each field's variance apart from the terms so far
    unused[np.arange(explained.size), explained] = np.inf
    basis: list[tuple[Floats, Floats]] = []
    for _ in range(most_terms):
        gains = np.square(residuals @ fields.T) / unused
        best, is_new = gains.argmax(axis=1), gains.max(axis=1) > 0
        term, term_bounds = fields[best], own_bounds[best]
        for earlier, earlier_bounds in basis:
            overlap = np.vecdot(term, earlier)
            term, term_bounds = term - overlap[:, None] * earlier, term_bounds + abs(overlap) * earlier_bounds
        scale = is_new / np.linalg.norm(term, axis=1).clip(_DEPENDENT)
        term, term_bounds = term * scale[:, None], term_bounds * scale
        weights = np.vecdot(residuals, term)
        residuals, bounds = residuals - weights[:, None] * term, bounds + abs(weights) * term_bounds
        unused -= np.square(term @ fields.T)
        unused[unused <= _DEPENDENT] = np.inf
        basis.append((term, term_bounds))
        terms.append(best)
        holds = is_new & (np.vecdot(residuals, residuals) < _LOOSEST) & (np.ptp(residuals, axis=1) > bounds)
        if holds.any():
            yield np.transpose(terms)[holds].tolist(), residuals[holds], bounds[holds]
