"""Members that stand apart from the rest of their own ensemble."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST = 5
_Z = 5.0
_DISTANCE = 2.0
_SUSPECT = 25  # times the usual squared distance
_WITNESSES = 31
_UNMISTAKABLE = 30


def _suspects(gram: NDArray[Any]) -> NDArray[np.intp]:
    """The farthest member, and with it any small group that would otherwise hide each other."""
    witnesses = slice(None, None, -(-len(gram) // _WITNESSES))
    squares = gram.diagonal()
    typical = np.median(squares[:, None] + squares[witnesses] - 2 * gram[:, witnesses], axis=1)
    group = np.flatnonzero(typical > _SUSPECT * np.median(typical))
    is_group = 1 < group.size < len(gram) / 2 and len(gram) - group.size >= _FEWEST
    return group if is_group else np.array([typical.argmax()])


def outlying_members(lower_gram: NDArray[Any], global_sums: NDArray[Any], cells: int) -> dict[int, float]:
    """Those that lie implausibly far out, and how many times as far as the rest."""
    if len(lower_gram) < _FEWEST:
        return {}
    gram = (lower_gram + np.tril(lower_gram, -1).T).astype(np.float64)
    suspects = _suspects(gram)
    rest = np.delete(np.arange(len(gram)), suspects)
    others = gram[np.ix_(rest, rest)]
    distances = gram[suspects, suspects] - 2 * gram[np.ix_(suspects, rest)].mean(axis=1) + others.mean()
    others += others.mean() - others.mean(axis=0) - others.mean(axis=1)[:, None]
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
