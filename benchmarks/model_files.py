"""Ensembles of files shaped like an atmosphere model's history: many variables, and few cells in each."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import netCDF4
import numpy as np

from seatrial.runtime.cores import LIBRARY_LOCK
from seatrial.runtime.processes import process_map

MONTH_ENDS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
LEVELS = 30


@dataclass(frozen=True)
class Output:
    """By default the commonest real shape. ``records`` above 1 are hourly, and else each file is a month."""

    members: int = 10
    files: int = 12
    variables: int = 120
    layered: int = 20
    columns: int = 866
    records: int = 1
    compressed: bool = True

    def write_pair(self, folder: Path) -> tuple[Path, Path]:
        return self.write(folder / "control"), self.write(folder / "test")

    def write(self, side: Path) -> Path:
        side.mkdir(parents=True)
        list(process_map(partial(self._write_member, side), range(1, self.members + 1)))
        os.sync()  # or writing back competes with what is timed
        return side

    def _write_member(self, side: Path, member: int) -> None:
        rng = np.random.default_rng([side.name == "test", member])
        for index in range(self.files):
            year, month = divmod(index, 12)
            if self.records == 1:
                date, edges = f"{year + 1:04}-{month + 1:02}", 365.0 * year + MONTH_ENDS[month : month + 2]
            else:
                edges = (index * self.records + np.arange(self.records + 1)) / 24
                date = netCDF4.num2date(edges[0], "days since 0001-01-01", "noleap").strftime(
                    "%Y-%m-%d-00000"
                )
            with LIBRARY_LOCK:
                self._write_file(side / f"case.cam_{member:04}.h0.{date}.nc", edges, rng)

    def _write_file(self, path: Path, edges: np.ndarray, rng: np.random.Generator) -> None:
        grid = np.random.default_rng(0)
        latitude = np.degrees(np.arcsin(grid.uniform(-1, 1, self.columns)))
        axes = [
            ("time", ("time",), edges[1:], {"units": "days since 0001-01-01", "calendar": "noleap"}),
            ("time_bnds", ("time", "nbnd"), np.stack([edges[:-1], edges[1:]], axis=1), {}),
            ("lev", ("lev",), np.linspace(3, 990, LEVELS), {"units": "hPa", "positive": "down"}),
            ("lat", ("ncol",), latitude, {"units": "degrees_north"}),
            ("lon", ("ncol",), grid.uniform(0, 360, self.columns), {"units": "degrees_east"}),
            ("area", ("ncol",), grid.uniform(0.01, 0.02, self.columns), {"units": "radians^2"}),
        ]
        with netCDF4.Dataset(
            path, "w", format="NETCDF4" if self.compressed else "NETCDF3_64BIT_OFFSET"
        ) as file:
            file.setncatts({"source": "CAM", "case": "case", "history": f"written as {path.name}"})
            for dim, size in {"time": None, "nbnd": 2, "lev": LEVELS, "ncol": self.columns}.items():
                file.createDimension(dim, size)
            contents = []
            for name, dims, values, attributes in axes:
                contents.append((file.createVariable(name, "f8", dims), values))
                contents[-1][0].setncatts(attributes)
            file["time"].bounds = "time_bnds"
            for index in range(self.variables):
                levels = (LEVELS,) * (index < self.layered)
                dims = ("time", *["lev"] * len(levels), "ncol")
                variable = file.createVariable(f"V{index:03}", "f4", dims, zlib=self.compressed, complevel=1)
                variable.setncatts(
                    {"units": "K", "long_name": f"Field {index}", "cell_methods": "time: mean"}
                )
                weather = rng.standard_normal((self.records, *levels, self.columns), np.float32)
                contents.append((variable, 250 + index + 30 * np.cos(np.radians(latitude)) + weather))
            for variable, values in contents:
                variable[:] = values
