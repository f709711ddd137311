"""Lucas et al. (2013) on their own table, and the default method on real tables."""

import numpy as np
import pandas as pd
import pytest

import seatrial

TOP_FOUR = {"vconst_corr", "vconst_2", "convect_corr", "bckgrnd_vdc1"}


@pytest.mark.slow
def test_the_paper_is_reproduced(cli, data, tmp_path):
    table = data / "pop2" / "pop_failures.dat"
    options = ["--failed", "outcome == 0", "--holdout", "Study == 3", "--method", "paper"]
    found = cli("crashes", table, *options, "--json", "--out", tmp_path).json
    assert (found["runs"], found["failures"]) == (540, 46)
    assert [study["failures"] for study in found["studies"].values()] == [20, 12, 14]
    assert found["holdout"]["auc"] >= 0.955
    assert found["committee"]["pooled_auc"] == pytest.approx(0.93, abs=0.015)
    for rule in found["holdout"]["rules"].values():
        assert rule["tp"] >= 8 and rule["fp"] <= 6
        assert (rule["tp"] + rule["fn"], rule["fp"] + rule["tn"]) == (14, 166)
    sensitivity = found["sensitivity"]
    assert set(sensitivity["drivers"][:4]) == TOP_FOUR
    assert sensitivity["direction"]["bckgrnd_vdc1"] == "lowers"
    assert sensitivity["r2"] > 0.97

    published = pd.read_csv(data / "pop2" / "published_study3.csv", index_col="Run")
    ours = pd.read_csv(tmp_path / "predictions.csv", index_col="Run").loc[published.index]
    assert (ours["p_fail"] - published["mean"]).abs().mean() < 0.03
    assert (ours["p_fail_std"] - published["std"]).abs().mean() < 0.03


@pytest.mark.slow
def test_tuning_chooses_the_best_pooled_auc(pop2):
    found = seatrial.analyze_crashes(pop2, "outcome == 0", method="paper", tune=True, penalty=3, gamma=0.1)
    committee = found.to_dict()["committee"]
    scores = {tried["kernel"]: tried["pooled_auc"] for tried in committee["tuning"]}
    assert set(scores) == {"gaussian", "linear", "cubic", "tanh"}
    assert min(scores.values()) > 0.9
    assert committee["kernel"] == max(scores, key=scores.get)


@pytest.mark.slow
def test_advice_learned_on_two_studies_holds_on_the_third(pop2):
    found = seatrial.analyze_crashes(pop2, "outcome == 0", holdout="Study == 3").to_dict()
    screen, box = found["advice"]["screening"]["holdout"], found["advice"]["safe_ranges"]
    assert found["holdout"]["auc"] > 0.964
    assert set(found["sensitivity"]["drivers"][:4]) == TOP_FOUR
    assert screen["runs"] >= 0.8 * 180 and screen["failures"] <= 2
    assert box["share"] >= 0.5 and box["holdout"]["failures"] <= 1


@pytest.mark.slow
def test_jules_output_is_no_cause_and_the_trees_carry_the_skill(data):
    found = seatrial.analyze_crashes(data / "jules" / "jules.csv", "status != RAN")
    assert "npp_nlim_lnd_sum" in found.to_dict()["left_out"]
    assert 0.88 < found.skill.auc < 0.95
    assert set(found.drivers[:2]) == {"f0_io", "b_wl_io"}


def test_a_missing_output_marks_failure_beside_a_categorical_parameter(cli, data):
    found = cli("crashes", data / "bisicles" / "bisicles.csv", "--failed", "slc is missing", "--json").json
    assert (found["runs"], found["failures"]) == (240, 9)
    assert found["parameters"]["model"]["kind"] == "categorical"
    assert found["parameters"]["UMV"]["scale"] == "linear"


@pytest.mark.slow
def test_shuffled_outcomes_rarely_show_skill(pop2):
    rng, parameters = np.random.default_rng(0), pop2.iloc[:, 2:-1]
    shuffles = (rng.permutation(pop2["outcome"] == 0) for _ in range(100))
    assert sum(seatrial.fit_crashes(parameters, failed).has_skill for failed in shuffles) <= 11  # 99.5%
