"""A model that has learned which runs crash."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from seatrial.api.saving import writes
from seatrial.crashes.advice.next_runs import Aim, next_design, require_design
from seatrial.crashes.advice.repair import Repair, find_repairs
from seatrial.crashes.advice.safe_box import SafeBox, planned_safe_box
from seatrial.crashes.advice.screen import possible_runs
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.committees.training import Method, MethodName
from seatrial.crashes.data.failures import Failure
from seatrial.crashes.data.roles import Roles
from seatrial.crashes.findings import fit_model, require_risk
from seatrial.crashes.learners.svm import SvmKernel
from seatrial.crashes.predictions import PROBABILITIES, predict_table
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.crashes.ties.possible import PossibleRuns
from seatrial.errors import InputError
from seatrial.inputs.runs import TableLike, as_names, open_source, open_space, prepare
from seatrial.runtime.cores import one_blas_thread
from seatrial.runtime.output import StrPath, stage_in
from seatrial.space.designs import Rng
from seatrial.space.parameters import Space
from seatrial.store.model import MODEL_FILE, model_file, read_model, write_model
from seatrial.store.result_files import own_files
from seatrial.store.result_folder import ResultFolder, refuse_replacing
from seatrial.store.unrecorded import bears_our_mark, kind_of

_log = logging.getLogger("seatrial")


@dataclass(frozen=True, repr=False, eq=False)
class CrashModel:
    """Predicts crashes from parameter values, and says how to avoid them.

    It comes from `fit_crashes`, `load_model` or `CrashAnalysis.model`, and finds a table's columns by name.

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> model = seatrial.fit_crashes(runs, failed)
    >>> model.space.names, model.has_skill
    (['dt', 'wind', 'albedo'], True)
    """

    fitted: FittedModel

    @property
    def space(self) -> Space:
        """The parameters, with their ranges and scales."""
        return self.fitted.predictor.space

    @property
    def threshold(self) -> float:
        """The probability of failure from which a run is risky."""
        return self.fitted.threshold

    @property
    def has_skill(self) -> bool:
        """Whether the model predicts better than chance. If not, it gives no advice."""
        return self.fitted.has_skill

    @cached_property
    def _possible(self) -> PossibleRuns:
        return possible_runs(self.fitted)

    def __repr__(self) -> str:
        runs = f"{self.fitted.runs} runs with {self.fitted.failures} failures"
        return f"<CrashModel of {len(self.space)} parameters, from {runs}>"

    def predict(self, runs: TableLike, *, details: bool = False) -> pd.DataFrame:
        """Give each run's probability of failure.

        Parameters
        ----------
        runs : pandas.DataFrame, dict of arrays, or array
            A row for each run, and a column for each parameter.
        details : bool
            Add the columns ``risky``, ``outside_range`` and ``missing_values``.

        Returns
        -------
        pandas.DataFrame
            ``p_fail`` and the committee's spread ``p_fail_std``, with the index of ``runs``.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> planned = pd.DataFrame({"dt": [0.1, 0.9], "wind": [0.1, 0.9]})
        >>> model.predict(planned)["p_fail"].round().tolist()
        [0.0, 1.0]
        """
        predicted = predict_table(self.fitted, open_source(runs, names=self.space.names).table)
        if details:
            return predicted
        if outside := predicted["outside_range"].sum():
            _log.warning(f"{outside} runs lie outside the trained ranges; details=True marks them.")
        return predicted[PROBABILITIES].copy()

    def smallest_changes(
        self, runs: TableLike, *, risk: float | None = None, rng: Rng = 0
    ) -> list[Repair | None]:
        """Find for each run the least change that makes it safe.

        Parameters
        ----------
        runs : pandas.DataFrame, dict of arrays, or array
            A row for each run, and a column for each parameter.
        risk : float, optional
            The probability of failure to get under. By default a risky run is brought to about 1%, or as near
            to that as it can be.
        rng : int or numpy.random.Generator
            The seed of the random numbers.

        Returns
        -------
        list of Repair or None
            None where no change was found. A run that is safe already gets an empty change.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> (repair,) = model.smallest_changes(pd.DataFrame({"dt": [0.9], "wind": [0.6]}))
        >>> repair.new["wind"] < 0.45
        True
        """
        require_risk(risk)
        self.fitted.require_skill()
        table = open_source(runs, names=self.space.names).table
        with one_blas_thread():
            return find_repairs(self.fitted, self._possible, table, risk, np.random.default_rng(rng))

    def safe_ranges(self, risk: float | None = None, *, rng: Rng = 0) -> SafeBox | None:
        """Find the largest box of ranges whose runs seldom fail.

        Parameters
        ----------
        risk : float, optional
            The failure rate allowed inside. By default, the lowest that keeps a useful share of the space.
        rng : int or numpy.random.Generator
            The seed of the random numbers.

        Returns
        -------
        SafeBox or None
            None if no box is that safe.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> model.safe_ranges(0.05).share > 0.4
        True
        """
        require_risk(risk)
        self.fitted.require_skill()
        generator = np.random.default_rng(rng)
        return planned_safe_box(self.fitted, self._possible, self.fitted.totals, risk, generator)()

    def next_runs(self, runs: int, *, aim: Aim = "safe", rng: Rng = 0) -> pd.DataFrame:
        """Design new runs that are possible.

        Parameters
        ----------
        runs : int
            How many.
        aim : {"safe", "boundary"}
            Runs that will probably survive, or those that teach most.
        rng : int or numpy.random.Generator
            The seed of the random numbers.

        Returns
        -------
        pandas.DataFrame
            A row for each run, with its parameters and ``p_fail``. No run repeats one of the table, and all
            keep its ties, so there are fewer than ``runs`` if no more are left to make.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> model.next_runs(20, aim="boundary").shape
        (20, 3)
        """
        require_design(runs, aim)
        if not self.has_skill:
            _log.warning("The model has no skill, so the next design simply fills the space.")
        design = next_design(self.fitted, self._possible, runs, aim, np.random.default_rng(rng))
        if len(design) < runs:
            _log.warning(f"The next design has {len(design)} runs, not {runs}: no more are left to make.")
        return design

    def save(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Write the model as plain arrays, which every later release opens.

        Parameters
        ----------
        path : path
            A file, or an existing folder in which to write ``model.npz``.
        overwrite : bool
            Replace a file that is no saved model, or the model of an analysis.

        Returns
        -------
        pathlib.Path
            The file.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> model.save("crashes.npz").name
        'crashes.npz'
        """
        file = model_file(path)
        with stage_in(file.parent) as folder:
            write_model(self.fitted, new := folder / file.name)
            if file.exists() and not bears_our_mark(file, MODEL_FILE):
                refuse_replacing(file, "this file is no saved model", overwrite=overwrite)
            is_analysed = kind_of(file.parent) == "crashes" and file in own_files(file.parent)
            if is_analysed and file.read_bytes() != new.read_bytes():
                refuse_replacing(file, "this is the model of the analysis beside it", overwrite=overwrite)
            new.replace(file)
        return file


@writes(MODEL_FILE, report=False)
def fit_crashes(
    parameters: TableLike,
    failed: Failure | None = None,
    *,
    space: Space | StrPath | None = None,
    categorical: str | Sequence[str] = (),
    method: MethodName = "auto",
    cost_ratio: float | None = None,
    catch: float | None = None,
    kernel: SvmKernel | None = None,
    penalty: float | None = None,
    gamma: float | None = None,
    tune: bool = False,
    rng: Rng = 0,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> CrashModel:
    """Train a model of which runs crash. `analyze_crashes` also measures its skill and finds the causes.

    Parameters
    ----------
    parameters : pandas.DataFrame, dict of arrays, array, or study
        A row for each run. Every column is taken as a parameter. A study is its folder, or the result of
        `run` or `sweep`.
    failed : array_like of bool, optional
        A flag for each run. A study knows its own.
    space : Space or path, optional
        The parameters' ranges and scales, or a study file that gives them. By default they are inferred.
    categorical : str or list of str
        Columns whose values are choices, even if they are numbers.
    method : {"auto", "paper"}
        A mixed committee, or the support vector machines of Lucas et al. (2013).
    cost_ratio : float, optional
        How many false alarms a missed crash costs; 5 by default. It sets the threshold of a risky run.
    catch : float, optional
        Instead of ``cost_ratio``, set the threshold to catch this share of the crashes.
    kernel : {"gaussian", "linear", "cubic", "tanh"}, optional
        The kernel of ``method="paper"``; Gaussian by default.
    penalty, gamma : float, optional
        Its C and gamma; 3 and 0.1 by default.
    tune : bool
        Choose those of ``kernel``, ``penalty`` and ``gamma`` that are not given.
    rng : int or numpy.random.Generator
        The seed of the random numbers.
    out : path, optional
        A folder in which to write ``model.npz``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.

    Returns
    -------
    CrashModel

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> seatrial.fit_crashes(runs, failed).has_skill
    True
    """
    how, policy = Method(method, kernel, penalty, gamma, tune), ThresholdPolicy(cost_ratio, catch)
    declared = open_space(space)
    source = open_source(parameters, names=declared.names if declared else ())
    if failed is None and not source.is_study:
        raise InputError("nothing says which runs failed", "Give `failed`, a flag for each run.")
    roles = Roles(space=declared, trusted=not source.is_study, categorical=as_names(categorical))
    runs = prepare(source, failed, roles).runs
    with one_blas_thread():
        model = CrashModel(fit_model(runs, how, policy, np.random.default_rng(rng)))
    if out is not None:
        with ResultFolder(Path(out), overwrite).staged() as folder:
            write_model(model.fitted, folder / MODEL_FILE)
    return model


def load_model(path: StrPath) -> CrashModel:
    """Open a saved crash model.

    Parameters
    ----------
    path : path
        The ``out`` folder of `analyze_crashes`, or a file from `CrashModel.save`.

    Returns
    -------
    CrashModel

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> file = seatrial.fit_crashes(runs, failed).save("crashes.npz")
    >>> seatrial.load_model(file).space.names
    ['dt', 'wind', 'albedo']
    """
    return CrashModel(read_model(path))
