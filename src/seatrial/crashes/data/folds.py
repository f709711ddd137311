"""Splits of the runs that keep repeated rows together and share the failures evenly."""

from __future__ import annotations

import numpy as np

from seatrial.crashes.arrays import Flags, Floats, Indices

FOLDS = 5  # each model keeps four fifths of the runs, and 8 failures still reach every fold


def setting_ids(x: Floats) -> Indices:
    """One number for each distinct row; rows that agree to single precision are the same setting."""
    rows = np.ascontiguousarray(x, np.float32) + np.float32(0)
    return np.unique(rows.view(f"V{rows.strides[0]}").ravel(), return_inverse=True)[1]


def assign_folds(failed: Flags, settings: Indices, folds: int, rng: np.random.Generator) -> Indices:
    """Each run's fold. Settings are dealt out in order of their failure rate."""
    _, setting = np.unique(settings, return_inverse=True)
    rate = np.bincount(setting, failed) / np.bincount(setting)
    order = np.lexsort((rng.random(len(rate)), rate))
    fold = np.empty(len(rate), np.intp)
    fold[order] = (np.arange(len(rate)) + rng.integers(folds)) % folds
    return fold[setting]
