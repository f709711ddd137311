"""Tables of per-member numbers, as `compare` reads them."""

import numpy as np
import pandas as pd
import pytest

import seatrial
from seatrial import InputError
from seatrial.fields.selection import Selection
from seatrial.inputs.ensembles import open_ensembles


def members(seed, count=10, **columns):
    return pd.DataFrame({"sst": np.random.default_rng(seed).normal(15, 1, count), **columns})


def opened(table, **choices):
    return open_ensembles([table], Selection(**choices))[0]


def series(runs=8, months=12, memory=1.0):
    """A row for each run and month. ``memory`` is how much a run's rows have in common."""
    rng = np.random.default_rng(0)
    run, month = np.divmod(np.arange(runs * months), months)
    sst = memory * rng.normal(size=runs)[run] + 0.3 * rng.normal(size=len(run))
    return pd.DataFrame({"run": run + 1, "month": month + 1, "sst": sst})


ORDERS = {
    "by run": lambda table: table,
    "by time": lambda table: table.sort_values(["month", "run"]),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "ragged": lambda table: table[table["month"] <= 12 - table["run"] % 4],
}
LABELS = {
    "run": lambda run: run,
    "voyage": lambda run: 10 * run,
    "tag": lambda run: "e" + run.astype(str),
    "kick": lambda run: run * 1e-14,
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("time", ["month", "k", None])
def test_several_rows_a_run_are_never_several_members(order, label, time):
    rows = ORDERS[order](series()).reset_index(drop=True)
    table = pd.DataFrame({"sst": rows["sst"], label: LABELS[label](rows["run"])})
    with pytest.raises(InputError, match="several rows"):
        opened(table.assign(**{time: rows["month"]} if time else {}))


@pytest.mark.parametrize(
    "table",
    [
        series().set_index(["run", "month"]),
        series().set_index(["run", "month"]).rename_axis([None, None]),
        series().set_index("run").rename_axis(None)[["sst"]],
        series().set_index("month").rename_axis(None)[["sst"]],
        series().assign(id=range(96), ice=0.5).melt(["id", "run", "month"]).rename(columns={"run": "x"}),
        series(5, 2, memory=0).rename(columns={"run": "x", "month": "y"}),
        series(3, 12).rename(columns={"run": "x"}).drop(columns="month"),
        series().rename(columns={"run": "node"}).drop(columns="month"),
        series(1, 30).drop(columns="run"),
        members(0).set_axis(pd.date_range("2000-01", periods=10, freq="MS", name="time")),
        members(0).set_axis(pd.period_range("2000-01", periods=10, freq="M")),
    ],
)
def test_series_in_other_shapes_are_refused_too(table):
    with pytest.raises(InputError, match="one row for each run"):
        opened(table)


def test_the_remedies_for_several_rows_work(cli, tmp_path):
    series().to_csv(tmp_path / "long.csv", index=False)
    for options in ([], ["--member-dim", "run"]):
        refusal = cli("compare", tmp_path / "long.csv", tmp_path / "long.csv", *options)
        assert refusal.status == 2
        assert "run 1 has 12" in refusal.err and "--member-dim" not in refusal.err
    assert len(opened(series().groupby("run").mean()).members) == 8
    batches = members(0, 12, lot=np.repeat(list("abcd"), 3))
    with pytest.raises(InputError, match="independent run"):
        opened(batches)
    assert len(opened(batches, member_dim="row").members) == 12
    assert opened(batches.assign(key=list("ABCDEFGHIJKL")), member_dim="key").members[0] == "A"


@pytest.mark.parametrize("count", [6, 10, 20, 60])
def test_honest_tables_are_hardly_ever_questioned(count):
    questioned = 0
    for seed in range(40):
        rng = np.random.default_rng([seed, count])
        table = members(seed, count, storms=rng.poisson(3, count), levels=60, case="control")
        table["energy"] = table["storms"] + rng.random(count)
        table["host"] = [f"n{row % (2 + seed % 4)}" for row in range(count)]
        table["where"] = rng.choice(["north", "south", "east"], count)
        try:
            assert list(opened(table).fields) == ["sst", "storms", "levels", "energy"]
        except InputError:
            questioned += 1
    assert questioned <= 1


def test_tables_that_were_joined_keep_their_members():
    assert len(opened(pd.concat([members(0), members(1)])).members) == 20


@pytest.mark.parametrize("name", ["%eval_id", "n", "ens", "Unnamed: 0"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_counter_is_no_field_wherever_it_stands(name, shuffled):
    def table(first):
        numbers = first + (np.random.default_rng(first).permutation(10) if shuffled else np.arange(10))
        return members(first, seed_no=0, interface="NO_ID", **{name: numbers}).assign(seed=numbers**3)

    result = seatrial.compare(table(1), table(11))
    assert result.passed
    assert result.to_dict()["not_compared"][name] == "it counts the rows"


def test_the_sides_agree_on_a_column_that_only_one_takes_for_a_counter():
    by_chance = members(0, 5, storms=[4, 2, 5, 3, 6]), members(1, 5, storms=[12, 15, 12, 19, 11])
    with_gaps = members(0, n=range(10)), members(1, n=[40, 11, 12, 19, 25, 13, 31, 18, 16, 29])
    for tables, fields in ((by_chance, ["sst", "storms"]), (with_gaps, ["sst"])):
        for one in open_ensembles(tables) + open_ensembles(tables[::-1]):
            assert list(one.fields) == fields
            assert {*one.fields, *one.left_out} == set(tables[0])
            assert not one.fields.keys() & one.left_out.keys()


def timed(name, seed):
    return members(seed, **{name: 100 * seed + np.random.default_rng(9).random(10)})


@pytest.mark.parametrize(
    "name", ["elapsed", "Wall time (s)", "cpuSeconds", "t_wall", "runtime_s", "time", "ocn_timer", "SYPD"]
)
def test_a_timing_is_named_and_not_compared_unless_asked_for(name):
    control, test = timed(name, 1), timed(name, 2)
    assert opened(control).left_out == {name: ("it times the runs", True)}
    assert seatrial.compare(control, test).passed
    asked = seatrial.compare(control, test, variables=[name])
    assert not asked.passed and name not in asked.to_dict()["not_compared"]


@pytest.mark.parametrize(
    "name",
    ["residence_time", "ens", "number", "index", "wall_stress", "sst_gpu", "error", "state", "T", "sim"],
)
def test_a_result_is_compared_whatever_it_is_called(name):
    assert not seatrial.compare(timed(name, 1), timed(name, 2)).passed


def test_job_numbers_and_clock_readings_are_known_by_their_values():
    rising = np.cumsum(np.random.default_rng(0).integers(1, 40, 10))
    ensemble = opened(members(0, slurm=4_481_200 + rising, at=1.7e9 + 0.37 * rising, path=[["a"]] * 10))
    assert list(ensemble.fields) == ["sst"]
    assert ensemble.left_out["slurm"].differs and ensemble.left_out["at"].differs


def test_the_inputs_in_the_table_of_a_study_are_no_results():
    def table(cores):
        given = pd.DataFrame({"run": range(1, 11), "cores": cores, "status": "succeeded", "reason": ""})
        return given.join(members(cores))

    result = seatrial.compare(table(1), table(2))
    assert result.passed and "input" in result.to_dict()["not_compared"]["cores"]


def test_every_column_is_compared_or_listed():
    regime = ["on"] * 7 + ["off", "on", "off"]
    table = members(0, member=range(10), regime=regime, compiler="gnu", gap=np.nan, icy=True, status="ok")
    ensemble = opened(table)
    assert list(ensemble.fields) == ["sst", "icy"]
    differs = {name: left_out.differs for name, left_out in ensemble.left_out.items()}
    assert differs == {"member": False, "regime": True, "compiler": False, "gap": False, "status": False}
    assert ensemble.attributes == {"compiler": "gnu"}


def test_a_result_that_one_side_lost_altogether_fails():
    assert not seatrial.compare(members(0, ice=members(2)["sst"]), members(1, ice=np.nan)).passed


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("status", "ok", "diverged"),
        ("Status", "RAN", "ERROR: CFL > 1"),
        ("state", "COMPLETED", "FAILED"),
        ("outcome", "converged", "not converged"),
        ("how", "done", "blew up"),
        ("exit_code", 0, 139),
        ("ExitCode", "0:0", "1:0"),
        ("converged", True, False),
        ("is_crashed", "no", "yes"),
        ("error", None, "negative thickness"),
    ],
)
def test_a_run_that_ended_badly_fails_the_comparison(name, good, bad):
    control = members(0, **{name: [good] * 10})
    assert seatrial.compare(control, members(1, **{name: [good] * 10})).passed
    test = members(1, **{name: [good] * 9 + [bad]})
    assert list(opened(test).crashed) == ["row 10"]
    assert not seatrial.compare(control, test).passed


@pytest.mark.parametrize("word", ["pending", "QUEUED", "out_of_time", "NODE_FAIL", "wobbly", None])
def test_a_run_that_is_not_known_to_have_ended_is_a_question(word):
    table = members(0, status=["ok"] * 8 + [word] * 2)
    with pytest.raises(InputError, match=r"\(2\)"):
        opened(table)
    ensemble = opened(table, allow_missing=True)
    assert (len(ensemble.members), ensemble.crashed) == (8, {})
    assert "left out the rows" in ensemble.notes[0]


def test_a_status_of_zeros_and_ones_is_a_question():
    with pytest.raises(InputError, match="not clear how"):
        opened(members(0, status=[0] * 8 + [1] * 2))


@pytest.mark.parametrize("index", [True, False])
def test_a_second_level_of_names_is_no_member(tmp_path, index):
    table = members(0, ice=members(1)["sst"])
    table.columns = pd.MultiIndex.from_product([table.columns, [0]])
    table.to_csv(tmp_path / "a.csv", index=index)
    for ensemble in open_ensembles([table, tmp_path / "a.csv"]):
        assert (len(ensemble.members), list(ensemble.fields)) == (10, ["sst", "ice"])
    assert "Line 2" in ensemble.notes[0]
