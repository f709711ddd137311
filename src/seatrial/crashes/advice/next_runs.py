"""The next design: runs that will probably survive, or runs that teach most about the boundary.

Every run in it is possible, and new.
"""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd

from seatrial.crashes.advice.screen import breaks_a_limit
from seatrial.crashes.arrays import Floats
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.data.folds import setting_ids
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.errors import InputError, require_choice
from seatrial.space.designs import sobol

Aim = Literal["safe", "boundary"]
MAX_NEXT_RUNS = 5_000
_MOST_CANDIDATES = 2**17  # if so many hold too few safe runs, the safe region is too small to trust
_FEWEST_CANDIDATES, _CANDIDATES_PER_RUN = 4096, 8  # for a boundary, which only a small share lies near
_LEAST_RELEVANCE = 0.05  # distance counts a little along every parameter: the model may have missed one


def require_design(runs: int, aim: Aim) -> None:
    require_choice("--aim", aim, Aim)
    if not 1 <= runs <= MAX_NEXT_RUNS:
        raise InputError(f"--next is {runs}", f"Ask for 1 to {MAX_NEXT_RUNS:,} runs.")


def next_design(
    fitted: FittedModel, possible: PossibleRuns, runs: int, aim: Aim, rng: np.random.Generator
) -> pd.DataFrame:
    """The runs' values and their ``p_fail``; fewer than asked for if no more are left to make.

    Without skill, the design simply fills the space.
    """
    if not fitted.has_skill:
        unit = _fresh_sample(fitted, possible, runs, rng)
    elif aim == "safe":
        unit = _screened_design(fitted, possible, runs, rng)
    else:
        candidates = _fresh_sample(fitted, possible, max(_FEWEST_CANDIDATES, _CANDIDATES_PER_RUN * runs), rng)
        unit = _boundary_design(fitted, candidates, runs)
    columns = possible.columns(unit)
    table = pd.DataFrame({**columns, **fitted.constants, **possible.space.rules.derive(columns)})
    return table.infer_objects().assign(p_fail=fitted.predictor.risk(unit))


def _new(fitted: FittedModel, unit: Floats) -> Floats:
    """Without the points that repeat a row of the table, or an earlier point."""
    made = [fitted.history.unit, fitted.history.untrained] if fitted.history else []
    first = np.unique(setting_ids(np.concatenate([*made, unit])), return_index=True)[1] - sum(map(len, made))
    return unit[np.sort(first[first >= 0])]


def _fresh_sample(
    fitted: FittedModel, possible: PossibleRuns, count: int, rng: np.random.Generator
) -> Floats:
    unit = _new(fitted, possible.sample(count, rng))
    if len(unit) < count:
        unit = _new(fitted, np.concatenate([unit, possible.sample(_MOST_CANDIDATES, rng)]))
    return unit[:count]


def _screened_design(
    fitted: FittedModel, possible: PossibleRuns, runs: int, rng: np.random.Generator
) -> Floats:
    """The first points of a Sobol sequence that pass the screen, which fill the safe region evenly."""
    seed, count = int(rng.integers(2**63)), 2 * runs
    while True:
        candidates = possible.among(sobol(count, len(possible.space), rng=seed))
        if count >= _MOST_CANDIDATES and len(candidates) < _CANDIDATES_PER_RUN * runs:
            candidates = np.concatenate([candidates, possible.sample(_CANDIDATES_PER_RUN * runs, rng)])
        fresh = _new(fitted, candidates)
        passed = fresh[(fitted.predictor.risk(fresh) < fitted.threshold) & ~breaks_a_limit(fitted, fresh)]
        is_used_up = 2 * len(fresh) < len(candidates)
        if len(passed) >= runs or (count >= _MOST_CANDIDATES and is_used_up):
            return passed[:runs]
        if count >= _MOST_CANDIDATES:
            raise InputError(
                f"only {len(passed)} of {len(fresh):,} possible trial runs have a risk under "
                f"{fitted.threshold:.3g} and keep the limits",
                "Accept more risk with a lower --cost-ratio, or use --aim boundary.",
            )
        count = min(8 * count, _MOST_CANDIDATES)


def _boundary_design(fitted: FittedModel, unit: Floats, runs: int) -> Floats:
    """Each run in turn is the one whose outcome is most in doubt and that lies farthest from those chosen."""
    p, totals = fitted.predictor.risk(unit), fitted.totals
    doubt = p * (1 - p)
    places = unit * np.sqrt(totals / max(totals.max(), 1e-12) + _LEAST_RELEVANCE)
    norms, nearest = np.vecdot(places, places), np.full(len(unit), float(unit.shape[1]))
    chosen = []
    for _ in range(min(runs, len(unit))):
        chosen.append(int(np.argmax(doubt * (nearest + 1e-9))))
        nearest = np.clip(norms + norms[chosen[-1]] - 2 * places @ places[chosen[-1]], 0, nearest)
        doubt[chosen[-1]] = -1
    return unit[chosen]
