"""An ensemble's own mean, filed like one of its members. It is no run, and would fail a sound model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from seatrial.fields.discovery.likeness import Samples, varying_samples
from seatrial.fields.reading.records import Batch

_FEWEST_OTHERS = 3
_MOST_BESIDE = 3  # other summaries that the mean leaves out, such as the spread, minimum and maximum
_CENTRAL = 3e-3  # of the members' usual distance from their mean; it allows for float32 and packing
_OFF_LINE = 0.05  # of that distance


def _central_member(values: Samples) -> int | None:
    anomalies = values - values.mean(axis=0)
    distances = np.linalg.norm(anomalies, axis=1)
    usual = np.median(distances)
    if not distances.min() < _CENTRAL * usual:
        return None
    # Of runs that lie evenly along one line, as in a sweep, the middle one is the mean too.
    direction = anomalies[distances.argmax()] / distances.max()
    off_line = np.linalg.norm(anomalies - np.outer(anomalies @ direction, direction), axis=1)
    return int(distances.argmin()) if np.median(off_line) > _OFF_LINE * usual else None


def _mean_among(values: Samples) -> int | None:
    values = values[:, np.isfinite(values).all(axis=0)]
    nearest_first = np.argsort(np.linalg.norm(values - np.median(values, axis=0), axis=1))
    for count in range(len(values), max(_FEWEST_OTHERS, len(values) - _MOST_BESIDE - 1), -1):
        if (central := _central_member(values[nearest_first[:count]])) is not None:
            return int(nearest_first[central])
    return None


def ensemble_mean(runs: Sequence[Batch]) -> int | None:
    """The one that is the mean of the others, in each field that is looked at."""
    found = set()
    with np.errstate(all="ignore"):  # a member may have blown up
        for _, values in varying_samples(runs) if len(runs) > _FEWEST_OTHERS else ():
            found.add(_mean_among(values))
            if None in found or len(found) > 1:
                return None
    return next(iter(found), None)
