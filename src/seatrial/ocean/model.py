"""One run of the ocean, and the parameters that it takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal, get_args

import numpy as np

from seatrial.ocean.basin import CELLS, COLUMNS, ROWS, Array, make_basin
from seatrial.ocean.dynamics import EASTWARD, NORTHWARD, TEMPERATURE, THICKNESS, Coefficients, integrate

# "reordered" adds up the mass fluxes in another order. "bug" divides the wind stress by the
# density of fresh water.
Variant = Literal["reference", "reordered", "bug"]
VARIANTS: tuple[Variant, ...] = get_args(Variant)

RECORD_DAYS = 30
RECORDS = 36
AVERAGED_RECORDS = 12  # the last ones; by then a perturbation of round-off size has saturated
PERTURBATION = 1e-14
GRAVITY = 9.81
SEA_WATER_DENSITY = 1025.0
FRESH_WATER_DENSITY = 1000.0


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    units: str
    log: bool = False

    def at(self, share: Array) -> Array:
        """The values that lie these shares of the way from ``low`` to ``high``."""
        if self.log:
            return self.low * (self.high / self.low) ** share
        return self.low + (self.high - self.low) * share


def _parameter(default: float, plausible: Range) -> float:
    return field(default=default, metadata={"range": plausible})


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The ocean's physics. ``RANGES`` has each parameter's plausible range.

    Parameters
    ----------
    viscosity, diffusivity : float
        Of momentum and of temperature, in m2 s-1.
    drag : float
        The linear friction, in s-1.
    wind : float
        The wind stress, in N m-2.
    reduced_gravity : float
        In m s-2.
    depth : float
        Of the moving layer at rest, in m.

    Examples
    --------
    >>> from seatrial import ocean
    >>> ocean.Parameters(wind=0.13).depth
    800.0
    """

    viscosity: float = _parameter(80.0, Range(40.0, 1000.0, "m2 s-1", log=True))
    drag: float = _parameter(2e-8, Range(1e-8, 2e-7, "s-1", log=True))
    wind: float = _parameter(0.11, Range(0.04, 0.2, "N m-2"))
    reduced_gravity: float = _parameter(0.016, Range(0.012, 0.021, "m s-2"))
    depth: float = _parameter(800.0, Range(550.0, 1100.0, "m"))
    diffusivity: float = _parameter(500.0, Range(100.0, 5000.0, "m2 s-1", log=True))


DEFAULTS = Parameters()
RANGES: Mapping[str, Range] = {entry.name: entry.metadata["range"] for entry in fields(Parameters)}


class BlowUpError(ArithmeticError):
    """A run's currents ran away.

    Parameters
    ----------
    day : int
        The model day on which they did.

    Examples
    --------
    >>> from seatrial import ocean
    >>> try:
    ...     ocean.simulate(ocean.Parameters(depth=3000.0))
    ... except ocean.BlowUpError as error:
    ...     print(error.day < 30)
    True
    """

    def __init__(self, day: int) -> None:
        super().__init__(day)
        self.day = day

    def __str__(self) -> str:
        return f"the ocean blew up on day {self.day}"


def simulate(
    parameters: Parameters = DEFAULTS,
    *,
    variant: Variant = "reference",
    perturbation: float = PERTURBATION,
    records: int = RECORDS,
    rng: int | np.random.Generator = 0,
) -> dict[str, Array]:
    """Run the ocean once, from rest.

    Parameters
    ----------
    parameters : Parameters
        The ocean's physics.
    variant : {"reference", "reordered", "bug"}
        The model as it is, with a sum in another order, or with a wrong density.
    perturbation : float
        Each cell's first thickness is multiplied by 1 + x, with x uniform in plus or minus this.
    records : int
        How many months of 30 days to run.
    rng : int or numpy.random.Generator
        The seed of the random numbers.

    Returns
    -------
    dict of numpy.ndarray
        The monthly means of each field as (record, y, x), with NaN on land.

    Raises
    ------
    BlowUpError
        If the currents run away.

    Examples
    --------
    >>> from seatrial import ocean
    >>> list(ocean.simulate(records=1))
    ['ssh', 'u', 'v', 'temperature']
    """
    if variant not in VARIANTS:
        raise ValueError(f"variant must be one of {', '.join(VARIANTS)}, not {variant!r}")
    basin = make_basin()
    noise = np.random.default_rng(rng).uniform(-perturbation, perturbation, CELLS)
    levels = np.zeros((4, 4, CELLS))
    levels[:, THICKNESS] = parameters.depth * (1 + noise)
    levels[:, TEMPERATURE] = basin.air_temperature
    physics = Coefficients(
        viscosity=float(parameters.viscosity),
        drag=float(parameters.drag),
        kinematic_stress=parameters.wind / (FRESH_WATER_DENSITY if variant == "bug" else SEA_WATER_DENSITY),
        reduced_gravity=float(parameters.reduced_gravity),
        diffusivity=float(parameters.diffusivity),
        reordered=variant == "reordered",
    )
    sums = np.zeros((records, 4, CELLS))
    if day := integrate(levels, np.zeros((5, CELLS)), basin, physics, RECORD_DAYS, sums):
        raise BlowUpError(day)
    means = sums / RECORD_DAYS
    u, v = means[:, EASTWARD], means[:, NORTHWARD]
    at_centres = {
        "ssh": (means[:, THICKNESS] - parameters.depth) * (parameters.reduced_gravity / GRAVITY),
        "u": (u + np.roll(u, -1, axis=1)) / 2,
        "v": (v + np.roll(v, -COLUMNS, axis=1)) / 2,
        "temperature": means[:, TEMPERATURE],
    }
    return {
        name: np.where(basin.wet, values, np.nan).reshape(records, ROWS, COLUMNS)
        for name, values in at_centres.items()
    }
