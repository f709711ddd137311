"""How many members does it take to find a change of this size?"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seatrial.api.result import Result
from seatrial.equivalence.findings import PowerCurve
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.planning.power import PowerPlan, power_curve
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.account import InputAccount, Rng, differing_attributes
from seatrial.inputs.ensembles import EnsembleLike
from seatrial.inputs.pools import open_pools
from seatrial.report.comparison.account import with_account
from seatrial.report.render.document import Document
from seatrial.runtime.cluster import mapper_for
from seatrial.runtime.output import StrPath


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

    def document(self) -> Document:
        from seatrial.report.comparison.trials import power_document

        return with_account(power_document(self.curves, self.plan), self.inputs)

    def _input_paths(self) -> Iterable[StrPath]:
        return self.inputs.paths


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
    """Draw members from the control and from each test ensemble, many times, and count rejections.

    ``tests`` are ensembles, one list of them, or one dict of them by label. ``members`` defaults to
    30, 40, 50 and 60 as far as the pools allow, and fewer while power stays above 80%.
    ``control_members`` fixes the control's size. The rest is as for ``compare``.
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
    counts = [members] if isinstance(members, int) else members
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
    with pools as (pool, *changed), mapper_for(scheduler) as mapper:
        named = dict(zip(labels or _labels(pool, changed), changed, strict=True))
        generators = np.random.default_rng(rng).spawn(len(named))
        curves = [
            power_curve(pool, test, label, plan, generator, mapper)
            for (label, test), generator in zip(named.items(), generators, strict=True)
        ]
    return Power(
        curves, plan, InputAccount.of({"control": pool} | {f"test {k}": v for k, v in named.items()}, rng)
    )


def _labels(control: Ensemble, tests: Sequence[Ensemble]) -> list[str]:
    """The one setting that each changed, where the files say so; else the shortest names that differ."""
    changes = [differing_attributes(control, test) for test in tests]
    candidates = [
        [f"{name}={new}" for change in changes if len(change) == 1 for name, (_, new) in change.items()],
        [Path(test.name).name.removesuffix(".nc") for test in tests],
        [os.fspath(test.name) for test in tests],
        [f"test {number + 1}" for number in range(len(tests))],
    ]
    return next(labels for labels in candidates if len(set(labels)) == len(tests))
