"""A study whose model is a Python function."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.status import StudyStatus
from seatrial.errors import InputError
from seatrial.runtime.output import StrPath
from seatrial.runtime.scratch import scratch_folder
from seatrial.space.designs import Rng
from seatrial.study.launch.controller import conduct
from seatrial.study.launch.open_folder import RunOptions
from seatrial.study.launch.recipes.function import FunctionRecipe
from seatrial.study.ledger.folder import read_variants
from seatrial.study.ledger.packed import PackedVariant, pack_variants
from seatrial.study.ledger.records import ANSWERS, CRASHED
from seatrial.study.spec.file import with_run_settings
from seatrial.study.spec.from_python import function_study

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(StudyStatus):
    """The runs that `sweep` made: a `StudyStatus` that also has the two arguments of `fit_crashes`.

    Examples
    --------
    >>> import math, seatrial
    >>> def model(depth):
    ...     return {"speed": math.sqrt(9.81 * depth)}
    >>> result = seatrial.sweep(model, {"depth": (-10.0, 30.0)}, runs=8)
    >>> result.failed.equals(result.parameters["depth"] < 0)
    True
    """

    def __fspath__(self) -> str:
        first = next(iter(self.variants.values()))
        return str(first.packed.unpacked() if isinstance(first, PackedVariant) else self.folder)

    @property
    def _answered(self) -> pd.DataFrame:
        return self.table[self.table["status"].isin(ANSWERS)]

    @property
    def parameters(self) -> pd.DataFrame:
        """The varied parameters of the runs that succeeded or crashed, as ``fit_crashes`` takes them."""
        return self._answered[next(iter(self.variants.values())).space.names]

    @property
    def failed(self) -> pd.Series:
        """Which rows of ``parameters`` crashed."""
        return self._answered["status"] == CRASHED


def sweep(
    function: Callable[..., Any],
    parameters: Mapping[str, Any] | StrPath,
    *,
    runs: int | None = None,
    method: str | None = None,
    constraints: str | Sequence[str] = (),
    out: StrPath | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    keep_results: bool = False,
    rng: Rng = None,
) -> Sweep:
    """Call a Python function with each run of a design, on all cores.

    A run crashes if it raises, returns NaN or Inf, dies, or outlasts ``timeout``.

    Parameters
    ----------
    function : callable
        It gets a keyword for each parameter, and ``seed``, ``run`` or ``run_dir`` if it has that argument.
        A number, or a dictionary of numbers, that it returns goes into the table. An xarray object becomes
        the run's output.
    parameters : mapping or path
        A study file, or for each name a ``(low, high)`` tuple, a ``range`` of integers, a list of choices,
        a constant, or a dictionary as in a study file.
    runs : int, optional
        How many; 100 unless the study file says otherwise.
    method : {"lhs", "sobol"}, optional
        A Latin hypercube, which is the default, or a Sobol sequence.
    constraints : str or list of str
        Conditions that every run meets, such as ``"t_snow < t_rain"``.
    out : path, optional
        A study folder that keeps the runs, so that a second call resumes. Without it, the result holds
        the table and the NetCDF output.
    timeout : float, optional
        The seconds that a run may take.
    jobs : int, optional
        How many runs are in flight at a time.
    keep_going : bool
        Go on although the first runs all die alike.
    keep_results : bool
        Keep the finished runs although the model has changed.
    rng : int or numpy.random.Generator, optional
        The seed of the design.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> import math, seatrial
    >>> def model(depth):
    ...     return {"speed": math.sqrt(9.81 * depth)}
    >>> result = seatrial.sweep(model, {"depth": (-10.0, 30.0)}, runs=8)
    >>> result.counts["crashed"]
    2
    """
    if timeout is not None and not timeout > 0:
        raise InputError(f"the timeout is {timeout}", "Give seconds, or None.")
    study = function_study(parameters, {"runs": runs, "method": method}, rng, constraints)
    study = with_run_settings(study, scheduler="local", jobs=jobs)
    timeout = timeout or (study.tables.model.timeout if study.tables.model else None)
    with scratch_folder() as scratch:
        folder = Path(scratch, "sweep") if out is None else Path(out)
        options = RunOptions(keep_going=keep_going, keep_results=keep_results)
        conduct(
            FunctionRecipe(study, function, timeout, Path(scratch), can_resume=out is not None),
            folder,
            options,
        )
        variants = pack_variants(folder) if out is None else read_variants(folder)
        return Sweep(folder, variants, _is_kept=out is not None)
