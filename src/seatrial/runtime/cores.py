"""How many cores this process may use, and work spread over them."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from seatrial.runtime.memory import affordable_threads

# A lazy, ordered ``map``: on this machine's threads, or on a cluster.
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Generator[Any]]

# Neither the NetCDF library nor HDF5 may be entered by two threads at once, or forked while one is in it.
LIBRARY_LOCK = threading.RLock()

THREADS_VARIABLE = "SEATRIAL_THREADS"
# Slurm, PBS Pro, Torque, LSF and Grid Engine. Not every site binds a job to its cores.
_ALLOTMENTS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NCPUS", "PBS_NP", "LSB_DJOB_NUMPROC", "NSLOTS")
_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def _count(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else 0


def usable_cores() -> int:
    """``SEATRIAL_THREADS`` if set, else the cores that the batch system and the kernel allot."""
    if chosen := _count(THREADS_VARIABLE):
        return chosen
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if _CONTAINER_QUOTA.exists():
        quota, period = _CONTAINER_QUOTA.read_text().split()
        if quota != "max":
            cores = min(cores, -(-int(quota) // int(period)))
    return min(cores, next(filter(None, map(_count, _ALLOTMENTS)), cores))


def in_order[Item, Output](
    submit: Callable[[Item], Future[Output]], items: Iterable[Item], ahead: int
) -> Generator[Output]:
    """Results in the order of ``items``, with at most ``ahead`` of them under way or waiting."""
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@lru_cache(1)
def _thread_pools(modules: int) -> Any:
    """Finding the libraries takes 10 ms, and only an import brings new ones."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS's own pool would fight ours, and change the rounding."""
    return cast(AbstractContextManager[object], _thread_pools(len(sys.modules)).limit(limits=1))


def thread_map[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], threads: int | None = None
) -> Generator[Output]:
    """A lazy, ordered ``map`` on all usable cores, for work that releases the GIL."""
    threads = affordable_threads(threads or usable_cores())
    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        yield from in_order(lambda item: pool.submit(function, item), items, threads + 2)


def is_local(mapper: Mapper) -> bool:
    """Whether it stands for this machine, whose work may as well go to processes."""
    return mapper is thread_map
