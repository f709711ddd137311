"""A study's failure modes and wall times."""

import pytest

import seatrial
from seatrial.study.ledger.modes import failure_modes
from seatrial.study.ledger.records import Outcome

AFTERWORDS = {
    "none": "",
    "gfortran": "ERROR STOP 1\n\nError termination. Backtrace:\n#0  0x55d0 in m\n\tat /m.f90:18",
    "MPICH": "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 3\nsrun: error: n12: task 3: Exited",
    "abort": "Program aborted. Backtrace:\n#0  0x7f1c2a in ???",
    "own": "writing a dump of the state\nAborting.",
}


@pytest.mark.parametrize("afterword", AFTERWORDS.values(), ids=AFTERWORDS)
def test_the_cause_is_found_above_what_every_failure_ends_with(afterword):
    said = ["ERROR: CFL violated at step 3", "ERROR: ice too thick", "ERROR: CFL violated at step 71"]
    tails = [f"step 1 rms error = 0.1\n{line}\n{afterword}".strip() for line in said]
    outcomes = [
        Outcome(run, "crashed", f"exit status {run}: {tail.splitlines()[-1]}", tail=tail)
        for run, tail in enumerate(tails, 1)
    ]
    assert failure_modes(outcomes) == [
        "ERROR: CFL violated at step *",
        said[1],
        "ERROR: CFL violated at step *",
    ]


def test_without_a_message_the_ending_tells_failures_apart():
    reasons = [
        "exit status 2: step 7",
        "exit status 2: step 19",
        "exit status 3: step 7",
        "timeout after 5 s",
    ]
    modes = failure_modes([*(Outcome(1, "crashed", reason) for reason in reasons), Outcome(5, "succeeded")])
    assert modes == ["exit status 2: step *", "exit status 2: step *", *reasons[2:], ""]


def test_runs_csv_has_each_mode_and_wall_time(bench):
    script = """
        case $1 in
            1) sleep 0.3;;
            2) echo "ERROR: dry cell in Hudson Bay" >&2; exit 1;;
            3) echo "ERROR: dry cell in Baltic" >&2; exit 1;;
        esac
    """
    result = seatrial.run(bench.define(script, runs=3), bench.out, jobs=1)
    assert bench.column("failure_mode") == ["", *["ERROR: dry cell in *"] * 2]
    assert 0.3 <= float(bench.column("wall_time")[0]) < 60
    (failure,) = result.to_dict()["failures"]
    assert (failure["mode"], failure["runs"]) == ("ERROR: dry cell in *", [2, 3])


def test_a_metric_keeps_its_name(bench):
    study = bench.define("echo took 77", runs=1, more="[metrics.wall_time]\npattern = 'took (\\S+)'")
    table = seatrial.run(study, bench.out).table
    assert table["wall_time"][0] == 77 != table["wall_time_"][0]


def test_a_plain_message_is_found_above_a_backtrace():
    tail = f"step 4\nlayer thickness negative\n{AFTERWORDS['gfortran']}"
    outcome = Outcome(1, "crashed", "exit status 1: at /m.f90:18", tail=tail)
    assert failure_modes([outcome]) == ["exit status 1: layer thickness negative"]
