"""Compiled loops, and tables that are kept on disk beside their machine code."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.runtime.caches import note_unkept
from seatrial.runtime.fingerprint import fingerprint
from seatrial.runtime.scratch import scratch_within

_DAMAGE = (OSError, EOFError, ValueError, pickle.UnpicklingError)  # of a cache that a full disk cut short


class _KernelCache(FunctionCache):
    """Numba's cache, through its private parts: pyproject.toml caps Numba at the versions tested."""

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)
        self._compiled = compiled

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # Numba watches only the kernel's own file, but compiles in callees and constants from others.
        return (*super()._index_key(sig, codegen), fingerprint(self._compiled))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own first imports its whole compiler, which takes longer than a small comparison.
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except _DAMAGE:
            self._forget()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            self._save_overload(sig, data)
        except _DAMAGE as error:
            self._forget()  # the index is written first, and may now point to the code of an older source
            note_unkept(self.cache_path, error)

    def _forget(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


def kernel[Function: Callable[..., Any]](function: Function, *, any_order: bool = False) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL.

    ``any_order`` lets the compiler add up a sum in vectors.
    """
    liberties = {"reassoc"} if any_order else set()
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=liberties)(function)
    # Where neither the installation nor the home folder is writable, every process compiles.
    with suppress(RuntimeError):
        compiled._cache = _KernelCache(compiled)
    return cast(Function, compiled)


def kept_table(name: str, build: Callable[[], NDArray[Any]], beside: Any) -> NDArray[Any]:
    """``build()``, kept with the kernel ``beside`` for as long as all that it uses is unchanged."""
    if beside.stats.cache_path is None:
        return build()
    path = Path(beside.stats.cache_path, f"{name}-{fingerprint(build)}.npy")
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    table = build()
    try:
        with scratch_within(path.parent) as folder:
            np.save(folder / path.name, table)
            (folder / path.name).replace(path)
    except (OSError, InputError) as error:
        note_unkept(path.parent, error)
    return table
