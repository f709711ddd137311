"""A small part of a variable, for questions that do not need all of it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import tile_shape
from seatrial.fields.formats.container import Container

_SAMPLE = 1 << 14  # values


def sample(container: Container, name: str, at: Mapping[str | None, int]) -> NDArray[np.float64]:
    """The middle of a variable, at these positions along some dimensions, which the result lacks."""
    variable = container.variables[name]
    shape = [1 if dim in at else size for dim, size in zip(variable.dims, variable.shape, strict=True)]
    tile = tile_shape(shape, (1,) * len(shape), _SAMPLE)
    sides = zip(variable.dims, shape, tile, strict=True)
    corner = [at.get(dim, (size - side) // 2) for dim, size, side in sides]
    stored = container.read(name, tuple(slice(i, i + side) for i, side in zip(corner, tile, strict=True)))
    kept = [side for dim, side in zip(variable.dims, tile, strict=True) if dim not in at]
    return variable.encoding.decode(stored).reshape(kept)
