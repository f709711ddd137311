"""The runs that a study file asks for, without making them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.report.render.document import Document
from seatrial.report.study import design_document
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.store.parameters import space_records
from seatrial.study.spec.file import Study, load_study
from seatrial.study.spec.plan import RunPlan, joint_columns, plan_runs

if TYPE_CHECKING:
    import pandas as pd

DESIGN_FILE = "design.csv"


@dataclass(frozen=True, repr=False, eq=False)
class Design(Result):
    """The runs that a study file asks for, from `design`.

    Examples
    --------
    >>> import pathlib, seatrial
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... parameters.dt = {low = 1.0, high = 3.0}
    ... design.runs = 4
    ... model.command = ["echo", "{{ dt }}"]
    ... ''')
    >>> seatrial.design("study.toml").table.shape
    (4, 2)
    """

    _study: Study
    _plans: Sequence[RunPlan]
    _paths: Sequence[Path]

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        return joint_columns(self._plans)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each run, as ``runs.csv`` will begin."""
        import pandas as pd

        return pd.DataFrame(self._columns)

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each run, as in ``design.csv``.

        Returns
        -------
        pandas.DataFrame
            The run's number and its parameters.

        Examples
        --------
        >>> import pathlib, seatrial
        >>> _ = pathlib.Path("study.toml").write_text('''
        ... parameters.dt = {low = 1.0, high = 3.0}
        ... design.runs = 4
        ... model.command = ["echo", "{{ dt }}"]
        ... ''')
        >>> seatrial.design("study.toml").to_dataframe().columns.tolist()
        ['run', 'dt']
        """
        return self.table

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": len(self._columns["run"]),
            "parameters": {record.pop("name"): record for record in space_records(self._plans[0].space)},
            "design": [
                dict(zip(self._columns, row, strict=True))
                for row in zip(*self._columns.values(), strict=True)
            ],
        }

    def document(self) -> Document:
        return design_document(self._study, self._plans, self._columns)

    def _input_paths(self) -> Iterable[StrPath]:
        return self._paths

    def _write_extras(self, folder: Path) -> None:
        from seatrial.tables.writer import write_csv

        write_csv(self.table, folder / DESIGN_FILE)


@writes(DESIGN_FILE)
def design(study: StrPath, *, rng: Rng = None, out: StrPath | None = None, overwrite: bool = False) -> Design:
    """List the runs that a study file asks for, without making them.

    Parameters
    ----------
    study : path
        The study file.
    rng : int or numpy.random.Generator, optional
        A seed in place of the file's.
    out : path, optional
        A folder for ``result.json``, ``report.html`` and ``design.csv``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.

    Returns
    -------
    Design

    Examples
    --------
    >>> import pathlib, seatrial
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... parameters.dt = {low = 1.0, high = 3.0}
    ... design.runs = 4
    ... model.command = ["echo", "{{ dt }}"]
    ... ''')
    >>> bool(seatrial.design("study.toml", rng=1).table["dt"].between(1, 3).all())
    True
    """
    loaded = load_study(study, seed=rng)
    tables = [loaded.locate(each.table) for each in loaded.tables.design if each.table]
    result = Design(loaded, plan_runs(loaded), [Path(study).absolute(), *tables])
    return result._saved_in(out, overwrite)
