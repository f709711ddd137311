"""Whole analyses of tables whose true causes are known."""

import numpy as np
import pandas as pd
import pytest

import seatrial
from seatrial import InputError


def fails(runs):
    return runs["speed"] * runs["step"] > 400


def test_the_true_causes_are_named_with_their_directions(analysis):
    found = analysis.to_dict()
    assert analysis.drivers == ["step", "speed"]
    assert found["sensitivity"]["direction"] == {"step": "raises", "speed": "raises"}
    assert analysis.skill.auc > 0.98
    kinds = {name: (p["kind"], p.get("scale")) for name, p in found["parameters"].items()}
    assert kinds["step"] == ("real", "log")
    assert (kinds["levels"][0], kinds["scheme"][0]) == ("integer", "categorical")
    assert found["sensitivity"]["network"]["edges"][0]["parameters"] == ["speed", "step"]


def test_probabilities_hold_on_new_runs(analysis, courant):
    runs = courant(2000, seed=1)
    p = analysis.model.predict(runs)["p_fail"]
    assert p.mean() == pytest.approx(fails(runs).mean(), abs=0.02)
    assert ((p - fails(runs)) ** 2).mean() < 0.02


def test_safe_ranges_are_safe_and_near_the_largest(analysis, courant):
    box, runs = analysis.model.safe_ranges(0.01), courant(20_000, seed=2)
    inside = np.all([runs[name].between(r["low"], r["high"]) for name, r in box.ranges.items()], axis=0)
    assert fails(runs)[inside].mean() < 0.02
    assert inside.mean() == pytest.approx(box.share, abs=0.03)
    assert box.share > np.log(200 / 10) / np.log(500 / 10) - 0.03  # all steps under 200 are safe


def test_the_smallest_change_saves_a_risky_run(analysis, courant):
    runs = courant(100, seed=3)
    runs = runs[runs["speed"] * runs["step"] > 500]
    for (_, run), change in zip(runs.iterrows(), analysis.model.smallest_changes(runs), strict=True):
        mended = {**run, **change.new}
        assert set(change.new) <= {"speed", "step"}
        assert 280 < mended["speed"] * mended["step"] < 420


def test_next_designs_survive_or_hug_the_boundary(analysis):
    safe, edge = (analysis.model.next_runs(100, aim=aim) for aim in ("safe", "boundary"))
    assert fails(safe).sum() <= 2
    assert safe["step"].min() < 12 and safe["step"].max() > 250
    assert (edge["speed"] * edge["step"]).between(280, 560).mean() > 0.9


def test_failures_at_random_get_no_cause_however_often_rows_repeat(courant):
    runs = courant(120).assign(status=np.random.default_rng(1).random(120) < 0.2)
    found = seatrial.analyze_crashes(pd.concat([runs] * 4), "status")
    assert not found.has_skill
    assert (found.drivers, found.safe_ranges) == ([], None)
    assert "No link" in repr(found)


def test_predictions_come_from_models_that_missed_the_row(courant):
    runs = courant(150)
    odd = runs["step"].idxmin()
    runs.loc[odd, "status"] = "crashed"
    assert seatrial.analyze_crashes(runs, "status == crashed").predictions.loc[odd, "p_fail"] < 0.05


@pytest.mark.slow
def test_modes_are_analysed_together_and_apart(courant):
    runs = courant(250)
    runs.loc[(runs["scheme"] == "centred") & (runs["albedo"] > 0.6), "status"] = "frozen"
    found = seatrial.analyze_crashes(runs, ["status == crashed", "status == frozen"]).to_dict()
    assert found["failures"] == (runs["status"] != "ran").sum()
    assert set(found["modes"]["status == frozen"]["sensitivity"]["drivers"]) == {"scheme", "albedo"}
    assert found["modes"]["status == crashed"]["sensitivity"]["drivers"][0] == "step"


def test_a_study_file_gives_scales_and_groups(courant, tmp_path):
    space = tmp_path / "space.toml"
    space.write_text(
        "[parameters]\nspeed = {low = 0.5, high = 2.0, group = 'dynamics'}\n"
        "step = {low = 10.0, high = 502.0, group = 'dynamics'}\n"
        "albedo = {low = 0.0, high = 1.0, group = 'radiation'}\n"
    )
    found = seatrial.analyze_crashes(courant(200), "status == crashed", space=space, method="paper").to_dict()
    assert list(found["parameters"]) == ["speed", "step", "albedo"]
    assert found["sensitivity"]["groups"]["total"]["dynamics"] > 0.9


def test_counters_and_outputs_are_left_out(courant):
    runs = courant(200).sort_values("status")
    runs = runs.assign(n=range(200), heat=runs["albedo"].mask(fails(runs)), version=3)
    found = seatrial.analyze_crashes(runs, "status == crashed", method="paper").to_dict()
    assert set(found["left_out"]) == {"n", "heat", "version"}


def test_a_column_that_separates_perfectly_needs_a_decision(cli, courant, tmp_path):
    runs = courant(200)
    runs.assign(cfl=runs["speed"] * runs["step"]).to_csv(tmp_path / "runs.csv", index=False)
    command = ["crashes", tmp_path / "runs.csv", "--failed", "status == crashed", "--method", "paper"]
    refusal = cli(*command)
    assert refusal.status == 2
    assert "--ignore cfl" in refusal.err and "--parameter cfl" in refusal.err
    assert "cfl" in cli(*command, "--parameter", "cfl", "--json").json["sensitivity"]["drivers"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--failed", "step > 470"], "more runs"),
        (["--failed", "step > 1e9"], "nothing to learn"),
        (["--failed", "stat == crashed"], "Did you mean 'status'"),
        (["--failed", "status == dead"], "no row that holds"),
        (["--failed", "__import__('os').getcwd()"], "Use names, numbers"),
        (["--failed", "status == crashed", "--holdout", "speed > 9"], "no row"),
        (["--failed", "status == crashed", "--method", "magic"], "auto, paper"),
        ([], "--failed"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(cli, courant, tmp_path, options, words):
    courant(100).to_csv(tmp_path / "runs.csv", index=False)
    outcome = cli("crashes", tmp_path / "runs.csv", *options, "--out", tmp_path / "out")
    assert (outcome.status, outcome.out) == (2, "")
    assert words in outcome.err
    assert not (tmp_path / "out").exists()


def test_threads_change_nothing(courant, monkeypatch):
    runs, predictions = courant(100), []
    for threads in "13":
        monkeypatch.setenv("SEATRIAL_THREADS", threads)
        predictions.append(seatrial.fit_crashes(runs.drop(columns="status"), fails(runs)).predict(runs))
    pd.testing.assert_frame_equal(*predictions, check_exact=True)


@pytest.mark.usefixtures("blank_figures")
def test_a_saved_model_finds_columns_by_name_and_marks_guesses(cli, analysis, courant, tmp_path):
    analysis.save(tmp_path / "model")
    runs = courant(20, seed=4).drop(columns="status")
    runs.loc[0, "speed"], runs.loc[1, "scheme"] = 9.0, "spectral"
    runs[runs.columns[::-1]].rename(columns=str.upper).to_csv(tmp_path / "plan.csv", index=False)
    rows = cli("predict", tmp_path / "model", tmp_path / "plan.csv", "--json").json["predictions"]
    assert [row["p_fail"] for row in rows] == pytest.approx(list(analysis.model.predict(runs)["p_fail"]))
    assert [row["outside_range"] for row in rows[:3]] == [True, True, False]
    with pytest.raises(InputError, match="no column for step"):
        analysis.model.predict(runs.drop(columns="step"))


def test_every_figure_has_labelled_axes(analysis):
    assert {"projections", "pairs", "roc", "confusion", "decisions", "terms", "network", "calibration",
            "effects", "interactions", "risk_map", "safe_ranges"} == set(analysis.figure_names)  # fmt: skip
    for name in set(analysis.figure_names) - {"network", "confusion", "safe_ranges"}:
        assert any(axes.get_xlabel() for axes in analysis.figure(name).axes), name


@pytest.mark.slow
def test_100_parameters_make_a_small_page():
    runs = pd.DataFrame(np.random.default_rng(0).random((600, 100))).add_prefix("parameter_")
    found = seatrial.analyze_crashes(runs, runs["parameter_7"] + runs["parameter_70"] > 1.4)
    assert set(found.drivers) == {"parameter_7", "parameter_70"}
    assert len(found.to_html()) < 2e6


def test_other_words_that_count_as_success_are_listed(courant):
    runs = courant(120)
    runs.loc[:4, "status"] = "CRASHED (CFL)"
    notes = seatrial.analyze_crashes(runs, "status == crashed", method="paper").to_dict()["notes"]
    assert any("crashed (cfl) (5)" in note for note in notes)
