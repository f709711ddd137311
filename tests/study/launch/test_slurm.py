"""Against a real Slurm. Jobs are found through the study's own ledger, so no other job is touched."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import replace

import pytest

import seatrial
from seatrial import InputError
from seatrial.study.ledger.journal import Ledger

pytestmark = pytest.mark.slurm

SLURM = '\n[run]\nscheduler = "slurm"\nwalltime = "10m"\n'
JOB = 'echo $SLURM_JOB_ID >> "$HERE/jobs"'
WAIT = 'until [ -e "$HERE/go" ]; do sleep 0.1; done'


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture(autouse=True)
def cluster():
    ping = (
        shutil.which("scontrol") and subprocess.run(["scontrol", "ping"], capture_output=True).returncode == 0
    )
    if not ping:
        pytest.skip("no Slurm answers")


@pytest.fixture
def limited_account():
    """One that may have two jobs in the queue. It shows that the cluster keeps accounts, too."""
    if not (account := os.environ.get("SEATRIAL_TEST_LIMITED_ACCOUNT")):
        pytest.skip("SEATRIAL_TEST_LIMITED_ACCOUNT is not set")
    return account


def submitted(bench):
    return [order for order in Ledger(bench.out).orders() if order.job]


def test_the_same_outcomes_locally_and_on_slurm(bench):
    script = """
        echo "twice $(($1 * 2))"
        case $1 in
            2) echo "bad input in $PWD/input" >&2; exit 3;;
            3) kill -SEGV $$;;
            4) echo ERROR;;
            5) exit 0;;
            6) echo nan > out.txt; exit;;
            7) sleep 300;;
            8) kill -TERM $$;;
        esac
        echo $2 > out.txt
    """
    more = """
        timeout = 3
        outputs = ["out.txt"]
        error_patterns = ["ERROR"]
        [metrics.twice]
        pattern = "twice (.*)"
    """
    bench.define(script, runs=9, more=more)
    bench.out = bench.home.with_name("no-spaces")  # the other tests have one in their path
    seatrial.run(bench.study, bench.out, scheduler="slurm")
    seatrial.run(bench.study, bench.home / "local")
    assert bench.column("status") == ["succeeded", *["crashed"] * 7, "succeeded"]
    queued, local = (
        [line.rpartition(",")[0] for line in (folder / "runs.csv").read_text().splitlines()]  # less wall_time
        for folder in (bench.out, bench.home / "local")
    )
    assert queued == local


def test_resources_reach_the_job_and_ranks_are_launched(bench):
    settings = 'ranks = 2\nqueue = "debug"\naccount = "ocean"\ndirectives = { comment = "R&D \\"trial\\"" }'
    script = (
        'echo $SLURM_PROCID >> "$HERE/ranks"; squeue -h -j $SLURM_JOB_ID -o "%P %a %l %D %k" > "$HERE/job"'
    )
    assert (
        seatrial.run(bench.define(script, runs=1, more=SLURM + settings), bench.out).counts["succeeded"] == 1
    )
    assert sorted(bench.lines("ranks")) == ["0", "1"]
    assert bench.lines("job") == ["debug", "ocean", "10:00", "1", "R&D", '"trial"']


def test_queued_jobs_are_picked_up_and_the_cap_holds(bench):
    bench.define(f"{JOB}; {WAIT}", runs=6, more=SLURM + "jobs = 4")
    first = bench.start()
    bench.wait_for(lambda: len(submitted(bench)) == 4 and bench.lines("jobs"))
    first.kill()
    first.communicate()
    orders = Ledger(bench.out).orders()
    assert len(orders) == 4
    Ledger(bench.out).issue(replace(orders[-1], job=""))  # as if killed before it had noted the id
    second = bench.start("--json")
    assert "Picked up 4 runs" in second.stderr.readline()
    bench.write("go", "")
    assert json.loads(second.communicate()[0])["counts"]["succeeded"] == 6
    assert len(bench.lines("jobs")) == 6
    assert {order.job for order in orders} <= set(bench.lines("jobs"))


@pytest.mark.parametrize("trap", ["", 'trap "exit 0" TERM', 'trap "exit 1" TERM'])
def test_a_cancelled_job_is_retried_however_its_model_exits(bench, trap):
    bench.define(f"{trap}\n{JOB}; {WAIT}", runs=1, more=SLURM)
    controller = bench.start()
    bench.wait_for(lambda: bench.lines("jobs"))
    slurm("scancel", *bench.lines("jobs"))
    bench.wait_for(lambda: len(bench.lines("jobs")) == 2)
    bench.write("go", "")
    assert controller.wait() == 0
    assert bench.column("status") == ["succeeded"]


def test_a_refused_job_is_no_crash(bench):
    with pytest.raises(InputError, match="the queue refused the job"):
        seatrial.run(bench.define("true", runs=2, more=SLURM + 'queue = "absent"'), bench.out)
    assert bench.column("status") == ["not_launched"] * 2


def test_a_hopeless_study_leaves_the_queue(bench):
    bench.define(f"{JOB}; [ $1 -le 2 ] || sleep 300; exit 1", runs=6, more=SLURM + "stop_after = 2")
    with pytest.raises(InputError, match="died alike"):
        seatrial.run(bench.study, bench.out)
    assert bench.column("status") == ["crashed"] * 2 + ["pending"] * 4
    assert not set(bench.lines("jobs")) & set(slurm("squeue", "--me", "-h", "-t", "R,PD", "-o", "%i").split())


def test_wall_time_has_its_own_status(bench):
    bench.define(f"{JOB}; {WAIT}", runs=1, more=SLURM.replace("10m", "1m"))
    assert seatrial.run(bench.study, bench.out).counts["out_of_time"] == 1
    bench.edit("[run]", '[run]\ncrash_on = ["out_of_time"]')
    assert seatrial.run(bench.study, bench.out).counts["crashed"] == 1
    assert len(bench.lines("jobs")) == 1
    bench.edit("1m", "2m")
    bench.write("go", "")
    assert seatrial.run(bench.study, bench.out).counts["succeeded"] == 1


def test_a_requeued_job_keeps_its_place_and_is_awaited_calmly(bench, monkeypatch):
    counting = f'#!/bin/sh\necho x >> "{bench.home}/asked"; exec {shutil.which("squeue")} "$@"'
    bench.write("bin/squeue", counting, executable=True)
    monkeypatch.setenv("PATH", f"{bench.home / 'bin'}{os.pathsep}{os.environ['PATH']}")
    bench.define(f"ls > listing; touch begun; {JOB}; {WAIT}", runs=1, more=SLURM + "retries = 0")
    controller = bench.start()
    bench.wait_for(lambda: bench.lines("jobs"))
    [job] = bench.lines("jobs")
    slurm("scontrol", "requeuehold", job)
    bench.wait_for(lambda: list(bench.out.glob("ledger/*.outcome")))
    before = len(bench.lines("asked"))
    time.sleep(15)
    assert len(bench.lines("asked")) - before <= 8
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now")
    slurm("scontrol", "release", job)
    bench.write("go", "")
    assert controller.wait() == 0
    assert (bench.column("status"), bench.lines("jobs")) == (["succeeded"], [job, job])
    assert "begun" not in bench.lines("out/runs/00001/listing")


def test_a_limit_on_submitted_jobs_costs_no_run(bench, limited_account):
    others = ["sbatch", "--parsable", "--hold", "-A", limited_account, "-o", os.devnull, "--wrap", "true"]
    blocking = [slurm(*others).strip() for _ in range(2)]
    try:
        bench.define(JOB, runs=5, more=SLURM + f'account = "{limited_account}"\nretries = 0')
        controller = bench.start()
        assert "MaxSubmitJob" in controller.stderr.readline()
    finally:
        slurm("scancel", *blocking)
    assert controller.wait() == 0
    assert (bench.column("status"), len(bench.lines("jobs"))) == (["succeeded"] * 5, 5)


@pytest.mark.usefixtures("limited_account")
def test_jobs_on_a_named_cluster_are_followed_and_cancelled(bench, monkeypatch):
    cluster = slurm("sacctmgr", "-nP", "show", "cluster", "format=cluster").split()[0]
    monkeypatch.setenv("SQUEUE_PARTITION", "elsewhere")
    settings = f'stop_after = 1\ndirectives = {{ clusters = "{cluster}" }}'
    bench.define(f"{JOB}; [ $1 = 1 ] || sleep 300; {WAIT}; exit 1", runs=2, more=SLURM + settings)
    controller = bench.start()
    bench.wait_for(lambda: len(bench.lines("jobs")) == 2)
    assert {order.job for order in submitted(bench)} == {f"{job};{cluster}" for job in bench.lines("jobs")}
    bench.write("go", "")
    assert "died alike" in controller.communicate()[1]
    assert (bench.column("status"), len(bench.lines("jobs"))) == (["crashed", "pending"], 2)
    monkeypatch.delenv("SQUEUE_PARTITION")
    assert not set(bench.lines("jobs")) & set(slurm("squeue", "--me", "-h", "-t", "R,PD", "-o", "%i").split())


def test_flags_reach_the_job_and_cores_reach_the_scripts_own_srun(bench):
    settings = "cores_per_rank = 2\ndirectives = { no-requeue = true, hold = false }"
    script = (
        "scontrol show job $SLURM_JOB_ID > \"$HERE/job\"; srun bash -c 'scontrol show step $SLURM_JOB_ID.0'"
    )
    assert seatrial.run(bench.define(script, runs=1, more=SLURM + settings), bench.out).counts["succeeded"]
    assert "Requeue=0" in bench.lines("job")
    assert "CPUs=2" in bench.lines("out/runs/00001/stdout.log")


def test_a_killed_worker_takes_its_model_along(bench):
    bench.define(f'echo $$ >> "$HERE/models"; echo $PPID >> "$HERE/workers"; {WAIT}', runs=1, more=SLURM)
    controller = bench.start()
    bench.wait_for(lambda: bench.lines("workers"))
    os.kill(int(bench.lines("workers")[0]), 9)
    bench.wait_for(lambda: len(bench.lines("workers")) == 2)
    assert bench.is_gone(bench.lines("models")[0])
    bench.write("go", "")
    assert (controller.wait(), bench.column("status")) == (0, ["succeeded"])
