"""The language of constraints, conditions and limits."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial import InputError
from seatrial.space.expressions import Expression, avoiding, literal, quoted_name

COLUMNS = {
    "a": np.array([1.0, 2.0, 4.0, np.nan]),
    "lambda": np.array([3, 2, 1, 0]),
    "wind speed": np.array([4.0, 9.0, 16.0, 25.0]),
    "scheme": np.array(["PPM", "upwind", 2, None], dtype=object),
    "on": np.array([True, False, True, False], dtype=object),
    "dx": 2,
}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a * `wind speed`**0.5 / dx > 1.3 and lambda < 2", [2]),
        ("a < lambda", [0]),
        ("not (a < lambda)", [1, 2]),
        ("a > 3 OR lambda = 0", [2, 3]),
        ("not (a > 0 and lambda > 0)", [3]),
        ("1 < a <= 2", [1]),
        ("abs(lambda - 2) == 1", [0, 2]),
        ("log(a - 2) > -1d3", [2]),
        ("scheme == 'PPM' or scheme == 2.0", [0, 2]),
        ('scheme != "upwind"', [0, 2]),
        ("scheme contains 'pp'", [0]),
        ("scheme is missing and a is missing", [3]),
        ("on and a is not missing", [0, 2]),
        ("on == false", [1, 3]),
    ],
)
def test_a_condition_holds_only_where_it_is_known_to(text, rows):
    for columns in (COLUMNS, pd.DataFrame(COLUMNS), pd.DataFrame(COLUMNS).convert_dtypes()):
        assert np.flatnonzero(Expression(text).holds(columns)).tolist() == rows


def test_arithmetic_is_that_of_python():
    found = Expression("-a**2 / 3 - 2^-a * max(a, 2, dx) + log(a) * sqrt(a)").values(COLUMNS)
    expected = [-(a**2) / 3 - 2**-a * max(a, 2) + math.log(a) * math.sqrt(a) for a in (1, 2, 4)]
    np.testing.assert_allclose(found, [*expected, np.nan])


@given(st.text(min_size=1), st.text())
def test_any_name_and_any_text_can_be_quoted(name, text):
    expression = Expression(f"{quoted_name(name)} contains {literal(text)}")
    assert expression.names == [name]
    assert expression.holds({name: np.array([text], dtype=object)}).all()


def test_avoiding_a_limit_keeps_just_the_other_runs():
    limit, runs = "a > 0.5 and b < a", dict(zip("ab", np.random.default_rng(0).random((2, 50)), strict=True))
    assert (Expression(avoiding(limit)).holds(runs) != Expression(limit).holds(runs)).all()


@pytest.mark.parametrize(
    "text",
    [
        *("", "a >", "a b", "(a, a) > 1", "a(1) > 0", "min(a) > 0", "abs(*a) > 0", "a.real > 0", "a[0] > 1"),
        *("open('x') > 0", "a + 1", "lambda", "scheme > 1", "b > 1", "a > 1 & a < 3", "'x' 'y' == a"),
        pytest.param("-" * 5000 + "a > 0", id="long"),
        pytest.param("(" * 198 + "a" + ")" * 198, id="deep"),
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        Expression(text).holds(COLUMNS)
