import re
import tomllib
from pathlib import Path

import pytest

import seatrial
from seatrial import InputError


def paste(lines, path="study.toml"):
    text = Path(path).read_text()
    Path(path).write_text(re.sub(r"\[ensemble\]\n(.+\n)+", lines, text))


@pytest.mark.slow
def test_the_design_waits_for_a_late_bug_and_buries_a_harmless_change(rod):
    found = seatrial.pilot(
        "study.toml", harmless="single", bug=["bug", "late"], amplitude=[1e-12, 1e-7, 1e-3], out="pilot"
    )
    assert (found.amplitude, found.records, found.members) == (1e-7, 3, 50)
    assert found.verdicts == {"single": "pass", "bug": "fail", "late": "fail"}
    assert "late shows no shift before record 3 (2001-01-03)" in " ".join(found.cannot_see)
    assert found.runs_made == len(Path("seeds.log").read_text().split())
    assert {option["amplitude"] for option in found.to_dict()["window"]} == {1e-7}
    assert found.figure_names == ["window", "spread"]
    assert tomllib.loads(found.lines) == {"ensemble": {"members": 50, "amplitude": 1e-7, "records": 3}}
    assert found.lines.rstrip() in repr(found)


def test_without_variants_it_takes_the_least_amplitude_that_is_clear_of_round_off(rod, cli):
    told = cli("pilot", "study.toml", "--json").json
    assert (told["amplitude"], told["records"], told["precision"], told["runs_made"]) == (
        1e-10,  # two steps damp 1e-12 to 4e-13, which is round-off
        2,  # as the first is dated at the start
        "float64",
        24,
    )
    # Uniform noise, after one step that keeps 0.8 of a cell and adds 0.1 of each neighbour.
    for rung in told["ladder"][1:]:
        assert rung["steps"][0]["spreads"]["heat"] == pytest.approx(
            rung["amplitude"] * (0.66 / 3) ** 0.5, rel=0.15
        )


def test_several_values_may_follow_one_flag(rod, cli):
    outcome = cli("pilot", "study.toml", "--bug", "bug", "reorder", "--harmless", "single", "reorder")
    assert "reorder cannot be more than one" in outcome.err
    assert cli("compare", "--var", "heat", "baseline", "runs/control").status == 0


@pytest.mark.slow
def test_it_says_so_where_no_design_tells_the_variants_apart(rod):
    found = seatrial.pilot("study.toml", harmless="bug", bug="reorder", amplitude=1e-10)
    assert found.document().answer.startswith("No design told all the variants apart")
    assert "reorder never showed a shift" in " ".join(found.cannot_see)


def test_a_model_that_is_not_told_its_length_is_judged_on_its_first_records(rod):
    Path("study.toml").write_text(Path("study.toml").read_text().replace("{{ records }}", "100"))
    found = seatrial.pilot("study.toml", bug="late", amplitude=1e-10)
    assert found.records == 3 and found.verdicts == {"late": "fail"}
    assert "# Stop the model after record 3 (2001-01-03)" in found.lines


@pytest.mark.parametrize(
    ("old", "options", "cause"),
    [
        ("{{ amplitude }}", {}, "cannot set the size of the perturbation"),
        ("", {"harmless": "bug", "bug": "bug"}, "more than one"),
        ("", {"bug": "gone"}, "no variant is called"),
        ("", {"amplitude": 2}, "the amplitude is 2"),
        ("", {"variant": "crash", "amplitude": 1e-9}, "the unchanged model crashed"),
        ("", {"amplitude": 1e-30}, "all alike"),
    ],
)
def test_a_pilot_that_can_find_nothing_names_the_cause(rod, old, options, cause):
    if old:
        Path("study.toml").write_text(Path("study.toml").read_text().replace(old, "1e-9"))
    with pytest.raises(InputError, match=cause):
        seatrial.pilot("study.toml", **options)


@pytest.mark.slow
def test_on_the_ocean_the_design_costs_a_hundredth_of_a_test_of_the_climate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (Path(seatrial.__file__).parent / "api/demo_check.toml").read_text()
    Path("study.toml").write_text(text.replace("records = 1", "records = 6"))
    design = seatrial.pilot("study.toml")
    paste(design.lines)
    seatrial.run("study.toml", "runs", variant="control")
    checks = [
        seatrial.check("study.toml", "runs/control", variant=name)
        for name in ("control", "reordered", "windier")
    ]
    assert [(one.passed, one.runs_made) for one in checks] == [(True, 1), (True, 1), (False, 2)]
    assert 100 * 2 * design.records <= 15 * (19 + 12)  # 15 members, to the plateau and then for a year
