"""Why does it crash?"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seatrial.api.crash_model import CrashModel
from seatrial.api.predict import PREDICTIONS_FILE
from seatrial.api.result import Result
from seatrial.api.saving import check_out, writes
from seatrial.crashes.advice.next_runs import Aim, require_design
from seatrial.crashes.advice.safe_box import SafeBox
from seatrial.crashes.advice.survivors import ScreenedOutput, screen_outputs
from seatrial.crashes.committees.training import Method, MethodName
from seatrial.crashes.data.failures import EndingRules, Failure, conditions_in
from seatrial.crashes.data.roles import Roles
from seatrial.crashes.findings import AnalysisPlan, CrashFindings, investigate
from seatrial.crashes.learners.svm import SvmKernel
from seatrial.crashes.limits.findings import Limit
from seatrial.crashes.plain_data import findings_data, parameter_rows
from seatrial.crashes.predictions import fold_table, unseen_predictions
from seatrial.crashes.sensitivity.causes import Decomposition, Estimator, Quantity
from seatrial.crashes.skill.assessment import Skill
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.errors import blaming
from seatrial.inputs.runs import (
    Prepared,
    TableLike,
    as_names,
    key_names,
    open_runs,
    open_space,
    prepare,
    with_outputs,
)
from seatrial.report.crashes.analysis import crash_document
from seatrial.report.crashes.inputs import AnalysisContext
from seatrial.report.crashes.modes import survivor_section
from seatrial.report.render.document import Document
from seatrial.runtime.cores import one_blas_thread
from seatrial.runtime.output import StrPath
from seatrial.runtime.processes import meanwhile
from seatrial.space.designs import Rng
from seatrial.space.parameters import Space
from seatrial.store.model import MODEL_FILE, write_model
from seatrial.tables.writer import write_csv

NEXT_RUNS_FILE = "next_runs.csv"
FOLDS_FILE = "folds.csv"


@dataclass(frozen=True, repr=False, eq=False)
class CrashAnalysis(Result):
    """How well crashes can be predicted, which parameters cause them, and which ranges are safe.

    Attributes
    ----------
    model : CrashModel
        The trained model, for runs not yet made.
    next_runs : pandas.DataFrame or None
        The next design, if one was asked for.

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> analysis = seatrial.analyze_crashes(runs, failed, next_runs=10)
    >>> analysis.has_skill, len(analysis.next_runs)
    (True, 10)
    """

    findings: CrashFindings
    model: CrashModel
    next_runs: pd.DataFrame | None
    _prepared: Prepared
    _inputs: dict[str, str]
    _paths: Sequence[Path]

    @property
    def skill(self) -> Skill:
        """How well the training runs are predicted, in cross-validation."""
        return self.findings.cross_validated.skill

    @property
    def has_skill(self) -> bool:
        """Whether the predictions beat chance. If not, no cause is named and no advice given."""
        return self.skill.has_skill

    @property
    def drivers(self) -> list[str]:
        """The parameters that cause the failures, the strongest first; none without skill."""
        return self.findings.causes.drivers if self.findings.causes else []

    @property
    def limits(self) -> list[Limit]:
        """A short rule for each mechanism, true where runs fail; none if no short rule is good enough."""
        return list(self.findings.limits.limits)

    @property
    def safe_ranges(self) -> SafeBox | None:
        """The largest safe ranges found; None without skill, or if none are safe enough."""
        return self.findings.box

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The table with ``p_fail`` and ``p_fail_std``, each from a model that did not train on that row."""
        return unseen_predictions(self.findings, self._prepared.source.table, self._prepared.held_out)

    @property
    def folds(self) -> pd.Series:
        """The fold of each row in the cross-validation, from 1; 0 for a row that did not train."""
        return pd.Series(self.findings.folds, self._prepared.source.table.index, name="fold")

    @cached_property
    def _screened_outputs(self) -> dict[str, ScreenedOutput]:
        runs = self.findings.runs
        survivors = runs.counted & ~runs.failed
        results = self._prepared.results(survivors) if self.has_skill else {}
        return screen_outputs(results, self.findings.screened_out[survivors])

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each parameter, the strongest cause first. `predictions` has a row for each run.

        Returns
        -------
        pandas.DataFrame
            Indexed by ``parameter``. ``main`` and ``total`` are its shares of the variance, and ``total_low``
            and ``total_high`` the total's 95% interval. Then come ``driver``, ``direction``, and the safe
            ranges as ``safe_low``, ``safe_high`` or ``safe_choices``. What does not apply is missing.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> seatrial.analyze_crashes(runs, failed).to_dataframe().loc["dt", "direction"]
        'raises'
        """
        return pd.DataFrame(parameter_rows(self.findings)).set_index("parameter")

    def to_dict(self) -> dict[str, Any]:
        prepared = self._prepared
        data = findings_data(self.findings)
        data |= {
            "condition": prepared.condition,
            "studies": prepared.studies,
            "left_out": dict(prepared.left_out),
            "notes": list(prepared.notes),
        }
        if screening := data["advice"]["screening"]:
            screening["outputs"] = {name: asdict(one) for name, one in self._screened_outputs.items()}
        for name, rows in self.findings.runs.modes.items():
            data["modes"][name]["rows"] = (np.flatnonzero(rows & self.findings.runs.counted) + 1).tolist()
        if self.next_runs is not None:
            data["next_runs"] = self.next_runs.to_dict("records")
        return data

    def document(self) -> Document:
        prepared = self._prepared
        context = AnalysisContext(
            prepared.studies,
            prepared.notes,
            prepared.declared,
            self.next_runs,
            self._inputs,
            prepared.condition,
            [survivor_section(self._screened_outputs)],
        )
        return crash_document(self.findings, context)

    def _input_paths(self) -> Iterable[StrPath]:
        return self._paths

    def _write_files(self, folder: Path) -> None:
        extras = cache(partial(self._write_extras, folder))
        with meanwhile(extras):
            self._write_report(folder)
        extras()

    def _write_extras(self, folder: Path) -> None:
        write_model(self.model.fitted, folder / MODEL_FILE)
        write_csv(self.predictions, folder / PREDICTIONS_FILE)
        write_csv(fold_table(self.findings), folder / FOLDS_FILE)
        if self.next_runs is not None:
            write_csv(self.next_runs, folder / NEXT_RUNS_FILE)


@writes(MODEL_FILE, PREDICTIONS_FILE, FOLDS_FILE)
def analyze_crashes(
    table: TableLike,
    failed: Failure | None = None,
    *,
    outputs: TableLike | None = None,
    on: str | Sequence[str] = (),
    succeeded: str | Sequence[str] = (),
    modes: str | None = None,
    header_row: int | None = None,
    ignore: str | Sequence[str] = (),
    parameters: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    space: Space | StrPath | None = None,
    holdout: str | None = None,
    method: MethodName = "auto",
    cost_ratio: float | None = None,
    catch: float | None = None,
    risk: float | None = None,
    next_runs: int = 0,
    aim: Aim = "safe",
    quantity: Quantity | None = None,
    order: int = 2,
    indices: Estimator = "auto",
    kernel: SvmKernel | None = None,
    penalty: float | None = None,
    gamma: float | None = None,
    tune: bool = False,
    rng: Rng = 0,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> CrashAnalysis:
    """Find which parameters make runs crash, how well that can be predicted, and which ranges are safe.

    Parameters
    ----------
    table : pandas.DataFrame, dict, array_like or path
        A row for each run: a table, its file, a study folder, or the result of `run` or `sweep`. An array's
        columns are those of ``space``, or else ``x0``, ``x1`` and so on.
    failed : str, list of str or array_like of bool, optional
        A condition such as ``"status == crashed"``, one for each failure mode, or a flag for each run.
        A study needs none, nor does a table with ``outputs``.
    outputs : pandas.DataFrame, dict or path, optional
        What the runs gave. A run that is absent from it has failed, and its columns are never parameters.
    on : str or list of str
        The column that names the runs in both tables, or ``"DESIGN=OUTPUTS"`` for two names.
    succeeded : str or list of str
        Conditions for runs that succeeded although their status word is not known, or their cell is empty.
    modes : str, optional
        A column of messages or statuses that tells the kinds of failure apart. By default it is found.
    header_row : int, optional
        The row of the file that holds the column names, counted from 1. By default it is found.
    ignore : str or list of str
        Columns that are no parameters, or patterns such as ``"hk*"``.
    parameters : str or list of str
        Columns that are parameters, whatever they look like; or patterns.
    categorical : str or list of str
        Parameters whose numbers are codes of choices; or patterns.
    space : Space or path, optional
        The parameters with their ranges, scales and groups, or a study file that gives them.
    holdout : str, optional
        A condition. The runs that meet it test the model, and never train it.
    method : {"auto", "paper"}
        A mixed committee, or the support vector machines of Lucas et al. (2013).
    cost_ratio : float, optional
        How many false alarms a missed crash costs; 5 by default. It sets the threshold of a risky run.
    catch : float, optional
        Instead of ``cost_ratio``, set the threshold to catch this share of the crashes.
    risk : float, optional
        The failure rate allowed within the safe ranges.
    next_runs : int
        Design this many new runs.
    aim : {"safe", "boundary"}
        Whether the new runs should survive, or teach most.
    quantity : {"mean", "log", "snr"}, optional
        Decompose the probability of failure, its logarithm, or its ratio to the committee's spread.
        The default is "mean", and "log" for ``method="paper"``.
    order : {2, 3}
        The highest order of terms and interactions.
    indices : {"auto", "expansion", "sampled"}
        How to find the Sobol indices. "auto" samples them where the polynomial expansion fits badly.
    kernel : {"gaussian", "linear", "cubic", "tanh"}, optional
        The kernel of ``method="paper"``; Gaussian by default.
    penalty, gamma : float, optional
        Its C and gamma; 3 and 0.1 by default.
    tune : bool
        Choose those of ``kernel``, ``penalty`` and ``gamma`` that are not given.
    rng : int or numpy.random.Generator
        The seed of the random numbers.
    out : path, optional
        A folder for ``result.json``, ``report.html``, ``model.npz`` and the tables.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.

    Returns
    -------
    CrashAnalysis

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> sorted(seatrial.analyze_crashes(runs, failed).drivers)
    ['dt', 'wind']
    """
    plan = AnalysisPlan(
        Method(method, kernel, penalty, gamma, tune),
        ThresholdPolicy(cost_ratio, catch),
        Decomposition(quantity or ("log" if method == "paper" else "mean"), order, indices),
        risk,
    )
    require_design(next_runs or 1, aim)
    if next_runs:
        check_out(out, [NEXT_RUNS_FILE], overwrite)
    roles = Roles(
        as_names(ignore), as_names(parameters), open_space(space), categorical=as_names(categorical)
    )
    keys, generator = as_names(on), np.random.default_rng(rng)
    source = open_runs(
        table, header_row, names=roles.space.names if roles.space else (), keys=key_names(keys)
    )
    source = with_outputs(source, outputs, keys)
    with blaming(source.path), one_blas_thread():
        prepared = prepare(source, failed, roles, holdout, EndingRules(as_names(succeeded), modes))
        findings = investigate(prepared.runs, plan, generator)
        model = CrashModel(findings.fitted)
        design = model.next_runs(next_runs, aim=aim, rng=generator) if next_runs else None
    space_file = None if isinstance(space, Space) else space
    outputs_file = outputs if isinstance(outputs, str | os.PathLike) else None
    given = {
        "table": source.path or "a DataFrame",
        "outputs": outputs is not None and (outputs_file or "a DataFrame"),
        "on": ", ".join(keys),
        "header-row": header_row,
        "failed": "; ".join(conditions_in(failed)),
        "succeeded": "; ".join(as_names(succeeded)),
        "modes": modes,
        "ignore": ", ".join(roles.ignore),
        "parameter": ", ".join(roles.parameters),
        "categorical": ", ".join(roles.categorical),
        "space": space_file,
        "holdout": holdout,
        "method": method,
        "kernel": kernel,
        "penalty": penalty,
        "gamma": gamma,
        "tune": tune,
        "cost-ratio": cost_ratio,
        "catch": catch,
        "risk": risk,
        "next": next_runs,
        "aim": next_runs and aim,
        "quantity": plan.decomposition.quantity,
        "order": order,
        "indices": indices,
        "seed": str(rng),
    }
    inputs = {name: str(value) for name, value in given.items() if value}
    paths = [Path(path).absolute() for path in (source.path, outputs_file, space_file) if path]
    analysis = CrashAnalysis(findings, model, design, prepared, inputs, paths)
    return analysis._saved_in(out, overwrite)
