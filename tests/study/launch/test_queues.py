"""Endings that a one-node cluster cannot stage, and PBS, against scripts that stand in for the commands."""

import json
import os

import pytest

import seatrial
from seatrial.study.launch.batch import backend as batch

# Runs the job at once. Its id is the number of jobs so far.
SUBMIT = """#!/bin/bash
    cd "$(dirname "$0")/.."
    cp "$1" script; echo job >> submitted; id=$(wc -l < submitted)
    sed -n 's/^#SBATCH --job-name="\\(.*\\)"/\\1/p' "$1" > name
    PBS_JOBID=$id SLURM_JOB_ID=$id bash "$1" > /dev/null 2>&1
    echo $id
"""


@pytest.fixture
def commands(bench, monkeypatch):
    monkeypatch.setenv("PATH", f"{bench.home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(batch, "_SHORTEST_POLL", 0.01)

    def install(**scripts):
        defaults = {"sbatch": SUBMIT, "qsub": SUBMIT, "scontrol": "", "sacct": "exit 1"}
        for name, script in (defaults | scripts).items():
            head = "" if script.startswith("#!") else '#!/bin/bash\ncd "$(dirname "$0")/.."\n'
            bench.write(f"bin/{name}", head + script, executable=True)

    return install


@pytest.mark.parametrize(
    ("command", "word", "statuses"),
    [
        ("squeue", "OUT_OF_MEMORY", ["out_of_memory"]),
        ("sacct", "OUT_OF_MEMORY", ["out_of_memory"]),
        ("squeue", "NODE_FAIL", ["lost", "succeeded"]),
        ("sacct", "CANCELLED by 0", ["lost", "succeeded"]),
    ],
)
def test_the_schedulers_word_overrules_an_apparent_crash(bench, commands, command, word, statuses):
    commands(**{"squeue": "", command: f'echo "9|PENDING|another job"; echo "1|{word}|$(cat name)"'})
    script = '[ $(wc -l < "$HERE/submitted") = 2 ] || kill -9 $$'
    seatrial.run(bench.define(script, runs=1, more="timeout = 60"), bench.out, scheduler="slurm")
    journal = (bench.out / "ledger" / "outcomes.jsonl").read_text().splitlines()
    assert [json.loads(line)["status"] for line in journal] == statuses


def test_a_silent_or_full_queue_costs_no_run(bench, commands):
    full = SUBMIT.replace(
        "cp ", "[ -e submitted -a ! -e answered ] && { echo QOSMaxSubmit >&2; exit 1; }; cp "
    )
    silent = (
        'echo x >> asked; [ $(wc -l < asked) -gt 4 ] || { echo "timed out" >&2; exit 1; }; touch answered'
    )
    commands(sbatch=full, squeue=silent)
    bench.define("true", runs=2, more="timeout = 60\n[run]\nretries = 0")
    assert seatrial.run(bench.study, bench.out, scheduler="slurm").counts["succeeded"] == 2
    assert len(bench.lines("submitted")) == 2


def test_a_pbs_job_asks_for_the_studys_resources(bench, commands):
    commands(qstat="""echo '{"Jobs": {"1": {"job_state": "F", "Exit_status": 0}}}'""")
    settings = """
        [run]
        scheduler = "pbs"
        nodes = 2
        ranks = 8
        launcher = []
        queue = "main"
        account = 1234
        walltime = "02:00:00"
    """
    assert seatrial.run(bench.define("true", runs=1, more=settings), bench.out).counts["succeeded"] == 1
    lines = set((bench.home / "script").read_text().splitlines())
    assert {
        "#PBS -l select=2:ncpus=4:mpiprocs=4",
        "#PBS -l walltime=2:0:0",
        "#PBS -A 1234",
        "#PBS -q main",
    } <= lines


def test_pbs_endings(commands):
    jobs = {"1": {"job_state": "Q"}, "2": {"job_state": "F"}}
    jobs |= {
        str(job): {"job_state": "F", "Exit_status": code} for job, code in enumerate([0, -29, -27, 271], 3)
    }
    qstat = f"echo '{json.dumps({'Jobs': jobs})}'; echo 'qstat: Unknown Job Id 7' >&2; exit 153"
    commands(qstat=qstat, qselect="echo 1")
    states = pbs_states({"nameless": "", **{f"job {job}": str(job) for job in range(2, 8)}})
    assert [state.status for state in states.values()] == [
        *("running", "lost", "ended", "out_of_time", "out_of_memory", "lost")
    ]
