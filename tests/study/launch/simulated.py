"""A cluster on a simulated clock, under the real controller, queue parsers, worker and files.

Each process is a thread, and only one runs at a time: it hands over when it sleeps. So hours pass in a
moment, and a seed gives the same schedule every time.
"""

import heapq
import json
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace

from seatrial.study.launch import controller
from seatrial.study.launch.batch import backend, queue, watch
from seatrial.study.ledger import lease, liveness
from seatrial.study.ledger.records import HEARTBEAT_SECONDS
from seatrial.study.worker import __main__ as worker
from seatrial.study.worker import tenancy

STEP = 5  # seconds between two lines of a model's log


class Killed(BaseException):
    pass


@dataclass(eq=False)
class Process:
    host: str
    turn: SimpleQueue = field(default_factory=SimpleQueue)  # as a semaphore, but far quicker
    is_alive: bool = True
    frozen_until: float = 0


class Clock:
    def __init__(self):
        self.now = self.epoch = time.time() + 1e6  # so a file with an earlier date has just been written
        self.current = self._main = Process("")
        self.errors, self.watchers = [], []
        self._due, self._order = [], count()

    def time(self):
        return self.now

    monotonic = time
    process_time = staticmethod(lambda: 0)

    def _hand_over(self):
        while True:
            when, _, process = heapq.heappop(self._due)
            if not process.is_alive or process.frozen_until <= when:
                break
            heapq.heappush(self._due, (process.frozen_until, next(self._order), process))
        if when > self.now:
            for watcher in self.watchers:
                watcher()
        self.now, self.current = max(when, self.now), process
        process.turn.put(None)

    def sleep(self, seconds):
        me = self.current
        heapq.heappush(self._due, (self.now + seconds, next(self._order), me))
        self._hand_over()
        me.turn.get()
        if not me.is_alive:
            raise Killed

    def spawn(self, host, work, after=0.0):
        process = Process(host)

        def live():
            process.turn.get()
            try:
                if process.is_alive:
                    work()
            except Killed:
                pass
            except BaseException as error:
                self.errors.append(error)
            process.is_alive = False
            self._hand_over()

        threading.Thread(target=live, daemon=True).start()
        heapq.heappush(self._due, (self.now + after, next(self._order), process))
        return process

    def end(self):
        while self._due:
            for *_, process in self._due:
                process.is_alive = False
            self.sleep(max(when for when, *_ in self._due) - self.now)


@dataclass(eq=False)
class Model:
    """One copy of a run."""

    run: int
    token: str
    folder: str
    process: Process = None
    exit_status: int | None = None


@dataclass(eq=False)
class Job:
    number: int
    name: str
    arguments: list
    state: str = "PENDING"
    is_cancelled: bool = False
    worker: object = None
    processes: list = field(default_factory=list)  # the worker's first

    @property
    def run(self):
        return int(self.name.split("-")[1])


class SimulatedWorker(worker.Worker):
    """All but the model's process is the real thing."""

    def __init__(self, cluster, job):
        super().__init__()
        self.cluster, self.job, self.model = cluster, job, None

    def _start(self, order):
        self.model = self.cluster.start_model(self.job, order)
        return self.model

    def _watch(self, order, model, watch):
        while model.process.is_alive and not self.stop_signal:
            self.cluster.clock.sleep(STEP / 2)
        model.process.is_alive = False
        return model.exit_status

    def _was_stopped(self, order, exit_status):
        return exit_status is None

    def _on_signal(self, number, frame):
        super()._on_signal(number, frame)
        if self.model:
            self.model.process.is_alive = False


class Cluster:
    """``mood`` is how the queue answers just now."""

    MOODS = ("down", "stalled", "empty", "nonsense", "all done", "all failed", "all running", "full")

    def __init__(self, patch, home, rng, *, has_history=True, name=""):
        self.clock, self.home, self.rng = Clock(), home, rng
        self.has_history, self.name = has_history, name
        self.mood = "honest"
        self.jobs, self.models, self.commands, self.faults = [], [], [], []
        self.waiting_time = lambda: rng.choice([1, 30, 200])
        self.running_time = lambda: rng.choice([10, 60, 300])
        self.hosts = ["login", "node1", "node2"]
        self._holders = {}
        self.clock.watchers += [self._date_files, self._look_for_copies]
        self._patch(patch)

    def _patch(self, patch):
        clock = self.clock
        for module in (controller, backend, watch, lease, worker):
            patch.setattr(module, "time", clock)
        patch.setattr(controller, "_TICK_SECONDS", 3)
        patch.setattr(backend.shutil, "which", lambda name, **_: name if name in ("sbatch", "qsub") else None)
        patch.setattr(backend, "threading", SimpleNamespace(Thread=self._thread, Event=self._event))
        patch.setattr(queue, "subprocess", SimpleNamespace(**vars(subprocess) | {"run": self._command}))
        patch.setattr(worker, "threading", SimpleNamespace(Thread=self._thread))
        patch.setattr(worker, "signal", SimpleNamespace(**vars(signal) | {"signal": lambda *_: None}))
        patch.setattr(worker, "identity", self._identity)
        patch.setattr(liveness, "place", lambda: clock.current.host)
        patch.setattr(liveness, "is_alive_at", self._is_alive_at)
        patch.setattr(tenancy, "end_tree", self._end_tree)
        patch.setattr(os, "utime", lambda path, _=None, utime=os.utime: utime(path, (clock.now, clock.now)))
        patch.setattr(os, "fsync", lambda _: None)

    def _thread(self, target, args=(), daemon=True):
        def start():
            self.newest = self.clock.spawn(self.clock.current.host, partial(target, *args))

        return SimpleNamespace(start=start)

    def _event(self):
        flag = []

        def wait(seconds):
            self.clock.sleep(0)
            if not flag:
                self.clock.sleep(seconds)

        return SimpleNamespace(set=lambda: flag.append(1), is_set=lambda: bool(flag), wait=wait)

    def _identity(self, _):
        self._holders[who := f"{self.clock.current.host}@{len(self._holders)}@0"] = self.clock.current
        return who

    def _is_alive_at(self, where, who):
        return self._holders[who].is_alive if where == self.clock.current.host else None

    def _end_tree(self, token):
        for model in self.models:
            if model.token == token and model.process.host == self.clock.current.host:
                model.process.is_alive = False

    def _date_files(self):
        """Give what has just been written the simulated date."""
        runs = self.home / "out" / "runs"
        for folder in (self.home / "out" / "ledger", runs, *runs.glob("0*")):
            with suppress(FileNotFoundError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.stat().st_mtime < self.clock.epoch:
                        os.utime(entry)

    def at_work(self):
        now = self.clock.now
        return [m for m in self.models if m.process.is_alive and m.process.frozen_until <= now]

    def _look_for_copies(self):
        copies = Counter(model.run for model in self.at_work())
        self.faults += [f"run {run} has {count} copies at work" for run, count in copies.items() if count > 1]

    # The nodes.

    def start_model(self, job, order):
        model = Model(order.run, order.token, order.folder)
        if any(other.process.is_alive and other.folder == model.folder for other in self.models):
            self.faults.append(f"two attempts share {model.folder}")
        here = os.open(order.folder, os.O_RDONLY)  # as its working directory does, this follows a renaming

        def write(name, text):
            with suppress(FileNotFoundError), open(name, "a", opener=partial(os.open, dir_fd=here)) as file:
                print(text, file=file, flush=True)
                os.utime(file.fileno())

        def work():
            try:
                for _ in range(self.running_time() // STEP):
                    write("stdout.log", "step")
                    self.clock.sleep(STEP)
                version = Path(order.command[0]).read_text().split()[-1]
                write("stdout.log", f"twice {2 * order.run}")
                write("result", json.dumps([self.models.index(model), version]))
                model.exit_status = int(order.run % 3 == 0)
            finally:
                os.close(here)

        model.process = self.clock.spawn(self.clock.current.host, work)
        self.models.append(model)
        job.processes.append(model.process)
        return model

    def _enqueue(self, job):
        def start():
            me = self.clock.current
            if job.state != "PENDING" or job.processes[0] is not me:
                return
            job.state, job.worker = "RUNNING", SimulatedWorker(self, job)
            heart = self.newest
            job.processes.append(heart)
            try:
                job.worker.serve(Path(job.arguments[0]), job.arguments[1])
            except OSError:  # as where the ledger is gone
                pass
            finally:
                heart.is_alive = False
            if job.state == "RUNNING" and job.processes[0] is me:
                job.state = "COMPLETED"

        job.state, job.worker = "PENDING", None
        job.processes = [self.clock.spawn(self.rng.choice(self.hosts), start, self.waiting_time())]

    def terminate(self, job, state):
        if job.state == "RUNNING" and job.processes[0].frozen_until <= self.clock.now:
            job.worker._on_signal(signal.SIGTERM, None)
        if job.state in ("RUNNING", "PENDING"):
            job.state = state

    def kill(self, job, state, *, spares_model=False):
        for process in job.processes[: 2 if spares_model else None]:
            process.is_alive = False
        job.state = state

    def freeze(self, job, seconds):
        for process in job.processes:
            process.frozen_until = self.clock.now + max(seconds, HEARTBEAT_SECONDS)

    def requeue(self, job):
        if not job.is_cancelled:
            self._enqueue(job)

    # The queue's commands.

    def _command(self, command, env, timeout, **_):
        self.commands.append((self.clock.now, command))
        name, *arguments = command
        if self.mood == "stalled":
            if name in ("sbatch", "qsub") and self.rng.random() < 0.5:
                self._submit(name, arguments)
            self.clock.sleep(timeout)
            raise subprocess.TimeoutExpired(command, timeout)
        if self.mood == "down":
            status, out, err = 1, "", f"{name}: error: Unable to contact the server"
        elif name in ("sbatch", "qsub"):
            status, out, err = self._submit(name, arguments)
        elif self.mood == "nonsense":
            status, out, err = 0, self.rng.choice(["<html>", '{"Jobs": {"1', "1|BANANA|", "\x00|||"]), ""
        else:
            status, out, err = getattr(self, f"_{name}")(arguments, env)
        return subprocess.CompletedProcess(command, status, out, err)

    def _submit(self, command, arguments):
        if self.mood == "full":
            return 1, "", "error: QOSMaxSubmitJobPerUserLimit"
        script = Path(arguments[-1]).read_text()
        name = re.search(r"seatrial-\d+-\w+", script)[0]
        job = Job(len(self.jobs) + 1, name, shlex.split(script.splitlines()[-1])[5:7])
        self.jobs.append(job)
        self._enqueue(job)
        if self.mood == "nonsense":
            return 0, "Have a nice day\n", ""
        if command == "qsub":
            return 0, f"{job.number}.server.example\n", ""
        return 0, f"Submitted batch job {job.number}{f' on cluster {self.name}' * bool(self.name)}\n", ""

    def _listed(self, *, ended):
        lie = {"all done": "COMPLETED", "all failed": "NODE_FAIL", "all running": "RUNNING"}.get(self.mood)
        states = [(job, lie or job.state) for job in self.jobs if self.mood != "empty"]
        return [(job, state) for job, state in states if ended or state in ("PENDING", "RUNNING")]

    def _is_reached(self, arguments):
        return not self.name or ("-M" in arguments and arguments[arguments.index("-M") + 1] == self.name)

    def _squeue(self, arguments, environment):
        is_seen = self._is_reached(arguments) and not any(name.startswith("SQUEUE_") for name in environment)
        rows = [f"{job.number}|{state}|{job.name}\n" for job, state in self._listed(ended=self.has_history)]
        return 0, f"CLUSTER: {self.name}\n" * ("-M" in arguments) + "".join(rows) * is_seen, ""

    def _sacct(self, arguments, environment):
        return 1, "", "Slurm accounting storage is disabled"

    def _cancel(self, chosen):
        for job in self.jobs:
            if chosen in (str(job.number), f"--name={job.name}"):
                job.is_cancelled = True
                self.terminate(job, "CANCELLED")
        return 0, "", ""

    def _scancel(self, arguments, environment):
        return self._cancel(arguments[-1] if self._is_reached(arguments) else "")

    def _qdel(self, arguments, environment):
        number = arguments[-1].partition(".")[0]
        has_ended = self.jobs[int(number) - 1].state not in ("PENDING", "RUNNING")
        self._cancel(number)
        return (153, "", f"qdel: Unknown Job Id {arguments[-1]}") if has_ended else (0, "", "")

    def _qselect(self, arguments, environment):
        found = [job for job, _ in self._listed(ended=False) if job.name == arguments[-1]]
        return 0, "".join(f"{job.number}.server\n" for job in found), ""

    def _qstat(self, arguments, environment):
        asked = [int(word.partition(".")[0]) for word in arguments if word[0].isdigit()]
        if "-x" in arguments and not self.has_history:
            return 0, '{"timestamp":1}', "qstat: PBS is not configured to maintain job history"
        endings = {"COMPLETED": 0, "CANCELLED": 271, "NODE_FAIL": -11, "FAILED": 137, "TIMEOUT": -29}
        reports = []
        for job, state in self._listed(ended="-x" in arguments):
            if job.number in asked:
                asked.remove(job.number)
                letter = {"PENDING": "Q", "RUNNING": "R"}.get(state, "F")
                ending = f',"Exit_status":{endings[state]}' if letter == "F" else ""
                # As real ones are, this is invalid JSON.
                exported = '"Variable_List":{"CASE":005,"BASH_FUNC_ml%%":"() { eval "$(ml "$@")"\n}"}'
                reports.append(f'"{job.number}.server":{{"job_state":"{letter}",{exported}{ending}}}')
        complaints = "".join(f"qstat: Unknown Job Id {number}.server\n" for number in asked)
        return 153 * bool(asked), f'{{"timestamp":1,"Jobs":{{{",".join(reports)}}}}}', complaints
