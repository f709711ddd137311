"""Kernel matrices between two sets of points."""

from __future__ import annotations

import numpy as np

from seatrial.crashes.arrays import Floats


def gaussian_exponent(left: Floats, right: Floats) -> Floats:
    """-|a - b|² / 2. The norms ride along in the one matrix product."""
    wide_left = np.column_stack([left, -0.5 * np.vecdot(left, left), np.ones(len(left))])
    wide_right = np.column_stack([right, np.ones(len(right)), -0.5 * np.vecdot(right, right)])
    return wide_left @ wide_right.T


def gaussian_kernel(left: Floats, right: Floats) -> Floats:
    exponent = gaussian_exponent(left, right)
    return np.exp(exponent, out=exponent)
