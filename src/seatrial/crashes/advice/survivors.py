"""What screening costs: the runs that it skips although they would have survived are no random sample."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from seatrial.crashes.arrays import Flags, Floats

_TAIL = 0.1
_FEWEST_VALUES = 10  # with fewer, an output has no tenths
_CHANCE = 0.05  # of naming any tail where screening is blind to the outputs


@dataclass(frozen=True)
class Removed:
    runs: int
    removed: int

    @classmethod
    def of(cls, screened_out: Flags) -> Removed:
        return cls(len(screened_out), int(screened_out.sum()))

    @property
    def share(self) -> float:
        return self.removed / self.runs


@dataclass(frozen=True)
class ScreenedOutput:
    """One output of the runs that succeeded."""

    survivors: Removed
    lowest_tenth: Removed
    highest_tenth: Removed
    mean: float
    mean_kept: float
    thinned: tuple[str, ...]  # "lowest" or "highest", if that tenth loses clearly more than its share


def screen_outputs(outputs: Mapping[str, Floats], screened_out: Flags) -> dict[str, ScreenedOutput]:
    """Both are for the survivors alone. The output whose tail suffers most comes first."""
    usable = {name: v for name, v in outputs.items() if len(np.unique(v[np.isfinite(v)])) >= _FEWEST_VALUES}
    found = {
        name: _screen(values, screened_out, _CHANCE / (2 * len(usable))) for name, values in usable.items()
    }
    worst = {name: max(one.lowest_tenth.share, one.highest_tenth.share) for name, one in found.items()}
    return {name: found[name] for name in sorted(found, key=lambda name: -worst[name])}


def _screen(values: Floats, screened_out: Flags, chance: float) -> ScreenedOutput:
    values, screened_out = values[np.isfinite(values)], screened_out[np.isfinite(values)]
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    whole, kept = Removed.of(screened_out), values[~screened_out]
    tails = {
        "lowest": Removed.of(screened_out[values <= low]),
        "highest": Removed.of(screened_out[values >= high]),
    }
    thinned = tuple(name for name, tail in tails.items() if _chance_of(tail, whole) < chance)
    mean_kept = float(kept.mean()) if len(kept) else np.nan
    return ScreenedOutput(whole, tails["lowest"], tails["highest"], float(values.mean()), mean_kept, thinned)


def _chance_of(tail: Removed, whole: Removed) -> float:
    """That a blind screen would take so many from the tail: Fisher's exact test, without ``scipy.stats``."""

    def log_ways(total: int, chosen: Floats | int) -> Floats:
        return -np.log(total + 1) - betaln(total - chosen + 1, chosen + 1)

    taken = np.arange(tail.removed, min(tail.runs, whole.removed) + 1.0)
    ways = log_ways(tail.runs, taken) + log_ways(whole.runs - tail.runs, whole.removed - taken)
    return float(np.exp(ways - log_ways(whole.runs, whole.removed)).sum())
