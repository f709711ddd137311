"""Members that stand apart from the rest. They are named, and have no say in the verdict.

Most show in the members' distances from each other. But scores are clipped, so a member with a few huge
values shows only in its largest value, which is therefore looked at first.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import Floats, Outlier
from seatrial.equivalence.scan.scores import Sums

_WILD = 100  # times the largest value of the next member: more than any natural extreme
_FEWEST = 5  # members, below which there is no "rest" to stand apart from
_Z = 5.0  # normal deviates: hundreds of fields and members should name nobody by chance
_DISTANCE = 2.0  # times as far as the rest; with many cells, a trifle would pass _Z
_SUSPECT = 5  # times the usual distance, for members to be judged as a group
_WITNESSES = 31  # members that the usual distance is measured to, which is plenty for a median
_UNMISTAKABLE = 30  # scores a cell, where the rest are too alike to give a scale


def find_outliers(
    field: str, sums: Sums, largest: Floats, control: Sequence[str], test: Sequence[str]
) -> Iterator[Outlier]:
    """``largest`` is each member's largest magnitude, through the control and then the test."""
    wild, first = _by_largest_value(largest), 0
    for side, members in (("control", control), ("test", test)):
        rows = slice(first, first + len(members))
        found = {index - first: far for index, far in wild.items() if rows.start <= index < rows.stop}
        found = found or _by_distance(sums.gram[rows, rows], sums.levels[:, rows].sum(axis=0), sums.cells)
        yield from (Outlier(side, members[index], field, far) for index, far in found.items())
        first = rows.stop


def _by_largest_value(largest: Floats) -> dict[int, float]:
    """A minority whose largest values lie far beyond those of all the others, and how many times as far."""
    rising = np.sort(largest)[len(largest) // 2 :]
    tame = rising[:-1][(rising[1:] / _WILD > rising[:-1]) & (rising[:-1] > 0)]
    wild = np.flatnonzero(largest > tame[0]).tolist() if tame.size else []
    return {index: float(largest[index]) / float(tame[0]) for index in wild}


def _median(values: Floats) -> Floats:
    """Along the last axis. On so few values, NumPy's own takes ten times as long."""
    rising, count = np.sort(values), values.shape[-1]
    return (rising[..., count // 2] + rising[..., (count - 1) // 2]) / 2


def _suspects(gram: NDArray[Any]) -> NDArray[np.intp]:
    """The farthest member, and with it any small group that would otherwise hide each other."""
    witnesses = slice(None, None, -(-len(gram) // _WITNESSES))
    squares = gram.diagonal()
    typical = _median(squares[:, None] + squares[witnesses] - 2 * gram[:, witnesses])
    group = np.flatnonzero(typical > _SUSPECT**2 * _median(typical))
    is_group = 1 < group.size < len(gram) / 2 and len(gram) - group.size >= _FEWEST
    return group if is_group else np.array([typical.argmax()])


def _by_distance(lower_gram: NDArray[Any], global_sums: NDArray[Any], cells: int) -> dict[int, float]:
    """Those of one ensemble that lie implausibly far out, and how many times as far as the rest."""
    if len(lower_gram) < _FEWEST:
        return {}
    gram = np.add(lower_gram, lower_gram.T, dtype=np.float64)
    np.fill_diagonal(gram, lower_gram.diagonal())
    suspects = _suspects(gram)
    rest = np.delete(np.arange(len(gram)), suspects)
    to_the_rest = gram[:, rest].mean(axis=1)
    within = to_the_rest[rest]
    overall = within.mean()
    distances = gram[suspects, suspects] - 2 * to_the_rest[suspects] + overall
    others = gram[rest][:, rest] + (overall - within - within[:, None])
    variance = others.trace() / (rest.size - 1)
    if variance <= cells:
        # The rest differ by less than one score a cell, or are truly alike, as in a field of mostly zeros.
        is_varied = np.unique(global_sums[rest]).size == rest.size
        far = zip(suspects.tolist(), np.sqrt(distances.clip(0) / max(cells, 1)).tolist(), strict=True)
        return {index: times for index, times in far if is_varied and times > _UNMISTAKABLE}
    ratios = distances.clip(0) * rest.size / (rest.size + 1) / variance
    # Paulson's normal approximation to F, with the field's effective number of independent cells.
    own = 2 / 9 * np.vdot(others, others) / others.trace() ** 2
    theirs = own / (rest.size - 1)
    z = ((1 - theirs) * np.cbrt(ratios) - (1 - own)) / np.sqrt(own + theirs * np.cbrt(ratios) ** 2)
    is_far = (z > _Z) & (ratios > _DISTANCE**2)
    return {
        int(index): math.sqrt(ratio) for index, ratio in zip(suspects[is_far], ratios[is_far], strict=True)
    }
