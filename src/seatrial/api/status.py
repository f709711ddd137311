"""How far a study has come."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.errors import InputError
from seatrial.report.render.document import Document
from seatrial.report.study import status_document
from seatrial.runtime.output import StrPath
from seatrial.study.ledger.folder import StudyFolder, controller_at_work, joint_table, read_variants
from seatrial.study.ledger.records import STATUSES

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class StudyStatus(Result):
    """A study as it stood when `run` or `status` read it. The analyses take it as they take its folder.

    Attributes
    ----------
    folder : pathlib.Path
        The study folder.
    variants : mapping
        The runs of each variant, by its name. A study without variants has one, named "".
    run : int or None
        The run that is shown in full.
    controller : str or None
        The process that was at work on an unfinished study.

    Examples
    --------
    >>> import pathlib, seatrial
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... parameters.dt = {low = 1.0, high = 3.0}
    ... design.runs = 4
    ... model.command = ["echo", "{{ dt }}"]
    ... ''')
    >>> seatrial.run("study.toml", "runs").complete
    True
    """

    folder: Path
    variants: Mapping[str, StudyFolder]
    run: int | None = None
    controller: str | None = None
    _is_kept: bool = True  # false where the folder was a temporary one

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
        return all(folder.is_complete for folder in self.variants.values())

    @cached_property
    def table(self) -> pd.DataFrame:
        """The content of ``runs.csv``."""
        return joint_table(self.variants)

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each run, as in ``runs.csv``.

        Returns
        -------
        pandas.DataFrame
            A copy of `table`: the run's number, parameters, ``status``, ``reason``, metrics,
            ``failure_mode`` and ``wall_time``.

        Examples
        --------
        >>> import pathlib, seatrial
        >>> _ = pathlib.Path("study.toml").write_text('''
        ... parameters.dt = {low = 1.0, high = 3.0}
        ... design.runs = 4
        ... model.command = ["echo", "{{ dt }}"]
        ... ''')
        >>> seatrial.run("study.toml", "runs").to_dataframe().columns.tolist()
        ['run', 'dt', 'status', 'reason', 'failure_mode', 'wall_time']
        """
        return self.table.copy()

    def to_dict(self) -> dict[str, Any]:
        content: dict[str, Any] = {
            "folder": self.folder,
            "runs": sum(self.counts.values()),
            "complete": self.complete,
            "controller": self.controller,
            "counts": self.counts,
            "variants": {name: _by_status(folder.counts) for name, folder in self.variants.items() if name},
            "halted": [name for name, folder in self.variants.items() if folder.manifest.halted],
            "unread_metrics": [
                {"variant": name, "metric": metric, "runs": runs}
                for name, folder in self.variants.items()
                for metric, runs in folder.unread_metrics().items()
            ],
            "kept": [
                {"variant": name, "runs": runs, "changed_since": changes}
                for name, folder in self.variants.items()
                for runs, changes in folder.kept_runs()
            ],
            "changed": [
                {"variant": name, "runs": runs, "files": files}
                for name, folder in self.variants.items()
                for runs, files in folder.marked_runs()
            ],
            "failures": [
                {
                    "variant": name,
                    "status": alike[0].status,
                    "mode": folder.modes[alike[0].run - 1],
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
                | {
                    "mode": folder.modes[o.run - 1],
                    "seconds": o.seconds,
                    "values": folder.values(o.run),
                    "metrics": o.metrics,
                }
                for name, folder in self.variants.items()
                for o in folder.outcomes[self.run - 1 : self.run]
            ]
        return content

    def document(self) -> Document:
        return status_document(self.folder, self.variants, self.run, self.controller, is_kept=self._is_kept)


def _by_status(counts: Counter[str]) -> dict[str, int]:
    return {status: counts[status] for status in STATUSES}


@writes()
def status(
    folder: StrPath, *, run: int | None = None, out: StrPath | None = None, overwrite: bool = False
) -> StudyStatus:
    """Read how far a study has come and why runs failed, also while it is being run.

    Parameters
    ----------
    folder : path
        The study folder.
    run : int, optional
        Show this run in full, with its values and the tail of its log.
    out : path, optional
        A folder for ``result.json`` and ``report.html``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.

    Returns
    -------
    StudyStatus

    Examples
    --------
    >>> import pathlib, seatrial
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... parameters.dt = {low = 1.0, high = 3.0}
    ... design.runs = 4
    ... model.command = ["echo", "{{ dt }}"]
    ... ''')
    >>> _ = seatrial.run("study.toml", "begun", limit=1)
    >>> seatrial.status("begun").counts["pending"]
    3
    """
    variants = read_variants(folder)
    runs = max(len(variant.outcomes) for variant in variants.values())
    if run is not None and not 1 <= run <= runs:
        raise InputError(f"there is no run {run}", f"The runs are numbered 1 to {runs}.", folder)
    result = StudyStatus(Path(folder), variants, run, controller_at_work(Path(folder), variants))
    return result._saved_in(out, overwrite)
