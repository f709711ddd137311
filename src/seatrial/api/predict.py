"""Which planned runs will crash?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seatrial.api.crash_model import CrashModel, load_model
from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.crashes.advice.repair import Repair
from seatrial.crashes.findings import require_risk
from seatrial.crashes.predictions import MARKS, PROBABILITIES, repaired_table, rows_to_repair, with_columns
from seatrial.errors import blaming
from seatrial.inputs.runs import TableLike, open_runs
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.store.model import model_file
from seatrial.store.result_folder import ResultFolder
from seatrial.tables.writer import write_csv

PREDICTIONS_FILE = "predictions.csv"
REPAIRED_FILE = "repaired_runs.csv"


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Result):
    """What `predict` expects of planned runs.

    Attributes
    ----------
    table : pandas.DataFrame
        The runs, with ``p_fail``, ``p_fail_std``, ``risky``, ``outside_range``, ``missing_values`` and
        ``smallest_change`` beside them.
    model : CrashModel
        The model, with the threshold that was used.
    changes : dict
        For the riskiest rows, numbered from 1, the `Repair` that was found, or None.

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> model = seatrial.fit_crashes(runs, failed)
    >>> seatrial.predict(model, runs, changes=0).table.shape
    (100, 9)
    """

    table: pd.DataFrame
    model: CrashModel
    changes: dict[int, Repair | None]
    _inputs: dict[str, str]
    _paths: Sequence[Path]

    @cached_property
    def repaired(self) -> pd.DataFrame:
        """The runs for which a change was found, with it made: a design that a study takes."""
        return repaired_table(self.model.fitted, self.table, self.changes)

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each run, as in ``predictions.csv``.

        Returns
        -------
        pandas.DataFrame
            A copy of `table`.

        Examples
        --------
        >>> import numpy as np, pandas as pd, seatrial
        >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["dt", "wind"])
        >>> failed = runs["dt"] * runs["wind"] > 0.35
        >>> model = seatrial.fit_crashes(runs, failed)
        >>> seatrial.predict(model, runs, changes=0).to_dataframe().columns[:3].tolist()
        ['dt', 'wind', 'p_fail']
        """
        return self.table.copy()

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": len(self.table),
            "threshold": self.model.threshold,
            "has_skill": self.model.has_skill,
            **{mark: int(self.table[mark].sum()) for mark in MARKS},
            "expected_failures": float(self.table["p_fail"].sum()),
            "predictions": self.table[PROBABILITIES + MARKS].to_dict("records"),
            "changes": [
                {"row": row, "found": change is not None, **(asdict(change) if change else {})}
                for row, change in self.changes.items()
            ],
        }

    def document(self) -> Document:
        from seatrial.report.crashes.predictions import prediction_document

        return prediction_document(self.table, self.model.fitted, self.changes, self._inputs)

    def _input_paths(self) -> Iterable[StrPath]:
        return self._paths

    def _folder(self, out: Path, overwrite: bool) -> ResultFolder:
        return replace(super()._folder(out, overwrite), spares_model=True)

    def _write_extras(self, folder: Path) -> None:
        write_csv(self.table, folder / PREDICTIONS_FILE)
        write_csv(self.repaired, folder / REPAIRED_FILE)


@writes(PREDICTIONS_FILE, REPAIRED_FILE)
def predict(
    model: CrashModel | StrPath,
    table: TableLike,
    *,
    header_row: int | None = None,
    risk: float | None = None,
    changes: int = 100,
    rng: Rng = 0,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> Prediction:
    """Say which planned runs will crash, and find the smallest change that saves each.

    Parameters
    ----------
    model : CrashModel or path
        A model, its file, or the ``out`` folder of `analyze_crashes`.
    table : pandas.DataFrame, dict of arrays, array or path
        A row for each run: a table, its file, or a study folder. Columns are found by name.
    header_row : int, optional
        The row of the file that holds the column names, counted from 1. By default it is found.
    risk : float, optional
        Call a run risky from this probability on, in place of the model's own threshold.
    changes : int
        Seek a safe change for this many of the riskiest runs.
    rng : int or numpy.random.Generator
        The seed of the random numbers.
    out : path, optional
        A folder for ``result.json``, ``report.html``, ``predictions.csv`` and ``repaired_runs.csv``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.

    Returns
    -------
    Prediction

    Examples
    --------
    >>> import numpy as np, pandas as pd, seatrial
    >>> runs = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["dt", "wind", "albedo"])
    >>> failed = runs["dt"] * runs["wind"] > 0.35
    >>> model = seatrial.fit_crashes(runs, failed)
    >>> planned = pd.DataFrame({"dt": [0.1, 0.9], "wind": [0.1, 0.9], "albedo": [0.5, 0.5]})
    >>> seatrial.predict(model, planned).table["risky"].tolist()
    [False, True]
    """
    require_risk(risk)
    file = None if isinstance(model, CrashModel) else model_file(model)
    if out is not None:
        ResultFolder(Path(out), overwrite, [file] if file else [], spares_model=True).check([])
    loaded = model if isinstance(model, CrashModel) else load_model(model)
    if risk is not None:
        loaded = CrashModel(replace(loaded.fitted, threshold=risk))
    source = open_runs(table, header_row, names=loaded.space.names)
    with blaming(source.path):
        predicted = loaded.predict(source.table, details=True)
    rows = rows_to_repair(loaded.fitted, predicted, changes)
    found = loaded.smallest_changes(source.table.iloc[rows], rng=rng) if rows else []
    words = np.full(len(predicted), "", object)
    words[rows] = ["none found" if change is None else str(change) for change in found]
    given = {"model": file or loaded, "table": source.path or "a DataFrame", "header-row": header_row}
    prediction = Prediction(
        with_columns(source.table, predicted.assign(smallest_change=words)),
        loaded,
        {row + 1: change for row, change in zip(rows, found, strict=True)},
        {name: str(value) for name, value in given.items() if value} | {"seed": str(rng)},
        [path.absolute() for path in (file, source.path) if path],
    )
    return prediction._saved_in(out, overwrite)
