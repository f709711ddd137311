"""Machine code for a kernel, which needs nothing of Numba's to run. Only a first run imports this.

It uses Numba's private parts, so pyproject.toml caps Numba at the versions tested.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, codegen, types
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.arrayobj import populate_array

from seatrial.runtime.jit import Tile

_WORD, _STATUS, _POINTER = ir.IntType(64), ir.IntType(32), cgutils.voidptr_t
_C_TYPES = {int: _WORD, bool: _WORD, float: ir.DoubleType()}
# What follows the header of a Python object in NumPy's PyArrayObject: data, ndim, shape and strides.
_ARRAY_FIELDS = ir.LiteralStructType([_POINTER, _STATUS, _WORD.as_pointer(), _WORD.as_pointer()])


class _Unfinished(codegen.JITCodeLibrary):
    """Numba would optimise and assemble each function by itself, and again within each of its callers."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _Gatherer(codegen.JITCPUCodegen):
    _library_class = _Unfinished

    def set_env(self, env_name: str, env: Any) -> None:
        pass


_gatherer: Any = _Gatherer("seatrial")


def prepare() -> None:
    """Numba imports most of itself only now."""
    with global_compiler_lock:
        cpu_target.target_context.refresh()


@contextmanager
def _only_gathering() -> Iterator[Any]:
    """Numba's own helpers, such as ``min``, are compiled through its one context too."""
    prepare()
    with global_compiler_lock:
        context: Any = cpu_target.target_context
        usual, context._internal_codegen = context._internal_codegen, _gatherer
        try:
            yield context
        finally:
            context._internal_codegen = usual


class _WithoutOverlap(Compiler):
    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


@cache
def callee(kernel: Any) -> Any:
    njit: Any = numba.njit  # its annotations lack the private options
    return njit(
        error_model="numpy",
        fastmath={"reassoc"} if kernel.options["any_order"] else set(),
        pipeline_class=_WithoutOverlap if kernel.options["is_tiled"] else Compiler,
        _nrt=False,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )(kernel.function)


@cache
def intrinsic_type(definition: Callable[..., Any]) -> Any:
    defined = numba.extending.intrinsic(definition)
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(defined)


def _type_of(value: Any) -> Any:
    if value is None:
        return types.none
    if isinstance(value, tuple):
        return types.BaseTuple.from_types([_type_of(item) for item in value], type(value))
    if isinstance(value, np.ndarray):
        found = numba.typeof(value.view(np.ndarray))
        return found.copy(layout="A") if found.layout == "F" else found
    if isinstance(value, bool | np.bool_):
        return types.boolean
    return types.int64 if isinstance(value, int | np.integer) else types.float64


def _argument(context: Any, builder: Any, kind: Any, given: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        items = [_argument(context, builder, item, given) for item in cast(Any, kind)]
        return context.make_tuple(builder, kind, items)
    if kind == types.none:
        return context.get_dummy_value()
    passed, example = next(given)
    if not isinstance(kind, types.Array):
        return builder.trunc(passed, ir.IntType(1)) if kind == types.boolean else passed
    start = cgutils.pointer_add(builder, passed, object.__basicsize__, _ARRAY_FIELDS.as_pointer())
    data, _, *axes = cgutils.unpack_tuple(builder, builder.load(start), 4)
    shape, strides = ([builder.load(builder.gep(at, [_WORD(n)])) for n in range(kind.ndim)] for at in axes)
    array = context.make_array(kind)(context, builder)
    itemsize = example.itemsize
    if type(example) is Tile and kind.layout == "C":
        shape[-1] = _WORD(example.shape[-1])
        strides[-2:] = [_WORD(example.shape[-1] * itemsize), _WORD(itemsize)][-kind.ndim :]
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, itemsize, None)
    return array._getvalue()


def _store(context: Any, builder: Any, kind: Any, value: Any, out: Any) -> str:
    """Put a result in ``out``, a word for each number, and give its layout for ``struct``."""
    if kind == types.none:
        return ""
    is_tuple, layout = isinstance(kind, types.BaseTuple), ""
    numbers = zip(kind, cgutils.unpack_tuple(builder, value), strict=True) if is_tuple else [(kind, value)]
    for place, (own, number) in enumerate(numbers):
        wide, code = (types.float64, "d") if isinstance(own, types.Float) else (types.int64, "q")
        word = context.cast(builder, number, own, wide)
        builder.store(word, cgutils.pointer_add(builder, out, 8 * place, word.type.as_pointer()), align=1)
        layout += code
    return layout


def _entry(context: Any, compiled: Any, leaves: list[Any], symbol: str) -> tuple[Any, str]:
    """A C function of a place for the result, and of the arrays and numbers. It returns 0 if all is well."""
    module, signature = context.create_module(symbol), compiled.signature
    c_types = [_C_TYPES.get(type(leaf), _POINTER) for leaf in leaves]
    entry = ir.Function(module, ir.FunctionType(_STATUS, [_POINTER, *c_types]), symbol)
    builder, given = ir.IRBuilder(entry.append_basic_block()), zip(entry.args[1:], leaves, strict=True)
    arguments = [_argument(context, builder, kind, given) for kind in signature.args]
    status, value = context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)
    layout = _store(context, builder, signature.return_type, value, entry.args[0])
    builder.ret(builder.zext(status.is_error, _STATUS))
    return module, layout


def _check_self_contained(module: Any, name: str) -> None:
    """LLVM ends the process at a symbol that it cannot find."""
    process = ctypes.CDLL(None)
    for used in (*module.functions, *module.global_variables):
        is_missing = used.is_declaration and not used.name.startswith("llvm.")
        if (is_missing and not hasattr(process, used.name)) or used.name.startswith("numba.dynamic"):
            raise TypeError(f"the kernel {name} may not use Numba's runtime, but needs {used.name}")


def _with_whole_stores(module: Any) -> Any:
    """LLVM would make ``a[i] = min(a[i], b[i])`` a masked store, which is slow on AMD's processors."""
    return binding.parse_assembly(str(module).replace("  store <", "  store volatile <"))


def machine_code(
    kernel: Any, arguments: tuple[Any, ...], leaves: list[Any], symbol: str
) -> tuple[str, bytes]:
    """The layout of the result, and an object file that defines ``symbol``."""
    kinds = tuple(map(_type_of, arguments))
    with _only_gathering() as context:
        callee(kernel).compile(kinds)
        compiled = callee(kernel).overloads[kinds]
        entry, layout = _entry(context.subtarget(enable_nrt=False), compiled, leaves, symbol)
        module = binding.parse_assembly(str(entry))
        module.link_in(compiled.library._final_module, preserve=True)
        for part in (*module.functions, *module.global_variables):
            if not part.is_declaration and part.name != symbol:
                part.linkage = "internal"
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_interleaving = tuning.loop_unrolling = not kernel.options["is_tiled"]
        passes = binding.create_pass_builder(_gatherer._tm, tuning)
        passes.getModulePassManager().run(module, passes)
        _check_self_contained(module, kernel.function.__name__)
        return layout, _gatherer._tm.emit_object(_with_whole_stores(module))
