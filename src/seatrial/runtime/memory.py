"""Life under a limit on memory, or on address space (``ulimit -v``), which counts what is only reserved."""

from __future__ import annotations

import os
import resource
from contextlib import suppress
from functools import cache
from pathlib import Path

_LIBRARIES_BYTES = 1 << 30
_LEAST_TO_COMPUTE = 450 << 20  # below it, BLAS may hang as it loads
_THREAD_BYTES = 256 << 20  # its stack, its buffer for BLAS, and the blocks that it works on
_CORE_BYTES = 256 << 20  # of memory, for a thread or a worker process
_CONTROL_GROUPS, _OWN_GROUP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_M_ARENA_MAX = -8
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def address_limit() -> int | None:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


@cache
def _memory_bytes() -> int:
    """The machine's, or the least that a container or a batch job allows."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError):
        own = Path(_OWN_GROUP.read_text().partition("0::/")[2].strip())
        files = (_CONTROL_GROUPS / group / "memory.max" for group in (own, *own.parents))
        limits += [
            int(text) for file in files if file.exists() and (text := file.read_text().strip()) != "max"
        ]
    return min(limits)


def affordable_cores(wanted: int) -> int:
    """A login node may show a hundred cores, and allow a user a few GB."""
    return max(1, min(wanted, _memory_bytes() // _CORE_BYTES - 1))


def affordable_threads(wanted: int) -> int:
    limit, wanted = address_limit(), affordable_cores(wanted)
    return wanted if limit is None else max(1, min(wanted, (limit - _LIBRARIES_BYTES) // _THREAD_BYTES))


def _load_blas() -> None:
    """Each copy takes its buffer at its first product. SciPy's would wait for ever if none were left."""
    import numpy as np
    from scipy.linalg.blas import dgemm

    square = np.ones((256, 256))
    dgemm(1.0, square @ square, square)


def reserve_little() -> None:
    """For a process of our own, before it imports NumPy.

    glibc reserves 64 MB for each thread. Each copy of OpenBLAS reserves 40 MB for each core as it loads,
    for threads that we never use.
    """
    if (limit := address_limit()) is None:
        return
    if limit < _LEAST_TO_COMPUTE:
        raise MemoryError
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)
    before = os.environ.get(_BLAS_THREADS)
    os.environ[_BLAS_THREADS] = "1"
    try:
        _load_blas()
    finally:  # the models that we start inherit the environment
        del os.environ[_BLAS_THREADS]
        os.environ.update({} if before is None else {_BLAS_THREADS: before})


def exit_only_with(status: int) -> None:
    """OpenBLAS calls C's ``exit(1)`` when it gets no memory. From now on, any such call gives ``status``."""
    if address_limit() is not None:
        import ctypes

        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(status), None)
