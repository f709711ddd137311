"""The grid, the coastline and the forcing.

Arrays are flat, row by row from the south-west. On the Arakawa C grid, index ``i`` names a cell's
centre, its western face (``u``), its southern face (``v``) and its south-western corner (vorticity).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ROWS = 32
COLUMNS = 32
CELLS = ROWS * COLUMNS
SPACING = 50e3  # m
CORIOLIS = 2.5e-5  # 1/s, in the middle of the basin
BETA = 2.25e-11  # 1/(m s)


class Basin(NamedTuple):
    wet: Array  # 1 at sea and 0 on land
    open_west: Array  # 1 where water can cross the face
    open_south: Array
    coriolis: Array
    wind_pattern: Array
    air_temperature: Array


def wet_cells() -> NDArray[np.bool_]:
    """A closed sea with a slanting western coast, a cape in the east and an island."""
    y, x = (np.indices((ROWS, COLUMNS)) + 0.5) / np.array([ROWS, COLUMNS])[:, None, None]
    wet = (x > 0.3 * (y - 0.45)) & (x < 1 - 0.2 * np.exp(-(((y - 0.3) / 0.1) ** 2)))
    wet &= np.hypot(x - 0.68, y - 0.72) > 0.06
    wet[[0, -1]] = wet[:, [0, -1]] = False
    return wet


def make_basin() -> Basin:
    wet = wet_cells().ravel().astype(float)
    row = np.arange(CELLS) // COLUMNS
    northward = (row - 0.5) / (ROWS - 2)  # 0 on the southern coast, 1 on the northern
    return Basin(
        wet=wet,
        open_west=wet * np.roll(wet, 1),
        open_south=wet * np.roll(wet, COLUMNS),
        coriolis=CORIOLIS + BETA * SPACING * (row - ROWS / 2),
        wind_pattern=-np.cos(2 * np.pi * northward),
        air_temperature=29 - 7 * northward,
    )
