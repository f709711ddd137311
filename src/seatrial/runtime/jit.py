"""Compiled loops, and tables that are kept on disk beside their machine code."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.runtime.output import staged

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):
    """Numba's own cache first imports its whole compiler, which takes longer than a small comparison."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


def kernel(function: Function, *, any_order: bool = False) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL.

    ``any_order`` lets the compiler add up a sum in vectors.
    """
    liberties = {"reassoc"} if any_order else set()
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=liberties)(function)
    # Where neither the installation nor the home folder is writable, every process compiles.
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def kept_table(name: str, build: Callable[[], NDArray[Any]], beside: Any) -> NDArray[Any]:
    """``build()``, kept with the kernel ``beside`` for as long as that kernel's source is unchanged."""
    if beside.stats.cache_path is None:
        return build()
    source = Path(beside.py_func.__code__.co_filename).stat()
    path = Path(beside.stats.cache_path, f"{name}-{source.st_mtime_ns:x}.npy")
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    table = build()
    with suppress(OSError, InputError), staged(path.parent) as folder:
        np.save(folder / path.name, table)
    return table
