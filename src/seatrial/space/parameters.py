"""Parameters, and the map between their values and the unit cube."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seatrial.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["real", "integer", "categorical"]
Scale = Literal["linear", "log"]
Value = float | int | str | bool

# Lucas et al. (2013), Table 1: ranges this wide are sampled in the logarithm.
LOG_RATIO = 5


def default_scale(low: float, high: float) -> Scale:
    # The slack keeps 0.07 to 0.35, whose quotient may round to just under 5, on the log side.
    return "log" if low > 0 and high / low >= LOG_RATIO * (1 - 1e-12) else "linear"


@dataclass(frozen=True)
class Parameter:
    """One axis of a study. A categorical parameter has ``choices``; the others ``low`` and ``high``.

    Each integer and each choice owns one interval of the unit axis, and maps to its middle.
    """

    name: str
    kind: Kind = "real"
    low: float = 0.0
    high: float = 1.0
    scale: Scale = "linear"
    choices: tuple[Value, ...] = ()
    default: Value | None = None
    group: str = ""
    units: str = ""

    def __post_init__(self) -> None:
        if self.kind == "categorical":
            if not self.choices or len(set(map(_label, self.choices))) < len(self.choices):
                raise InputError(f"{self.name} has no choices, or repeats one", "List each choice once.")
        elif not (math.isfinite(self.high - self.low) and self.low <= self.high):
            raise InputError(
                f"{self.name} ranges from {self.low} to {self.high}", "Give finite limits with low < high."
            )
        elif self.scale == "log" and self.low <= 0:
            raise InputError(
                f"{self.name} has a log scale but starts at {self.low}",
                'Raise low above 0, or use scale = "linear".',
            )

    def _warp(self, values: ArrayLike) -> NDArray[np.float64]:
        numbers = np.asarray(values, dtype=np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(numbers) if self.scale == "log" else numbers

    def _ends(self) -> NDArray[np.float64]:
        margin = 0.5 if self.kind == "integer" else 0.0
        return self._warp([self.low - margin, self.high + margin])

    def to_unit(self, values: ArrayLike) -> NDArray[np.float64]:
        """Positions on the unit axis: beyond it for values out of range, NaN for an unknown choice."""
        if self.kind == "categorical":
            middles = {_label(c): (i + 0.5) / len(self.choices) for i, c in enumerate(self.choices)}
            given = np.asarray(values, dtype=object)
            return np.array([middles.get(_label(v), np.nan) for v in given.flat]).reshape(given.shape)
        start, end = self._ends()
        if start == end:
            return self._warp(values) * 0 + 0.5
        return (self._warp(values) - start) / (end - start)

    def from_unit(self, unit: ArrayLike) -> NDArray[Any]:
        """Values within the range: floats, integers, or the choices as objects."""
        position = np.clip(np.asarray(unit, dtype=np.float64), 0, 1)
        if self.kind == "categorical":
            index = np.minimum((position * len(self.choices)).astype(np.intp), len(self.choices) - 1)
            return np.array(self.choices, dtype=object)[index]
        start, end = self._ends()
        values = start + position * (end - start)
        values = np.clip(np.exp(values) if self.scale == "log" else values, self.low, self.high)
        return np.floor(values + 0.5).astype(np.int64) if self.kind == "integer" else values


def _label(choice: object) -> str | float:
    """A choice as a table keeps it: 2, 2.0 and "2" are one choice, as are true and "True"."""
    text = str(choice)
    if text.lower() in ("true", "false"):
        return text.lower()
    try:
        number = float(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else text


@dataclass(frozen=True)
class Space:
    """Parameters in the order of the unit cube's axes."""

    parameters: tuple[Parameter, ...]

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def __len__(self) -> int:
        return len(self.parameters)

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self.parameters)

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Parameter:
        return self.parameters[self.names.index(name)]

    def to_unit(self, columns: pd.DataFrame | Mapping[str, ArrayLike]) -> NDArray[np.float64]:
        """An array of (run, parameter) from columns that are found by name."""
        if missing := [name for name in self.names if name not in columns]:
            raise InputError(f"no column for {listing(missing)}", "Add a column for every parameter.")
        return np.column_stack([parameter.to_unit(columns[parameter.name]) for parameter in self])

    def columns_from_unit(self, unit: ArrayLike) -> dict[str, NDArray[Any]]:
        axes = np.asarray(unit, dtype=np.float64).T
        return {parameter.name: parameter.from_unit(axis) for parameter, axis in zip(self, axes, strict=True)}

    def from_unit(self, unit: ArrayLike) -> pd.DataFrame:
        """A table of values from an array of (run, parameter)."""
        import pandas as pd

        return pd.DataFrame(self.columns_from_unit(unit)).infer_objects()
