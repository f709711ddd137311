"""How the pieces of one grid fit together: side by side where they say so, else stacked as tiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container
from seatrial.fields.grid.coordinates import Footprint, Values
from seatrial.fields.variables.catalog import is_latitude

Positions = NDArray[np.intp]  # in the whole grid, for each of a piece's own indices
HALO = -1  # the position of a cell that another piece owns


@dataclass(frozen=True, eq=False)
class Piece:
    footprint: Footprint
    marks: tuple[int, ...]  # its tile or processor numbers, the tile's first
    declared: Mapping[str, Positions]  # where its attributes say that it lies


@dataclass(frozen=True, eq=False)
class Layout:
    positions: Mapping[str, Sequence[Positions]]  # by dimension, then by piece
    axes: Mapping[str, Values]  # of the whole grid
    tiles: Sequence[int] = ()  # each piece's tile, by number; empty where they all lie side by side

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {dim: int(max(own.max() for own in pieces)) + 1 for dim, pieces in self.positions.items()}

    @cached_property
    def tile_numbers(self) -> list[int]:
        return sorted(set(self.tiles))

    @cached_property
    def bounds(self) -> dict[str, tuple[Positions, Positions]]:
        """Each piece's first and last position."""
        return {
            dim: (
                np.array([own[own != HALO].min() for own in pieces]),
                np.array([own.max() for own in pieces]),
            )
            for dim, pieces in self.positions.items()
        }


def declared_positions(container: Container) -> dict[str, Positions]:
    """NEMO's pieces have no axes, and say in attributes where they begin."""
    corner = container.attribute(known.PIECE_CORNER)
    if np.shape(corner) != (2,):
        return {}
    halos = [
        np.broadcast_to(container.attribute(name) if container.attribute(name) is not None else 0, 2)
        for name in known.PIECE_HALOS
    ]
    planes = [variable for variable in container.variables.values() if len(variable.dims) >= 2]
    planes = list(filter(is_latitude, planes)) or sorted(planes, key=lambda v: np.prod(v.shape))[-1:]
    found = {}
    for variable in planes:
        for side, dim in enumerate(variable.dims[:-3:-1]):
            own = np.arange(container.sizes[dim])
            is_halo = (own < halos[0][side]) | (own >= own.size - halos[1][side])
            found[dim] = np.where(is_halo, HALO, own + int(corner[side]) - 1)
    return found


def _along_axis(axes: Sequence[Values]) -> tuple[Values, list[Positions]] | None:
    """The whole axis and each piece's place on it; None unless the pieces are stretches of one axis."""
    whole = np.unique(np.concatenate(axes))
    if not np.isfinite(whole).all():
        return None
    positions = [np.searchsorted(whole, axis) for axis in axes]
    if any((np.diff(own) < 0).all() for own in positions if own.size > 1):
        whole, positions = whole[::-1], [whole.size - 1 - own for own in positions]
    are_stretches = all((np.diff(own) == 1).all() for own in positions)
    # An unstructured mesh is dealt out cell by cell.
    are_dealt_out = (whole % 1 == 0).all() and sum(own.size for own in positions) == whole.size
    return (whole, positions) if are_stretches or are_dealt_out else None


def _side_by_side(pieces: Sequence[Piece]) -> Layout | None:
    positions, axes = {}, {}
    for dim in pieces[0].footprint.sizes:
        own = [axis for piece in pieces if (axis := piece.footprint.axis(dim)) is not None]
        if len(own) == len(pieces) and len({axis.tobytes() for axis in own}) > 1:
            if not (found := _along_axis(own)):
                return None
            axes[dim], positions[dim] = found
        elif all(dim in piece.declared for piece in pieces):
            positions[dim] = [piece.declared[dim] for piece in pieces]
        elif len({piece.footprint.sizes.get(dim) for piece in pieces}) > 1:
            return None
    return Layout(positions, axes) if positions else None


def _cover_each_other(layout: Layout) -> bool:
    """Neighbours may share a rim, but no two pieces of one tile share most of their cells."""
    tiles = np.array(layout.tiles or [0] * len(next(iter(layout.positions.values()))))
    shared = np.equal.outer(tiles, tiles)
    np.fill_diagonal(shared, False)
    for dim, (first, last) in layout.bounds.items():
        if sum(own.size for own in layout.positions[dim]) == layout.sizes[dim] and dim in layout.axes:
            return False
        length = last + 1 - first
        common = np.minimum.outer(last, last) + 1 - np.maximum.outer(first, first)
        shared &= 2 * common > np.minimum.outer(length, length)
    return bool(shared.any())


def _tile_numbers(pieces: Sequence[Piece]) -> list[int]:
    numbers = [piece.marks[0] for piece in pieces if piece.marks]
    return numbers if len(set(numbers)) == len(pieces) else list(range(1, len(pieces) + 1))


def fits_side_by_side(pieces: Sequence[Piece]) -> bool:
    layout = _side_by_side(pieces)
    return layout is not None and not _cover_each_other(layout)


def lay_out(pieces: Sequence[Piece]) -> Layout:
    if layout := _side_by_side(pieces):
        if not _cover_each_other(layout):
            return layout
        # Each tile of a cubed sphere may itself be in processors' pieces.
        layout = replace(layout, tiles=[piece.marks[0] if piece.marks else 0 for piece in pieces])
        if len(layout.tile_numbers) < len(pieces) and not _cover_each_other(layout):
            return layout
    sizes = {
        dim: [piece.footprint.sizes.get(dim, 1) for piece in pieces] for dim in pieces[0].footprint.sizes
    }
    padded = {dim: [np.arange(size) for size in own] for dim, own in sizes.items() if len(set(own)) > 1}
    return Layout(padded, {}, _tile_numbers(pieces))
