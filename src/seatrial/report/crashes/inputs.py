"""The runs and parameters that a crash analysis was given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from seatrial.crashes.findings import CrashFindings
from seatrial.errors import listing
from seatrial.report.crashes.figures import run_figures
from seatrial.report.crashes.figures.axes import stride
from seatrial.report.crashes.labels import percent, range_text
from seatrial.report.render.document import Element, Picture, Section, Table, Text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class AnalysisContext:
    """What the reader should know beside the findings."""

    studies: Mapping[str, Mapping[str, int]]
    notes: Sequence[str]
    declared: bool
    next_runs: pd.DataFrame | None
    inputs: Mapping[str, str]
    condition: str = ""  # what counts as a failure
    sections: Sequence[Section] = ()  # further ones, shown after the safe ranges


def thinned(findings: CrashFindings) -> str:
    """For the caption of a figure that marks the runs."""
    failed = findings.runs.failed[findings.runs.counted]
    steps = {"successes": stride(int((~failed).sum())), "failures": stride(int(failed.sum()))}
    parts = " and ".join(f"one in {step} {kind}" for kind, step in steps.items() if step > 1)
    return f" Only {parts} is drawn." if parts else ""


def runs_blocks(findings: CrashFindings, context: AnalysisContext) -> Iterator[Element]:
    yield from map(Text, context.notes)
    if context.studies:
        rows = [
            [name, str(study["runs"]), str(study["failures"]), percent(study["failures"] / study["runs"])]
            for name, study in context.studies.items()
        ]
        yield Table(["Study", "Runs", "Failed", "Rate"], rows)
    which = (
        "the leading parameters"
        if findings.causes
        else "the first parameters, none of which is named as a cause"
    )
    yield Picture(
        "projections",
        partial(run_figures.projections, findings),
        f"Successes and failures along {which}.{thinned(findings)}",
    )
    if len(findings.runs.space) > 1:
        yield Picture(
            "pairs",
            partial(run_figures.pairs, findings),
            "The same runs over each pair of those parameters." + thinned(findings),
        )


def parameter_blocks(findings: CrashFindings, context: AnalysisContext) -> Iterator[Element]:
    rows = [
        [p.name, p.kind, range_text(vars(p)), "" if p.kind == "categorical" else p.scale, p.group]
        for p in findings.runs.space
    ]
    width = 5 if any(row[4] for row in rows) else 4
    caption = "As declared." if context.declared else "Inferred from the training runs; --space sets them."
    yield Table(
        ["Parameter", "Kind", "Range", "Scale", "Group"][:width], [row[:width] for row in rows], caption
    )


def inferred_blocks(findings: CrashFindings) -> Iterator[Element]:
    space = findings.runs.space
    kinds = {
        "log scale": [p.name for p in space if p.scale == "log"],
        "integer": [p.name for p in space if p.kind == "integer"],
        "categorical": [p.name for p in space if p.kind == "categorical"],
    }
    found = "; ".join(f"{kind}: {listing(names, 10)}" for kind, names in kinds.items() if names)
    yield Text(
        f"Ranges and scales of {len(space)} parameters were inferred ({found or 'all linear'}); "
        "--space sets them."
    )
