"""How often does each rule raise a false alarm on this model?"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.equivalence.findings import Calibration
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.planning.calibration import false_alarms
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.account import InputAccount, Rng
from seatrial.inputs.ensembles import EnsembleLike
from seatrial.inputs.pools import open_pools
from seatrial.report.comparison.account import with_account
from seatrial.report.render.document import Document
from seatrial.runtime.cluster import mapper_for
from seatrial.runtime.output import StrPath
from seatrial.runtime.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class FalseAlarms(Result):
    """Each rule's false alarms over random splits of one pool."""

    calibration: Calibration
    inputs: InputAccount

    @property
    def rate(self) -> float:
        """Of the default verdict."""
        return self.calibration.rates["permutation"].rate

    def to_dict(self) -> dict[str, Any]:
        found = self.calibration
        return {
            "alpha": found.options.alpha,
            "permutations": found.options.permutations,
            "pool": found.pool,
            "members": found.members,
            "control_members": found.control_members,
            "trials": found.trials,
            "unanswered": found.unanswered,
            "false_alarms": {rule: asdict(rate) for rule, rate in found.rates.items()},
            "variables": {
                name: {"cells": cells, "rejected_95th_percentile": found.rejecting_percentile(name)}
                for name, cells in found.cells.items()
            },
            "ordered_split_p_value": found.ordered_p_value,
            "duplicates": found.duplicates,
            **self.inputs.to_dict(),
        }

    def to_dataframe(self) -> pd.DataFrame:
        """A row a rule, indexed by its name: the rate, and the ends of its 95% interval."""
        import pandas as pd

        rates = self.calibration.rates
        return pd.DataFrame(map(asdict, rates.values()), pd.Index(list(rates), name="rule"))

    def document(self) -> Document:
        from seatrial.report.comparison.trials import calibration_document

        return with_account(calibration_document(self.calibration), self.inputs)

    def _input_paths(self) -> Iterable[StrPath]:
        return self.inputs.paths


@writes()
def calibrate(
    control: EnsembleLike,
    *,
    members: int | None = None,
    control_members: int | None = None,
    trials: int = 500,
    variables: Names | None = None,
    alpha: float = 0.05,
    permutations: int = 999,
    rng: Rng = 0,
    out: StrPath | None = None,
    overwrite: bool = False,
    scheduler: Any = None,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
    member_dim: str | None = None,
    files_are: FileRole | None = None,
    header_row: int | None = None,
    allow_missing: bool = False,
) -> FalseAlarms:
    """Split a pool of control members in two, many times, and count each rule's false alarms.

    Parameters
    ----------
    control : path, list of paths, xarray.Dataset or pandas.DataFrame
        The pool, in any form that `compare` takes.
    members : int, optional
        A side. By default 30, or half of a smaller pool.
    control_members : int, optional
        The control's size, where it is not to be ``members`` too.
    trials : int
        How many splits to make.
    alpha, permutations, rng, scheduler
        As for `compare`.
    out : path, optional
        A folder for ``result.json`` and ``report.html``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.
    variables, period, stream, levels, region, mesh, member_dim, files_are, header_row, allow_missing
        Choose the data, as for `compare`.

    Returns
    -------
    FalseAlarms

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> alarms = seatrial.calibrate(ocean.ensemble(20), trials=100, variables="ssh")
    >>> alarms.rate < 0.15
    True
    """
    options = VerdictOptions(alpha=alpha, permutations=permutations)
    selection = Selection(
        variables=variables,
        period=period,
        stream=stream,
        levels=levels,
        region=region,
        mesh=mesh,
        member_dim=member_dim,
        files_are=files_are,
        header_row=header_row,
        allow_missing=allow_missing,
    )
    with (
        open_pools([control], selection, scheduler) as (pool,),
        mapper_for(scheduler) as mapper,
        progress_bar() as progress,
    ):
        generator = np.random.default_rng(rng)
        found = false_alarms(pool, members, control_members, trials, options, generator, mapper, progress)
    return FalseAlarms(found, InputAccount.of({"control": pool}, rng))._saved_in(out, overwrite)
