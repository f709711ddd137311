"""Linear relations between the means of several fields, such as a budget, and whether one is broken.

No label is used in finding them, so the test stays exact.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats
from seatrial.equivalence.scan.round_off import without_round_off
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import rank_scores
from seatrial.equivalence.verdict.shares import Shares, as_statistics, unit_anomalies

_MOST_TERMS = 4  # that explain a field
_MEMBERS_A_TERM = 3
_LOOSEST = 0.5  # of a field's variance, that a relation may leave unexplained
# Of a relation's own standard deviation. A harmless change moves one by less than 1, and a leak by tens.
_BROKEN = 3.0
_DEPENDENT = 1e-10  # of a field's variance: with no more than this left, it is no new term
_PAIRS_AT_A_TIME = 1 << 16
_SHARES_AT_A_TIME = 1 << 17


class Mean(NamedTuple):
    """Of one field in one place."""

    field: str
    members: Floats
    round_off: float


class _Relations(NamedTuple):
    """Of one length. The first axes of ``terms`` and ``holds`` are the place and the explained field."""

    terms: NDArray[np.intp]  # the explained field, and then those that explain it
    holds: NDArray[np.bool_]
    residuals: Floats  # of those that hold: what is left unexplained
    round_off: Floats  # of that


def worst_relation(
    places: Sequence[Sequence[Mean]], labellings: Labellings
) -> tuple[Floats, tuple[str, ...]] | None:
    """Each labelling's score, and the fields that the true one sets apart. None if none breaks a relation."""
    highest = np.zeros(len(labellings), np.float32)
    clearest = []  # under the true labelling, for each place and length
    for batch, relations in _relations(places, labellings.members):
        true = np.full(relations.holds.shape, -1.0)
        true[relations.holds] = _weigh(relations, labellings, highest)
        for place, terms, shares in zip(batch, relations.terms, true, strict=True):
            if shares[best := shares.argmax()] >= 0:
                clearest.append((place, terms[0, 0], terms.shape[1], shares[best], terms[best].tolist()))
    t_squared = _BROKEN**2 * labellings.control * labellings.test / labellings.members
    is_broken = highest > t_squared / (t_squared + labellings.members - 2)
    if not is_broken.any():
        return None
    worst, so_far = tuple[str, ...](), 0.0
    for place, _, _, share, named in sorted(clearest):
        # A longer relation must do clearly better to be named in place of a shorter one.
        if 1 - share < (1 - so_far) * (0.5 if worst else 2):
            worst = tuple(places[place][term].field for term in named)
        so_far = max(so_far, share)
    return np.where(is_broken, rank_scores(as_statistics([highest]))[0], -np.inf), worst


def _weigh(relations: _Relations, labellings: Labellings, highest: NDArray[np.float32]) -> Floats:
    """The true labelling's share of each. ``highest`` is raised to every labelling's largest."""
    residuals = without_round_off(relations.residuals, relations.round_off, labellings.control)
    true, step = np.empty(len(residuals)), max(_SHARES_AT_A_TIME // len(labellings), 1)
    for start in range(0, len(residuals), step):
        explained = Shares(labellings).of_mean(residuals[start : start + step])
        np.maximum(highest, explained.max(axis=0), out=highest)
        true[start : start + step] = explained[:, 0]
    return true


def _relations(places: Sequence[Sequence[Mean]], members: int) -> Iterator[tuple[list[int], _Relations]]:
    """Of every field to the others. Places with equally many fields are taken in batches."""
    by_size = defaultdict(list)
    for place, means in enumerate(places):
        by_size[len(means)].append(place)
    for size, alike in by_size.items():
        most_terms = min(_MOST_TERMS, size - 1, members // _MEMBERS_A_TERM - 1)
        step = max(_PAIRS_AT_A_TIME // (size * max(size, members)), 1)
        for batch in (alike[start : start + step] for start in range(0, len(alike), step)):
            values = np.array([[mean.members for mean in places[place]] for place in batch])
            round_off = np.array([[mean.round_off for mean in places[place]] for place in batch])
            fields = unit_anomalies(values)
            bounds = round_off * np.ptp(fields, axis=-1) / np.ptp(values, axis=-1)
            for explained in np.array_split(np.arange(size), -(-(size**2) // _PAIRS_AT_A_TIME)):
                for relations in _forward_selection(fields, bounds, explained, most_terms):
                    yield batch, relations


def _forward_selection(
    fields: Floats, own_bounds: Floats, explained: NDArray[np.intp], most_terms: int
) -> Iterator[_Relations]:
    """A term at a time, each made orthogonal to those before it. ``fields`` are (place, field, member)."""
    residuals, bounds, place = fields[:, explained], own_bounds[:, explained], np.arange(len(fields))[:, None]
    terms, columns = [np.broadcast_to(explained, bounds.shape)], np.ascontiguousarray(fields.mT)
    unused = np.ones((*bounds.shape, fields.shape[1]))  # each field's variance apart from the terms so far
    unused[:, np.arange(explained.size), explained] = np.inf
    basis: list[tuple[Floats, Floats]] = []
    work = np.empty_like(unused)
    for _ in range(most_terms):
        if basis:
            unused -= np.square(np.matmul(basis[-1][0], columns, out=work), out=work)
            unused[unused <= _DEPENDENT] = np.inf
        gains = np.square(np.matmul(residuals, columns, out=work), out=work)
        gains /= unused
        best = gains.argmax(axis=-1)
        is_new = gains[place, np.arange(explained.size), best] > 0
        term, term_bounds = fields[place, best], own_bounds[place, best]
        for earlier, earlier_bounds in basis:
            overlap = np.vecdot(term, earlier)
            term -= overlap[..., None] * earlier
            term_bounds += abs(overlap) * earlier_bounds
        scale = is_new / np.maximum(np.sqrt(np.vecdot(term, term)), _DEPENDENT)
        term, term_bounds = term * scale[..., None], term_bounds * scale
        weights = np.vecdot(residuals, term)
        residuals, bounds = residuals - weights[..., None] * term, bounds + abs(weights) * term_bounds
        basis.append((term, term_bounds))
        terms.append(best)
        holds = is_new & (np.vecdot(residuals, residuals) < _LOOSEST) & (np.ptp(residuals, axis=-1) > bounds)
        if holds.any():
            yield _Relations(np.stack(terms, axis=-1), holds, residuals[holds], bounds[holds])
