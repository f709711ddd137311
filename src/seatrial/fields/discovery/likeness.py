"""The last guard: files that were taken for members must look like runs of one model."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.reading.records import Batch
from seatrial.fields.variables.kinds import kinds_of, results_in
from seatrial.fields.variables.samples import sample

Samples = NDArray[np.float64]  # (member, cell)

_FIELDS, _MEMBERS = 3, 12  # looked at
_FEWEST_CELLS, _FEWEST_MEMBERS = 16, 3
# Runs of one model share a pattern. Only where they differ by this share of it is there any doubt.
_PATTERN_SHARE = 0.3
# A group of files stands apart past this squared distance, in variances within groups, and this t squared.
_APART, _CERTAIN = 4.0, 50.0


@dataclass(frozen=True)
class Limits:
    """How many times larger the differences between members may be than ..."""

    offset: float  # ... as a whole, than from cell to cell
    in_time: float  # ... each member's own change over the period
    pair: float  # ... those between a member and its namesake on the other side


# Weather can move all of a small domain together, so names that say "member" earn more room.
UNNAMED, NAMED = Limits(1.5, 10.0, 4.0), Limits(20.0, 50.0, math.inf)


def _samples(runs: Sequence[Batch], name: str, record: int = -1) -> Samples | None:
    if any(name not in run.records[record].container.variables for run in runs):
        return None
    records = [run.records[record] for run in runs]
    rows = [
        sample(r.container, name, {run.time_dim: r.position}).ravel()
        for r, run in zip(records, runs, strict=True)
    ]
    return np.where(np.isfinite(rows), rows, np.nan) if len({row.size for row in rows}) == 1 else None


def _fields(run: Batch) -> list[str]:
    """The smallest first, as they are the quickest to read."""
    container = run.records[-1].container
    variables = (container.variables[name] for name in results_in(kinds_of(container, None)))
    cells = {
        v.name: math.prod(size for dim, size in v.sizes.items() if dim != run.time_dim) for v in variables
    }
    return sorted(
        (name for name in cells if cells[name] >= _FEWEST_CELLS), key=lambda name: (cells[name], name)
    )


def varying_samples(runs: Sequence[Batch]) -> Iterator[tuple[str, Samples]]:
    found = 0
    for name in _fields(runs[0])[: 4 * _FIELDS]:
        values = _samples(runs, name)
        if values is not None and (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
            yield name, values
            if (found := found + 1) == _FIELDS:
                return


def _typical(values: Samples) -> float:
    """Of the members' root mean squares. A few wild members are the verdict's business."""
    return float(np.nanmedian(np.sqrt(np.nanmean(values**2, axis=1))))


def _centred(values: Samples) -> Samples:
    return values - np.nanmean(values, axis=1, keepdims=True)


def _sign(values: Samples, first: Samples | None, other: Samples | None, limits: Limits) -> str:
    anomalies = values - np.nanmedian(values, axis=0)
    between, local = _typical(anomalies), _typical(_centred(anomalies))
    offset = 1.48 * float(np.nanmedian(np.abs(np.nanmean(anomalies, axis=1))))  # a robust standard deviation
    if offset > limits.offset * local:
        return f"their means lie {offset:.2g} apart, which is more than they differ from cell to cell"
    if first is not None and 0 < limits.in_time * (change := _typical(values - first)) < between:
        return f"they differ by {between:.2g}, while each changes by only {change:.2g} in time"
    # Data that was copied from one side to the other, and shifted, says nothing.
    if (
        other is not None
        and between / 1000 < (apart := _typical(_centred(values - other))) < local / limits.pair
    ):
        return f"they differ by {between:.2g}, but by only {apart:.2g} from their namesakes on the other side"
    return ""


def unlike_runs(runs: Sequence[Batch], namesakes: Sequence[Batch], limits: Limits) -> str:
    """How these members differ far more than runs of one model could; empty if they don't."""
    if len(runs) < _FEWEST_MEMBERS:
        return ""
    step = -(-len(runs) // _MEMBERS)
    runs, namesakes, signs = runs[::step], namesakes[::step], []
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # land is NaN
        for name, values in varying_samples(runs):
            pattern = _typical(_centred(values))
            if _typical(values - np.nanmedian(values, axis=0)) < _PATTERN_SHARE * pattern:
                return ""
            first, other = _samples(runs, name, 0), _samples(namesakes, name) if namesakes else None
            other = other if other is not None and other.shape == values.shape else None
            sign = pattern > 0 and _sign(values, first, other, limits)
            signs.append(f"in {name}, {sign}" if sign else "")
    found = list(filter(None, signs))
    return found[0] if 2 * len(found) >= len(signs) > 0 else ""


def _apartness(values: Samples, groups: NDArray[np.intp]) -> float:
    """Of the group that stands apart most. Past 1 it is beyond doubt."""
    sizes = np.bincount(groups)
    means = np.array([np.nanmean(values[groups == group], axis=0) for group in range(sizes.size)])
    freedom = len(values) - sizes.size
    variance = np.nanmean((values - means[groups]) ** 2) * len(values) / freedom if freedom else np.nan
    others = np.array([np.nanmean(values[groups != group], axis=0) for group in range(sizes.size)])
    distances = np.nanmean((means - others) ** 2, axis=1) / variance
    chance = 1 / sizes + 1 / (len(values) - sizes)
    return float(np.fmax.reduce(distances / np.maximum(_APART, _CERTAIN * chance), initial=0.0))


def apartness(runs: Sequence[Batch], groupings: Sequence[NDArray[np.intp]]) -> list[float]:
    """For each way of grouping the members, how clearly some group differs from the rest; past 1, surely."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        samples = [values for _, values in varying_samples(runs)]
        return [max((_apartness(values, groups) for values in samples), default=0.0) for groups in groupings]
