import numpy as np
import pytest
from scipy import stats

import seatrial
from seatrial.api.demo import ensembles


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.slow
def test_demo_tells_its_story_and_leaves_files_to_go_on_from(cli, tmp_path):
    outcome = cli("demo", "--json", "--out", tmp_path)
    told = outcome.json
    assert outcome.status == 0
    assert (told["check_reordered"]["verdict"], told["check_reordered"]["runs_made"]) == ("pass", 1)
    assert (told["check_windier"]["verdict"], told["check_windier"]["runs_made"]) == ("fail", 3)
    assert told["growth"]["levels_off"]
    assert told["bug"]["verdict"] == "fail"
    assert told["crashes"]["skill"]["auc"] > 0.9
    drivers = told["crashes"]["sensitivity"]["drivers"]
    assert set(drivers[:2]) == {"depth", "reduced_gravity"}
    assert "diffusivity" not in drivers
    assert len(list(tmp_path.rglob("report.html"))) == 7

    again = cli("compare", tmp_path / "control.nc", tmp_path / "reordered.nc", "--json").json
    assert again["p_value"] == told["harmless"]["p_value"]
    assert cli("predict", tmp_path / "crashes", tmp_path / "runs.csv").status == 0


@pytest.mark.slow
def test_over_40_seeds_the_harmless_change_fails_as_rarely_as_alpha_says():
    p_values = {"reordered": [], "bug": []}
    for seed in range(40):
        members = ensembles(seed)
        for change, found in p_values.items():
            found.append(seatrial.compare(members["control"], members[change], rng=seed).p_value)
    harmless, bug = (np.array(found) for found in p_values.values())
    assert (harmless <= 0.05).sum() <= stats.binom.ppf(0.995, 40, 0.05)
    assert stats.kstest(harmless, "uniform").pvalue > 0.005
    assert (bug <= 0.05).sum() >= 38
