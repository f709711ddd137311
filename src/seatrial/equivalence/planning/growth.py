"""How far members drift from a reference run, and whether that distance has stopped growing."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
State = Literal["level", "paused", "growing", "shrinking", "round-off", "identical", "too short"]

FEWEST_RECORDS = 4  # on a plateau: a trend and its error take three
_LEAST_SHARE = 0.25  # of the records before it, so that a pause in long growth is no plateau
_TAIL_ONE_IN = 4  # the last quarter of a curve gives its final level
_NEAR = math.log(1.25)  # a curve has arrived once it is this close to that level
_SIGMAS = 2  # what lies within so many standard errors is noise
_LONG = 2  # times as long as the growth took; only then does "no clear trend" mean that there is none
_FLAT = math.log(1.1)  # a drift that is too small to matter, however clear
_MOST_DRIFT = math.log(2)  # seasons and slow modes move a plateau by up to this
_SLOW = 0.1  # of the earlier rate of growth
_ROUND_OFF = 1e-9  # of the field's own size: what float64 gathers without any chaos
_LAST_PLACES = 8  # of the stored type: what a damped model that computes in it gathers
# Of the variability in time. SPEEDY pauses at 0.02 to 0.12, and levels off at 0.8 to 0.95.
_SATURATED = 0.5
# Weather that is prescribed never spreads, so a lower share counts once it has held through the seasons.
_FORCED_SHARE, _FORCED_DAYS = 0.1, 730
_STEPS = 16  # into which a stretch is cut; faster change is mostly noise, which spreads long before the flow
_TREND_ORDERS = 4
_MOST_PAIRS = 16  # of records, for one lag
_FEWEST_VALUES = 12  # from which a share is estimated, where there are so many


@dataclass(frozen=True)
class Plateau:
    state: State
    onset: int | None = None  # the first record on it
    level: float | None = None
    doubling_time: float | None = None  # while the distance grew
    saturation: float | None = None  # where it is flat: the spread over the field's variability in time
    paused_from: int | None = None  # the first record of a flat stretch that is no plateau


@dataclass(frozen=True)
class _Trend:
    slope: float
    error: float  # the slope's standard error
    scatter: float

    @classmethod
    def of(cls, times: Array, logs: Array) -> _Trend:
        centred = times - times.mean()
        slope = float(centred @ logs / (centred @ centred))
        scatter = float(np.std(logs - slope * centred, ddof=2))
        return cls(slope, scatter / math.sqrt(centred @ centred), scatter)


def _growth_rate(times: Array, logs: Array) -> float:
    """The median, so that neither a jump away from round-off nor a quiet start sets it."""
    return float(np.median(np.diff(logs) / np.diff(times))) if len(times) > 1 else 0.0


def _onset(times: Array, logs: Array) -> int:
    tail = slice(-max(FEWEST_RECORDS, len(logs) // _TAIL_ONE_IN), None)
    near = min(max(_NEAR, _SIGMAS * _Trend.of(times[tail], logs[tail]).scatter), _MOST_DRIFT)
    return int(np.argmax(logs >= np.median(logs[tail]) - near))


def find_plateau(times: Array, distances: Array, magnitude: float, precision: float) -> Plateau:
    """Judge a curve of typical distances by its shape alone. ``magnitude`` is the reference run's L1 norm."""
    if not distances.any():
        return Plateau("identical")
    if len(times) < FEWEST_RECORDS:
        return Plateau("too short")
    if distances[-FEWEST_RECORDS:].max() <= max(_ROUND_OFF, _LAST_PLACES * precision) * magnitude:
        return Plateau("round-off")
    # Output in float32 hides the first part of the growth, and a seasonal field may vanish.
    seen = np.flatnonzero(distances > 0)
    if len(seen) < FEWEST_RECORDS:
        return Plateau("growing")
    times, logs = times[seen], np.log(distances[seen])
    onset = _onset(times, logs)
    rate = _growth_rate(times[: onset + 1], logs[: onset + 1])
    doubling_time = math.log(2) / rate if rate > 0 else None
    length = len(logs) - onset
    if length < max(FEWEST_RECORDS, _LEAST_SHARE * seen[onset]):
        return Plateau("growing", doubling_time=doubling_time)
    trend, duration = _Trend.of(times[onset:], logs[onset:]), times[-1] - times[onset]
    is_noise = length >= _LONG * onset and abs(trend.slope) <= _SIGMAS * trend.error
    is_slow = abs(trend.slope) * duration <= _MOST_DRIFT and trend.slope + trend.error <= _SLOW * rate
    if is_noise or is_slow or (abs(trend.slope) + trend.error) * duration <= _FLAT:
        return Plateau("level", int(seen[onset]), float(np.exp(np.median(logs[onset:]))), doubling_time)
    return Plateau("growing" if trend.slope > 0 else "shrinking", doubling_time=doubling_time)


def saturation(runs: Array) -> float:
    """The spread over the variability in time: 1 for independent runs, and near 0 while they move together.

    ``runs`` is (run, record, cell), with the reference first. The sum of two independent runs varies just as
    their difference does, apart from the cycles and trends that they share. Differences in time remove
    those: over a cycle's own length, and again and again over a short step. The best of them counts.
    """
    records, cells = runs.shape[1:]
    step = -(-records // _STEPS)
    fewest = min(_FEWEST_VALUES, (records - step) * cells)
    series = np.array([runs[1:] - runs[0], runs[1:] + runs[0]])
    shares = []
    for _ in range(_TREND_ORDERS):
        for lag in range(step, series.shape[2] - 1):
            pairs = series.shape[2] - lag
            skip = -(-pairs // _MOST_PAIRS)
            change = np.abs(series[:, :, lag::skip] - series[:, :, :pairs:skip])
            apart, together = np.nansum(change, axis=(1, 2, 3))
            if change[0, 0].size >= fewest and together > 0:
                shares.append(apart / together)
        series = series[:, :, step:] - series[:, :, :-step]
    return min(float(max(shares, default=1.0)), 1.0)


def confirmed(plateau: Plateau, runs: Array, days: Array | None) -> Plateau:
    """A flat curve may only be a pause: fast noise saturates long before the flow does."""
    if plateau.onset is None:
        return plateau
    share = saturation(runs[:, plateau.onset :])
    has_lasted = days is not None and days[-1] - days[plateau.onset] >= max(
        _FORCED_DAYS, _LONG * days[plateau.onset]
    )
    if share >= (_FORCED_SHARE if has_lasted else _SATURATED):
        return replace(plateau, saturation=share)
    return Plateau("paused", doubling_time=plateau.doubling_time, saturation=share, paused_from=plateau.onset)


@dataclass(frozen=True, eq=False)
class Curves:
    """One field of one ensemble."""

    units: str
    cells: int
    times: Array  # elapsed
    time_units: str
    dates: list[str]
    distances: Array  # (member, record): the sum over cells of absolute differences
    plateau: Plateau

    @property
    def median(self) -> Array:
        return np.median(self.distances, axis=0)


@dataclass(frozen=True, eq=False)
class EnsembleGrowth:
    name: str
    description: str
    notes: list[str]
    not_compared: dict[str, str]  # the reason for each variable that was left out
    may_differ: list[str]  # those of them that are not the same in all members
    reference: str
    members: list[str]  # without the reference
    variables: dict[str, Curves]

    @property
    def unsettled(self) -> list[str]:
        """Fields that hold the ensemble back. Beside chaotic ones, a prescribed field never will move."""
        states = {name: curves.plateau.state for name, curves in self.variables.items()}
        done = ("level", "identical", "round-off") if "level" in states.values() else ()
        return [name for name, state in states.items() if state not in done]

    @property
    def levels_off(self) -> bool:
        return not self.unsettled

    @property
    def plateau_time(self) -> float | None:
        return self._slowest()[0] if self.levels_off else None

    @property
    def plateau_date(self) -> str | None:
        return self._slowest()[1] if self.levels_off else None

    def _slowest(self) -> tuple[float, str]:
        onsets = ((curves, curves.plateau.onset) for curves in self.variables.values())
        return max((float(c.times[onset]), c.dates[onset]) for c, onset in onsets if onset is not None)
