"""Conditions as people type them."""

import numpy as np
import pandas as pd
import pytest

from seatrial import InputError
from seatrial.tables.conditions import select

RUNS = pd.DataFrame(
    {
        "max speed (m/s)": [10, -80, 60, np.nan],
        "ocn.dt": np.array([0.1, 0.2, 0.3, 0.4], np.float32),
        "missing": [0, 0, 1, 1],
        "max": [1, 2, 3, 4],
        "2100": [5.0, 2100, 0, np.nan],
        "status": ["ok", "not converged", "out of memory or disk", "crashed"],
        "crashed": ["no", "no", "Yes", "yes"],
        "log": [None, "CFL > 1 (north)", "it's gone", None],
    }
)


@pytest.mark.parametrize(
    ("condition", "met", "unknown"),
    [
        ("max speed (m/s) > 50", [2], [3]),
        ('"max speed (m/s)" > 50', [2], [3]),
        ("abs(MAX SPEED (m/s)) > 50 or status == crashed", [1, 2, 3], []),
        ("`max speed (m/s)` > 0 and max < 4", [0, 2], []),
        ("ocn.dt == 0.1 or ocn.dt>3,5e-1", [0, 3], []),
        ("max(max, 2) * ocn.dt > 2100", [], []),
        ("2100 is missing", [3], []),
        ("missing and 2100 is not missing", [2], []),
        ("2100 > 4", [0, 1], [3]),
        ("max > ocn.dt * 10 - 0.5 and max >= -1", [0, 1, 2, 3], []),
        ("status == not converged", [1], []),
        ("status = out of memory or disk or status == OK", [0, 2], []),
        ("not (status == ok or status == crashed)", [1, 2], []),
        ("crashed and not status == crashed", [2], []),
        ("crashed == true", [2, 3], []),
        ("log contains cfl", [1], []),
        ("log == it's gone", [2], [0, 3]),
        ("(log contains 1 (north)) or log contains 'gone'", [1, 2], []),
        ("log not contains CFL", [0, 2, 3], []),
    ],
)
def test_names_and_words_need_no_quotes(condition, met, unknown):
    rows = select(RUNS, condition, "--failed")
    assert (list(np.flatnonzero(rows.met)), list(np.flatnonzero(rows.unknown))) == (met, unknown)


def test_every_column_of_a_condition_is_known():
    assert select(RUNS, "MAX > ocn.dt or crashed", "--failed").columns == ["max", "ocn.dt", "crashed"]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("status == crahsed or max > 3", "no row"),
        ("statsu == ok", "Did you mean 'status'"),
        ("status > 3", "needs numbers"),
        ("status", "flag"),
        ("1 < 2", "no column"),
        ("max >", "cannot be read"),
    ],
)
def test_a_slip_is_named(condition, message):
    with pytest.raises(InputError, match=message):
        select(RUNS, condition, "--failed")
