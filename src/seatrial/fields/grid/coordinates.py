"""Where a file's cells lie, and whether two files put them in the same place."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.fields import conventions as known
from seatrial.fields.formats.container import Container, Variable
from seatrial.fields.variables.catalog import is_latitude, is_longitude, is_vertical, own_name
from seatrial.fields.variables.samples import sample

Values = NDArray[np.float64]

SAME_GRID = "Compare runs on one grid, with the same order and convention of coordinates."
SINGLE_PRECISION = 2e-6  # relative: a few roundings to float32
# Coordinates that differ by less than this share of a cell were rounded. No grid is moved by so little.
_ROUNDING = 0.02


class Gap(NamedTuple):
    """How two grids differ."""

    words: str
    is_rounding: bool


def _spacing(values: Values, is_axis: bool) -> Values | float:
    if is_axis and values.size > 1:
        steps = np.abs(np.diff(values))
        return np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    finite = values[np.isfinite(values)]
    if finite.size < 2:
        return float(np.abs(finite).sum()) / 100
    return float(np.ptp(finite)) / max(2 * math.sqrt(finite.size), max(values.shape) * (values.ndim > 1))


def coordinate_gap(
    name: str, one: Values, other: Values, units: str = "", *, is_axis: bool = False, turn: float = 0.0
) -> Gap | None:
    """None if they are equal but for float32's rounding, and for whole turns of longitude."""
    if one.shape != other.shape:
        return Gap(f"{name} has {one.size:,} values against {other.size:,}", False)
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.abs(one - other), posinf=0.0)
    if turn:
        gaps = np.abs((gaps + turn / 2) % turn - turn / 2)
    if not gaps.any():
        return None
    spacing = _spacing(one, is_axis)
    size = np.abs(one[np.isfinite(one)]).max()
    if (gaps <= np.minimum(SINGLE_PRECISION * size, np.maximum(spacing / 4, size * (not is_axis)))).all():
        return None
    are_indices = (one % 1 == 0).all() and (other % 1 == 0).all()
    is_rounding = not are_indices and bool((gaps <= _ROUNDING * spacing).all())
    words = f"{name} differs by up to {gaps.max():.2g} {units}".strip()
    if is_axis and one.size > 1 and np.allclose(one, other[::-1], SINGLE_PRECISION, 0):
        words = f"{name} runs the other way"
    return Gap(words, is_rounding)


def _is_spatial(variable: Variable) -> bool:
    is_level = is_vertical(variable) or known.LEVEL_DIMS.fullmatch(own_name(variable.name))
    is_pressure = variable.text("units") in known.PRESSURES
    return bool(is_level) or is_pressure or variable.text("axis") in ("X", "Y") or _is_geographic(variable)


def _is_geographic(variable: Variable) -> bool:
    is_bounds = known.BOUNDS.fullmatch(own_name(variable.name))
    return not is_bounds and (is_latitude(variable) or is_longitude(variable))


def _stays_put(container: Container, variable: Variable, time: str) -> bool:
    """WRF repeats its latitudes in every record. A drifter's are a result."""
    last = container.sizes[time] - 1
    ends = (sample(container, variable.name, {time: position}) for position in {0, last})
    return len({values.tobytes() for values in ends}) == 1 and len(variable.dims) > 2


def grid_variables(
    container: Container, times: Collection[str], member: str | None, *, axes_only: bool = False
) -> list[str]:
    """The variables that say where the cells lie: axes, and positions that no member or time changes."""
    texts = {
        (name.rpartition("/")[0] and name, variable.text("coordinates"))
        for name, variable in container.variables.items()
    }
    pointed_at = {container.resolve(owner, word) for owner, text in texts for word in text.split()}
    axes = {name for name, v in container.variables.items() if v.dims == (name,) and _is_geographic(v)}

    def places_cells(variable: Variable) -> bool:
        own_times = [dim for dim in variable.dims if dim in times]
        if variable.dims == (variable.name,):
            return not own_times and (variable.shape != (1,) or _is_spatial(variable))
        if axes_only:
            return False
        if not variable.dims:
            return variable.name in pointed_at and _is_spatial(variable)
        if axes.issuperset(variable.dims) and variable.name not in pointed_at:
            return False  # such as the latitude of a jet at each longitude
        if _is_geographic(variable):
            return all(_stays_put(container, variable, time) for time in own_times)
        # The heights of a model's levels may vary from column to column, and then from member to member.
        has_levels = len(variable.dims) > 1 and any(map(known.LEVEL_DIMS.fullmatch, variable.dims))
        return variable.name in pointed_at and not (own_times or has_levels) and len(variable.dims) <= 2

    return [
        name
        for name, variable in container.variables.items()
        if variable.is_numeric
        and 0 not in variable.shape
        and member not in variable.dims
        and places_cells(variable)
    ]


@dataclass(frozen=True, eq=False)
class Footprint:
    """A file's grid: its sizes, its axes, and a sample of any larger coordinates."""

    sizes: Mapping[str, int]
    coordinates: Mapping[str, Values]
    variables: Mapping[str, Variable]

    @classmethod
    def of(
        cls, container: Container, names: Collection[str], dims: Collection[str], times: Collection[str]
    ) -> Footprint:
        """Of those ``grid_variables`` that lie along ``dims``."""
        found = (container.variables[name] for name in names if name in container.variables)
        variables = {v.name: v for v in found if all(dim in dims or dim in times for dim in v.dims)}
        first_record: dict[str | None, int] = dict.fromkeys(times, 0)
        coordinates = {
            name: container.values(name) if v.dims == (name,) else sample(container, name, first_record)
            for name, v in variables.items()
        }
        return cls(
            {dim: size for dim, size in container.sizes.items() if dim in dims}, coordinates, variables
        )

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal only for exactly the same grid."""
        return (*self.sizes.items(), *((name, v.tobytes()) for name, v in self.coordinates.items()))

    def axis(self, dim: str) -> Values | None:
        return self.coordinates[dim] if dim in self.variables and self.variables[dim].dims == (dim,) else None

    def gap(self, other: Footprint) -> Gap | None:
        """The first real difference, else the first of rounding."""
        for dim, size in self.sizes.items():
            if other.sizes.get(dim, size) != size:
                return Gap(f"{dim} has the length {size:,} against {other.sizes[dim]:,}", False)
        rounding = None
        for name in (name for name in self.coordinates if name in other.coordinates):
            variable = self.variables[name]
            gap = coordinate_gap(
                name,
                self.coordinates[name],
                other.coordinates[name],
                variable.text("units"),
                is_axis=variable.dims == (name,),
                turn=360.0 * (is_longitude(variable) and not variable.text("units").startswith("rad")),
            )
            if gap and not gap.is_rounding:
                return gap
            rounding = rounding or gap
        return rounding

    @cached_property
    def _corners(self) -> dict[str, tuple[float, float]]:
        """Each coordinate's first value, and more than rounding can move it."""
        return {
            name: (float(v.flat[0]), float(_ROUNDING * (np.ptp(v) + np.abs(v).max() / 100)))
            for name, v in self.coordinates.items()
            if np.isfinite(v).all()
        }

    def is_same(self, other: Footprint) -> bool:
        # A quick look first, as each of a thousand pieces is held against all the others.
        for name, (corner, reach) in self._corners.items():
            if name in other._corners and abs(math.remainder(corner - other._corners[name][0], 360)) > reach:
                return False
        gap = None if self.key == other.key else self.gap(other)
        return gap is None or gap.is_rounding

    def overlaps(self, other: Footprint) -> bool:
        """Whether one's middle lies among the other's cells, as a nest's does in its parent."""
        names = [name for name, v in self.variables.items() if _is_geographic(v) and name in other.variables]
        names = names or [dim for dim in self.sizes if self.axis(dim) is not None and dim in other.variables]
        return bool(names) and (self._holds_middle(other, names) or other._holds_middle(self, names))

    def _holds_middle(self, other: Footprint, names: list[str]) -> bool:
        near: dict[tuple[str, ...], NDArray[np.bool_]] = {}
        for name in names:
            own, theirs = self.coordinates[name], other.coordinates[name]
            middle = theirs[tuple(size // 2 for size in theirs.shape)]
            steps = [np.nanmedian(abs(np.diff(own, axis=a))) for a in range(own.ndim) if own.shape[a] > 1]
            dims = self.variables[name].dims
            near[dims] = near.get(dims, True) & (abs(own - middle) <= 0.75 * max(steps, default=0.0))
        return all(cells.any() for cells in near.values())
