"""The safe ranges, the screen and the next runs, in words and tables."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from seatrial.crashes.advice.safe_box import SafeBox
from seatrial.crashes.findings import CrashFindings, Evaluation, KeptRuns
from seatrial.report.crashes.figures import run_figures
from seatrial.report.crashes.labels import number, percent, range_text
from seatrial.report.render.document import Element, Picture, Table, Text
from seatrial.report.render.numbers import counted

if TYPE_CHECKING:
    import pandas as pd


def _keeps(kept: KeptRuns, evaluation: Evaluation, which: str) -> str:
    failures = f"{kept.failures} of their {evaluation.failed.sum()} failures"
    return f"{kept.runs} of the {len(evaluation.failed)} {which} runs, with {failures}"


def safe_ranges_blocks(findings: CrashFindings) -> Iterator[Element]:
    box, evaluation = findings.box, findings.sternest
    which = "held-out" if findings.holdout else "training"
    if box is None and not (findings.causes and findings.causes.drivers):
        yield Text("Without a driver, no range can be narrowed.")
    elif box is None:
        asked = percent(findings.plan.risk) if findings.plan.risk else "a useful level"
        yield Text(f"No box of ranges brings the risk down to {asked}. Try a higher --risk.", warning=True)
    elif not box.ranges:
        yield Text(f"The whole space has {_risk(box)}; {percent(box.risk_limit)} is allowed.")
    else:
        yield Text(
            f"These ranges keep {percent(box.share)} of the space at {_risk(box)}. Both are means over the "
            "whole box, whose edges are riskier; the bound comes from runs that the ranges were not "
            f"fitted to. They hold {_keeps(findings.kept_by_box(evaluation), evaluation, which)}."
        )
        if box.risk > box.risk_limit:
            yield Text(
                f"The held-out runs fail more often than the {percent(box.risk_limit)} that these ranges "
                "were meant for, so the risk above is theirs.",
                warning=True,
            )
        rows = [
            [name, range_text(kept), range_text(vars(box.space[name]))] for name, kept in box.ranges.items()
        ]
        yield Table(["Parameter", "Safe", "Whole range"], rows, "Other parameters keep their whole range.")
        yield Picture(
            "safe_ranges",
            partial(run_figures.safe_ranges, findings, box),
            "The safe ranges, and the failed runs. A run is excluded if any one range cuts it off.",
        )
    policy = findings.plan.policy
    aim = (
        f"a crash costs {policy.cost:g} false alarms"
        if policy.catch is None
        else f"to catch {percent(policy.catch)} of crashes"
    )
    yield Text(
        f"Screening out runs with a risk of {percent(findings.fitted.threshold)} or more ({aim}) keeps "
        f"{_keeps(findings.kept_by_screen(evaluation), evaluation, which)}."
    )


def _risk(box: SafeBox) -> str:
    bound = percent(
        math.ceil(box.risk_bound * 1000) / 1000
        if box.risk_bound < 0.1
        else math.ceil(box.risk_bound * 100) / 100
    )
    return f"an estimated risk of {percent(box.risk)}, and at most {bound} with 95% confidence"


def next_runs_blocks(design: pd.DataFrame, asked: int, findings: CrashFindings) -> Iterator[Element]:
    if len(design) < asked:
        yield Text(
            f"{len(design)} of the {asked} runs asked for are left to make, since a run is never repeated: "
            "the table holds every other possible run that suits the aim. Widen the ranges or add choices; "
            "or, if a column is computed from others, leave it out with --ignore.",
            warning=True,
        )
    if ties := findings.possible.describe():
        yield Text(f"New runs keep what holds in every run so far: {'; '.join(ties)}.")
    if design.empty:
        return
    shown = design[[*findings.ranked_names[:4], "p_fail"]].head(5)
    yield Text(
        f"{counted(len(design), 'run')}, of which about {design['p_fail'].sum():.0f} should fail. "
        "--out writes them all to next_runs.csv."
    )
    yield Table(
        list(shown.columns),
        [list(map(number, row)) for row in shown.to_numpy(object)],
        "The first runs, in their leading parameters.",
    )
