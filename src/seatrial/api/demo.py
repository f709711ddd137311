"""Both questions, asked of the built-in ocean."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from seatrial import ocean
from seatrial.api.check import Check, check
from seatrial.api.compare import Comparison, compare
from seatrial.api.crashes import CrashAnalysis, analyze_crashes
from seatrial.api.growth import Growth, growth
from seatrial.api.result import Result
from seatrial.api.run import run
from seatrial.api.saving import writes
from seatrial.api.sweep import sweep
from seatrial.ocean.experiments import member, trial
from seatrial.report.demo import demo_document
from seatrial.report.render.document import Document
from seatrial.runtime.cores import thread_map
from seatrial.runtime.output import StrPath
from seatrial.runtime.scratch import scratch_folder
from seatrial.space.designs import Rng
from seatrial.space.parameters import Parameter, Space
from seatrial.store.result_folder import ResultFolder
from seatrial.study.ledger.folder import is_study_folder
from seatrial.study.ledger.journal import TABLE
from seatrial.study.spec.seeds import as_seed
from seatrial.study.worker.function import OUTPUT
from seatrial.tables.writer import write_csv

if TYPE_CHECKING:
    import pandas as pd

GROWTH_MEMBERS = 6
SWEEP_RUNS = 300

_DATA_FILES = ("control.nc", "reordered.nc", "bug.nc", TABLE)

_notes = logging.getLogger("seatrial")


@dataclass(frozen=True, repr=False, eq=False)
class Demo(Result):
    """The steps of `demo`, and the data that they used.

    Attributes
    ----------
    checks : mapping of Check
        Runs of one month against a baseline: "reordered", and "windier" by a millionth.
    growth : Growth
        How a perturbation of round-off size spreads.
    harmless, bug : Comparison
        The control against a reordered sum, and against a wrong density.
    crashes : CrashAnalysis
        Which parameters blow the ocean up.
    ensembles : mapping of xarray.Dataset
        The members of "control", "reordered" and "bug".
    runs : pandas.DataFrame
        The parameters and the ``status`` of each run of the crash study.
    seed : int
        The seed that repeats it all.

    Examples
    --------
    >>> import seatrial
    >>> sorted(seatrial.demo().crashes.drivers[:2])
    ['depth', 'reduced_gravity']
    """

    checks: Mapping[str, Check]
    growth: Growth
    harmless: Comparison
    bug: Comparison
    crashes: CrashAnalysis
    ensembles: Mapping[str, xr.Dataset]
    runs: pd.DataFrame
    seed: int

    def _steps(self) -> dict[str, Result]:
        checks = {f"check_{name}": one for name, one in self.checks.items()}
        rest = {"growth": self.growth, "harmless": self.harmless, "bug": self.bug, "crashes": self.crashes}
        return {**checks, **rest}

    def to_dict(self) -> dict[str, Any]:
        return {"seed": self.seed, **{name: step.to_dict() for name, step in self._steps().items()}}

    def document(self) -> Document:
        return demo_document(
            {name: step.document() for name, step in self._steps().items()},
            harmless_passed=self.harmless.passed and self.checks["reordered"].passed,
            bug_passed=self.bug.passed or self.checks["windier"].passed,
            drivers=self.crashes.drivers,
            seed=self.seed,
        )

    def _folder(self, out: Path, overwrite: bool) -> ResultFolder:
        return ResultFolder(out, overwrite, [out / TABLE] if is_study_folder(out) else [])

    def _write_extras(self, folder: Path) -> None:
        for name, step in self._steps().items():
            step.save(folder / name)
        for name, ensemble in self.ensembles.items():
            ensemble.to_netcdf(folder / f"{name}.nc")
        write_csv(self.runs, folder / TABLE)


def ensembles(rng: int) -> dict[str, xr.Dataset]:
    """The model as it is, and with each of the two changes."""
    with scratch_folder() as out:
        variants = sweep(member, Path(__file__).with_suffix(".toml"), out=out, rng=rng).variants
        outputs = {name: sorted(Path(out, name).glob(f"runs/*/{OUTPUT}")) for name in variants}
        return {
            name: xr.concat([xr.load_dataset(path) for path in paths], "member", data_vars="all")
            for name, paths in outputs.items()
        }


def checks(rng: int) -> dict[str, Check]:
    study = Path(__file__).with_name("demo_check.toml")
    with scratch_folder() as out:
        run(study, out, variant="control", rng=rng)
        baseline = Path(out, "control")
        return {name: check(study, baseline, variant=name, work=out) for name in ("reordered", "windier")}


def ocean_space() -> Space:
    return Space(
        tuple(
            Parameter(
                name,
                low=limits.low,
                high=limits.high,
                scale="log" if limits.log else "linear",
                units=limits.units,
            )
            for name, limits in ocean.RANGES.items()
        )
    )


@writes(*_DATA_FILES)
def demo(*, rng: Rng = 0, out: StrPath | None = None, overwrite: bool = False) -> Demo:
    """Pass a harmless change, fail a subtle bug, and find what makes the ocean crash.

    Parameters
    ----------
    rng : int or numpy.random.Generator
        The seed of the random numbers.
    out : path, optional
        A folder for the reports, the ensembles and the table of runs.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.

    Returns
    -------
    Demo

    Examples
    --------
    >>> import seatrial
    >>> seatrial.demo().bug.passed
    False
    """
    seed = as_seed(rng)
    _notes.info("Checking two changes with short runs (the first time, this compiles some loops) ...")
    checked = checks(seed)
    _notes.info("Running three ensembles ...")
    series = ocean.ensemble(GROWTH_MEMBERS, series=True, rng=seed, mapper=thread_map)
    members = ensembles(seed)
    _notes.info("Comparing them ...")
    spreading = growth(series)
    harmless, bug = (compare(members["control"], members[name], rng=seed) for name in ("reordered", "bug"))
    _notes.info("Running %d settings of the parameters ...", SWEEP_RUNS)
    space = ocean_space()
    ranges = {p.name: {"low": p.low, "high": p.high, "scale": p.scale} for p in space}
    runs = sweep(trial, ranges, runs=SWEEP_RUNS, rng=seed).table[[*ranges, "status"]]
    _notes.info("Learning which of them crash ...")
    crashes = analyze_crashes(runs, "status == crashed", space=space, rng=seed)
    result = Demo(checked, spreading, harmless, bug, crashes, members, runs, seed)
    return result._saved_in(out, overwrite)
