"""Endings that a one-node cluster cannot stage, and PBS, against scripts that stand in for the commands."""

import json
import os

import pytest

import seatrial
from seatrial import InputError
from seatrial.study.launch.batch import backend as batch
from seatrial.study.launch.batch.pbs import Pbs
from seatrial.study.spec.schema import RunTable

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
        defaults = {"sbatch": SUBMIT, "qsub": SUBMIT, "scancel": "", "sacct": "exit 1"}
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


def test_a_pbs_job_asks_for_the_studys_resources(bench, commands):
    commands(qstat="""echo '{"Jobs": {"1": {"job_state": "F", "Exit_status": 0}}}'""")
    settings = """
        [run]
        scheduler = "pbs"
        nodes = 2
        cores_per_rank = 3
        ranks = 8
        launcher = []
        queue = "main"
        account = 1234
        walltime = "02:00:00"
    """
    assert seatrial.run(bench.define("true", runs=1, more=settings), bench.out).counts["succeeded"] == 1
    lines = set((bench.home / "script").read_text().splitlines())
    assert {
        "#PBS -l select=2:ncpus=12:mpiprocs=4",
        "#PBS -l walltime=2:0:0",
        "#PBS -A 1234",
        "#PBS -q main",
    } <= lines


def test_a_pbs_directive_replaces_ours_and_may_have_no_value():
    directives = {"l": ["select=3:ncpus=8", "site=north"], "h": True, "r": "n", "N": "mine", "z": False}
    lines = list(Pbs(RunTable(directives=directives)).directives("ours", 90))
    assert [line for line in lines if "select" in line] == ['#PBS -l "select=3:ncpus=8"']
    assert {'#PBS -l "site=north"', "#PBS -h", '#PBS -r "n"', "#PBS -N ours"} <= set(lines)
    assert not [line for line in lines if "mine" in line or "-z" in line]


def test_cores_and_flags_reach_slurm_and_srun(bench, commands):
    commands(squeue="", srun='#!/bin/sh\necho "$1 $SRUN_CPUS_PER_TASK" > "$HERE/srun"')
    settings = 'ranks = 2\ncores_per_rank = 4\ndirectives = { "--no-requeue" = "", C = "a&b", nice = 5 }'
    seatrial.run(
        bench.define("true", runs=1, more=f"timeout = 60\n[run]\n{settings}"), bench.out, scheduler="slurm"
    )
    assert bench.lines("srun") == ["--cpus-per-task=4", "4"]
    wanted = {"#SBATCH --cpus-per-task=4", "#SBATCH --no-requeue", '#SBATCH -C "a&b"', '#SBATCH --nice="5"'}
    assert wanted <= set((bench.home / "script").read_text().splitlines())


@pytest.mark.parametrize(
    "setting", ['queue = "a\\nb"', 'directives = { qos = "a\\nrm b" }', "directives.l.a = 1"]
)
def test_a_directive_is_one_line_of_text(bench, setting):
    with pytest.raises(InputError, match="should be"):
        seatrial.run(bench.define("true", more=f"[run]\n{setting}"), bench.out)


def test_pbs_endings(commands):
    jobs = {"1": {"job_state": "Q"}, "2": {"job_state": "F"}}
    jobs |= {
        str(job): {"job_state": "F", "Exit_status": code} for job, code in enumerate([0, -29, -27, 271], 3)
    }
    qstat = f"echo '{json.dumps({'Jobs': jobs}, indent=4)}'; echo 'qstat: Unknown Job Id 7' >&2; exit 153"
    commands(qstat=qstat, qselect="echo 1")
    states = Pbs(RunTable()).states({"nameless": "", **{f"job {job}": f"{job}.pbs" for job in range(2, 8)}})
    assert [state.status for state in states.values()] == [
        *("waiting", "lost", "ended", "out_of_time", "out_of_memory", "lost", "unlisted")
    ]


def test_a_stalled_queue_holds_up_no_finished_run(bench, commands):
    commands(
        squeue="touch asked; until [ -e go ]; do sleep 0.05; done", sbatch=SUBMIT.replace("2>&1", "2>&1 &")
    )
    bench.define('until [ -e "$HERE/asked" ]; do sleep 0.05; done', runs=1, more="timeout = 60")
    assert seatrial.run(bench.study, bench.out, scheduler="slurm").counts["succeeded"] == 1


def test_a_worker_that_cannot_start_says_why(bench, commands, monkeypatch):
    commands(squeue='echo "1|FAILED|$(cat name)"')
    monkeypatch.setattr(batch, "WORKER", ["/not/on/the/nodes/python"])
    with pytest.raises(InputError, match=r"its worker failed.*No such file"):
        seatrial.run(
            bench.define("true", runs=1, more="timeout = 60\n[run]\nretries = 0"),
            bench.out,
            scheduler="slurm",
        )


def test_ctrl_c_does_not_wait_for_a_stalled_submission(bench, commands):
    commands(squeue="", sbatch="touch asked; until [ -e go ]; do sleep 0.05; done")
    bench.define("true", runs=1, more="timeout = 60")
    controller = bench.start("--scheduler", "slurm")
    bench.wait_for((bench.home / "asked").exists)
    controller.terminate()
    assert controller.wait(60) == 2
    assert bench.column("status") == ["running"]  # the job may have been taken, and its name will find it
