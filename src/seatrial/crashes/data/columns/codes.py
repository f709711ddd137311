"""Whole numbers that stand for choices, as the failures show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from seatrial.crashes.arrays import Flags, Floats
from seatrial.space.parameters import Parameter

_LEVEL = 0.005
_MOST_CODES = 20
_FEWEST_RUNS_A_CODE = 8
_FEWEST_IN_A_FAMILY = 3


def find_codes(
    parameters: Mapping[str, Parameter], table: Mapping[str, pd.Series], outcomes: Sequence[Flags]
) -> list[str]:
    """The integer ``parameters`` whose failure rates do not follow their order.

    A quantity may well be riskiest in its middle, so one turn of the rates counts only where the values are
    0, 1, 2, ... or 1, 2, 3, ... Where all columns are numbered like that, one that is a code speaks for all.
    """
    columns = {name: table[name] for name, parameter in parameters.items() if parameter.kind == "integer"}
    levels = {name: np.unique(cells.dropna().to_numpy(np.float64)) for name, cells in columns.items()}
    few = [
        name
        for name, cells in columns.items()
        if len(levels[name]) <= min(_MOST_CODES, cells.count() / _FEWEST_RUNS_A_CODE)
    ]
    numbered = [name for name in few if levels[name][0] in (0, 1) and (np.diff(levels[name]) == 1).all()]
    codes = [
        name
        for name in few
        if any(_is_unordered(columns[name], failed, may_turn=name not in numbered) for failed in outcomes)
    ]
    is_family = (
        len(numbered) == sum(p.kind != "categorical" for p in parameters.values()) >= _FEWEST_IN_A_FAMILY
    )
    return numbered if codes and is_family else codes


def _is_unordered(cells: pd.Series, failed: Flags, *, may_turn: bool) -> bool:
    """A likelihood ratio test of the best rates that only rise or only fall, or turn once if they may."""
    known = cells.notna().to_numpy()
    level = np.unique(cells[known].to_numpy(np.float64), return_inverse=True)[1]
    runs, failures = np.bincount(level).astype(float), np.bincount(level, failed[known]).astype(float)
    if len(runs) < 3:
        return False
    rates = failures / runs
    ordered = max(
        _log_likelihood(
            np.append(_monotone(rates[:at], runs[:at], rises), _monotone(rates[at:], runs[at:], not rises)),
            failures,
            runs,
        )
        for at in (range(len(runs)) if may_turn else [0])
        for rises in (True, False)
    )
    return bool(chdtrc(len(runs) - 2, 2 * (_log_likelihood(rates, failures, runs) - ordered)) < _LEVEL)


def _monotone(rates: Floats, runs: Floats, rises: bool) -> Floats:
    from scipy.optimize import isotonic_regression  # slow to import, and most tables have no codes

    return isotonic_regression(rates, weights=runs, increasing=rises).x if len(rates) else rates


def _log_likelihood(rates: Floats, failures: Floats, runs: Floats) -> float:
    return float((xlogy(failures, rates) + xlogy(runs - failures, 1 - rates)).sum())
