"""Without an answer, no earlier verdict is left for CI to publish."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from small_inputs import CRASHES, PASS, contents, python, says_pass

import seatrial
from seatrial.testing import assert_same_climate, assert_same_model

pytestmark = pytest.mark.usefixtures("small_inputs", "blank_figures")


@pytest.fixture
def passed(small_inputs):
    seatrial.compare("a.nc", "b.nc", out="v")
    assert says_pass("v")


def says_no_answer(folder):
    return (
        not says_pass(folder)
        and "NO ANSWER" in Path(folder, "summary.md").read_text()
        and json.loads(Path(folder, "result.json").read_text())["verdict"] is None
        and ElementTree.parse(Path(folder, "junit.xml")).find(".//error") is not None
    )


@pytest.mark.parametrize(
    ("command", "status", "reason"),
    [
        (("compare", "a.nc", "missing.nc"), 2, "no such file"),
        ((*PASS, "--alpha", "7"), 2, "between 0 and 1"),
        ((*PASS, "--alpah", "0.1"), 2, "No such option"),
        (("compare", "a.nc"), 2, "Missing argument"),
        (("compear", "a.nc"), 2, "No such command"),
        (("check", "absent.toml", "--baseline", "a.nc", "--bisect"), 125, "absent.toml"),
        (("evv", "-e", "absent.json"), 2, "absent.json"),
        (("crashes", "absent.csv"), 2, "absent.csv"),
    ],
)
def test_the_reason_takes_the_place_of_a_pass(cli, passed, command, status, reason):
    assert cli(*command, "--out=v").status == status
    assert says_no_answer("v")
    assert reason in Path("v/summary.md").read_text()
    assert cli(*PASS, "--out", "v").status == 0


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (KeyboardInterrupt, 130, "interrupted"),
        (EOFError, 2, "internal error"),
        (BrokenPipeError, 2, "internal error"),
        (MemoryError, 2, "out of memory"),
        (RuntimeError("can't start new thread"), 2, "out of memory"),
    ],
)
def test_any_error_in_the_computation(cli, passed, monkeypatch, error, status, words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("seatrial.api.compare.compare_ensembles", fail)
    outcome = cli(*PASS, "--out", "v")
    assert (outcome.status, words in outcome.err) == (status, True)
    assert says_no_answer("v")


@pytest.mark.parametrize(
    "call",
    [
        lambda: assert_same_climate("a.nc", "missing.nc", out="v"),
        lambda: assert_same_model("absent.toml", "a.nc", out="v"),
        lambda: seatrial.compare("a.nc", "b.nc", alpah=0.1, out="v"),
    ],
)
def test_python_withdraws_it_too(passed, call):
    with pytest.raises((seatrial.InputError, TypeError)):
        call()
    assert says_no_answer("v")


def test_a_new_folder_tells_ci_why(cli):
    assert cli("check", "absent.toml", "--baseline", "a.nc", "--out", "new").status == 2
    assert says_no_answer("new")


def test_help_withdraws_nothing(cli, passed):
    assert cli(*PASS, "--out", "v", "--help").status == 0
    assert says_pass("v")


@pytest.mark.parametrize("earlier", [CRASHES, ("baseline", "a.nc")])
def test_a_typo_costs_no_model_or_baseline(cli, earlier):
    cli(*earlier, "--out", "dear")
    before = contents("dear")
    for typo in (("crashes", "rusn.csv"), ("compare", "a.nc"), ("baseline", "absent.nc")):
        assert cli(*typo, "--out", "dear", "--overwrite").status == 2
    assert contents("dear") == before


KILLED = """
import os, sys, seatrial.api.compare as module
module.compare_ensembles = lambda *_, **__: os.kill(os.getpid(), 9)
module.compare("a.nc", "bug.nc", out="v")
"""


def test_a_kill_leaves_no_pass_and_the_next_save_clears_up(passed):
    assert python(KILLED).returncode == -9
    assert says_no_answer("v")
    assert list(Path("v").glob(".partial*"))
    seatrial.compare("a.nc", "b.nc", out="v")
    assert not list(Path("v").glob(".partial*"))
