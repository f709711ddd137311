"""A check in words: the comparison that decided, and the way there."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from seatrial.equivalence.findings import ComparisonFindings
from seatrial.equivalence.sequential.stopping import Decision
from seatrial.report.comparison.headline import headline, share_of
from seatrial.report.comparison.verdict import comparison_document
from seatrial.report.render.document import Document, Element, Section, Table, Text
from seatrial.report.render.names import short_names
from seatrial.report.render.numbers import counted, p_text


def check_document(
    decision: Decision,
    attributes: Mapping[str, tuple[str | None, str | None]],
    runs_kept: int,
    folder: Path,
    facts: Mapping[str, str],
) -> Document:
    findings, rule = decision.findings, decision.rule
    figures = (
        f"{counted(decision.members, 'run')} against a baseline of {rule.baseline}, alpha = {rule.alpha:g}"
    )
    document = comparison_document(findings, attributes)
    way = Section("How it was decided", list(_way(decision, runs_kept, folder, facts)))
    return replace(
        document,
        answer=headline(findings, figures) + _would_have_found(findings),
        sections=[*document.sections, way],
        inputs={**document.inputs, "alpha": f"{rule.alpha:g}"},
    )


def _would_have_found(findings: ComparisonFindings) -> str:
    shares = {found.field.name: found.detectable.relative for found in findings.fields if found.detectable}
    known = sorted((share, name) for name, share in shares.items() if math.isfinite(share))
    if not (findings.passed and known):
        return ""
    ends = dict.fromkeys(f"{share_of(share)} the size of {name}" for share, name in (known[0], known[-1]))
    return f" It would have found a shift of a whole field by {', or '.join(ends)}."


def _way(decision: Decision, runs_kept: int, folder: Path, facts: Mapping[str, str]) -> Iterator[Element]:
    twin = decision.twin
    if twin.gaps and not decision.findings.identical:
        gaps = sorted(twin.gaps, key=lambda gap: (gap.is_harmless, -gap.relative))
        rows = [
            (
                name,
                f"{gap.relative:.1g}" if math.isfinite(gap.relative) else "-",
                "yes" if gap.is_harmless else "no",
            )
            for name, gap in zip(short_names([gap.field.name for gap in gaps]), gaps, strict=True)
        ]
        caption = f"The first run against its twin, baseline member {twin.pairs[0][0]}."
        yield Table(("Field", "Largest difference / size", "Negligible"), rows, caption, brief_rows=5)
    if looks := [look for look in decision.looks if look.level]:
        limits = [
            (str(look.members), p_text(look.p_value), f"{look.level:.2g}", f"{look.passes_above:.2g}")
            for look in looks
        ]
        caption = "Each look has a share of alpha. The fields' p-values are those of the last."
        yield Table(("Runs", "p", "Fails at", "Passes above"), limits, caption)
    if runs_kept:
        yield Text(f"Kept from an interrupted check: {counted(runs_kept, 'run')}.")
    if decision.findings.blow_ups:
        yield Text(f"The runs and their logs are in {folder / 'runs'}.")
    if "date" in facts:
        commit = f" at commit {facts['commit']}" if "commit" in facts else ""
        yield Text(f"The baseline's runs began on {facts['date']}{commit}.")
