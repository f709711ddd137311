"""Why does it crash?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from seatrial.api.predict import PREDICTIONS_FILE, CrashModel, with_columns
from seatrial.api.result import Result
from seatrial.crashes.advice.next_runs import Aim, require_design
from seatrial.crashes.advice.safe_box import SafeBox
from seatrial.crashes.committees.training import Method, MethodName
from seatrial.crashes.data.roles import Roles
from seatrial.crashes.findings import AnalysisPlan, CrashFindings, investigate
from seatrial.crashes.learners.svm import SvmKernel
from seatrial.crashes.plain_data import findings_data
from seatrial.crashes.sensitivity.causes import Decomposition, Estimator, Quantity
from seatrial.crashes.skill.assessment import Skill
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.inputs.runs import (
    Failure,
    Prepared,
    TableLike,
    as_names,
    blaming,
    conditions_in,
    open_source,
    open_space,
    prepare,
)
from seatrial.report.crashes.analysis import crash_document
from seatrial.report.crashes.inputs import AnalysisContext
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.space.parameters import Space
from seatrial.store.model import MODEL_FILE, write_model
from seatrial.tables.writer import write_csv

NEXT_RUNS_FILE = "next_runs.csv"


@dataclass(frozen=True, repr=False, eq=False)
class CrashAnalysis(Result):
    """How well crashes can be predicted, which parameters cause them, and which ranges are safe."""

    findings: CrashFindings
    model: CrashModel
    next_runs: pd.DataFrame | None
    _prepared: Prepared
    _inputs: dict[str, str]
    _paths: Sequence[StrPath]

    @property
    def skill(self) -> Skill:
        """Cross-validated, on the training runs."""
        return self.findings.cross_validated.skill

    @property
    def has_skill(self) -> bool:
        return self.skill.has_skill

    @property
    def drivers(self) -> list[str]:
        """The parameters that cause the failures, the strongest first; none without skill."""
        return self.findings.causes.drivers if self.findings.causes else []

    @property
    def safe_ranges(self) -> SafeBox | None:
        return self.findings.box

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The table with ``p_fail`` and ``p_fail_std``, each from a model that did not train on that row."""
        runs, folds, held_out = self.findings.runs, self.findings.cross_validated, self._prepared.held_out
        shown = held_out if held_out.any() else np.ones_like(held_out)
        values, others = np.empty((len(shown), 2)), shown & ~runs.trains
        fresh = self.model.fitted.predictor.votes(runs.unit[others])
        for rows, votes in ((runs.trains, folds.votes), (others, fresh)):
            values[rows] = np.column_stack([votes.mean, votes.std])
        return with_columns(
            self._prepared.source.table, pd.DataFrame(values, columns=["p_fail", "p_fail_std"])
        )[shown]

    def to_dict(self) -> dict[str, Any]:
        prepared = self._prepared
        data = findings_data(self.findings)
        data |= {
            "studies": prepared.studies,
            "left_out": dict(prepared.left_out),
            "notes": list(prepared.notes),
        }
        if self.next_runs is not None:
            data["next_runs"] = self.next_runs.to_dict("records")
        return data

    def document(self) -> Document:
        prepared = self._prepared
        context = AnalysisContext(
            prepared.studies, prepared.notes, prepared.declared, self.next_runs, self._inputs
        )
        return crash_document(self.findings, context)

    def _input_paths(self) -> Iterable[StrPath]:
        return self._paths

    def _write_extras(self, folder: Path) -> None:
        write_model(self.model.fitted, folder / MODEL_FILE)
        write_csv(self.predictions, folder / PREDICTIONS_FILE)
        if self.next_runs is not None:
            write_csv(self.next_runs, folder / NEXT_RUNS_FILE)


def analyze_crashes(
    table: TableLike,
    failed: Failure | None = None,
    *,
    ignore: str | Sequence[str] = (),
    parameters: str | Sequence[str] = (),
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
) -> CrashAnalysis:
    """Analyse the failures in a table file, a DataFrame or a study folder.

    ``failed`` is a condition such as ``"status == crashed"``, a list of them (one for each failure mode), or
    a flag for each run; a study folder needs none. The keywords mirror the options of ``seatrial crashes``.
    """
    plan = AnalysisPlan(
        Method(method, kernel, penalty, gamma, tune),
        ThresholdPolicy(cost_ratio, catch),
        Decomposition(quantity or ("log" if method == "paper" else "mean"), order, indices),
        risk,
    )
    require_design(next_runs or 1, aim)
    roles = Roles(as_names(ignore), as_names(parameters), open_space(space))
    source, generator = open_source(table), np.random.default_rng(rng)
    with blaming(source.path), threadpool_limits(1):
        prepared = prepare(source, failed, roles, holdout)
        findings = investigate(prepared.runs, plan, generator)
        model = CrashModel(findings.fitted)
        design = model.next_runs(next_runs, aim=aim, rng=generator) if next_runs else None
    space_file = None if isinstance(space, Space) else space
    given = {
        "table": source.path or "a DataFrame",
        "failed": "; ".join(conditions_in(failed)),
        "ignore": ", ".join(roles.ignore),
        "parameter": ", ".join(roles.parameters),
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
    return CrashAnalysis(
        findings, model, design, prepared, inputs, [path for path in (source.path, space_file) if path]
    )
