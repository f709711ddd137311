"""How far a study has come."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.result import Result
from seatrial.errors import InputError
from seatrial.report.render.document import Document
from seatrial.report.study import status_document
from seatrial.runtime.output import StrPath
from seatrial.study.ledger.folder import StudyFolder, joint_table, read_variants
from seatrial.study.ledger.records import MISHAPS, PENDING, RUNNING, STATUSES

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class StudyStatus(Result):
    folder: Path
    variants: Mapping[str, StudyFolder]  # a study without variants has one, named ""
    run: int | None = None  # the run to show in full

    def __fspath__(self) -> str:
        """So that the analyses take this where they take a study folder."""
        return str(self.folder)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of runs with each status."""
        return _by_status(sum((folder.counts for folder in self.variants.values()), Counter()))

    @property
    def complete(self) -> bool:
        """Whether running the study again would start nothing."""
        return not any(self.counts[status] for status in (*MISHAPS, RUNNING, PENDING))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The content of ``runs.csv``."""
        return joint_table(self.variants)

    def to_dict(self) -> dict[str, Any]:
        content: dict[str, Any] = {
            "folder": self.folder,
            "runs": sum(self.counts.values()),
            "complete": self.complete,
            "counts": self.counts,
            "variants": {name: _by_status(folder.counts) for name, folder in self.variants.items() if name},
            "failures": [
                {
                    "variant": name,
                    "status": alike[0].status,
                    "cause": alike[0].cause,
                    "runs": [outcome.run for outcome in alike],
                    "reason": alike[0].reason,
                    "log_tail": alike[0].tail,
                }
                for name, folder in self.variants.items()
                for alike in folder.failures()
            ],
        }
        if self.run is not None:
            content["run"] = [
                {"variant": name, "run": o.run, "status": o.status, "reason": o.reason, "log_tail": o.tail}
                | {"seconds": o.seconds, "values": folder.values(o.run), "metrics": o.metrics}
                for name, folder in self.variants.items()
                for o in folder.outcomes[self.run - 1 : self.run]
            ]
        return content

    def document(self) -> Document:
        return status_document(self.folder, self.variants, self.run)


def _by_status(counts: Counter[str]) -> dict[str, int]:
    return {status: counts[status] for status in STATUSES}


def status(folder: StrPath, *, run: int | None = None) -> StudyStatus:
    """The state of a study folder, also while it is being run. ``run`` adds that run's details."""
    variants = read_variants(folder)
    runs = max(len(variant.outcomes) for variant in variants.values())
    if run is not None and not 1 <= run <= runs:
        raise InputError(f"there is no run {run}", f"The runs are numbered 1 to {runs}.", folder)
    return StudyStatus(Path(folder), variants, run)
