"""The two steps that plain Numba cannot say. ``benchmarks/bench_intrinsics.py`` measures what each gains.

They import Numba only when a kernel that uses them is compiled.
"""

from __future__ import annotations

from typing import Any

from seatrial.runtime.jit import Intrinsic

STRIP = 64
SCORE_WIDTH = 4 * STRIP

# Numba supplies each function's first argument, which its own annotations don't say.
intrinsic: Any = Intrinsic


def _reduce(builder: Any, operation: str, vector: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils

    element = vector.type.element
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}i{element.width}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(element, [vector.type]), name)
    return builder.call(function, [vector])


@intrinsic
def largest_sum(_typing: Any, scores: Any, groups: Any, group: Any) -> Any:
    """The largest magnitude, over STRIP columns of int16 ``scores``, of the sum of rows ``groups[group]``.

    The sums stay in registers. LLVM lowers the wide vector to whatever the processor has.
    """
    from llvmlite import ir
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zero = ir.Constant(ir.VectorType(ir.IntType(16), STRIP), None)
        tile = context.make_array(scores)(context, builder, arguments[0])
        table = context.make_array(groups)(context, builder, arguments[1])
        size = builder.extract_value(table.shape, 1)
        rows = builder.bitcast(tile.data, zero.type.as_pointer())
        picks = builder.gep(table.data, [builder.mul(arguments[2], size)])
        total = cgutils.alloca_once_value(builder, zero)
        with cgutils.for_range(builder, size) as loop:
            pick = builder.zext(builder.load(builder.gep(picks, [loop.index])), size.type)
            row = builder.load(builder.gep(rows, [pick]), align=1)
            builder.store(builder.add(builder.load(total), row), total)
        sums = builder.load(total)
        magnitudes = builder.select(builder.icmp_signed("<", sums, zero), builder.sub(zero, sums), sums)
        return _reduce(builder, "umax", magnitudes)

    return types.int16(scores, groups, types.intp), generate


@intrinsic
def row_product(_typing: Any, scores: Any, first: Any, second: Any) -> Any:
    """The dot product of two rows of SCORE_WIDTH int16 ``scores``, which must fit an int32."""
    from llvmlite import ir
    from numba.core import types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        narrow, wide = (ir.VectorType(ir.IntType(bits), SCORE_WIDTH) for bits in (16, 32))
        tile = context.make_array(scores)(context, builder, arguments[0])
        rows = builder.bitcast(tile.data, narrow.as_pointer())
        factors = (builder.load(builder.gep(rows, [index]), align=1) for index in arguments[1:])
        return _reduce(builder, "add", builder.mul(*(builder.sext(one, wide) for one in factors)))

    return types.int32(scores, types.intp, types.intp), generate
