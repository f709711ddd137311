"""The same ordered ``map`` as on threads, on forked processes: for work that holds the GIL or HDF5's lock.

A fork starts in milliseconds and already has the function, the items and all loaded code. Each worker has a
pipe of its own, so that one that is killed in the middle of an answer cannot hang the others.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from seatrial.errors import InputError
from seatrial.runtime.cores import LIBRARY_LOCK, THREADS_VARIABLE, one_blas_thread, thread_map, usable_cores
from seatrial.runtime.memory import affordable_cores
from seatrial.runtime.termination import uninterrupted

_QUEUED = 2  # tasks a worker, so that it need not wait for the next
_AHEAD = 16  # results a worker that may wait for an earlier one
_WORTH_A_FORK = 0.05  # seconds

# While any of these lives, nothing forks: the processes would share its position in an open file.
unforkable: weakref.WeakSet[Any] = weakref.WeakSet()
_chores: list[Callable[[], object]] = []


@contextmanager
def meanwhile(*chores: Callable[[], object]) -> Generator[None]:
    """Within the block, this process does these when it would only wait for its workers.

    That may be never, and errors are dropped. So a chore is an import, or a cached call that is made again.
    """
    _chores.extend(chores)
    try:
        yield
    finally:
        _chores[:] = [chore for chore in _chores if chore not in chores]


def _do_a_chore() -> None:
    with suppress(Exception):
        _chores.pop()()


def _is_in_use_elsewhere() -> bool:
    """Whether another thread is within seatrial, as a daemon thread may be."""
    tops = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    modules = (frame.f_globals.get("__name__") for top in tops for frame, _ in traceback.walk_stack(top))
    return any(str(module).startswith("seatrial.") for module in modules)


def can_fork() -> bool:
    """Another thread at work could leave a lock taken in the child, and macOS's libraries forbid a fork."""
    workers = [thread for thread in threading.enumerate() if not thread.daemon]
    is_alone = workers == [threading.current_thread()] and not _is_in_use_elsewhere()
    may_have_children = sys.platform == "linux" and not multiprocessing.current_process().daemon
    return is_alone and may_have_children and not unforkable


def _serve(function: Callable[[Any], Any], items: Sequence[Any], pipe: Connection, theirs: list[Any]) -> None:
    for end in theirs:  # so that the parent's death closes each pipe
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    LIBRARY_LOCK.release()
    os.environ[THREADS_VARIABLE] = "1"
    gc.freeze()  # a collection would copy the parent's pages, and close its files
    with suppress(EOFError, OSError):
        while True:
            index = pipe.recv()
            try:
                pipe.send([function(items[index])])
            except Exception:
                pipe.send([])
    os._exit(0)


class _Workers(ExitStack):
    def start(self, count: int, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        """Fewer, where the system allows no more processes."""
        context = multiprocessing.get_context("fork")
        self.tasks: dict[Any, deque[int]] = {}
        with warnings.catch_warnings(), suppress(OSError):
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)  # see can_fork
            for _ in range(count):
                ours, theirs = context.Pipe()
                # Python drops a Ctrl-C that comes within a fork's hooks.
                with theirs, LIBRARY_LOCK, uninterrupted([signal.SIGINT]):
                    arguments = (function, items, theirs, [self.enter_context(ours), *self.tasks])
                    process = context.Process(target=_serve, args=arguments, daemon=True)
                    process.start()
                    self.callback(process.join)
                    self.callback(process.kill)
                self.tasks[ours] = deque()

    def hand_out(self, waiting: deque[int], before: int) -> None:
        # Towards the end, a task that waits behind a long one would leave another worker idle.
        for depth in range(_QUEUED):
            for pipe, own in self.tasks.items():
                if len(waiting) > depth * len(self.tasks) and waiting[0] < before and len(own) == depth:
                    own.append(waiting.popleft())
                    pipe.send(own[-1])

    def answers(self, timeout: float | None) -> dict[int, list[Any]]:
        """By task: its result in a list, which is empty if it raised."""
        ready: list[Any] = wait(list(self.tasks), timeout)
        answers = [(pipe, pipe.recv()) for pipe in ready]
        return {self.tasks[pipe].popleft(): answer for pipe, answer in answers}


def _forked_map[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], count: int
) -> Generator[Output]:
    with _Workers() as workers:
        workers.start(count, function, items)
        if not workers.tasks:
            yield from map(function, items)
            return
        waiting, done = deque(range(len(items))), dict[int, list[Output]]()
        for index, item in enumerate(items):
            try:
                done |= workers.answers(0)
                workers.hand_out(waiting, index + _AHEAD * count)
                while index not in done:
                    if _chores:
                        _do_a_chore()
                    done |= workers.answers(0 if _chores else None)
                    workers.hand_out(waiting, index + _AHEAD * count)
            except (EOFError, OSError) as error:
                remedy = f"If memory ran out, use fewer cores with {THREADS_VARIABLE}=N."
                raise InputError("a worker process was killed or crashed", remedy) from error
            # What failed there is done again here, so that its error comes whole, with its causes.
            yield answer[0] if (answer := done.pop(index)) else function(item)


def process_map[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], *, alone_for: float = 0.0
) -> Generator[Output]:
    """A lazy, ordered ``map`` on all usable cores. Only the results are pickled.

    For the first ``alone_for`` seconds this process works by itself: short work then needs no others, and
    long work hands them its compiled loops. Where a fork is not safe, threads do the work.
    """
    left, cores = deque(items), affordable_cores(usable_cores())
    with one_blas_thread():
        spent = 0.0
        while left and (spent < alone_for or min(cores, len(left)) == 1):
            started = time.perf_counter()
            result = function(left.popleft())
            spent += time.perf_counter() - started
            yield result
        if left and can_fork():
            yield from _forked_map(function, list(left), min(cores, len(left)))
        elif left:
            yield from thread_map(function, left)


def brief_or_forked[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item]
) -> Generator[Output]:
    """``process_map`` for work that may be over before workers would help."""
    return process_map(function, items, alone_for=_WORTH_A_FORK)
