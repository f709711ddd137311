"""The runs that a study file asks for, without making them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.result import Result
from seatrial.report.render.document import Document
from seatrial.report.study import design_document
from seatrial.runtime.output import StrPath
from seatrial.store.parameters import space_records
from seatrial.study.spec.file import Study, load_study
from seatrial.study.spec.plan import RunPlan, plan_runs

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Design(Result):
    study: Study
    plans: Sequence[RunPlan]

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {}
        for plan in self.plans:
            own = {"variant": [plan.variant] * plan.runs} if plan.variant else {}
            for name, values in {**own, "run": range(1, plan.runs + 1), **plan.columns}.items():
                if name != "study" or len(plan.designs) > 1:
                    columns.setdefault(name, []).extend(values)
        return columns

    @property
    def table(self) -> pd.DataFrame:
        """A row for each run, as ``runs.csv`` will begin."""
        import pandas as pd

        return pd.DataFrame(self.columns)

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": len(self.columns["run"]),
            "parameters": {record.pop("name"): record for record in space_records(self.plans[0].space)},
            "design": [
                dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)
            ],
        }

    def document(self) -> Document:
        return design_document(self.study, self.plans, self.columns)

    def _input_paths(self) -> Iterable[StrPath]:
        tables = [self.study.locate(design.table) for design in self.study.tables.design if design.table]
        return [*tables, *filter(None, [self.study.path])]

    def _write_extras(self, folder: Path) -> None:
        from seatrial.tables.writer import write_csv

        write_csv(self.table, folder / "design.csv")


def design(study: StrPath, *, rng: int | None = None) -> Design:
    """The values of every run in a study file. ``rng`` replaces the file's seed."""
    loaded = load_study(study, seed=rng)
    return Design(loaded, plan_runs(loaded))
