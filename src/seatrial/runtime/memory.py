"""Life under a limit on address space (``ulimit -v``), which counts what is reserved and never used."""

from __future__ import annotations

import os
import resource

_LIBRARIES_BYTES = 1 << 30
_LEAST_TO_COMPUTE = 450 << 20  # below it, BLAS may hang as it loads
_THREAD_BYTES = 256 << 20  # its stack, its buffer for BLAS, and the blocks that it works on
_M_ARENA_MAX = -8
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def address_limit() -> int | None:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def affordable_threads(wanted: int) -> int:
    limit = address_limit()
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
