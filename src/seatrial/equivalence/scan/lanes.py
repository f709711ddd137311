"""The innermost steps, written as whole-row vector operations.

Left to itself the compiler keeps these rows in memory between steps, which is several times slower.
It lowers the wide vectors to whatever the processor has. Tiles are C-contiguous, of the width given here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from seatrial.runtime.jit import Intrinsic

SORT_WIDTH = 64
SCORE_WIDTH = 256
PIECE = 16

# Numba supplies each function's first argument, which its own annotations don't say.
intrinsic: Any = Intrinsic


def _row(context: Any, builder: Any, kind: Any, tile: Any, index: Any, width: int) -> Any:
    """A pointer to one row of a tile, as a vector."""
    from llvmlite import ir

    data = context.make_array(kind)(context, builder, tile).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])


def _reduce(builder: Any, operation: str, vector: Any) -> Any:
    from llvmlite import ir
    from numba.core import cgutils

    element = vector.type.element
    name = f"llvm.vector.reduce.{operation}.v{vector.type.count}i{element.width}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(element, [vector.type]), name)
    return builder.call(function, [vector])


def _place(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    from numba.core import cgutils

    return cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, array), index
    )


@intrinsic
def prefetch(_typing: Any, values: Any, row: Any, column: Any) -> Any:
    """Start loading a cache line. The column may lie past the end."""
    from llvmlite import ir
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_place(context, builder, values, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, ir.IntType(32), ir.IntType(32), ir.IntType(32)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, ir.IntType(32)(0), ir.IntType(32)(3), ir.IntType(32)(1)])

    return types.none(values, types.intp, types.intp), generate


@intrinsic
def copy_piece(
    _typing: Any, source: Any, row: Any, column: Any, target: Any, to_row: Any, to_column: Any
) -> Any:
    """Copy PIECE neighbours in a row of one C-contiguous array to another."""
    from llvmlite import ir
    from numba.core import types

    if source.layout != "C" or source.dtype != target.dtype:
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_data_type(source.dtype), PIECE).as_pointer()
        origin = builder.bitcast(_place(context, builder, source, *arguments[:3]), vector)
        slot = builder.bitcast(_place(context, builder, target, *arguments[3:]), vector)
        builder.store(builder.load(origin, align=1), slot, align=1)

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), generate


def _splat(builder: Any, value: Any, element: Any) -> Any:
    """An integer in every lane."""
    from llvmlite import ir

    kind, places = ir.VectorType(element, SORT_WIDTH), ir.VectorType(ir.IntType(32), SORT_WIDTH)
    resize = builder.trunc if value.type.width > element.width else builder.zext
    first = builder.insert_element(kind(None), resize(value, element), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, places(None))


@intrinsic
def label_row(_typing: Any, keys: Any, labels: Any, index: Any, is_test: Any) -> Any:
    """Give a row its label, and put its missing keys below all others."""
    from llvmlite import ir
    from numba.core import types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        slot = _row(context, builder, keys, arguments[0], arguments[2], SORT_WIDTH)
        row = builder.load(slot, align=1)
        builder.store(
            builder.select(builder.fcmp_ordered("==", row, row), row, row.type(-np.inf)), slot, align=1
        )
        slot = _row(context, builder, labels, arguments[1], arguments[2], SORT_WIDTH)
        builder.store(_splat(builder, arguments[3], ir.IntType(8)), slot, align=1)

    return types.none(keys, labels, types.intp, types.boolean), generate


@intrinsic
def walk_ranks(_typing: Any, keys: Any, labels: Any, control: Any, test: Any, out: Any) -> Any:
    """Four rows of sums along sorted columns.

    They are the KS distance times control x test, the test side's sum of 2 x rank - (N + 1), its sum of a
    quarter of their squares (rounded down, to fit an int32), and the steps between distinct keys.
    """
    from llvmlite import ir
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        zero, members = ir.VectorType(ir.IntType(32), SORT_WIDTH)(None), builder.add(*arguments[2:4])
        up, down = (
            _splat(builder, step, ir.IntType(32)) for step in (arguments[2], builder.neg(arguments[3]))
        )
        gap, distance, *sums = (cgutils.alloca_once_value(builder, zero) for _ in range(5))
        last = builder.sub(members, members.type(1))

        def larger(one: Any, other: Any) -> Any:
            return builder.select(builder.icmp_signed(">", one, other), one, other)

        with cgutils.for_range(builder, members) as loop:
            above = builder.add(
                loop.index, builder.zext(builder.icmp_signed("<", loop.index, last), last.type)
            )
            key, next_key, label = (
                builder.load(_row(context, builder, kind, arguments[at], row, SORT_WIDTH), align=1)
                for kind, at, row in ((keys, 0, loop.index), (keys, 0, above), (labels, 1, loop.index))
            )
            is_test = builder.icmp_signed("!=", label, label.type(None))
            # The ECDFs compare only between distinct keys.
            is_step = builder.fcmp_ordered("!=", key, next_key)
            now = builder.add(builder.load(gap), builder.select(is_test, up, down))
            builder.store(now, gap)
            seen = builder.select(is_step, larger(now, builder.sub(zero, now)), zero)
            builder.store(larger(builder.load(distance), seen), distance)
            rank = builder.sub(builder.add(loop.index, loop.index), last)
            square = builder.ashr(builder.mul(rank, rank), rank.type(2))
            for total, where, term in zip(
                sums, (is_test, is_test, is_step), (rank, square, rank.type(1)), strict=True
            ):
                before = builder.load(total)
                builder.store(
                    builder.select(where, builder.add(before, _splat(builder, term, ir.IntType(32))), before),
                    total,
                )
        for at, result in enumerate([distance, *sums]):
            slot = _row(context, builder, out, arguments[4], ir.IntType(32)(at), SORT_WIDTH)
            builder.store(builder.load(result), slot, align=1)

    return types.none(keys, labels, types.intp, types.intp, out), generate


@intrinsic
def order_rows(_typing: Any, keys: Any, labels: Any, low: Any, high: Any) -> Any:
    """In each column, put the smaller key of two rows in ``low``. Labels move with their keys."""
    from numba.core import types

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
def take_extremes(_typing: Any, keys: Any, members: Any, extremes: Any, present: Any) -> Any:
    """Each column's two lowest and two highest keys, and the number that are not NaN."""
    from llvmlite import ir
    from numba.core import cgutils, types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        floats = ir.VectorType(context.get_data_type(keys.dtype), SORT_WIDTH)
        ends = [cgutils.alloca_once_value(builder, floats(sign * np.inf)) for sign in (1, 1, -1, -1)]
        count = cgutils.alloca_once_value(builder, ir.VectorType(ir.IntType(32), SORT_WIDTH)(0))
        with cgutils.for_range(builder, arguments[1]) as loop:
            value = builder.load(_row(context, builder, keys, arguments[0], loop.index, SORT_WIDTH), align=1)
            # Comparisons with NaN are false, so a missing value changes nothing.
            for sign, outer, inner in (("<", ends[0], ends[1]), (">", ends[3], ends[2])):
                best, second = builder.load(outer), builder.load(inner)
                loser = builder.select(builder.fcmp_ordered(sign, value, best), best, value)
                builder.store(builder.select(builder.fcmp_ordered(sign, value, best), value, best), outer)
                builder.store(builder.select(builder.fcmp_ordered(sign, loser, second), loser, second), inner)
            is_present = builder.zext(builder.fcmp_ordered("==", value, value), count.type.pointee)
            builder.store(builder.add(builder.load(count), is_present), count)
        slots = [
            _row(context, builder, extremes, arguments[2], ir.IntType(32)(at), SORT_WIDTH) for at in range(4)
        ]
        slots.append(_row(context, builder, present, arguments[3], ir.IntType(32)(0), SORT_WIDTH))
        for result, slot in zip([*ends, count], slots, strict=True):
            builder.store(builder.load(result), slot, align=1)

    return types.none(keys, types.intp, extremes, present), generate


@intrinsic
def add_rows(_typing: Any, scores: Any, first: Any, second: Any, into: Any) -> Any:
    """Put the sum of two rows of ``scores`` in a third."""
    from numba.core import types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        *terms, slot = (
            _row(context, builder, scores, arguments[0], index, SCORE_WIDTH) for index in arguments[1:]
        )
        builder.store(builder.add(*(builder.load(term, align=1) for term in terms)), slot, align=1)

    return types.none(scores, types.intp, types.intp, types.intp), generate


@intrinsic
def largest_sum(_typing: Any, scores: Any, groups: Any, group: Any) -> Any:
    """The largest magnitude, over the columns of int16 ``scores``, of the sum of rows ``groups[group]``."""
    from llvmlite import ir
    from numba.core import cgutils, types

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
    from llvmlite import ir
    from numba.core import types

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        slots = [_row(context, builder, scores, arguments[0], index, SCORE_WIDTH) for index in arguments[1:]]
        wide = ir.VectorType(ir.IntType(32), SCORE_WIDTH)
        left, right = (builder.sext(builder.load(slot, align=1), wide) for slot in slots)
        return _reduce(builder, "add", builder.mul(left, right))

    return types.int32(scores, types.intp, types.intp), generate


def tile(rows: int, width: int, dtype: Any) -> Any:
    """A zeroed tile that starts on a cache line; a vector load across two lines costs double."""
    size = rows * width * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.__array_interface__["data"][0] % 64
    return memory[start : start + size].view(dtype).reshape(rows, width)
