"""Whole studies on a simulated cluster: single faults first, and then seeded mixtures of them."""

import json
import random
import re
import shutil
from collections import Counter
from contextlib import contextmanager

import pytest
from study.launch.simulated import Cluster, Killed

import seatrial
from seatrial import InputError
from seatrial.study.launch.open_folder import OpenFolder
from seatrial.study.ledger import journal
from seatrial.study.ledger.lease import LEASE
from seatrial.study.worker.tenancy import Tenancy

STUDY = """
parameters.x = {{ low = 0.0, high = 1.0 }}
design.runs = {runs}
model.command = ["./model.sh", "{{{{ x }}}}", "{{{{ run_dir }}}}"]
metrics.twice.pattern = "twice (.*)"
[run]
scheduler = "{scheduler}"
walltime = "10h"
jobs = 3
stop_after = 0
"""
KINDS = {
    "slurm": ("slurm", {}),
    "slurm that forgets": ("slurm", {"has_history": False}),
    "slurm on another cluster": ("slurm", {"name": "fram"}),
    "pbs": ("pbs", {}),
    "pbs without history": ("pbs", {"has_history": False}),
}
HARDEST = ("slurm on another cluster", "pbs without history")


class Trial:
    def __init__(self, patch, home, kind, runs, seed):
        scheduler, traits = KINDS[kind]
        self.rng = random.Random(seed)
        self.cluster = Cluster(patch, home, self.rng, **traits)
        self.clock, self.out, self.study = self.cluster.clock, home / "out", home / "study.toml"
        self.program, self.controller = home / "model.sh", None
        self.study.write_text(STUDY.format(runs=runs, scheduler=scheduler))
        self.program.write_text("#!/bin/sh\n# first")

    def run(self, hours=10, **options):
        """The result or the refusal; None if the controller is killed."""
        ended = []

        def conduct():
            try:
                ended.append(seatrial.run(self.study, self.out, **options))
            except (InputError, FileNotFoundError) as error:
                ended.append(error)

        self.controller, deadline = self.clock.spawn("login", conduct), self.clock.now + hours * 3600
        while self.controller.is_alive:
            assert self.clock.now < deadline, "the study hangs"
            self.clock.sleep(10)
        self.clock.sleep(200)  # for a killed one to notice
        assert (self.clock.errors, self.cluster.faults) == ([], [])
        return ended[0] if ended else None

    def at(self, seconds, event):
        self.clock.spawn("", event, seconds)

    def set_mood(self, mood, start=0, seconds=1e6):
        self.at(start, lambda: setattr(self.cluster, "mood", mood))
        self.at(start + seconds, lambda: setattr(self.cluster, "mood", "honest"))

    def asked(self, *names):
        return [when for when, command in self.cluster.commands if command[0] in names]


@contextmanager
def trial_of(home, kind, runs, seed=0):
    with pytest.MonkeyPatch.context() as patch:
        trial = Trial(patch, home, kind, runs, seed)
        try:
            yield trial
        finally:
            trial.clock.end()


@pytest.fixture(
    params=[pytest.param(kind, marks=[pytest.mark.slow] * (kind not in HARDEST)) for kind in KINDS]
)
def one_run(request, tmp_path):
    """It starts after 10 s on another host, and takes 10 minutes."""
    with trial_of(tmp_path, request.param, 1) as trial:
        trial.cluster.waiting_time, trial.cluster.running_time = lambda: 10, lambda: 600
        trial.cluster.hosts = ["node1"]
        yield trial


@pytest.mark.parametrize("mood", ["honest", *Cluster.MOODS])
def test_a_run_that_lives_is_made_once_whatever_the_queue_says(one_run, mood, monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "elsewhere")
    one_run.set_mood(mood, start=20)
    assert one_run.run(hours=0.3).counts["succeeded"] == 1
    assert (len(one_run.cluster.jobs), one_run.asked("scancel", "qdel")) == (1, [])


@pytest.mark.parametrize("mood", ["honest", "down", "nonsense"])
def test_a_job_may_wait_for_hours(one_run, mood, monkeypatch):
    monkeypatch.setenv("SQUEUE_ACCOUNT", "another")
    one_run.cluster.waiting_time = lambda: 3600
    one_run.set_mood(mood, start=5)
    assert one_run.run().counts["succeeded"] == len(one_run.cluster.jobs) == 1


@pytest.mark.parametrize("mood", ["down", "stalled", "nonsense", "all running"])
def test_crashes_count_without_the_queues_word(tmp_path, mood):
    with trial_of(tmp_path, "pbs", 3) as trial:
        trial.set_mood(mood, start=1)
        assert trial.run(hours=0.3).table.status.tolist() == ["succeeded", "succeeded", "crashed"]


def test_a_requeued_job_is_awaited_calmly(one_run):
    def preempt():
        [job] = one_run.cluster.jobs
        one_run.cluster.terminate(job, "PENDING")
        one_run.cluster.waiting_time = lambda: 3600
        one_run.cluster.requeue(job)

    one_run.at(100, preempt)
    assert one_run.run().counts["succeeded"] == len(one_run.cluster.jobs) == 1
    assert len(one_run.asked("squeue", "qstat")) < 110  # in 70 minutes


def test_a_dead_nodes_job_is_cancelled_before_the_retry(one_run):
    one_run.at(100, lambda: one_run.cluster.kill(one_run.cluster.jobs[0], "NODE_FAIL"))
    assert one_run.run().counts["succeeded"] == 1
    first, second = one_run.cluster.jobs
    assert (first.is_cancelled, second.is_cancelled) == (True, False)
    assert one_run.asked("scancel", "qdel")[0] <= one_run.asked("sbatch", "qsub")[1]
    assert [path.name for path in one_run.out.glob("runs/*")] == ["00001"]
    assert json.loads((one_run.out / "runs/00001/result").read_text())[0] == 1


@pytest.mark.parametrize("is_requeued", [False, True])
def test_a_node_that_wakes_finds_its_run_taken(one_run, is_requeued):
    def freeze():
        [job] = one_run.cluster.jobs
        one_run.cluster.freeze(job, 500)
        job.state, one_run.cluster.hosts[:] = "NODE_FAIL", ["node2"]
        if is_requeued:
            one_run.cluster.requeue(job)

    one_run.at(100, freeze)
    assert one_run.run().counts["succeeded"] == 1
    first, second = one_run.cluster.models
    assert (first.exit_status, second.exit_status) == (None, 0)
    assert first.folder != second.folder


def test_a_model_that_outlives_its_worker_is_waited_for(one_run):
    one_run.at(100, lambda: one_run.cluster.kill(one_run.cluster.jobs[0], "FAILED", spares_model=True))
    assert one_run.run().counts["succeeded"] == 1
    assert [model.exit_status for model in one_run.cluster.models] == [0, 0]


def test_a_job_that_is_deleted_before_it_starts_is_submitted_again(one_run):
    one_run.at(5, lambda: one_run.cluster.terminate(one_run.cluster.jobs[0], "CANCELLED"))
    assert one_run.run(hours=0.4).counts["succeeded"] == 1


def test_a_queue_that_the_users_other_jobs_fill_is_tried_calmly(one_run):
    one_run.set_mood("full", seconds=3600)
    assert one_run.run().counts["succeeded"] == 1
    assert len(one_run.asked("sbatch", "qsub")) < 90


def test_submissions_that_time_out_use_up_no_retry(one_run, monkeypatch):
    submit, timeout = one_run.cluster._submit, (1, "", "Socket timed out on send/recv operation")
    monkeypatch.setattr(one_run.cluster, "_submit", lambda *_: timeout)
    one_run.at(900, lambda: setattr(one_run.cluster, "_submit", submit))
    assert one_run.run().counts["succeeded"] == len(one_run.cluster.jobs) == 1


class Chaos:
    """Does harm at random moments, and answers refusals as their messages tell a user to."""

    def __init__(self, trial, patch):
        self.trial, self.cluster, self.rng = trial, trial.cluster, trial.rng
        self.finished, self.excused = [], Counter()
        self.kills_at_write = 0
        self._observe(patch)
        harms = [
            self.kill_controller,
            self.harm_job,
            self.harm_job,
            self.remove,
            self.remove,
            self.edit,
            self.upset,
        ]
        for _ in range(self.rng.randrange(4, 14)):
            trial.at(self.rng.uniform(5, 900), self.rng.choice(harms))

    def _observe(self, patch):
        end, reopen, record = Tenancy.end, OpenFolder.reopen, journal.Ledger.record

        def ended(tenancy, outcome, *, is_void=False):
            end(tenancy, outcome, is_void=is_void)
            if outcome.status in ("succeeded", "crashed"):
                model = next(m for m in reversed(self.cluster.models) if m.folder == tenancy.order.folder)
                self.finished.append(model)
                self.excused[model.run] += is_void

        def reopened(folder, runs):
            self.excused.update(runs)
            return reopen(folder, runs)

        def dying(step):
            def write(*arguments, **keywords):
                step(*arguments, **keywords)
                if self.kills_at_write and self.trial.clock.current is self.trial.controller:
                    self.kills_at_write -= 1
                    if not self.kills_at_write:
                        raise Killed

            return write

        patch.setattr(Tenancy, "end", ended)
        patch.setattr(OpenFolder, "reopen", reopened)
        patch.setattr(journal.Ledger, "record", dying(record))
        patch.setattr(journal, "replace_file", dying(journal.replace_file))

    def kill_controller(self):
        if self.rng.random() < 0.5:
            self.kills_at_write = self.rng.randrange(1, 5)
        else:
            self.trial.controller.is_alive = False

    def harm_job(self):
        if not (jobs := [job for job in self.cluster.jobs if job.state in ("PENDING", "RUNNING")]):
            return
        job, harm = self.rng.choice(jobs), self.rng.choice(["cancel", "die", "orphan", "freeze"])
        if harm == "cancel" or job.state == "PENDING":
            self.cluster.terminate(job, "CANCELLED")
        elif harm == "freeze":
            self.cluster.freeze(job, self.rng.choice([60, 300, 900]))
            job.state = "NODE_FAIL"
        else:
            self.cluster.kill(job, "NODE_FAIL", spares_model=harm == "orphan")
        if self.rng.random() < 0.4:
            self.cluster.requeue(job)

    def remove(self):
        patterns = ["ledger", "ledger/outcomes.jsonl", "ledger/plan.json", "runs.csv", f"runs/*/{LEASE}"]
        patterns += ["ledger/*.order", "ledger/*.claim", "ledger/*.outcome", "ledger/0*"]
        for path in self.trial.out.glob(self.rng.choice(patterns)):
            if path.name == LEASE and (path.parent / "result").exists():
                self.excused[int(path.parent.name[:5])] += 1  # the journal may not have it yet, or lose it
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def edit(self):
        path = self.rng.choice([self.trial.study, self.trial.program])
        if path == self.trial.program:
            path.write_text("#!/bin/sh\n# second")
        else:
            path.write_text(re.sub(r"metrics\.\w+", f"metrics.m{self.rng.randrange(99)}", path.read_text()))

    def upset(self):
        mood = self.rng.choice(Cluster.MOODS)
        self.trial.set_mood(mood, seconds=self.rng.choice([30, 200, 1000]))

    def answer(self, refusal):
        words = str(refusal)
        if again := re.search(r'rerun="([\d,-]+)"', words):
            return {"rerun": again[1], "keep_results": True}
        if "keep_results" in words:
            return {"keep_results": True}
        if "ledger is missing" in words:  # and cannot be rebuilt
            (self.trial.out / "ledger").mkdir(exist_ok=True)
            (self.trial.out / "ledger/plan.json").write_text(self.plan)
        return {}


def play(home, seed):
    home.mkdir()
    runs = 6
    with (
        trial_of(home, list(KINDS)[seed % len(KINDS)], runs, seed) as trial,
        pytest.MonkeyPatch.context() as patch,
    ):
        trial.run(limit=0)
        chaos, options = Chaos(trial, patch), {}
        chaos.plan = (trial.out / "ledger/plan.json").read_text()
        for _ in range(40):
            is_calm = trial.clock.now > trial.clock.epoch + 1200
            result = trial.run(**options)
            options = chaos.answer(result) if isinstance(result, Exception) else {}
            if is_calm and isinstance(result, seatrial.StudyStatus) and result.complete:
                break
        else:
            pytest.fail(f"the study does not finish: {result}")
        trial.clock.sleep(1000)
        assert (trial.clock.errors, trial.cluster.faults) == ([], [])

    table, numbers = result.table, list(range(1, runs + 1))
    assert table.status.tolist() == ["succeeded" if run % 3 else "crashed" for run in numbers]
    assert table.iloc[:, 4].tolist() == [2 * run for run in numbers]
    on_disk = {json.loads(path.read_text())[0] for path in trial.out.rglob("result")}
    assert {trial.cluster.models.index(model) for model in chaos.finished} <= on_disk
    # A crash may be repeated where the queue has called it a failed node, and a study may start over.
    if not list(trial.out.glob("earlier-*")):
        made = Counter(model.run for model in chaos.finished if model.run % 3)
        assert {run: times for run, times in made.items() if times > 1 + chaos.excused[run]} == {}
    versions = {run: json.loads((trial.out / f"runs/{run:05d}/result").read_text())[1] for run in numbers}
    if len(set(versions.values())) > 1:
        before, after = (
            {n for mark in result.to_dict()[key] for n in mark["runs"]} for key in ("kept", "changed")
        )
        first = {run for run, version in versions.items() if version == "first"}
        assert first <= before or set(numbers) - first <= after


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.slow] * (n >= 10)) for n in range(200)])
def test_no_schedule_loses_a_finished_run_or_runs_one_twice_at_once(tmp_path, seed):
    play(tmp_path / "home", seed)
