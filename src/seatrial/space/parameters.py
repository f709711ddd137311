"""Parameters, and the map between their values and the unit cube."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seatrial.errors import InputError, listing
from seatrial.space.rules import Rules
from seatrial.space.values import Value, choice_label

if TYPE_CHECKING:
    import pandas as pd

Kind = Literal["real", "integer", "categorical"]
Scale = Literal["linear", "log"]

# Lucas et al. (2013), Table 1: ranges this wide are sampled in the logarithm.
LOG_RATIO = 5


def default_scale(low: float, high: float) -> Scale:
    # The slack keeps 0.07 to 0.35, whose quotient may round to just under 5, on the log side.
    return "log" if low > 0 and high / low >= LOG_RATIO * (1 - 1e-12) else "linear"


@dataclass(frozen=True)
class Parameter:
    """One axis of a study: a number with a range, or a list of choices.

    Parameters
    ----------
    name : str
        Its column in a table of runs.
    kind : {"real", "integer", "categorical"}
        Each integer and each choice owns one interval of the unit axis, and maps to its middle.
    low, high : float
        The ends of a number's range.
    scale : {"linear", "log"}
        The scale in which a number is sampled and learned.
    choices : tuple
        The values of a categorical parameter.
    default : float, int, str or bool, optional
        Its value where it is not varied.
    group : str
        Parameters of one group also get a joint share of the variance.
    units : str
        For the axes of figures.

    Examples
    --------
    >>> from seatrial import Parameter
    >>> Parameter("scheme", "categorical", choices=("upwind", "centred")).from_unit([0.9]).tolist()
    ['centred']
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
            if not self.choices or len(set(map(choice_label, self.choices))) < len(self.choices):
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
        """Map values to the unit axis.

        Parameters
        ----------
        values : array_like
            In the parameter's own units.

        Returns
        -------
        numpy.ndarray
            Positions: beyond [0, 1] for values out of range, and NaN for an unknown choice.

        Examples
        --------
        >>> from seatrial import Parameter
        >>> Parameter("dt", low=10.0, high=20.0).to_unit([15, 30]).tolist()
        [0.5, 2.0]
        """
        if self.kind == "categorical":
            middles = {choice_label(c): (i + 0.5) / len(self.choices) for i, c in enumerate(self.choices)}
            given = np.asarray(values, dtype=object)
            return np.array([middles.get(choice_label(v), np.nan) for v in given.flat]).reshape(given.shape)
        start, end = self._ends()
        if start == end:
            return self._warp(values) * 0 + 0.5
        return (self._warp(values) - start) / (end - start)

    def from_unit(self, unit: ArrayLike) -> NDArray[Any]:
        """Map positions on the unit axis to values.

        Parameters
        ----------
        unit : array_like
            Positions, which are clipped to [0, 1].

        Returns
        -------
        numpy.ndarray
            Floats, integers, or the choices as objects.

        Examples
        --------
        >>> from seatrial import Parameter
        >>> Parameter("levels", "integer", low=1, high=5).from_unit([0, 0.5, 1]).tolist()
        [1, 3, 5]
        """
        position = np.clip(np.asarray(unit, dtype=np.float64), 0, 1)
        if self.kind == "categorical":
            index = np.minimum((position * len(self.choices)).astype(np.intp), len(self.choices) - 1)
            return np.array(self.choices, dtype=object)[index]
        start, end = self._ends()
        values = start + position * (end - start)
        values = np.clip(np.exp(values) if self.scale == "log" else values, self.low, self.high)
        return np.floor(values + 0.5).astype(np.int64) if self.kind == "integer" else values


@dataclass(frozen=True)
class Space:
    """The parameters of a study. It can be iterated, and indexed by name.

    Parameters
    ----------
    parameters : tuple of Parameter
        In the order of the unit cube's axes.
    rules : Rules
        A study file's constraints and derived parameters, which every design in this space keeps.

    Examples
    --------
    >>> from seatrial import Parameter, Space
    >>> space = Space((Parameter("dt", low=10.0, high=20.0),))
    >>> space.names, space["dt"].high
    (['dt'], 20.0)
    """

    parameters: tuple[Parameter, ...]
    rules: Rules = field(default_factory=Rules)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", tuple(self.parameters))  # a list would not be saved whole

    @property
    def names(self) -> list[str]:
        """The parameters' names, in order."""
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
        """Map runs to the unit cube.

        Parameters
        ----------
        columns : pandas.DataFrame or mapping
            The values of each parameter, by its name.

        Returns
        -------
        numpy.ndarray
            Positions, as (run, parameter).

        Examples
        --------
        >>> from seatrial import Parameter, Space
        >>> space = Space((Parameter("dt", low=10.0, high=20.0),))
        >>> space.to_unit({"dt": [10, 15]}).tolist()
        [[0.0], [0.5]]
        """
        if missing := [name for name in self.names if name not in columns]:
            raise InputError(f"no column for {listing(missing)}", "Add a column for every parameter.")
        return np.column_stack([parameter.to_unit(columns[parameter.name]) for parameter in self])

    def columns_from_unit(self, unit: ArrayLike) -> dict[str, NDArray[Any]]:
        """Map points of the unit cube to columns, as `from_unit` does but without pandas.

        Parameters
        ----------
        unit : array_like
            Positions, as (run, parameter).

        Returns
        -------
        dict of numpy.ndarray
            The values of each parameter, by its name.

        Examples
        --------
        >>> from seatrial import Parameter, Space
        >>> space = Space((Parameter("dt", low=10.0, high=20.0),))
        >>> space.columns_from_unit([[0.5]])["dt"].tolist()
        [15.0]
        """
        axes = np.asarray(unit, dtype=np.float64).T
        return {parameter.name: parameter.from_unit(axis) for parameter, axis in zip(self, axes, strict=True)}

    def from_unit(self, unit: ArrayLike) -> pd.DataFrame:
        """Map points of the unit cube to a table of runs.

        Parameters
        ----------
        unit : array_like
            Positions, as (run, parameter).

        Returns
        -------
        pandas.DataFrame
            A column for each parameter.

        Examples
        --------
        >>> from seatrial import Parameter, Space
        >>> space = Space((Parameter("dt", low=10.0, high=20.0),))
        >>> space.from_unit([[0.0], [0.5]])["dt"].tolist()
        [10.0, 15.0]
        """
        import pandas as pd

        return pd.DataFrame(self.columns_from_unit(unit)).infer_objects()
