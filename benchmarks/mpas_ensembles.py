"""Synthetic ensembles with the names, layout, sea floor and correlation of MPAS-Ocean output.

python -m benchmarks.mpas_ensembles DIR [--cells 7153] [--levels 60] [--members 30] [--shift 0]
"""

from __future__ import annotations

import argparse
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import netCDF4
import numpy as np
from numpy.typing import NDArray

PUBLISHED_CELLS = 7153
PUBLISHED_LEVELS = 60
STREAM = "hist.am.timeSeriesStatsClimatology"
PREFIX = "timeClimatology_avg_"
SEA_FLOOR = -1e34  # MPAS does not declare it

_EARTH_AREA = 5.1e14
_PATTERNS = 96
_FORMAT = "NETCDF3_64BIT_OFFSET"
_SETTINGS = {
    "model_name": "mpas",
    "core_name": "ocean",
    "source": "MPAS",
    "Conventions": "MPAS",
    "on_a_sphere": "YES",
    "sphere_radius": 6371229.0,
    "config_calendar_type": "noleap",
    "config_dt": "02:00:00",
    "config_GM_constant_kappa": 1800.0,
}


@dataclass(frozen=True)
class Variable:
    name: str
    units: str
    long_name: str
    deep: float  # the mean at depth
    tropical: float  # what the tropical surface adds to it
    spread: float  # between members, at the surface


VARIABLES = (
    Variable("ssh", "m", "sea surface height", -0.9, 1.4, 0.004),
    Variable("velocityZonal", "m s^-1", "eastward velocity", 0.0, -0.08, 0.003),
    Variable("velocityMeridional", "m s^-1", "northward velocity", 0.0, 0.01, 0.002),
    Variable("activeTracers_temperature", "C", "potential temperature", 1.5, 26.0, 0.05),
    Variable("activeTracers_salinity", "1.e-3", "salinity", 34.6, 1.2, 0.01),
)


@dataclass(frozen=True)
class Mesh:
    """Cell centres in radians. ``levels=0`` makes every field a surface field."""

    lon: NDArray[np.float64]
    lat: NDArray[np.float64]
    levels: int

    @cached_property
    def points(self) -> NDArray[np.float64]:
        return np.column_stack(
            [np.cos(self.lat) * np.cos(self.lon), np.cos(self.lat) * np.sin(self.lon), np.sin(self.lat)]
        )

    @cached_property
    def deepest_level(self) -> NDArray[np.int32]:
        """1-based. About a quarter of all positions lie below it."""
        depth = np.clip(0.8 - 0.22 * self.relief(), 0.08, 1.0)
        return np.maximum(1, np.round(depth * self.levels)).astype(np.int32)

    def waves(self, count: int, largest_wavenumber: float, seed: int) -> NDArray[np.float32]:
        """(cell, count) smooth patterns whose squares add up to about 1."""
        rng = np.random.default_rng(seed)
        vectors = rng.normal(size=(3, count)) * np.geomspace(1, largest_wavenumber, count)
        phases = (self.points @ vectors + rng.uniform(0, 2 * np.pi, count)).astype(np.float32)
        return np.cos(phases) * np.float32(np.sqrt(2 / count))

    def relief(self) -> NDArray[np.float32]:
        return self.waves(24, 4, seed=1).sum(axis=1)


def quasi_uniform_mesh(cells: int = PUBLISHED_CELLS, levels: int = PUBLISHED_LEVELS) -> Mesh:
    """A Fibonacci lattice whose highest 30% is land, and so has no cells."""
    index = np.arange(round(cells / 0.7))
    globe = Mesh(index * np.pi * (3 - 5**0.5) % (2 * np.pi), np.arcsin((2 * index + 1) / index.size - 1), 0)
    wet = np.sort(np.argsort(globe.relief())[:cells])
    return Mesh(globe.lon[wet], globe.lat[wet], levels)


def _write_mesh(path: Path, mesh: Mesh) -> None:
    with netCDF4.Dataset(path, "w", format=_FORMAT) as file:
        file.setncatts(_SETTINGS)
        file.createDimension("nCells", mesh.lon.size)
        area = np.full(mesh.lon.size, 0.7 * _EARTH_AREA / mesh.lon.size)
        columns = {"lonCell": (mesh.lon, "radians"), "latCell": (mesh.lat, "radians")}
        columns |= {"areaCell": (area, "m^2"), "maxLevelCell": (mesh.deepest_level, "unitless")}
        for name, (values, units) in columns.items():
            file.createVariable(name, values.dtype, ("nCells",)).units = units
            file[name][:] = values
        if mesh.levels:
            file.createDimension("nVertLevels", mesh.levels)
            file.createVariable("refBottomDepth", "f8", ("nVertLevels",)).units = "m"
            file["refBottomDepth"][:] = np.geomspace(10, 5500, mesh.levels)


def _write_member(path: Path, fields: dict[Variable, NDArray[np.float32]], mesh: Mesh) -> None:
    with netCDF4.Dataset(path, "w", format=_FORMAT) as file:
        file.set_fill_off()
        file.setncatts(_SETTINGS)
        for name, size in {"Time": None, "nCells": mesh.lon.size, "StrLen": 64}.items():
            file.createDimension(name, size)
        if mesh.levels:
            file.createDimension("nVertLevels", mesh.levels)
        dates = {"xtime_start": "0002-01-01_00:00:00", "xtime_end": "0003-01-01_00:00:00"}
        for name in dates:
            file.createVariable(name, "S1", ("Time", "StrLen"))
        for variable, values in fields.items():
            dims = ("Time", "nCells", "nVertLevels")[: values.ndim + 1]
            stored = file.createVariable(PREFIX + variable.name, "f4", dims)
            stored.setncatts({"units": variable.units, "long_name": variable.long_name})
        for name, date in dates.items():
            file[name][0] = np.frombuffer(date.ljust(64).encode(), "S1")
        for variable, values in fields.items():
            file[PREFIX + variable.name][0] = values


def write_ensemble(folder: Path, mesh: Mesh, *, members: int = 30, shift: float = 0.0, seed: int = 0) -> Path:
    """One climatology file a member, and the mesh in a restart file.

    ``shift`` warms one region of the upper ocean by up to that many standard deviations.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _write_mesh(folder / "case.mpaso_0001.rst.0003-01-01_00000.nc", mesh)
    rng = np.random.default_rng(seed)
    patterns = mesh.waves(_PATTERNS, 14, seed=2)
    tropics = (np.cos(mesh.lat) ** 2 + 0.03 * mesh.relief()).astype(np.float32)[:, None]
    centre = mesh.points[mesh.lon.size * 3 // 4]
    region = np.exp(-12 * ((mesh.points - centre) ** 2).sum(axis=1)).astype(np.float32)[:, None]

    def draw(variable: Variable) -> NDArray[np.float32]:
        levels = 0 if variable.name == "ssh" else mesh.levels
        depth = np.linspace(0, 1, max(levels, 1), dtype=np.float32)
        modes = np.cos(np.pi * np.arange(4, dtype=np.float32)[:, None] * depth) / np.float32(3**0.5)
        anomaly = patterns @ (rng.standard_normal((_PATTERNS, 4), np.float32) @ modes)
        anomaly += rng.random(anomaly.shape, np.float32) - 0.5
        if variable.name.endswith("temperature"):
            anomaly += shift * region * np.exp(-4 * depth)
        values = variable.deep + variable.tropical * np.exp(-5 * depth) * tropics
        values += variable.spread * np.exp(-3 * depth) * anomaly
        if not levels:
            return values[:, 0]
        values[np.arange(levels) >= mesh.deepest_level[:, None]] = SEA_FLOOR
        return values

    for member in range(1, members + 1):
        path = folder / f"case.mpaso_{member:04}.{STREAM}.0002-12-01.nc"
        _write_member(path, {variable: draw(variable) for variable in VARIABLES}, mesh)
    return folder


def write_pair(folder: Path, mesh: Mesh, *, members: int = 30, shift: float = 0.0, seed: int = 0) -> Path:
    """``control`` and ``test`` under ``folder``. Returns the EVV configuration that compares them."""
    control = write_ensemble(folder / "control", mesh, members=members, seed=2 * seed)
    test = write_ensemble(folder / "test", mesh, members=members, shift=shift, seed=2 * seed + 1)
    settings = {
        "module": "evv4esm.extensions.kso",
        "test-case": "Test",
        "test-dir": str(test.resolve()),
        "ref-case": "Baseline",
        "ref-dir": str(control.resolve()),
        "var-set": "default",
        "ninst": members,
        "critical": 0,
        "component": "mpaso",
        "alpha": 0.05,
        "hist-name": STREAM,
    }
    configuration = folder / "evv.json"
    configuration.write_text(json.dumps({"MVKO": settings}, indent=2))
    return configuration


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cells", type=int, default=PUBLISHED_CELLS)
    parser.add_argument("--levels", type=int, default=PUBLISHED_LEVELS, help="0 for surface fields only")
    parser.add_argument("--members", type=int, default=30)
    parser.add_argument("--shift", type=float, default=0.0, help="a local warming, in standard deviations")
    options = parser.parse_args()
    grid = quasi_uniform_mesh(options.cells, options.levels)
    write_pair(options.folder, grid, members=options.members, shift=options.shift)
