import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import seatrial
from seatrial import InputError
from seatrial.equivalence.sequential import stopping
from seatrial.testing import assert_same_model

CHECK = ("check", "study.toml", "--baseline", "baseline")


def seeds():
    log = Path("seeds.log")
    return log.read_text().split() if log.exists() else []


def edit(old, new, path="study.toml"):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.mark.parametrize("baseline", ["baseline", "runs/control"])
def test_an_unchanged_or_reordered_build_costs_one_run(rod, baseline):
    same = seatrial.check("study.toml", baseline)
    assert same.passed and same.runs_made == 1 and same.findings.identical
    reordered = seatrial.check("study.toml", baseline, variant="reorder", out="verdict")
    assert reordered.passed and reordered.runs_made == 1 and "round-off only" in repr(reordered)
    assert len(seeds()) == 2
    assert 'failures="0"' in Path("verdict/junit.xml").read_text()


def test_a_bug_fails_with_the_reports_of_compare_from_seeds_that_the_baseline_lacks(rod, cli):
    outcome = cli(*CHECK, "--variant", "late", "--json", "--out", "verdict")
    told = outcome.json
    assert (outcome.status, told["verdict"], told["runs_made"], told["alpha"]) == (1, "fail", 3, 0.005)
    assert told["p_value"] <= 0.005 and told["at_fault"] == ["heat"] and told["onset"]["record"] == 2
    assert told["attributes"]["parameters.change"] == {"control": "none", "test": "late"}
    assert told["baseline"]["perturbation"] == {"amplitude": 1e-9}
    assert json.loads(Path("verdict/result.json").read_text()) == told
    assert {"cells.nc", "junit.xml", "report.html", "summary.md"} < {
        p.name for p in Path("verdict").iterdir()
    }
    twin, *others = seeds()
    Path("seeds.log").unlink()
    seatrial.run("study.toml", "again", variant="control")
    assert twin in seeds() and not set(others) & set(seeds())


def test_the_same_build_gets_the_same_verdict_and_a_change_that_no_file_shows_is_not_missed(rod, monkeypatch):
    first, second = (seatrial.check("study.toml", "baseline", variant="single") for _ in range(2))
    assert (first.passed, first.looks) == (second.passed, second.looks)
    assert seatrial.check("study.toml", "baseline")
    monkeypatch.setenv("ROD_CHANGE", "bug")
    failed = seatrial.check("study.toml", "baseline")
    assert not failed and len(list(failed.folder.parents[1].glob("[0-9]*"))) == 1
    assert pickle.loads(pickle.dumps(failed)).cells["heat_ks"].max() == 1


def test_an_interrupted_check_goes_on_unless_the_build_has_changed(rod, monkeypatch, cli):
    def interrupted():
        with monkeypatch.context() as patch:
            patch.setattr(stopping, "twin_gaps", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
            assert cli(*CHECK, "--variant", "bug", "--bisect").status == 130

    interrupted()
    resumed = seatrial.check("study.toml", "baseline", variant="bug")
    assert not resumed and resumed.runs_made == 2 and len(seeds()) == 3
    interrupted()
    edit('"bug": 1e-3', '"bug": 0', "rod.py")
    mended = seatrial.check("study.toml", "baseline", variant="bug")
    assert mended and mended.runs_made == 1

    interrupted()
    assert seatrial.check("study.toml", "baseline", variant="bug").to_dict()["runs_kept"] == 1
    interrupted()
    monkeypatch.setenv("ROD_CHANGE", "late")  # which no file shows
    assert not seatrial.check("study.toml", "baseline", variant="bug")


@pytest.mark.parametrize("purged", ["plan.json", "history.nc"])
def test_an_interrupted_check_that_a_purge_has_damaged_starts_anew(rod, monkeypatch, purged):
    edit("[model]", '[model]\noutputs = ["history.nc"]')
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stopping, "twin_gaps", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        seatrial.check("study.toml", "baseline")
    next((rod / ".seatrial").rglob(purged)).unlink()
    result = seatrial.check("study.toml", "baseline")
    assert (result.passed, result.runs_made, result.to_dict()["runs_kept"]) == (True, 1, 0)


def test_a_baseline_of_mixed_builds_is_a_doubt(rod):
    edit("import os,", "import math, os,", "rod.py")
    seatrial.run("study.toml", "runs", variant="control", rerun="1-6", keep_results=True)
    assert "runs 7-20 were made before a change to rod.py" in repr(seatrial.baseline("runs/control", "mixed"))
    assert "more than one build" in seatrial.check("study.toml", "mixed", variant="reorder").doubts[0]


def test_one_variant_leaves_the_others_in_the_table(rod):
    seatrial.run("study.toml", "runs", variant="bug", limit=1)
    assert (rod / "runs/runs.csv").read_text().count("succeeded") == 21


def test_a_pass_on_what_may_be_the_initial_state_alone_says_so(rod):
    assert not seatrial.check("study.toml", "runs/control").doubts
    assert "initial state" in seatrial.check("study.toml", "runs/control", period="records=1").doubts[0]


def test_a_crash_fails(rod):
    result = seatrial.check("study.toml", "baseline", variant="crash", out="verdict")
    assert not result and result.runs_made == 1 and result.p_value == 0
    assert "it crashed" in repr(result)


@pytest.mark.slow
def test_a_tolerance_or_an_accepted_build_lets_the_twin_pass_and_still_fails_a_bug(rod):
    assert not seatrial.check("study.toml", "baseline", variant="single")
    edit('single = { change = "single" }', 'single = { change = "single", members = 2 }')
    seatrial.run("study.toml", "runs", variant="single")
    seatrial.baseline("runs/control", "lenient", accept="runs/single")
    for baseline, options in [
        ("baseline", {"tolerance": 1e-7}),
        ("baseline", {"accept": "runs/single"}),
        ("lenient", {}),
    ]:
        passed = seatrial.check("study.toml", baseline, variant="single", **options)
        assert passed and passed.runs_made == 1 and "Ignored: shifts up to" in repr(passed)
        assert not seatrial.check("study.toml", baseline, variant="bug", **options)


def test_a_pass_beyond_round_off_gives_the_shift_that_would_have_been_found(rod):
    edit("amplitude = 1e-9", "amplitude = 1e-5")
    seatrial.run("study.toml", "wide", variant="control")
    result = seatrial.check("study.toml", "wide/control", variant="single")
    assert result.passed and result.runs_made > 1 and result.looks
    assert "It would have found a shift" in result.document().answer
    assert 1e-7 < result.variables["heat"].detectable.relative < 1e-4


@pytest.mark.parametrize(
    ("old", "new", "options", "cause"),
    [
        ("1e-9", "1e-8", [], "by 1e-08, but the baseline through the model's own seed by 1e-09"),
        ("records = 4", "records = 2", [], "runs for 2 records, but the baseline for 4"),
        ("{{ seed }}", "1", [], "nothing perturbs"),
        ("{{ change }}", "none", ["--variant", "bug"], "never told"),
        ("", "", ["--alpha", "1e-12"], "too small"),
        ("", "", ["--max-members", "2"], "It needs at least 43 members"),
        ("", "", ["--period", "records=1:3"], "make a baseline for that period"),
        ("", "", ["--variant", "none"], "no variant is called"),
        ("", "", ["--tolerance", "cold=1e-3"], "no field"),
        ("[model]", '[model]\nbuild = ["sh", "-c", "echo no such module; exit 3"]', [], "no such module"),
        ("[model]", '[model]\nbuild = ["no-such-compiler"]', [], "could not start"),
        ("", "", ["--no-such-option"], "No such option"),
    ],
)
def test_what_has_no_answer_is_refused_before_any_run_and_skipped_in_a_bisection(
    rod, cli, old, new, options, cause
):
    edit(old, new)
    outcome = cli(*CHECK, *options)
    assert outcome.status == 2 and cause in outcome.err
    assert cli(*CHECK, "--bisect", *options).status == 125
    assert seeds() == []


def test_a_baseline_that_no_study_made_is_refused(rod):
    seatrial.baseline(sorted(Path("runs/control/runs").glob("*/history.nc")), "plain")
    with pytest.raises(InputError, match="how its members were perturbed"):
        seatrial.check("study.toml", "plain")


def test_a_control_folder_serves_when_moved_and_when_it_has_no_record_of_its_making(rod):
    shutil.copytree("runs/control", "moved")
    assert seatrial.check("study.toml", "moved").findings.identical
    Path("runs/control/ledger/provenance.json").unlink()
    assert seatrial.check("study.toml", "runs/control").findings.identical


def test_the_twin_of_a_perturbed_file_is_identical(rod):
    start = xr.Dataset({"t": ("x", np.linspace(270, 300, 30)), "s": ("x", np.linspace(30, 35, 30))})
    start.to_netcdf("start.nc")
    Path("copy.toml").write_text("""
        ensemble = {members = 6, seed = 5, file = "start.nc", variables = "t", amplitude = 1e-6}
        model = {command = ["cp", "start.nc", "history.nc"], outputs = "history.nc"}
    """)
    seatrial.run("copy.toml", "copies")
    edit("seed = 5", "seed = 6", "copy.toml")
    assert seatrial.check("copy.toml", "copies").findings.identical
    edit('"t"', '["t", "s"]', "copy.toml")
    with pytest.raises(InputError, match="perturbs t, s by 1e-06, but the baseline t by 1e-06"):
        seatrial.check("copy.toml", "copies")


def test_compare_says_that_a_second_study_made_twins(rod, monkeypatch):
    for change, passed in [("reorder", True), ("bug", False)]:
        monkeypatch.setenv("ROD_CHANGE", change)
        seatrial.run("study.toml", change, variant="control")
        result = seatrial.compare("baseline", f"{change}/control")
        assert result.passed == passed
        assert any("twins of control members: 20" in note for note in result.notes)


def test_variants_that_would_overwrite_each_others_build_are_refused(rod):
    edit("[model]", '[model]\nbuild = ["cp", "{{ change }}.py", "rod.py"]')
    edit(', "{{ change }}"]', ', "none"]')
    with pytest.raises(InputError, match="would all run the last build"):
        seatrial.run("study.toml", "all")
    Path("bug.py").write_text(Path("rod.py").read_text().replace("0.1 *", "0.11 *"))
    assert not seatrial.check("study.toml", "baseline", variant="bug")

    edit(', "none"]', ', "{{ change }}"]')  # the commands differ now, but not the program
    for change in ("none", "reorder", "single", "late", "crash"):
        Path(f"{change}.py").write_text(f"# {change}")
    with pytest.raises(InputError, match="would all run the last build"):
        seatrial.run("study.toml", "all")


@pytest.mark.slurm
def test_a_queue_gives_the_verdict_of_this_machine(rod):
    if not shutil.which("scontrol") or subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("no Slurm answers")
    edit("[model]", '[run]\nwalltime = "10m"\n[model]')
    here, queued = (
        seatrial.check("study.toml", "baseline", variant="bug", scheduler=where)
        for where in ("local", "slurm")
    )
    assert not queued and (queued.runs_made, queued.looks) == (3, here.looks)


def test_the_assertion_fails_with_the_verdict(rod):
    assert assert_same_model("study.toml", "baseline").runs_made == 1
    with pytest.raises(AssertionError, match=r"FAIL: .* heat"):
        assert_same_model("study.toml", "baseline", variant="bug")


@pytest.mark.slow
def test_git_bisect_finds_a_bug_past_a_harmless_commit_and_one_that_does_not_build(rod):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def commit(message, old, new):
        edit(old, new, "source.py")
        git("commit", "-am", message)

    shutil.move("rod.py", "source.py")
    Path("build.sh").write_text(f'set -e\n"{sys.executable}" -m py_compile source.py\ncp source.py rod.py\n')
    edit("[model]", '[model]\nbuild = ["sh", "build.sh"]')
    git("init")
    git("add", "source.py", "build.sh", "study.toml")
    git("commit", "-m", "first")
    commit("a comment", "import os", "# a rod\nimport os")
    commit("does not build", "random.seed(seed)", "random.seed(seed")
    commit("harmless", "random.seed(seed\n", 'random.seed(seed)\nchange = "reorder"\n')
    commit("the bug", "rate = 0.1 *", "rate = 0.10001 *")
    commit("another comment", "# a rod", "# one rod")
    git("bisect", "start", "HEAD", "HEAD~5")
    said = git("bisect", "run", sys.executable, "-m", "seatrial", *CHECK, "--bisect")
    assert git("log", "-1", "--format=%s", "refs/bisect/bad").strip() == "the bug"
    log = git("bisect", "log")
    assert "does not build" in log.partition("# skip")[2].splitlines()[0]
    assert "round-off only" in said
    assert ".seatrial" not in git("status", "--short")
