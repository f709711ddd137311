"""The next design: runs that will probably survive, or runs that teach most about the boundary."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Floats
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.data.features import snapped
from seatrial.errors import InputError, require_choice
from seatrial.space.designs import latin_hypercube, sobol

Aim = Literal["safe", "boundary"]
MAX_NEXT_RUNS = 5_000
_MOST_CANDIDATES = 2**17  # if so many hold too few safe runs, the safe region is too small to trust
_FEWEST_CANDIDATES, _CANDIDATES_PER_RUN = 4096, 8  # for a boundary, which only a small share lies near
_LEAST_RELEVANCE = 0.05  # distance counts a little along every parameter: the model may have missed one


def require_design(runs: int, aim: Aim) -> None:
    require_choice("--aim", aim, Aim)
    if not 1 <= runs <= MAX_NEXT_RUNS:
        raise InputError(f"--next is {runs}", f"Ask for 1 to {MAX_NEXT_RUNS:,} runs.")


def next_design(fitted: FittedModel, runs: int, aim: Aim, rng: np.random.Generator) -> pd.DataFrame:
    """The runs' values and their ``p_fail``. Without skill, the design simply fills the space."""
    predictor = fitted.predictor
    if not fitted.has_skill:
        unit = latin_hypercube(runs, len(predictor.space), rng=rng)
    elif aim == "safe":
        unit = screened_design(predictor, runs, fitted.threshold, rng)
    else:
        unit = boundary_design(predictor, runs, fitted.totals, rng)
    return predictor.space.from_unit(unit).assign(**fitted.constants).assign(p_fail=predictor.risk(unit))


def screened_design(predictor: Predictor, runs: int, threshold: float, rng: np.random.Generator) -> Floats:
    """The first points of a Sobol sequence that pass the screen, which fill the safe region evenly."""
    seed, count = int(rng.integers(2**63)), 2 * runs
    while True:
        candidates = sobol(count, len(predictor.space), rng=seed)
        passed = candidates[predictor.risk(candidates) < threshold]
        if len(passed) >= runs:
            return passed[:runs]
        if count >= _MOST_CANDIDATES:
            raise InputError(
                f"only {len(passed)} of {count:,} trial runs have a risk under {threshold:.3g}",
                "Accept more risk with a lower --cost-ratio, or use --aim boundary.",
            )
        count = min(8 * count, _MOST_CANDIDATES)


def boundary_design(predictor: Predictor, runs: int, totals: Floats, rng: np.random.Generator) -> Floats:
    """Each run in turn is the one whose outcome is most in doubt and that lies farthest from those chosen."""
    candidates = max(_FEWEST_CANDIDATES, _CANDIDATES_PER_RUN * runs)
    unit = snapped(predictor.space, latin_hypercube(candidates, len(predictor.space), rng=rng))
    p = predictor.risk(unit)
    doubt = p * (1 - p)
    places = unit * np.sqrt(totals / max(totals.max(), 1e-12) + _LEAST_RELEVANCE)
    norms, nearest = np.vecdot(places, places), np.full(len(unit), float(unit.shape[1]))
    chosen = []
    for _ in range(runs):
        chosen.append(int(np.argmax(doubt * (nearest + 1e-9))))
        nearest = np.clip(norms + norms[chosen[-1]] - 2 * places @ places[chosen[-1]], 0, nearest)
        doubt[chosen[-1]] = -1
    return unit[chosen]
