"""Learn which runs crash, and use that on runs not yet made."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from seatrial.api.result import Result
from seatrial.crashes.advice.next_runs import Aim, boundary_design, require_design, screened_design
from seatrial.crashes.advice.repair import Repair, describe_changes, smallest_changes
from seatrial.crashes.advice.safe_box import SafeBox, find_safe_box
from seatrial.crashes.arrays import Flags, Floats
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.committees.training import Method, MethodName, learn
from seatrial.crashes.data.roles import Roles
from seatrial.crashes.findings import require_risk
from seatrial.crashes.learners.svm import SvmKernel
from seatrial.crashes.sensitivity.sobol import leading_axes
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.errors import InputError
from seatrial.inputs.runs import Failure, TableLike, blaming, open_source, open_space, prepare
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath, staged
from seatrial.space.designs import Rng, latin_hypercube
from seatrial.space.parameters import Space
from seatrial.store.model import model_file, read_model, write_model
from seatrial.tables.parameters import differs_from, matching_columns, unit_positions
from seatrial.tables.reader import find_column
from seatrial.tables.writer import write_csv

PREDICTIONS_FILE = "predictions.csv"
_log = logging.getLogger("seatrial")


@dataclass(frozen=True, repr=False, eq=False)
class CrashModel:
    """Predicts crashes from parameter values, and says how to avoid them. Columns are found by name."""

    fitted: FittedModel

    @property
    def space(self) -> Space:
        return self.fitted.predictor.space

    @property
    def threshold(self) -> float:
        """The probability of failure from which a run is risky."""
        return self.fitted.threshold

    @property
    def has_skill(self) -> bool:
        return self.fitted.has_skill

    def __repr__(self) -> str:
        runs = f"{self.fitted.runs} runs with {self.fitted.failures} failures"
        return f"<CrashModel of {len(self.space)} parameters, from {runs}>"

    def predict(self, runs: pd.DataFrame, *, details: bool = False) -> pd.DataFrame:
        """``p_fail`` and ``p_fail_std``. ``details`` adds the marks that ``seatrial predict`` gives."""
        table = open_source(runs).table
        unit = unit_positions(self.space, table)
        votes = self.fitted.predictor.votes(unit)
        columns: dict[str, Floats | Flags] = {"p_fail": votes.mean, "p_fail_std": votes.std}
        empty = table[matching_columns(table, self.space.names)].isna().to_numpy()
        outside = self._outside(table, unit, empty)
        if details:
            columns |= {
                "risky": votes.mean >= self.threshold,
                "outside_range": outside,
                "missing_values": empty.any(axis=1),
            }
        elif outside.any():
            _log.warning(f"{outside.sum()} runs lie outside the trained ranges; details=True marks them.")
        return pd.DataFrame(columns, index=table.index)

    def _outside(self, table: pd.DataFrame, unit: Floats, empty: Flags) -> Flags:
        unknown_choice = np.isnan(unit) & ~empty
        outside: Flags = np.count_nonzero(self.fitted.beyond_training(unit) | unknown_choice, axis=1) > 0
        for name, value in self.fitted.constants.items():
            if (column := find_column(table, name)) is not None:
                outside |= differs_from(table[column], value)
        return outside

    def smallest_changes(
        self, runs: pd.DataFrame, *, risk: float | None = None, rng: Rng = 0
    ) -> list[Repair | None]:
        """For each run, the least change found that brings it under ``risk``; None if there is none.

        ``risk`` defaults to the threshold. A run that is under it already gets an empty change.
        """
        require_risk(risk)
        self._require_skill()
        table, predictor = open_source(runs).table, self.fitted.predictor
        unit, limit = unit_positions(self.space, table), risk or self.threshold
        moved, risky = unit.copy(), predictor.risk(unit) >= limit
        with threadpool_limits(1):
            axes = leading_axes(self.fitted.totals, 8)
            moved[risky] = smallest_changes(predictor, unit[risky], axes, limit, np.random.default_rng(rng))
        return describe_changes(predictor, table[matching_columns(table, self.space.names)], unit, moved)

    def safe_ranges(self, risk: float | None = None, *, rng: Rng = 0) -> SafeBox | None:
        """The largest box found whose runs fail at a rate of at most ``risk``, if there is one."""
        require_risk(risk)
        self._require_skill()
        return find_safe_box(self.fitted.predictor, self.fitted.totals, risk, np.random.default_rng(rng))

    def next_runs(self, runs: int, *, aim: Aim = "safe", rng: Rng = 0) -> pd.DataFrame:
        """Runs that will probably survive, or with ``aim="boundary"`` those that teach most."""
        require_design(runs, aim)
        predictor, generator = self.fitted.predictor, np.random.default_rng(rng)
        if not self.has_skill:
            _log.warning("The model has no skill, so the next design simply fills the space.")
            unit = latin_hypercube(runs, len(self.space), rng=generator)
        elif aim == "safe":
            unit = screened_design(predictor, runs, self.threshold, generator)
        else:
            unit = boundary_design(predictor, runs, self.fitted.totals, generator)
        design = self.space.from_unit(unit).assign(**self.fitted.constants)
        return design.assign(p_fail=predictor.risk(unit))

    def save(self, path: StrPath) -> Path:
        """Write plain arrays to a file, or to ``model.npz`` if ``path`` is a folder."""
        file = model_file(path)
        with staged(file.parent) as folder:
            write_model(self.fitted, folder / file.name)
        return file

    def _require_skill(self) -> None:
        if not self.has_skill:
            raise InputError(
                "the model found no link between the parameters and the failures, so it has no advice",
                "Look for another cause, or add runs.",
            )


def fit_crashes(
    parameters: pd.DataFrame,
    failed: Failure,
    *,
    method: MethodName = "auto",
    space: Space | StrPath | None = None,
    cost_ratio: float | None = None,
    catch: float | None = None,
    kernel: SvmKernel | None = None,
    penalty: float | None = None,
    gamma: float | None = None,
    tune: bool = False,
    rng: Rng = 0,
) -> CrashModel:
    """Train a model in which every column of ``parameters`` is a parameter.

    ``failed`` has a flag for each run. The options are those of ``analyze_crashes``, which also measures the
    model's skill and finds the causes.
    """
    how, policy = Method(method, kernel, penalty, gamma, tune), ThresholdPolicy(cost_ratio, catch)
    runs = prepare(open_source(parameters), failed, Roles(space=open_space(space), trusted=True)).runs
    unit, outcomes = runs.unit[runs.trains], runs.failed[runs.trains]
    with threadpool_limits(1):
        learned = learn(runs.space, unit, outcomes, how, np.random.default_rng(rng), nested=False)
    return CrashModel(FittedModel.of(learned, unit, outcomes, policy, runs.constants))


def load_model(path: StrPath) -> CrashModel:
    """From the ``--out`` folder of ``seatrial crashes``, or from a model file."""
    return CrashModel(read_model(path))


def with_columns(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Row for row. An earlier prediction's columns give way to the new ones."""
    return table.drop(columns=added.columns, errors="ignore").assign(
        **{name: added[name].to_numpy() for name in added}
    )


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Result):
    """``table`` is the input with the predictions beside it. Rows are numbered from 1 in ``changes``."""

    table: pd.DataFrame
    model: CrashModel
    changes: dict[int, Repair | None]
    inputs: dict[str, str]
    paths: Sequence[Path] = ()

    def to_dict(self) -> dict[str, Any]:
        marks = ["risky", "outside_range", "missing_values"]
        return {
            "runs": len(self.table),
            "threshold": self.model.threshold,
            "has_skill": self.model.has_skill,
            **{mark: int(self.table[mark].sum()) for mark in marks},
            "expected_failures": float(self.table["p_fail"].sum()),
            "predictions": self.table[["p_fail", "p_fail_std", *marks]].to_dict("records"),
            "changes": [
                {"row": row, "found": change is not None, **(asdict(change) if change else {})}
                for row, change in self.changes.items()
            ],
        }

    def document(self) -> Document:
        from seatrial.report.crashes.predictions import prediction_document

        return prediction_document(self.table, self.model.fitted, self.changes, self.inputs)

    def _input_paths(self) -> Iterable[StrPath]:
        return self.paths

    def _write_extras(self, folder: Path) -> None:
        write_csv(self.table, folder / PREDICTIONS_FILE)


def predict(
    model: CrashModel | StrPath,
    table: TableLike,
    *,
    risk: float | None = None,
    changes: int = 100,
    rng: Rng = 0,
) -> Prediction:
    """Each run's probability of failure, and for the ``changes`` riskiest the smallest change that is safe.

    With ``risk``, that probability replaces the model's own threshold.
    """
    require_risk(risk)
    paths = [] if isinstance(model, CrashModel) else [model_file(model)]
    loaded = model if isinstance(model, CrashModel) else load_model(model)
    if risk is not None:
        loaded = CrashModel(replace(loaded.fitted, threshold=risk))
    source = open_source(table)
    with blaming(source.path):
        predicted = loaded.predict(source.table, details=True)
    riskiest = np.argsort(-predicted["p_fail"].to_numpy(), kind="stable")
    rows = riskiest[: min(max(changes, 0), predicted["risky"].sum() * loaded.has_skill)].tolist()
    found = loaded.smallest_changes(source.table.iloc[rows], rng=rng) if rows else []
    words = np.full(len(predicted), "", object)
    words[rows] = ["none found" if change is None else str(change) for change in found]
    inputs = {
        "model": str(paths[0]) if paths else repr(loaded),
        "table": str(source.path or "a DataFrame"),
        "seed": str(rng),
    }
    return Prediction(
        with_columns(source.table, predicted.assign(smallest_change=words)),
        loaded,
        {row + 1: change for row, change in zip(rows, found, strict=True)},
        inputs,
        [*paths, source.path] if source.path else paths,
    )
