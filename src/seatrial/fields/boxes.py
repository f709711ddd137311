"""Index arithmetic between flat ranges and rectangular boxes of an array."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

Box = tuple[slice, ...]


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, length) for length in shape)


def box_shape(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def is_flat_range(part: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether a box of the shape ``part`` has no gaps in an array's flat positions."""
    long = next((axis for axis, length in enumerate(part) if length > 1), len(part))
    return part[long + 1 :] == shape[long + 1 :]


def boxes_of_span(shape: Sequence[int], start: int, stop: int) -> Iterator[Box]:
    """The few boxes that, one after another, make up flat positions ``start`` to ``stop``."""
    if not shape:
        yield ()
        return
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    while start < stop:
        axis = next(a for a, stride in enumerate(strides) if start % stride == 0 and stride <= stop - start)
        index = [start // stride % length for stride, length in zip(strides, shape, strict=True)]
        rows = min((stop - start) // strides[axis], shape[axis] - index[axis])
        outer = (slice(i, i + 1) for i in index[:axis])
        yield (*outer, slice(index[axis], index[axis] + rows), *whole(shape[axis + 1 :]))
        start += rows * strides[axis]


def tile_shape(shape: Sequence[int], chunks: Sequence[int], budget: int) -> tuple[int, ...]:
    """Whole chunks, as many as fit into ``budget`` values but at least one, the last axis first."""
    tile = [max(1, min(chunk, length)) for chunk, length in zip(chunks, shape, strict=True)]
    for axis in reversed(range(len(tile))):
        tile[axis] = max(1, min(shape[axis], tile[axis] * max(1, budget // math.prod(tile))))
        if tile[axis] < shape[axis]:
            break
    return tuple(tile)


def tiles(box: Box, tile: Sequence[int]) -> Iterator[Box]:
    """``box`` cut wherever a multiple of ``tile`` falls, in C order."""
    return itertools.product(
        *(
            [
                slice(max(edge, side.start), min(edge + step, side.stop))
                for edge in range(side.start - side.start % step, side.stop, step)
            ]
            for side, step in zip(box, tile, strict=True)
        )
    )


def within(box: Box, outer: Box) -> Box:
    """``box`` counted from the corner of ``outer``."""
    return tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True))
