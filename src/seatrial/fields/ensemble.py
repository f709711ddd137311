"""An ensemble as the analyses see it: each member's time mean and history, in flat blocks of cells."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.conventions import TILE_DIM

_ALIKE = 2  # the ratio of two packing steps


class Rounding(NamedTuple):
    """The step to which packing or quantization has rounded a field, beyond what its type does."""

    relative: float = 0.0
    absolute: float = 0.0  # in the coarsest file of a typical member
    spare: float = 0.0  # by how much that exceeds the step of its finest file

    @property
    def finest(self) -> float:
        return self.absolute - self.spare

    @classmethod
    def of_members(cls, members: Iterable[Sequence[Rounding]]) -> Rounding:
        """From each member's files. One wild value coarsens a packed file, but must not set every step."""
        members = list(members)
        steps = [[file.absolute for file in files] for files in members]
        coarsest, finest = (sorted(map(end, steps))[len(steps) // 2] for end in (max, min))
        return cls(max(file.relative for files in members for file in files), coarsest, coarsest - finest)

    @classmethod
    def between(cls, sides: Sequence[Rounding]) -> Rounding:
        """What may set the sides apart. Files that both pack as coarsely are rounded alike, and cannot."""
        steps = [side.absolute for side in sides]
        are_alike = max(steps) <= _ALIKE * min(steps)
        step = max(side.finest for side in sides) if are_alike else max(steps)
        return cls(max(side.relative for side in sides), step)


UNROUNDED = Rounding()


class LeftOut(NamedTuple):
    """Why a variable is not compared."""

    reason: str
    differs: bool = False  # between members or sides, so that the verdict must name it


@dataclass(frozen=True, eq=False)
class Coordinate:
    """A coordinate variable as the files have it, to be written beside results."""

    name: str
    dims: tuple[str, ...]
    values: NDArray[np.float64]
    attributes: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Columns:
    """A horizontal grid. Arrays are flat, one value a column, in the C order of ``shape``."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    area: NDArray[np.float64] | None = None  # any unit; None means equal weights
    x: NDArray[np.float64] | None = None  # degrees east if ``on_sphere``
    y: NDArray[np.float64] | None = None  # degrees north if ``on_sphere``
    on_sphere: bool = False
    x_label: str = ""
    y_label: str = ""
    coordinates: tuple[Coordinate, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def tile_numbers(self) -> NDArray[np.float64] | None:
        """Along the first dimension, where the grid is a stack of tiles."""
        if self.dims[:1] != (TILE_DIM,):
            return None
        numbers = (one.values for one in self.coordinates if one.name == TILE_DIM)
        return next(numbers, np.arange(1.0, self.shape[0] + 1))


@dataclass(frozen=True, eq=False)
class History:
    """A field's steps in time: its records, or groups of them where there are many."""

    weights: NDArray[np.float64]  # whole numbers
    times: Sequence[str]  # of each step's first record
    starts: NDArray[np.float64]  # the same as numbers, which put the steps of several streams in order
    edges: Sequence[int]  # each step's first record, counted from the start of the run; and the end

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_grouped(self) -> bool:
        return self.edges[-1] - self.edges[0] > len(self)

    @property
    def planes(self) -> int:
        """One a step; and after groups, one for the root mean square change from record to record."""
        return len(self) + self.is_grouped


class FieldSize(NamedTuple):
    """Of one member. Over its distinct values, so that no marker of land can set them."""

    magnitude: float  # the median
    contrast: float  # from place to place
    root_mean_square: float
    is_single: bool  # every value fits float32, whatever it is stored as
    has_both_signs: bool = False  # so that a small value may be the sum of large ones


class Allowance(NamedTuple):
    """The shift of a field that the user counts as harmless, in its own units."""

    mean: float = 0.0
    steps: tuple[float, ...] = ()  # one for each step of its history, if it has several
    size: float = math.nan  # the field's root mean square

    @property
    def largest(self) -> float:
        return max([self.mean, *self.steps])

    @property
    def relative(self) -> float:
        return self.largest / self.size if self.size > 0 else math.inf if self.largest else 0.0

    def of_planes(self, planes: int) -> tuple[float, ...]:
        """Planes past the steps sum those up."""
        return self.steps + (self.largest,) * (planes - len(self.steps))


NO_ALLOWANCE = Allowance()


@dataclass(frozen=True, eq=False)
class Field:
    """One variable, without its member and time dimensions."""

    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    stored_dtype: np.dtype[Any]  # sets the round-off floor
    columns: Columns  # every dimension but the level; fields on one grid share the object
    level_axis: int | None = None
    level_values: NDArray[np.float64] | None = None
    level_units: str = ""
    units: str = ""
    level_coordinate: Coordinate | None = None
    rounding: Rounding = UNROUNDED
    history: History | None = None  # None without times, or where some side has only a mean
    allowance: Allowance = NO_ALLOWANCE  # the control's holds for a comparison

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def levels(self) -> int:
        return 1 if self.level_axis is None else self.shape[self.level_axis]

    @property
    def level_stride(self) -> int:
        """Flat positions between one level and the next."""
        return self.size if self.level_axis is None else math.prod(self.shape[self.level_axis + 1 :])


class Ensemble(ABC):
    """Members with the same fields. Picklable and small, so that it can travel to a worker."""

    name: str  # as the user gave it
    members: Sequence[str]
    fields: Mapping[str, Field]
    attributes: Mapping[str, str]  # the model's settings; no history, ids or dates
    description: str  # what was found and used: files, stream, period, mesh
    notes: Sequence[str]  # anything else that the user should know
    paths: Sequence[Path]  # every file that is read
    left_out: Mapping[str, LeftOut] = MappingProxyType({})  # every variable that is no field
    doubts: Sequence[str] = ()  # what a pass must say of itself
    crashed: Mapping[str, str] = MappingProxyType({})  # a study's crashed members, with the reason
    accepted: Sequence[str] = ()  # the sound builds behind its fields' allowances

    def band_size(self, field: str) -> int:
        """How many flat positions of a field are unpacked together."""
        return 1

    def condense(self) -> None:  # noqa: B027
        """Read ahead, on all cores, what is long to read and small to keep."""

    def apart(self) -> Ensemble:
        """The same for one reader, who neither shares unpacked values nor leaves any behind."""
        return self

    def for_first_member(self) -> Ensemble:
        """For a reader who wants no other. It may have fewer members, and so be quicker to read."""
        return self

    @abstractmethod
    def at_step(self, field: str, step: int) -> Ensemble:
        """One in which ``read`` gives that step of the field's history."""

    @abstractmethod
    def dtype(self, field: str) -> np.dtype[Any]:
        """float32 where that holds the values exactly, else float64."""

    @abstractmethod
    def history_dtype(self, field: str) -> np.dtype[Any]:
        """As ``dtype``, for ``read_history``."""

    @abstractmethod
    def size_of(self, field: str, member: int) -> FieldSize:
        """What round-off and shifts are judged against."""

    @abstractmethod
    def read_history(self, field: str, start: int, out: NDArray[np.floating[Any]]) -> None:
        """As ``read``, into ``out[member, plane]``, for a field whose history has several steps."""

    @abstractmethod
    def has_ending(self, field: str) -> bool:
        """Whether the runs go on past the period."""

    @abstractmethod
    def read_ending(self, field: str, start: int, out: NDArray[np.floating[Any]]) -> None:
        """As ``read``, for the very last record of each run."""

    @abstractmethod
    def read(self, field: str, start: int, out: NDArray[np.floating[Any]]) -> None:
        """Fill ``out[member]`` with the time mean at flat (C order) positions from ``start`` on.

        ``out`` is C-contiguous and at least as wide a type as ``dtype``. NaN marks a position that
        holds no data (a fill value, the sea floor, outside the selection) and +Inf a blow-up (an Inf,
        or a NaN that the file does not declare). Threads may call this at the same time.
        """
