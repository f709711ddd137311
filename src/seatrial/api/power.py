"""How many members does it take to find a change of this size?"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.equivalence.findings import PowerCurve
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.planning.power import PowerPlan, power_curve
from seatrial.errors import InputError
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.account import InputAccount, Rng
from seatrial.inputs.ensembles import EnsembleLike
from seatrial.inputs.pools import open_pools, pool_labels
from seatrial.report.comparison.account import with_account
from seatrial.report.render.document import Document
from seatrial.runtime.cluster import mapper_for
from seatrial.runtime.output import StrPath
from seatrial.runtime.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Power(Result):
    """Each rule's power, by test ensemble and member count."""

    curves: Sequence[PowerCurve]
    plan: PowerPlan
    inputs: InputAccount

    def to_dict(self) -> dict[str, Any]:
        return {
            "alpha": self.plan.options.alpha,
            "permutations": self.plan.options.permutations,
            "trials": self.plan.trials,
            "control_members": self.plan.control_members,
            "tests": {
                curve.label: {
                    "pool": curve.pool,
                    "power": {
                        rule: dict(zip(curve.members, map(asdict, rates), strict=True))
                        for rule, rates in curve.rates.items()
                    },
                    "members_for_80_percent": dict(curve.needed),
                    "pool_too_small_for": curve.overlapping,
                }
                for curve in self.curves
            },
            **self.inputs.to_dict(),
        }

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each test ensemble, rule and member count: the power, and its 95% interval."""
        import pandas as pd

        rows = [
            (curve.label, rule, members, rate.rate, rate.low, rate.high)
            for curve in self.curves
            for rule, rates in curve.rates.items()
            for members, rate in zip(curve.members, rates, strict=True)
        ]
        return pd.DataFrame(rows, columns=["test", "rule", "members", "power", "low", "high"])

    def document(self) -> Document:
        from seatrial.report.comparison.trials import power_document

        return with_account(power_document(self.curves, self.plan), self.inputs)

    def _input_paths(self) -> Iterable[StrPath]:
        return self.inputs.paths


@writes()
def power(
    control: EnsembleLike,
    *tests: EnsembleLike | Sequence[EnsembleLike] | Mapping[str, EnsembleLike],
    members: int | Sequence[int] | None = None,
    control_members: int | None = None,
    labels: Sequence[str] | None = None,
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
) -> Power:
    """Draw members from the control and from each test ensemble, many times, and count the rejections.

    Parameters
    ----------
    control : path, list of paths, xarray.Dataset or pandas.DataFrame
        The pool of control members, in any form that `compare` takes.
    *tests
        An ensemble for each size of change; or one list of them, or one dict of them by label.
    members : int or list of int, optional
        The sizes to try. By default 30, 40, 50 and 60 as far as the pools allow, and fewer while the power
        stays above 80%.
    control_members : int, optional
        Fixes the control's size.
    labels : list of str, optional
        A name for each test ensemble. By default the one setting that differs, or the file's name.
    trials : int
        How many draws to make at each size.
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
    Power

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> control = ocean.ensemble(10, rng=1)
    >>> windier = ocean.ensemble(10, ocean.Parameters(wind=0.15), rng=2)
    >>> table = seatrial.power(control, {"windier": windier}, members=5, trials=20).to_dataframe()
    >>> table.query("rule == 'permutation'")["power"].item() > 0.8
    True
    """
    sources: list[Any] = list(tests)
    if len(tests) == 1 and isinstance(tests[0], dict):
        labels, sources = list(map(str, tests[0])), list(tests[0].values())
    elif len(tests) == 1 and isinstance(tests[0], list | tuple):
        sources = list(tests[0])
    if not sources or (labels and not len(sources) == len(labels) == len(set(labels))):
        raise InputError(
            "power needs one or more test ensembles, each with its own label",
            "Give one --label for each, or none.",
        )
    counts = None if members is None else np.ravel(members).tolist()
    plan = PowerPlan(counts, control_members, trials, VerdictOptions(alpha=alpha, permutations=permutations))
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
    pools = open_pools([control, *sources], selection, scheduler)
    with pools as (pool, *changed), mapper_for(scheduler) as mapper, progress_bar() as progress:
        named = dict(zip(labels or pool_labels(pool, changed), changed, strict=True))
        generators = np.random.default_rng(rng).spawn(len(named))
        curves = [
            power_curve(pool, test, label, plan, generator, mapper, progress)
            for (label, test), generator in zip(named.items(), generators, strict=True)
        ]
    inputs = InputAccount.of(
        {"control": pool} | {f"test {label}": test for label, test in named.items()}, rng
    )
    return Power(curves, plan, inputs)._saved_in(out, overwrite)
