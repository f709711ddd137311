"""The innermost steps, written as whole-row vector operations.

Left to itself the compiler keeps these rows in memory between steps, which is several times slower.
It lowers the wide vectors to whatever the processor has. Tiles are C-contiguous, of the width given here.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

SORT_WIDTH = 64
SCORE_WIDTH = 256

_INT32 = ir.IntType(32)
# Numba supplies each function's first argument, which its own annotations don't say.
intrinsic: Any = extending.intrinsic


def _row(context: Any, builder: Any, kind: Any, tile: Any, index: Any, width: int) -> Any:
    """A pointer to one row of a tile, as a vector."""
    data = context.make_array(kind)(context, builder, tile).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])


def _reduce(builder: Any, operation: str, vector: Any) -> Any:
    element = vector.type.element
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}i{element.width}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(element, [vector.type]), name)
    return builder.call(function, [vector])


@intrinsic
def order_rows(_typing: Any, keys: Any, labels: Any, low: Any, high: Any) -> Any:
    """In each column, put the smaller key of two rows in ``low``. Labels move with their keys."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        swap = None
        for kind, tile in zip((keys, labels), arguments, strict=False):
            slots = [_row(context, builder, kind, tile, index, SORT_WIDTH) for index in arguments[2:]]
            first, second = (builder.load(slot, align=1) for slot in slots)
            if swap is None:
                swap = builder.fcmp_ordered(">", first, second)
            builder.store(builder.select(swap, second, first), slots[0], align=1)
            builder.store(builder.select(swap, first, second), slots[1], align=1)

    return types.none(keys, labels, types.intp, types.intp), generate


@intrinsic
def add_rows(_typing: Any, scores: Any, first: Any, second: Any, into: Any) -> Any:
    """Put the sum of two rows of ``scores`` in a third."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        *terms, slot = (
            _row(context, builder, scores, arguments[0], index, SCORE_WIDTH) for index in arguments[1:]
        )
        builder.store(builder.add(*(builder.load(term, align=1) for term in terms)), slot, align=1)

    return types.none(scores, types.intp, types.intp, types.intp), generate


@intrinsic
def largest_sum(_typing: Any, scores: Any, groups: Any, group: Any) -> Any:
    """The largest magnitude, over the columns of int16 ``scores``, of the sum of rows ``groups[group]``."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        table = context.make_array(groups)(context, builder, arguments[1])
        size = builder.extract_value(table.shape, 1)
        rows = builder.gep(table.data, [builder.mul(arguments[2], size)])
        zero = ir.Constant(ir.VectorType(ir.IntType(16), SCORE_WIDTH), None)
        total = cgutils.alloca_once_value(builder, zero)
        with cgutils.for_range(builder, size) as loop:
            index = builder.load(builder.gep(rows, [loop.index]))
            row = builder.load(_row(context, builder, scores, arguments[0], index, SCORE_WIDTH), align=1)
            builder.store(builder.add(builder.load(total), row), total)
        sums = builder.load(total)
        magnitudes = builder.select(builder.icmp_signed("<", sums, zero), builder.sub(zero, sums), sums)
        return _reduce(builder, "umax", magnitudes)

    return types.int16(scores, groups, types.intp), generate


@intrinsic
def row_product(_typing: Any, scores: Any, first: Any, second: Any) -> Any:
    """The dot product of two rows of int16 ``scores``, which must fit an int32."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        slots = [_row(context, builder, scores, arguments[0], index, SCORE_WIDTH) for index in arguments[1:]]
        wide = ir.VectorType(_INT32, SCORE_WIDTH)
        left, right = (builder.sext(builder.load(slot, align=1), wide) for slot in slots)
        return _reduce(builder, "add", builder.mul(left, right))

    return types.int32(scores, types.intp, types.intp), generate


def tile(rows: int, width: int, dtype: Any) -> Any:
    """A zeroed tile that starts on a cache line; a vector load across two lines costs double."""
    size = rows * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.__array_interface__["data"][0] % 64
    return memory[start : start + size].view(dtype).reshape(rows, width)
