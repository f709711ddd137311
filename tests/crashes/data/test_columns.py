"""What a column is, by its content: a label or a cause, a quantity or a code, linear or logarithmic."""

import numpy as np
import pandas as pd
import pytest

from seatrial import InputError, Parameter, Space
from seatrial.crashes.data.columns.scales import infer_parameter
from seatrial.crashes.data.features import FeatureMap
from seatrial.crashes.data.preparation import split_runs
from seatrial.crashes.data.roles import Roles

RUNS = 240


def table(seed=0, **columns):
    return pd.DataFrame(np.random.default_rng(seed).random((RUNS, 2)), columns=["a", "b"]).assign(**columns)


def split(runs, failed, **roles):
    return split_runs(runs, np.asarray(failed), Roles(**roles), None, is_study=False)


def noisy(flags, seed=1):
    return np.asarray(flags) ^ (np.random.default_rng(seed).random(len(flags)) < 0.05)


@pytest.mark.parametrize("odd", [[0], [-999], [-999] * 30, [1e20], [0, -999, 9.97e36], [0] * 60])
def test_odd_values_do_not_decide_a_log_scale(odd):
    values = 10 ** np.random.default_rng(0).uniform(-8, -2, 200)
    found = infer_parameter(pd.Series([*odd, *values], name="x"))
    assert (found.scale, found.low, found.high) == ("log", values.min(), values.max())


@pytest.mark.parametrize("odd", [[-999], [9999], [-999, 1e20], [1e-30], [50]])
def test_odd_values_do_not_decide_a_linear_scale(odd):
    values = np.random.default_rng(0).uniform(0.2, 1, 200)
    found = infer_parameter(pd.Series([*odd, *values], name="x"))
    assert found.scale == "linear"
    assert (found.low, found.high) == (min([*values, *(v for v in odd if 0 < v < 1)]), values.max())


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([0, 1e-6, 1e-5, 1e-4, 1e-3], (1e-6, 1e-3, "log")),
        ([-999, 1, 2, 3], (1, 3, "linear")),
        ([0, 1, 2, 4, 8], (0, 8, "linear")),
        ([1, 10, 1000], (1, 1000, "log")),
        ([0, 0.1, 1], (0, 1, "linear")),
        ([-1, 0, 1], (-1, 1, "linear")),
        (range(100), (0, 99, "linear")),
    ],
)
def test_the_levels_of_a_grid(levels, expected):
    found = infer_parameter(pd.Series(np.repeat(levels, 5), name="x"))
    assert (found.low, found.high, found.scale) == expected


@pytest.mark.parametrize("shape", ["uniform", "normal", "lognormal", "exponential"])
def test_ordinary_samples_keep_their_whole_range(shape):
    samples = getattr(np.random.default_rng(0), shape)(size=(100, 100))
    found = [infer_parameter(pd.Series(values, name="x")) for values in samples]
    assert sum((p.low, p.high) != (v.min(), v.max()) for p, v in zip(found, samples, strict=True)) <= 2


def test_an_odd_value_is_noted():
    runs = table()
    runs.loc[3, "a"] = -999
    assert "a is -999 in 1 run," in " ".join(split(runs, noisy(runs["b"] > 0.7)).notes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("wavenumber", np.arange(RUNS) % 8 + 1),
        ("wave_number", np.arange(RUNS) // 30 + 1),
        ("batch", np.arange(RUNS) % 6 * 16),
        ("nlev", np.random.default_rng(2).permutation(RUNS) + 20),
        ("nlev", np.arange(RUNS) + 20),
        ("n", np.random.default_rng(2).permutation(RUNS) + 20),
        ("case", np.arange(RUNS) % 15),
        ("solver_time", (np.random.default_rng(2).permutation(RUNS) + np.random.default_rng(3).random(RUNS))),
    ],
)
def test_a_cause_is_kept_whatever_it_looks_like(name, values):
    failed = noisy(values > np.quantile(values, 0.7))
    assert name in split(table(**{name: values}), failed).runs.space


def test_labels_are_left_out_even_where_the_failures_vary_with_them():
    runs = table(run=range(RUNS), wave=np.arange(RUNS) // 80, lauf=range(RUNS), seed=np.arange(RUNS) % 20)
    runs["a"] *= 1 - 0.3 * runs["wave"]  # each wave keeps further from the failures
    found = split(runs, noisy(runs["a"] > 0.5))
    assert found.runs.space.names == ["a", "b"]
    assert "failures vary with it" in found.left_out["wave"]


def test_numbers_whose_order_means_nothing_are_codes():
    rng = np.random.default_rng(4)
    runs = table(
        scheme=rng.integers(1, 4, RUNS), order=rng.integers(1, 5, RUNS), nlev=rng.choice([30, 60, 90], RUNS)
    )
    failed = noisy((runs["scheme"] == 2) & (runs["nlev"] == 60) | (runs["order"] == 4) & (runs["a"] > 0.7))
    space = split(runs, failed).runs.space
    assert [space[name].kind for name in ("scheme", "order", "nlev")] == ["categorical", "integer", "integer"]
    assert space["scheme"].choices == (1, 2, 3)


def test_categorical_makes_choices_of_any_column():
    runs = table(run=np.arange(RUNS) % 12, dx=np.tile([0.5, 0.25, 1.0], RUNS // 3))
    failed = noisy(runs["a"] > 0.7)
    space = split(runs, failed, categorical=["run", "DX"]).runs.space
    assert (space["run"].choices, space["dx"].choices) == (tuple(range(12)), (0.25, 0.5, 1.0))
    with pytest.raises(InputError, match="240 different choices"):
        split(runs, failed, categorical=["a"])
    with pytest.raises(InputError, match="dx is given to both"):
        split(runs, failed, categorical=["dx"], ignore=["dx"])


@pytest.mark.parametrize(("runs", "expected"), [(30, np.eye(3)), (6000, [[0], [0.5], [1]])])
def test_numbered_choices_are_flags_but_in_a_very_large_table(runs, expected):
    space = Space((Parameter("scheme", "categorical", choices=(1, 2, 7)),))
    unit = space.to_unit({"scheme": np.resize([1, 2, 7], runs)})
    assert FeatureMap.fit(space, unit).features(unit[:3]).tolist() == np.asarray(expected).tolist()
