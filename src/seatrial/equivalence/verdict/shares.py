"""The share of some variance, r², that each labelling explains.

A statistic is -log(1 - r²). For one normal cell that is a t test, and its tail is close to exponential.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.scores import score_scale
from seatrial.equivalence.verdict.labellings import Labellings

# Of the Gram matrix's mean eigenvalue. Directions with less variance than this are not magnified.
_RIDGE = 0.01
# A share of one, as where each side is constant, would make the statistic infinite.
_LARGEST_SHARE = 1 - 1e-6


def as_statistics(shares: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
    return -np.log1p(-np.clip(np.array(shares, np.float32), 0, _LARGEST_SHARE))


def whole_gram(lower: NDArray[Any]) -> NDArray[np.float64]:
    """From its lower half, and with a trace of one."""
    whole = (lower + lower.T) / max(lower.trace(), 1)
    whole.flat[:: len(whole) + 1] /= 2
    return whole


def unit_anomalies(means: NDArray[Any]) -> NDArray[np.float64]:
    """Along the last axis: about their mean, and of length one unless they are all alike."""
    anomalies = means - means[..., :1]
    anomalies = anomalies - anomalies.mean(axis=-1, keepdims=True)
    for order in (np.inf, 2):  # the first, so that no square overflows
        length = np.linalg.norm(anomalies, order, axis=-1, keepdims=True)
        anomalies /= np.where(length > 0, length, 1)
    return anomalies


class Shares:
    def __init__(self, labellings: Labellings) -> None:
        self.labellings = labellings
        self._full_sum = score_scale(labellings) * (labellings.control * labellings.test) ** 0.5

    def of_peaks(self, peaks: NDArray[Any]) -> NDArray[Any]:
        """In the cell or region where the share is largest: a local change."""
        return (peaks / self._full_sum) ** 2

    def of_total(self, gram: NDArray[Any]) -> NDArray[Any]:
        """Of all cells or regions together: a diffuse change."""
        return self._quadratic(whole_gram(gram))

    def of_best_pattern(self, gram: NDArray[Any], blur: float) -> NDArray[Any]:
        """In the combination of them where it is largest, such as one that variability leaves quiet."""
        return self.with_ridge(whole_gram(gram), _RIDGE / len(gram) + self.blur_ridge(blur))

    def blur_ridge(self, blur: float) -> float:
        """Taking round-off out of the test side marks the true labelling, in a direction that may be quiet.

        ``blur`` is the mark's mean square, in variances. Under this ridge it explains no more than chance.
        """
        return blur * self.labellings.control * self.labellings.test / self.labellings.members

    def with_ridge(self, whole: NDArray[Any], ridge: float) -> NDArray[Any]:
        """Hotelling's test."""
        identity = np.eye(len(whole))
        return self._quadratic(identity - ridge * np.linalg.inv(whole + ridge * identity))

    def of_mean(self, means: NDArray[Any]) -> NDArray[Any]:
        """In one number a member, or in each row of such."""
        return (unit_anomalies(means).astype(np.float32) @ self.labellings.contrasts.T) ** 2

    def _quadratic(self, matrix: NDArray[Any]) -> NDArray[Any]:
        contrasts = self.labellings.contrasts
        return np.vecdot(contrasts @ matrix.astype(np.float32), contrasts)
