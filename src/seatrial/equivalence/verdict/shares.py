"""The share of some variance, r², that each labelling explains.

A statistic is -log(1 - r²). For one normal cell that is a t test, and its tail is close to exponential.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seatrial.equivalence.scan.scores import score_scale
from seatrial.equivalence.verdict.labellings import Labellings

ENTRIES_AT_A_TIME = 1 << 18  # in a stack of Gram matrices
# Of the Gram matrix's mean eigenvalue. Directions with less variance than this are not magnified.
_RIDGE = 0.01
# A share of one, as where each side is constant, would make the statistic infinite.
_LARGEST_SHARE = 1 - 1e-6
_TINY = float(np.finfo(np.float64).smallest_normal)


def as_statistics(shares: ArrayLike) -> NDArray[np.float32]:
    explained = np.minimum(np.maximum(np.asarray(shares, np.float32), 0), _LARGEST_SHARE)
    left = 1 - explained
    # The second term makes up for the rounding of the first. NumPy's log1p is several times slower.
    return (left - 1 + explained) / left - np.log(left)


def whole_gram(lower: NDArray[Any]) -> NDArray[np.float64]:
    """From its lower half, and with a trace of one. Of each matrix, if there are several."""
    half = lower * (1 / np.maximum(lower.trace(0, -2, -1), 1))[..., None, None]
    whole = half + half.mT
    _diagonals(whole)[:] = _diagonals(half)
    return whole


def _diagonals(matrices: NDArray[Any]) -> NDArray[Any]:
    """A view that can be written to."""
    return np.einsum("...ii->...i", matrices)


def unit_anomalies(means: NDArray[Any]) -> NDArray[np.float64]:
    """Along the last axis: about their mean, and of length one unless they are all alike."""
    anomalies = np.subtract(means, means[..., :1], dtype=np.float64)
    anomalies -= anomalies.sum(axis=-1, keepdims=True) / means.shape[-1]
    anomalies /= abs(anomalies).max(axis=-1, keepdims=True, initial=_TINY)  # so that no square overflows
    anomalies /= np.sqrt(np.vecdot(anomalies, anomalies) + _TINY)[..., None]
    return anomalies


class Shares:
    """Each method gives a share for every labelling, and takes one input or a stack of them."""

    def __init__(self, labellings: Labellings) -> None:
        self.labellings = labellings
        self._full_sum = score_scale(labellings) * (labellings.control * labellings.test) ** 0.5

    def of_peaks(self, peaks: NDArray[Any]) -> NDArray[Any]:
        """In the cell or region where the share is largest: a local change."""
        return (peaks / self._full_sum) ** 2

    def of_total(self, gram: NDArray[Any]) -> NDArray[Any]:
        """Of all cells or regions together: a diffuse change."""
        return self._quadratic(whole_gram(gram))

    def of_best_pattern(self, gram: NDArray[Any], blur: Any) -> NDArray[Any]:
        """In the combination of them where it is largest, such as one that variability leaves quiet."""
        return self.with_ridge(whole_gram(gram), _RIDGE / gram.shape[-1] + self.blur_ridge(blur))

    def blur_ridge(self, blur: Any) -> Any:
        """Taking round-off out of the test side marks the true labelling, in a direction that may be quiet.

        ``blur`` is the mark's mean square, in variances. Under this ridge it explains no more than chance.
        """
        return blur * self.labellings.control * self.labellings.test / self.labellings.members

    def with_ridge(self, whole: NDArray[Any], ridge: ArrayLike) -> NDArray[Any]:
        """Hotelling's test."""
        identity, ridge = np.eye(whole.shape[-1]), np.asarray(ridge)[..., None, None]
        return self._quadratic(identity - ridge * np.linalg.inv(whole + ridge * identity))

    def of_mean(self, means: NDArray[Any]) -> NDArray[Any]:
        """In one number a member."""
        return (unit_anomalies(means).astype(np.float32) @ self.labellings.contrasts.T) ** 2

    def _quadratic(self, matrices: NDArray[Any]) -> NDArray[Any]:
        """Of each labelling's contrast. The matrices are symmetric."""
        labellings, stack = self.labellings, matrices.reshape(-1, *matrices.shape[-2:])
        shares = np.empty((len(stack), len(labellings)), np.float32)
        # One at a time, so that what is added up stays in the cache.
        if (pairs := labellings.pairs) is not None:
            for terms, row in zip(self._by_pair(stack), shares, strict=True):
                row[:] = terms.take(pairs).sum(axis=0)
        else:
            contrasts = labellings.contrasts.T
            for matrix, row in zip(stack.astype(np.float32), shares, strict=True):
                np.einsum("ml,ml->l", matrix @ contrasts, contrasts, out=row)
        return shares.reshape(*matrices.shape[:-2], -1)

    def _by_pair(self, matrices: NDArray[Any]) -> NDArray[Any]:
        """Terms whose sum over a group's pairs is the quadratic form.

        The contrast is (g - size / members) / length, with g = 1 in the group. Terms that have fewer than two
        factors of g go on the diagonal.
        """
        labellings = self.labellings
        size, members = labellings.groups.shape[1], labellings.members
        scale = members / (labellings.control * labellings.test)
        rows = matrices.sum(axis=-1) * (scale * size / members)
        terms = matrices * (2 * scale)
        diagonals = _diagonals(terms)
        diagonals[:] = diagonals / 2 - 2 * rows + rows.sum(axis=-1, keepdims=True) / members
        return terms
