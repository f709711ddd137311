"""Next runs and repairs can be made, are new, and survive."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import seatrial

PHYSICS = [("kpp", "implicit"), ("tke", "implicit"), ("tke", "split"), ("gls", "split")]


def tied_runs(count, seed):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame(np.array(PHYSICS)[rng.integers(4, size=count)], columns=["mixing", "solver"])
    runs = runs.assign(dt=rng.uniform(100, 900, count), nu_u=10 ** rng.uniform(2, 4, count), grid="t62")
    return runs.assign(nu_v=runs["nu_u"], dt_ice=runs["dt"] / 4)


def fails(runs):
    return runs["dt"] * runs["nu_u"] ** 0.3 > 5500


def assert_possible(runs):
    assert runs["nu_v"].equals(runs["nu_u"]) and (runs["grid"] == "t62").all()
    assert runs["dt_ice"].to_numpy() == pytest.approx(runs["dt"].to_numpy() / 4, rel=1e-12)
    assert set(zip(runs["mixing"], runs["solver"], strict=True)) <= set(PHYSICS)


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    runs, out = tied_runs(200, 0), tmp_path_factory.mktemp("tied")
    return seatrial.analyze_crashes(runs, fails(runs), out=out), out


@pytest.mark.parametrize("aim", ["safe", "boundary"])
@pytest.mark.slow
def test_next_runs_of_a_saved_model_keep_the_ties(tied, aim):
    runs = seatrial.load_model(tied[1]).next_runs(60, aim=aim)
    assert len(runs) == 60
    assert_possible(runs)
    assert fails(runs).sum() <= 1 if aim == "safe" else 10 < fails(runs).sum() < 50


def test_twins_are_named_together_with_one_share(tied):
    shares = tied[0].to_dataframe()
    assert set(tied[0].drivers) == {"dt", "dt_ice", "nu_u", "nu_v"}
    assert shares.loc["dt", "total"] == shares.loc["dt_ice", "total"] > 0.4
    assert set(shares.loc[tied[0].drivers, "direction"]) == {"raises"}


def test_repaired_runs_survive_and_a_study_takes_them(tied, tmp_path):
    planned = tied_runs(100, 1).query("110 < dt < 890 and 110 < nu_u < 9000")
    prediction = seatrial.predict(tied[1], planned, out=tmp_path / "planned")
    repaired = prediction.repaired
    assert len(repaired) == prediction.table["risky"].sum() >= fails(planned).sum() > 15
    assert not fails(repaired).any() and (repaired["p_fail"] < 0.02).all()
    assert_possible(repaired)
    assert repaired["mixing"].tolist() == planned["mixing"].iloc[repaired["from_row"] - 1].tolist()
    (tmp_path / "study.toml").write_text(
        "[parameters]\ndt = {low = 100.0, high = 900.0}\nnu_u = {low = 100.0, high = 1e4}\n"
        "[design]\ntable = 'planned/repaired_runs.csv'\n[model]\n"
        "command = ['true', '{{ dt }}', '{{ nu_u }}']\n"
    )
    assert seatrial.design(tmp_path / "study.toml").to_dataframe()["dt"].tolist() == repaired["dt"].tolist()


def test_a_change_in_a_narrow_range_is_printed_as_it_must_be_applied():
    rng = np.random.default_rng(2)
    runs = pd.DataFrame({"pressure": 101325 + 0.05 * rng.random(150), "k": rng.random(150)})
    model = seatrial.fit_crashes(runs, runs["pressure"] + 0.01 * runs["k"] > 101325.04, method="paper")
    prediction = seatrial.predict(model, runs, changes=5)
    for row, change in prediction.changes.items():
        words = dict(part.split(": ") for part in prediction.table["smallest_change"][row - 1].split("; "))
        old, new = map(float, words["pressure"].split(" -> "))
        assert new == change.new["pressure"] < old == pytest.approx(runs["pressure"][row - 1], abs=2e-3)


@pytest.mark.parametrize("aim", ["safe", "boundary"])
def test_no_run_is_proposed_twice_even_if_few_are_left(aim):
    grid = pd.DataFrame(product(range(6), range(6), "xyz"), columns=["i", "j", "scheme"])
    made = grid.sample(90, random_state=0).assign(bad=lambda t: (t["i"] + t["j"] > 6).astype(float))
    made.iloc[:3, -1] = np.nan  # still running
    found = seatrial.analyze_crashes(made, "bad == 1", method="paper", next_runs=30, aim=aim)
    proposed = list(found.next_runs[grid.columns].itertuples(index=False))
    left = set(grid.drop(made.index).itertuples(index=False))
    assert len(proposed) == len(set(proposed)) > 5 and set(proposed) <= left
    assert aim == "safe" or set(proposed) == left
    assert "left to make" in repr(found)


def test_a_studys_rules_hold_in_next_runs_and_repairs(tmp_path):
    (tmp_path / "space.toml").write_text(
        "constraints = ['a + b > 0.5']\n[parameters]\na = {low = 0.0, high = 1.0}\n"
        "b = {low = 0.0, high = 1.0}\n"
        "c = {expression = 'a - b'}\n"
    )
    runs = pd.DataFrame(np.random.default_rng(3).random((120, 2)), columns=["a", "b"])
    model = seatrial.fit_crashes(runs, runs["a"] > 0.4, space=tmp_path / "space.toml", method="paper")
    designs = [model.next_runs(40, aim=aim) for aim in ("safe", "boundary")]
    for design in (*designs, seatrial.predict(model, runs).repaired):
        assert len(design) >= 40 and (design["a"] + design["b"] > 0.5).all()
        assert design["c"].equals(design["a"] - design["b"])


@pytest.mark.slow
def test_gcams_next_runs_are_new_and_use_prices_that_exist(data):
    """The whole table is a complete factorial, which leaves no run to propose. So take a part."""
    whole = pd.read_csv(data / "gcam" / "runs.csv.gz")
    part, inputs = whole.sample(6000, random_state=0), list(whole.columns[:9])
    found = seatrial.analyze_crashes(part, "forcing_2100 is missing", next_runs=200)
    effects = found.findings.causes.effects
    assert found.drivers[0] == "AGLU"
    assert (effects["AGLU"].risky, effects["LT Price"].risky) == ([(2, 2)], [(1, 1)])
    for design in (found.next_runs, found.model.next_runs(200, aim="boundary")):
        assert len(design.merge(whole, on=inputs)) == 200 and design.merge(part, on=inputs).empty
