import pytest

import seatrial
from seatrial import InputError

MODEL = """
    echo $1 >> "$HERE/calls"
    [ -e "$HERE/mended" ] && exit
    case $1 in
        2|4) echo "ERROR: the input server is down" >&2; exit 1;;
        5) echo "ERROR: negative depth" >&2; exit 13;;
    esac
"""


@pytest.fixture
def mended(bench):
    seatrial.run(bench.define(MODEL, runs=5), bench.out)
    bench.write("mended", "")
    bench.write("calls", "")
    return bench


@pytest.mark.parametrize(
    ("choices", "again"),
    [
        (["crashed"], [2, 4, 5]),
        (["Failed"], [2, 4, 5]),
        (["Input Server"], [2, 4]),
        (["exit status 1"], [2, 4]),
        (["1, 3-4"], [1, 3, 4]),
        (["1", "negative depth"], [1, 5]),
        (["all"], [1, 2, 3, 4, 5]),
        (["out_of_time"], []),
    ],
)
def test_chosen_runs_are_made_again_and_their_old_folders_kept(mended, cli, choices, again):
    values = mended.column("x")
    assert cli("run", mended.study, "--out", mended.out, *(f"--rerun={c}" for c in choices)).status == 0
    assert sorted(map(int, mended.lines("calls"))) == again
    assert mended.column("x") == values
    assert [row["run"] for row in mended.rows() if row["status"] == "crashed"] == [
        str(run) for run in (2, 4, 5) if run not in again
    ]
    assert sorted(path.name for path in mended.out.glob("earlier/*")) == [f"{run:05d}.1" for run in again]


@pytest.mark.parametrize(
    ("choice", "words"), [(6, "no run 6"), ("4-2", "no run 4-2"), ("disk", "negative depth")]
)
def test_a_choice_that_names_nothing_is_refused(mended, choice, words):
    with pytest.raises(InputError, match=words):
        seatrial.run(mended.study, mended.out, rerun=[2, choice])
    assert seatrial.status(mended.out).counts["crashed"] == 3


def test_an_interrupted_rerun_resumes_without_the_option(mended):
    assert seatrial.run(mended.study, mended.out, rerun="crashed", limit=1).counts["pending"] == 2
    assert seatrial.run(mended.study, mended.out).counts["succeeded"] == 5
    assert len(mended.lines("calls")) == 3


def test_crashes_are_made_again_with_a_mended_model_only_when_the_rest_is_to_be_kept(mended):
    mended.edit("exit 13", "exit 0", "model.sh")
    with pytest.raises(InputError, match="keep_results"):
        seatrial.run(mended.study, mended.out, rerun="crashed")
    assert seatrial.status(mended.out).counts["crashed"] == 3
    result = seatrial.run(mended.study, mended.out, rerun="crashed", keep_results=True)
    assert "Runs 1,3 were made before a change to ./model.sh" in repr(result)
    assert seatrial.run(mended.study, mended.out, rerun=[1, 3]).to_dict()["kept"] == []
