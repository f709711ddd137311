import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

from seatrial import InputError
from seatrial.space.designs import extend_latin_hypercube, latin_hypercube, sobol
from seatrial.space.parameters import Parameter, Space, default_scale


def is_latin(points):
    return (np.arange(len(points)) == np.sort((points * len(points)).astype(int), axis=0).T).all()


@given(st.integers(1, 200), st.integers(1, 20), st.integers(0, 10**6))
def test_latin_hypercube_has_one_run_in_each_interval(runs, dimensions, seed):
    points = latin_hypercube(runs, dimensions, rng=seed)
    assert points.shape == (runs, dimensions)
    assert is_latin(points)


def test_latin_hypercube_fills_space_as_scipys_does():
    ours = [qmc.discrepancy(latin_hypercube(100, 5, rng=seed)) for seed in range(40)]
    theirs = [qmc.discrepancy(qmc.LatinHypercube(5, rng=seed).random(100)) for seed in range(40, 80)]
    assert np.mean(ours) == pytest.approx(np.mean(theirs), rel=0.15)


@given(st.integers(1, 50), st.integers(1, 3), st.integers(0, 10**6))
def test_extension_by_a_multiple_is_latin_again(runs, times, seed):
    first = latin_hypercube(runs, 4, rng=seed)
    assert is_latin(np.vstack([first, extend_latin_hypercube(first, runs * times, rng=seed + 1)]))


def test_a_longer_sobol_design_extends_a_shorter():
    assert np.array_equal(sobol(100, 3, rng=4)[:37], sobol(37, 3, rng=4))
    assert is_latin(sobol(64, 3, rng=4))


@pytest.mark.parametrize(
    ("low", "high", "scale"),
    [
        (100, 5000, "log"),
        (1, 5, "log"),
        (0.07, 0.35, "log"),
        (1, 4.9, "linear"),
        (0, 9, "linear"),
        (-9, -1, "linear"),
    ],
)
def test_default_scale(low, high, scale):
    assert default_scale(low, high) == scale


def test_values_and_unit_positions_correspond():
    space = Space((Parameter("a", low=1, high=100, scale="log"), Parameter("b", low=-2, high=2)))
    table = space.from_unit([[0, 0.25], [0.5, 0.5], [1, 1]])
    np.testing.assert_allclose(table, [[1, -1], [10, 0], [100, 2]])
    np.testing.assert_allclose(space.to_unit(table[["b", "a"]]), [[0, 0.25], [0.5, 0.5], [1, 1]])
    assert table["a"].max() <= 100


def test_every_integer_and_choice_gets_an_equal_share():
    unit = latin_hypercube(120, 1)[:, 0]
    integers = Parameter("n", "integer", 2, 5).from_unit(unit)
    assert np.unique(integers, return_counts=True)[1].tolist() == [30] * 4
    choices = Parameter("c", "categorical", choices=("x", 2, True)).from_unit(unit).tolist()
    assert [sum(c is choice for c in choices) for choice in ("x", 2, True)] == [40] * 3


def test_choices_are_found_as_a_table_spells_them():
    parameter = Parameter("c", "categorical", choices=("x", 2, True, 1))
    unit = parameter.to_unit(["x", "2", 2.0, "True", 1, "other"])
    np.testing.assert_array_equal(unit * 8, [1, 3, 3, 5, 7, np.nan])


def test_impossible_parameters_are_refused():
    with pytest.raises(InputError, match="log scale"):
        Parameter("a", low=0, high=1, scale="log")
    with pytest.raises(InputError, match="repeats"):
        Parameter("a", "categorical", choices=(1, 1.0))
