"""Which rows of a table count for `crashes`, and as what."""

import time

import numpy as np
import pandas as pd
import pytest

from seatrial import InputError
from seatrial.crashes.data.failures import EndingRules
from seatrial.crashes.data.roles import Roles
from seatrial.inputs.runs import open_source, prepare
from seatrial.tables import reader


def sweep(**others):
    """120 runs that fail where a + b > 3.3, after ten rows for each other status."""
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (120, 2)), columns=["a", "b"])
    table["status"] = np.where(table["a"] + table["b"] > 3.3, "crashed", "ok")
    extra = [table[:10].assign(status=word, a=lambda t: t["a"] + 0.001) for word in others]
    table = pd.concat([*extra, table], ignore_index=True)
    return table.assign(sst=table["b"].where(table["status"] == "ok"))


def prepared(table, failed, **roles):
    return prepare(open_source(table), failed, Roles(**roles))


def counts(found):
    return int(found.runs.counted.sum()), int(found.runs.failed[found.runs.counted].sum())


CRASHES = int((sweep()["status"] == "crashed").sum())


@pytest.mark.parametrize("failed", ["status != ok", "status == crashed", "sst is missing"])
@pytest.mark.parametrize("name", ["status", "State", "how"])
def test_unfinished_runs_are_neither_crashes_nor_successes(failed, name):
    table = sweep(pending=True, RUNNING=True).rename(columns={"status": name})
    found = prepared(table, failed.replace("status", name))
    assert counts(found) == (120, CRASHES)
    assert "pending (10)" in found.notes[0]
    assert found.runs.space.names == ["a", "b"]


@pytest.mark.parametrize("word", ["diverged", "error", "timeout"])
def test_another_kind_of_failure_is_no_success(word):
    table = sweep(**{word: True})
    found = prepared(table, "status == crashed")
    assert counts(found) == (120, CRASHES)
    assert f"--failed 'status == {word}'" in found.notes[0]
    for failed in (["status == crashed", f"status == {word}"], "status != ok"):
        assert counts(prepared(table, failed)) == (130, CRASHES + 10)


def test_a_word_that_the_user_calls_a_failure_is_one():
    assert counts(prepared(sweep(lost=True), ["status == crashed", "status == lost"])) == (130, CRASHES + 10)


def test_the_condition_says_what_numbers_mean_and_may_ask_the_other_way_round():
    table = sweep()
    assert counts(prepared(table, "status != crashed")) == (120, 120 - CRASHES)
    table["status"] = np.where(table["status"] == "ok", np.arange(120) % 2 * 2, -1)
    assert counts(prepared(table, "status < 0")) == (120, CRASHES)


def test_an_unknown_word_is_a_question_whose_answers_work():
    table = sweep(wobbly=True)
    for failed in ("status == crashed", table["status"] == "crashed"):
        with pytest.raises(InputError, match=r"wobbly \(10 runs\)") as question:
            prepared(table, failed)
    assert "--failed 'status == wobbly'" in question.value.remedy
    assert "--succeeded 'status == wobbly'" in question.value.remedy
    assert counts(prepared(table, ["status == crashed", "status == wobbly"])) == (130, CRASHES + 10)
    vouched = EndingRules(succeeded=["status == wobbly"])
    assert counts(prepare(open_source(table), "status == crashed", Roles(), None, vouched)) == (130, CRASHES)


def test_an_unknown_word_is_a_success_where_the_table_shows_it():
    assert counts(prepared(sweep().replace("ok", "gut"), "status == crashed")) == (120, CRASHES)
    table = sweep(wobbly=True).assign(sst=lambda t: t["b"].where(t["status"] != "crashed"))
    found = prepared(table, "status == crashed")
    assert counts(found) == (130, CRASHES)
    assert any("wobbly (10)" in note for note in found.notes)


def test_a_table_with_the_columns_of_a_study_keeps_its_own_words():
    table = sweep().assign(run=range(120), reason="")
    assert counts(prepared(table, "status == crashed")) == (120, CRASHES)


def test_timings_and_counters_are_no_parameters_but_settings_like_them_are():
    rng = np.random.default_rng(1)
    table = sweep().assign(
        wall_time=rng.random(120),
        n=rng.permutation(120) + 500,
        time_step=rng.random(120),
        run_time=rng.random(120),
        soil_id=rng.integers(15, size=120),
        lai_min_io=rng.random(120),
        t_wall=rng.random(120),
        rc=rng.integers(50, 90, 120),
        layering=rng.choice(["stable", "unstable"], 120),
    )
    found = prepared(table, "status == crashed")
    assert set(found.left_out) == {"sst", "wall_time", "n"}
    assert counts(found) == (120, CRASHES)
    assert "wall_time" in prepared(table, "status == crashed", parameters=["wall_time"]).runs.space.names


def test_choices_that_sound_like_a_status_stay_parameters():
    rng = np.random.default_rng(2)
    choices = {
        "filter": ["running mean", "none"],
        "coupling": ["complete", "partial"],
        "ice_status": ["on", "off"],
    }
    table = sweep().assign(**{name: rng.choice(words, 120) for name, words in choices.items()})
    found = prepared(table.drop(columns="status"), "sst is missing")
    assert (counts(found), found.runs.space.names) == ((120, CRASHES), ["a", "b", *choices])


def test_published_parameters_are_all_kept(data):
    found = prepared(data / "jules" / "jules.csv", "status == CRASHED")
    assert (len(found.runs.space), counts(found)) == (32, (499, 24))


def test_a_second_header_row_is_no_run(tmp_path):
    table = sweep().drop(columns="status")
    table.columns = pd.MultiIndex.from_product([table.columns, [0]])
    table.to_csv(tmp_path / "runs.csv")
    for source in (table, tmp_path / "runs.csv"):
        found = prepared(source, "sst is missing")
        assert counts(found) == (120, CRASHES)
        assert all(parameter.low >= 1 for parameter in found.runs.space)


def test_a_table_past_a_limit_is_refused_at_once(tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).random((300, 501))).add_prefix("p").round(5)
    wide.assign(bad=wide["p0"] + wide["p1"] > 1.4).to_csv(tmp_path / "wide.csv", index=False)
    (tmp_path / "long.csv").write_text("a,b,c,bad\n" + "0.25,0.5,0.75,1\n" * (2 * reader.MAX_ROWS))
    for name in ("wide.csv", "long.csv"):
        start = time.process_time()
        with pytest.raises(InputError, match="past the limit"):
            prepared(tmp_path / name, "bad")
        assert time.process_time() - start < 5
