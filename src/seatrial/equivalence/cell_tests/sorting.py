"""Each column of a tile in order, by networks of comparisons, which suit vector instructions."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.runtime.jit import tile_kernel

SORT_WIDTH = 64

Network = NDArray[np.uint16]  # a row a comparison: the lower and the higher row


def _sorting(size: int) -> list[tuple[int, int]]:
    """Batcher's merge exchange (Knuth, vol. 3, algorithm 5.2.2M)."""
    p = top = 1 << (size - 1).bit_length() >> 1
    pairs = []
    while p:
        q, r, distance = top, 0, p
        while distance:
            pairs += [(low, low + distance) for low in range(size - distance) if low & p == r]
            distance, q, r = q - p, q >> 1, p
        p >>= 1
    return pairs


def _merging(first: int, second: int) -> list[tuple[int, int]]:
    """Batcher's odd-even merge. Padding below the first list and above the second would never move."""
    half = distance = 1 << (max(first, second) - 1).bit_length()
    pairs = []
    while distance:
        for low in range(first + second - distance):
            if (low + half - first) // distance % 2 == (distance < half):
                pairs.append((low, low + distance))
        distance >>= 1
    return pairs


@cache
def networks(control: int, test: int) -> tuple[Network, Network]:
    """To sort each side, and then to merge them."""
    sorting = _sorting(control) + [(control + low, control + high) for low, high in _sorting(test)]
    return np.array(sorting, np.uint16).reshape(-1, 2), np.array(_merging(control, test), np.uint16)


@tile_kernel
def _order(low: NDArray[Any], high: NDArray[Any]) -> None:
    for c in range(SORT_WIDTH):
        low[c], high[c] = min(low[c], high[c]), max(high[c], low[c])


@tile_kernel
def _order_labelled(
    low: NDArray[Any], high: NDArray[Any], low_label: NDArray[Any], high_label: NDArray[Any]
) -> None:
    for c in range(SORT_WIDTH):
        change = (low_label[c] ^ high_label[c]) & -np.int32(high[c] < low[c])
        low[c], high[c] = min(low[c], high[c]), max(high[c], low[c])
        low_label[c], high_label[c] = low_label[c] ^ change, high_label[c] ^ change


@tile_kernel
def sort_columns(
    keys: NDArray[Any], control: int, steps: tuple[Network, Network], labels: NDArray[Any]
) -> None:
    """Missing keys go below all others. ``labels`` become -1 where a key is a test member's, and else 0."""
    sorting, merging = steps
    for k in range(len(keys)):
        for c in range(SORT_WIDTH):
            keys[k, c], labels[k, c] = max(np.float32(-np.inf), keys[k, c]), -np.int32(k >= control)
    for pair in range(len(sorting)):
        _order(keys[sorting[pair, 0]], keys[sorting[pair, 1]])
    for pair in range(len(merging)):
        low, high = merging[pair, 0], merging[pair, 1]
        _order_labelled(keys[low], keys[high], labels[low], labels[high])
