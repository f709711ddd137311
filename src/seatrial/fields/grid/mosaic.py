"""The files that hold the pieces of one grid, read as if they were one file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.boxes import Box, box_shape
from seatrial.fields.conventions import TILE_DIM
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.formats.encoding import (
    FILL_ATTRIBUTES,
    PACKING_STEP,
    RANGE_ATTRIBUTES,
    declared_rounding,
)
from seatrial.fields.grid.layout import Layout

WAS_INTEGER = "seatrial_was_integer"
_DECODED = (*FILL_ATTRIBUTES, *RANGE_ATTRIBUTES, "scale_factor", "add_offset", "_Unsigned")


def _as_slice(positions: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions


def _index(sides: Sequence[slice | NDArray[np.intp]]) -> tuple[Any, ...]:
    if all(isinstance(side, slice) for side in sides):
        return (*sides, ...)
    return np.ix_(*(np.arange(s.start, s.stop) if isinstance(s, slice) else s for s in sides))


class Mosaic(Container):
    """Values are decoded, as each piece may be packed in its own way.

    Where pieces overlap, or each repeats a variable, they are averaged, so that a change in any one shows.
    """

    def __init__(
        self, pieces: Sequence[Container], layout: Layout, outer_dims: Collection[str], like: Mosaic | None
    ) -> None:
        """``outer_dims`` count the records and members."""
        self.pieces, self._layout, first = pieces, layout, pieces[0]
        self.label, self.path, self.unlimited = first.label, first.path, first.unlimited
        self._tile_dim = TILE_DIM + "_" * (TILE_DIM in first.sizes)
        self._axes = dict(layout.axes)
        if layout.tiles:
            self._axes[self._tile_dim] = np.array(layout.tile_numbers, np.float64)
        self.variables: dict[str, Variable] = {}
        self._sources: dict[str, str] = {}  # the variables that are joined, and their names in the pieces
        if (
            like
            and like._layout is layout
            and [p.variables for p in like.pieces] == [p.variables for p in pieces]
        ):
            self.variables, self._sources = like.variables, like._sources
            return
        for name in dict.fromkeys(name for piece in pieces for name in piece.variables):
            self._describe(name, outer_dims)
        if layout.tiles:
            shape = (len(layout.tile_numbers),)
            self.variables[self._tile_dim] = Variable(
                self._tile_dim, (self._tile_dim,), shape, np.dtype(float), {}
            )

    def _is_common_axis(self, name: str, outer_dims: Collection[str]) -> bool:
        own = (piece.load(name).tobytes() for piece in self.pieces if name in piece.variables)
        return name in outer_dims or (name not in self._layout.positions and len(set(own)) == 1)

    def _describe(self, name: str, outer_dims: Collection[str]) -> None:
        layout, parts = (
            self._layout,
            [piece.variables[name] for piece in self.pieces if name in piece.variables],
        )
        first, is_axis = parts[0], parts[0].dims == (name,)
        if name in self._axes:
            self.variables[name] = replace(
                first, shape=(layout.sizes[name],), dtype=np.dtype(float), chunks=None
            )
            return
        if not first.is_numeric or 0 in first.shape or (is_axis and self._is_common_axis(name, outer_dims)):
            if name in self.pieces[0].variables and not layout.sizes.keys() & first.dims:
                self.variables[name] = first
            else:
                self.variables[name] = replace(first, dims=(), shape=(), dtype=np.dtype(object))
            return
        inner = [at for at, dim in enumerate(first.dims) if dim not in outer_dims]
        if len(parts) < len(self.pieces) and len(inner) > 1:
            lacking = next(piece for piece in self.pieces if name not in piece.variables)
            cause = f"{name} is missing here, but other pieces of the grid have it"
            raise InputError(cause, "Supply it.", lacking.label)
        dims, shape = list(first.dims), [layout.sizes.get(dim, size) for dim, size in first.sizes.items()]
        chunks = list(
            first.chunks or (size if at in inner[-2:] else 1 for at, size in enumerate(first.shape))
        )
        if layout.tiles and inner and name not in self._time_bounds(outer_dims):
            dims.insert(inner[0], self._tile_dim)
            shape.insert(inner[0], len(layout.tile_numbers))
            chunks.insert(inner[0], 1)
        joined = f"{name}_in_tile" if is_axis else name
        is_single = all(part.dtype.str[1:] == "f4" and not part.encoding.is_packed for part in parts)
        dtype = np.dtype(np.float32 if is_single else np.float64)
        self.variables[joined] = Variable(
            joined, tuple(dims), tuple(shape), dtype, _attributes(parts), tuple(chunks)
        )
        self._sources[joined] = name

    def _time_bounds(self, outer_dims: Collection[str]) -> set[str]:
        axes = (self.pieces[0].variables[dim] for dim in outer_dims if dim in self.pieces[0].variables)
        return {axis.text(key) for axis in axes for key in ("bounds", "climatology")}

    def attributes(self) -> Mapping[str, Any]:
        return self.pieces[0].attributes()

    def attribute(self, name: str) -> Any:
        return self.pieces[0].attribute(name)

    def _touching(self, sides: Mapping[str, slice]) -> NDArray[np.intp]:
        """The pieces that reach into a box."""
        touches = np.ones(len(self.pieces), bool)
        for dim, (first, last) in self._layout.bounds.items():
            if dim in sides:
                touches &= (first < sides[dim].stop) & (last >= sides[dim].start)
        if self._tile_dim in sides:
            touches &= np.isin(self._layout.tiles, self._layout.tile_numbers[sides[self._tile_dim]])
        return np.flatnonzero(touches)

    def _part(
        self, name: str, at: int, sides: Mapping[str, slice]
    ) -> tuple[tuple[Any, ...], NDArray[Any]] | None:
        """A piece's values within a box, and where in the box they go."""
        piece, layout = self.pieces[at], self._layout
        stored, taken, target = {}, [], []
        for dim, side in sides.items():
            own = layout.positions[dim][at] if dim in layout.positions else None
            if dim == self._tile_dim:
                own = np.array([layout.tile_numbers.index(layout.tiles[at])])
            if own is None:
                stored[dim] = side
                taken.append(slice(0, side.stop - side.start))
                target.append(taken[-1])
                continue
            inside = np.flatnonzero((own >= side.start) & (own < side.stop))
            if not inside.size:
                return None
            stored[dim] = slice(int(inside[0]), int(inside[-1]) + 1)
            taken.append(_as_slice(inside - inside[0]))  # type: ignore[arg-type]
            target.append(_as_slice(own[inside] - side.start))  # type: ignore[arg-type]
        variable = piece.variables[self._sources[name]]
        values = piece.read(variable.name, tuple(stored[dim] for dim in variable.dims))
        values = values.transpose([variable.dims.index(dim) for dim in sides if dim in variable.dims])
        decoded = variable.encoding.decode(values, np.empty(values.shape, self.variables[name].dtype))
        return _index(target), decoded.reshape(box_shape(tuple(stored.values())))[_index(taken)]

    def read(self, name: str, box: Box) -> NDArray[Any]:
        if name in self._axes:
            return self._axes[name][box]
        if name not in self._sources:
            return self.pieces[0].read(name, box)
        sides = dict(zip(self.variables[name].dims, box, strict=True))
        out = np.full(box_shape(box), np.nan, self.variables[name].dtype)
        counts = np.zeros(out.shape, np.int32)
        for at in self._touching(sides).tolist():
            has_it = self._sources[name] in self.pieces[at].variables
            if has_it and (part := self._part(name, at, sides)):
                target, values = part
                is_first = not counts[target].any()
                counts[target] += values == values
                out[target] = values if is_first else _mean(out[target], values, counts[target])
        return out


def _mean(so_far: NDArray[Any], values: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """Equal values stay exactly as they are, and a blow-up stays one."""
    with np.errstate(invalid="ignore"):
        mean = so_far + (values - so_far) / np.maximum(counts, 1)
    return np.where(np.isnan(mean), np.fmax(so_far, values), mean)


def _attributes(parts: Sequence[Variable]) -> dict[str, Any]:
    attributes = {key: value for key, value in parts[0].attributes.items() if key not in _DECODED}
    if step := max(declared_rounding(part.attributes, part.dtype).absolute for part in parts):
        attributes[PACKING_STEP] = step
    if parts[0].dtype.kind in "iu" and not parts[0].encoding.is_packed:
        attributes[WAS_INTEGER] = "yes"
    return attributes | {"_FillValue": np.nan}
