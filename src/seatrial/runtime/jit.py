"""Compiled loops that start at once. Numba makes their machine code, and is not needed to run it."""

from __future__ import annotations

import ctypes
import gc
import io
import os
import struct
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, update_wrapper
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from seatrial.runtime.caches import can_keep, hash_of, is_kept, kept_bytes
from seatrial.runtime.cores import usable_cores
from seatrial.runtime.fingerprint import fingerprint
from seatrial.runtime.processes import can_fork, process_map

_COMPILER = "seatrial.runtime.compiler"
_LAYOUT_FLAGS = 0x501  # NumPy's C_CONTIGUOUS, ALIGNED and WRITEABLE
_LINE = 64  # bytes
_NUMBERS: dict[type, type] = {int: int, float: float, bool: bool, np.bool_: bool}
_C_TYPES: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_int64}
_one_at_a_time = threading.Lock()


class Tile(np.ndarray):
    """Scratch whose width is compiled in, so that the compiler knows where each row lies."""


def tile(rows: int, width: int, dtype: Any) -> Any:
    """Zeroed, and starting on a cache line; a vector load across two lines costs double."""
    memory = np.zeros(rows * width * np.dtype(dtype).itemsize + _LINE, np.uint8)
    return Tile((rows, width), dtype, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % _LINE)


def _kinds(values: tuple[Any, ...], leaves: list[Any]) -> tuple[Hashable, ...]:
    """What machine code must know of each value. The arrays and numbers in them are added to ``leaves``."""
    kinds: list[Hashable] = []
    for value in values:
        if isinstance(value, np.ndarray):
            width = value.shape[-1] if type(value) is Tile else None
            kinds.append((value.dtype, value.ndim, value.flags.num & _LAYOUT_FLAGS, width))
            leaves.append(value)
        elif isinstance(value, tuple):
            kinds.append((type(value), *_kinds(value, leaves)))
        elif value is None:
            kinds.append(None)
        else:
            kind = _NUMBERS.get(type(value)) or _number_kind(value)
            kinds.append(kind)
            leaves.append(kind(value))
    return tuple(kinds)


def _number_kind(value: Any) -> type:
    if not isinstance(value, np.integer | np.floating):
        raise TypeError(f"a kernel takes arrays, numbers, tuples and None, not {type(value).__name__}")
    return int if isinstance(value, np.integer) else float


@cache
def _machine() -> tuple[Any, str]:
    """LLVM's linker, and all but a kernel's own source that its machine code depends on."""
    import llvmlite
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    linker = binding.create_mcjit_compiler(binding.parse_assembly(""), target)
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:
        features = ""
    compiler: Any = find_spec(_COMPILER)
    source = compiler.loader.get_data(compiler.origin)
    settings = [os.environ.get(f"NUMBA_{name}") for name in ("CPU_NAME", "CPU_FEATURES", "BOUNDSCHECK")]
    python = sys.implementation.cache_tag, object.__basicsize__
    return linker, str(
        (python, llvmlite.__version__, binding.get_host_cpu_name(), features, settings, hash_of(source))
    )


class Kernel:
    """Numbers are passed as int64, float64 or bool. Each kind of arguments is compiled on first use."""

    def __init__(self, function: Callable[..., Any], options: dict[str, bool]) -> None:
        update_wrapper(self, function)
        self.function, self.options = function, options
        self._loaded: dict[Hashable, tuple[Any, struct.Struct]] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves: list[Any] = []
        kinds = _kinds(arguments, leaves)
        entry, layout = self._loaded.get(kinds) or self._load(kinds, arguments, leaves)
        result = ctypes.create_string_buffer(layout.size) if layout.size else None
        if entry(result, *leaves):
            raise RuntimeError(f"the compiled loop {self.function.__name__} failed")
        if result is None:
            return None
        numbers = layout.unpack(result)
        return numbers if len(numbers) > 1 else numbers[0]

    def _load(self, kinds: Hashable, arguments: tuple[Any, ...], leaves: list[Any]) -> Any:
        def build() -> bytes:
            from seatrial.runtime.compiler import machine_code

            layout, code = machine_code(self, arguments, leaves, symbol)
            return layout.encode() + b"\n" + code

        with _one_at_a_time:
            if kinds not in self._loaded:
                from llvmlite.binding import ObjectFileRef

                linker, machine = _machine()
                name = f"{self.function.__name__}-{hash_of(f'{kinds} {machine}'.encode())}"
                symbol = f"{name}-{fingerprint(self)}"
                layout, _, code = kept_bytes(_source(self), name, symbol, build).partition(b"\n")
                linker.add_object_file(ObjectFileRef.from_data(code))
                linker.finalize_object()
                c_types = (_C_TYPES.get(type(leaf), ctypes.py_object) for leaf in leaves)
                prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, *c_types)
                self._loaded[kinds] = prototype(linker.get_function_address(symbol)), struct.Struct(layout)
            return self._loaded[kinds]

    @property
    def _numba_type_(self) -> Any:
        """How one kernel sees another."""
        from seatrial.runtime.compiler import callee

        return callee(self)._numba_type_


class Intrinsic:
    """Numba's ``intrinsic``, put off until a kernel that uses it is compiled."""

    def __init__(self, definition: Callable[..., Any]) -> None:
        self.__wrapped__ = definition  # which a fingerprint follows

    @property
    def _numba_type_(self) -> Any:
        from seatrial.runtime.compiler import intrinsic_type

        return intrinsic_type(self.__wrapped__)


def _source(kernel: Any) -> Path:
    return Path(kernel.__wrapped__.__code__.co_filename)


def kernel[Function: Callable[..., Any]](function: Function, *, any_order: bool = False) -> Function:
    """Compile on first use, keep the machine code on disk, and release the GIL.

    A kernel allocates nothing, and gives Python at most some numbers: pass it its scratch and its outputs.
    ``any_order`` lets the compiler add up a sum in vectors.
    """
    return cast(Function, Kernel(function, {"any_order": any_order, "is_tiled": False}))


def tile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A ``kernel`` for many short loops. No array that it writes to may overlap another argument.

    The compiler then need not check that in each loop, and does not spread a loop over several vectors.
    """
    return cast(Function, Kernel(function, {"any_order": False, "is_tiled": True}))


@contextmanager
def _without_collections() -> Iterator[None]:
    """The compiler's garbage goes with its workers, which inherit this."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _run(step: Callable[[], object]) -> None:
    step()


def compile_side_by_side(steps: Iterable[Callable[[], object]]) -> None:
    """Run quick ``steps``, to load their kernels. Those that must compile do so in worker processes."""
    if usable_cores() == 1 or not can_fork():
        return
    lacking = [step for step in steps if not is_kept(step)]
    if len(lacking) > 1 and can_keep(Path(__file__)):
        from seatrial.runtime.compiler import prepare

        with _without_collections():
            prepare()
            list(process_map(_run, lacking))
        for step in lacking:
            step()


def kept_table(name: str, build: Callable[[], NDArray[Any]], beside: Any) -> NDArray[Any]:
    """``build()``, kept with the kernel ``beside`` for as long as all that it uses is unchanged."""

    def as_bytes() -> bytes:
        np.save(file := io.BytesIO(), build())
        return file.getvalue()

    return np.load(io.BytesIO(kept_bytes(_source(beside), name, fingerprint(build), as_bytes)))
