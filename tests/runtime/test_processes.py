import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from seatrial import InputError
from seatrial.runtime import memory, processes
from seatrial.runtime.cores import usable_cores
from seatrial.runtime.processes import meanwhile, process_map

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def forking(monkeypatch):
    """Whatever threads earlier tests have left."""
    monkeypatch.setenv("SEATRIAL_THREADS", "3")
    monkeypatch.setattr(processes, "can_fork", lambda: True)
    before = multiprocessing.active_children()
    yield
    assert set(multiprocessing.active_children()) <= set(before)


def test_results_come_in_order_from_other_processes(forking):
    unpicklable = threading.Lock()

    def work(number):
        time.sleep(0.02 * (number == 0))
        return number**2 + unpicklable.locked(), os.getpid(), usable_cores()

    squares, pids, cores = zip(*process_map(work, range(50)), strict=True)
    assert list(squares) == [number**2 for number in range(50)]
    assert len(set(pids) - {os.getpid()}) == 3
    assert set(cores) == {1}


def test_chores_are_done_once_while_workers_are_busy_and_only_within_their_block(forking, tmp_path):
    done = []

    def wait_for_the_chore(_):
        while not (tmp_path / "done").exists():
            time.sleep(0.01)

    with meanwhile(lambda: done.append("too late")):
        pass
    with meanwhile((tmp_path / "done").touch, lambda: 1 / 0, lambda: done.append(os.getpid())):
        assert len(list(process_map(wait_for_the_chore, range(9)))) == 9
    assert done == [os.getpid()]


def test_short_work_starts_no_process(forking):
    assert set(process_map(lambda _: os.getpid(), range(9), alone_for=60)) == {os.getpid()}


def test_the_first_error_comes_with_its_cause(forking):
    def work(number):
        if number in (5, 7):
            raise InputError(f"bad {number}") from OSError(28, "full")
        return number

    seen = []
    with pytest.raises(InputError, match="bad 5") as caught:
        seen.extend(process_map(work, range(20)))
    assert seen == [0, 1, 2, 3, 4]
    assert caught.value.__cause__.errno == 28


def test_a_killed_worker_is_an_error_and_no_gap(forking):
    with pytest.raises(InputError, match="worker process was killed"):
        list(process_map(lambda number: number == 4 and os.kill(os.getpid(), signal.SIGKILL), range(20)))


def test_stopping_early_ends_the_workers(forking):
    results = process_map(lambda number: time.sleep(600 * (number > 0)), range(9))
    assert next(results) is None
    results.close()


def test_where_no_process_can_start_the_work_is_still_done(forking, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert list(process_map(abs, range(-3, 0))) == [3, 2, 1]


def test_beside_another_thread_nothing_forks(monkeypatch):
    monkeypatch.setenv("SEATRIAL_THREADS", "2")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: set(process_map(lambda _: os.getpid(), range(4)))).result() == {
            os.getpid()
        }


def test_workers_go_when_their_parent_is_killed():
    script = (
        "import os, time; from seatrial.runtime.processes import process_map\n"
        "results = process_map(lambda _: os.getpid(), range(99))\n"
        "print(*{next(results) for _ in range(9)}, flush=True); time.sleep(600)"
    )
    environment = {**os.environ, "SEATRIAL_THREADS": "3"}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()
        assert len(workers) == 3
        assert parent.stdout.read() == b""  # which ends only when no worker holds the pipe


def test_nothing_forks_beside_a_dataset_that_is_read_lazily(tmp_path):
    script = (
        "import sys, xarray; from seatrial.fields.formats.arrays import from_xarray\n"
        "from seatrial.runtime.processes import can_fork\n"
        "xarray.Dataset({'a': ('x', [1.0, 2.0])}).to_netcdf(sys.argv[1], format='NETCDF3_CLASSIC')\n"
        "for opener in (xarray.load_dataset, xarray.open_dataset):\n"
        "    held = from_xarray(opener(sys.argv[1]), 'a'); print(can_fork())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.nc"], text=True)
    assert printed.split() == ["True", "False"]


@pytest.mark.parametrize(("gigabytes", "cores"), [(0.1, 1), (1, 3), (2, 7)])
def test_a_jobs_memory_limits_the_cores(tmp_path, monkeypatch, gigabytes, cores):
    (tmp_path / "slurm/job/step").mkdir(parents=True)
    (tmp_path / "own").write_text("1:name=old:/other\n0::/slurm/job/step\n")
    (tmp_path / "slurm/job/step/memory.max").write_text("max\n")
    (tmp_path / "slurm/job/memory.max").write_text(f"{int(gigabytes * 2**30)}\n")
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_OWN_GROUP", tmp_path / "own")
    monkeypatch.setattr(memory, "_memory_bytes", memory._memory_bytes.__wrapped__)
    assert memory.affordable_cores(128) == memory.affordable_threads(128) == cores


def test_beside_a_daemon_thread_that_works_in_seatrial_nothing_forks():
    script = (
        "import threading, time; from seatrial.runtime.processes import can_fork, process_map\n"
        "inside = threading.Event(); work = lambda _: (inside.set(), time.sleep(60))\n"
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start(); print(can_fork())\n"
        "threading.Thread(target=lambda: list(process_map(work, [0])), daemon=True).start()\n"
        "inside.wait(); print(can_fork())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "False"]


def test_a_ctrl_c_within_a_fork_is_not_lost():
    script = (
        "import os, signal; from seatrial.runtime.processes import process_map\n"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))\n"
        "try: print(list(process_map(abs, range(9))))\n"
        "except KeyboardInterrupt: print('stopped')"
    )
    environment = {**os.environ, "SEATRIAL_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env=environment) == "stopped\n"
