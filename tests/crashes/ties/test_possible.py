"""Ties that were planted in a table hold in every new point. None is found in a free design."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from seatrial import Space
from seatrial.crashes.data.columns.scales import infer_parameter
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.space.designs import latin_hypercube, sobol
from seatrial.tables.parameters import unit_positions


def possible_like(table):
    space = Space(tuple(infer_parameter(table[name]) for name in table))
    return PossibleRuns.like(space, unit_positions(space, table))


def new_runs(table, count=300):
    possible = possible_like(table)
    runs = pd.DataFrame(possible.columns(possible.sample(count, np.random.default_rng(1))))
    assert len(runs) == count
    return runs


def free(runs=150, seed=0):
    a, b, c, d = np.random.default_rng(seed).random((4, runs))
    return pd.DataFrame({"a": 1 + a, "b": 10 ** (2 * b - 5), "c": 2 * c - 1, "d": 3 + d})


DERIVED = {
    "a copy": lambda t: t["b"],
    "other units": lambda t: 273.15 + 1.8 * t["c"],
    "a power": lambda t: 3 / t["b"] ** 2,
    "a power law": lambda t: 0.3 * t["a"] * t["b"] ** 0.5 / t["d"],
    "a sum": lambda t: 10 - t["a"] - t["c"] - t["d"],
    "a product with a sign": lambda t: t["a"] * t["c"],
    "a product and a sum": lambda t: t["c"] / t["a"] + 2 * t["d"],
    "a fraction": lambda t: t["a"] * t["c"] / (0.5 + t["d"]),
    "nearly a line": lambda t: t["d"] ** 1.01,
    "a length": lambda t: np.hypot(t["a"], 2 * t["c"]),
    "the lesser": lambda t: np.minimum(t["a"] + 2, t["d"]),
    "a curve": lambda t: np.exp(3 * t["c"]),
    "a wave": lambda t: np.sin(3 * t["c"]),
}


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("kind", DERIVED)
def test_a_derived_column_stays_derived(kind, first):
    table = free()
    table.insert(0 if first else 4, "x", DERIVED[kind](table))
    runs = new_runs(table)
    assert runs["x"].to_numpy() == pytest.approx(DERIVED[kind](runs).to_numpy(), rel=1e-7, abs=1e-9)
    assert ((runs >= table.min() - 1e-9) & (runs <= table.max() * (1 + 1e-9))).all(axis=None)


def test_a_copy_is_exact_and_a_chain_is_followed():
    runs = new_runs(free().assign(x=lambda t: t["a"] * t["d"], y=lambda t: t["x"], z=lambda t: t["b"]))
    assert runs["y"].equals(runs["x"]) and runs["z"].equals(runs["b"])
    assert runs["x"].to_numpy() == pytest.approx((runs["a"] * runs["d"]).to_numpy())


def test_a_table_of_four_digits_shows_its_ties_too():
    table = free().assign(x=lambda t: t["a"] ** 2 / t["b"]).map(lambda value: float(f"{value:.4g}"))
    runs = new_runs(table)
    assert runs["x"].to_numpy() == pytest.approx((runs["a"] ** 2 / runs["b"]).to_numpy(), rel=2e-3)


def test_many_shares_of_a_whole_still_sum_to_one():
    runs = new_runs(pd.DataFrame(np.random.default_rng(0).dirichlet(np.ones(9), 200)).add_prefix("f"))
    assert runs.sum(axis=1).to_numpy() == pytest.approx(1) and (runs > 0).all(axis=None)


def test_an_order_is_kept():
    table = free(400).assign(e=lambda t: 1 + np.random.default_rng(3).random(400)).query("a < e")
    runs = new_runs(table)
    assert (runs["a"] <= runs["e"]).all()


def combinations_in(table, names):
    return set(table[names].itertuples(index=False))


def test_only_combinations_that_exist_are_used():
    rng = np.random.default_rng(2)
    physics = np.array([("kpp", 1), ("kpp", 2), ("tke", 2), ("gls", 2), ("gls", 3)], object)[
        rng.integers(5, size=150)
    ]
    grid = rng.integers(3, size=150)
    table = free().assign(
        mixing=physics[:, 0],
        closure=physics[:, 1].astype(int),
        dx=np.array([0.1, 0.25, 1.0])[grid],
        dt=np.array([180, 600, 3600])[grid],
        advection=rng.choice(["upwind", "ppm"], 150),
        ice=lambda t: np.where(t["c"] > 0.2, "on", "off"),
    )
    runs = new_runs(table)
    for names in (["mixing", "closure"], ["dx", "dt"], ["mixing", "advection"]):
        assert combinations_in(runs, names) == combinations_in(table, names)
    assert ((runs["c"] > 0.2) == (runs["ice"] == "on")).all()


def test_a_combination_of_three_that_never_occurs_stays_out():
    rows = [row for row in product("ab", "cd", "ef") if row != ("a", "c", "e")]
    table = free(210).assign(**dict(zip("xyz", np.array(rows * 30).T, strict=True)))
    assert combinations_in(new_runs(table), list("xyz")) == set(rows)


# In a very short Sobol sequence, a flag does follow another column.
@pytest.mark.parametrize(
    ("sampler", "runs"), [(latin_hypercube, 20), *product([latin_hypercube, sobol], [60, 500])]
)
def test_a_free_design_has_no_ties(sampler, runs):
    for seed in range(5):
        table = pd.DataFrame(sampler(runs, 12, rng=seed)).add_prefix("p")
        table[["p0", "p1", "p2"]] = (table[["p0", "p1", "p2"]] * [2, 3, 40]).astype(int)
        assert possible_like(table).describe() == []
