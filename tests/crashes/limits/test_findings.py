import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import seatrial
from seatrial.crashes.limits import findings
from seatrial.crashes.limits.findings import LimitFindings, LimitRuns, Outcome


def test_every_figure_is_of_the_printed_expression(lab):
    runs, fresh = lab.runs(400), lab.runs(3000, seed=1)

    def outcomes(table):
        risk = expit(6 * np.log(table.eval("dt * wind / dx") / 50)).to_numpy()
        return np.random.default_rng(len(table)).random(len(table)) < risk, risk

    (failed, risk), (fresh_failed, fresh_risk) = outcomes(runs), outcomes(fresh)
    found = lab.limits(runs, failed, risk, holdout=LimitRuns(lab.columns(fresh), fresh_failed, fresh_risk))
    data = json.loads(json.dumps(found.plain_data()))
    (limit,), held_out = data["limits"], data["limits_together"]["holdout"]
    beyond, fresh_beyond = (table.eval(limit["expression"]).to_numpy() for table in (runs, fresh))
    assert (found.fails(fresh) == fresh_beyond).all()
    assert (fresh.eval(limit["constraint"]) == ~fresh_beyond).all()
    assert limit["training"] == {"runs": beyond.sum(), "failures": failed[beyond].sum()}
    assert limit["share"] == pytest.approx(1 - fresh_beyond.mean(), abs=0.03)
    kept = (~fresh_beyond).sum()
    assert (held_out["runs_kept"], held_out["failures_kept"]) == (kept, fresh_failed[~fresh_beyond].sum())
    assert held_out["committee_failures_kept"] == fresh_failed[np.argsort(fresh_risk)[:kept]].sum()
    left = fresh.eval(limit["expression"].split(" > ")[0])
    assert held_out["auc"] == pytest.approx(roc_auc_score(fresh_failed, left))


def test_no_fold_is_scored_by_a_search_that_saw_it(lab, monkeypatch):
    runs, folds = lab.runs(200), np.arange(200) // 40
    failed, searches = runs.eval("dt > 70").to_numpy(), []

    def watched(space, columns, *rest, learn=findings.planned_search):
        searches.append((np.isin(runs["a"], columns["a"]), learn(space, columns, *rest)))
        return searches[-1][1]

    monkeypatch.setattr(findings, "planned_search", watched)
    skill = lab.limits(runs, failed, failed, folds).together.cross_validated
    assert [set(folds[~seen]) for seen, _ in searches] == [set(), {0}, {1}, {2}, {3}, {4}]
    kept = [~runs[~seen].eval(search()[0].text()) for seen, search in searches[1:]]
    assert skill.runs_kept == np.sum(kept)


@pytest.mark.parametrize("replicates", [1, 8])
@pytest.mark.slow
def test_noise_gets_no_limit_even_beside_a_useless_committee(lab, replicates):
    for seed in range(4):
        setting = np.repeat(np.arange(240 // replicates), replicates)
        failed = (np.random.default_rng(seed).random(240) < 0.3)[setting]
        found = lab.limits(lab.runs(240, seed + 10).iloc[setting], failed, np.full(240, 0.05), setting % 5)
        assert found == LimitFindings(searched=True)


def test_no_limit_is_given_far_below_the_committee(lab):
    runs = lab.runs(400)
    failed = (runs["dt"] > 92) | (np.sin(60 * runs["a"]) > 0.8)
    assert lab.rules(runs, failed)
    assert not lab.limits(runs, failed, committee=failed).limits


def test_each_mode_is_learned_from_the_runs_that_could_have_shown_it(lab):
    runs = lab.runs(400)
    at_start = runs.eval("snow > rain - 1").to_numpy()
    later = runs.eval("dt * wind / dx > 30").to_numpy() & ~at_start
    erratic = (np.sin(60 * runs["a"]) > 0.9).to_numpy() & ~at_start & ~later
    modes = {"setup": at_start, "CFL": later, "erratic": erratic}
    failed = at_start | later | erratic
    found = lab.limits(
        runs, failed, failed, modes={k: Outcome(v, v * 1.0) for k, v in modes.items()} | {"rare": None}
    )
    assert {limit.mode: set(limit.parameters) for limit in found.limits} == {
        "setup": {"snow", "rain"},
        "CFL": {"dt", "wind", "dx"},
    }
    assert found.together.modes_without_limit == ("erratic", "rare")
    assert found.together.cross_validated.failures == failed.sum()


@pytest.mark.slow
def test_a_study_that_takes_the_constraint_designs_no_failing_run(tmp_path):
    study = tmp_path / "study.toml"
    text = """
[model]
command = ["true"]
[parameters]
dt = { low = 10.0, high = 40.0 }
wind = { low = 0.0, high = 30.0 }
scheme = { choices = ["upwind", "ppm"] }
[design]
runs = 150
"""

    def designed(more=""):
        study.write_text(text + more)
        runs = seatrial.design(study).to_dataframe()
        return runs, runs.eval("dt * wind > 400 and scheme == 'ppm'")

    report = str(seatrial.analyze_crashes(*designed()))
    runs, failed = designed(next(line for line in report.splitlines() if line.startswith("constraints = ")))
    assert report.startswith("Runs fail where dt * wind > 400 and scheme == 'ppm'.")
    assert (len(runs), failed.sum()) == (150, 0)
    assert (runs["scheme"] == "ppm").sum() > 40
