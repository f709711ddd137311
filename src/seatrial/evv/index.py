"""E3SM's reproducibility tests in words, and in the index that CIME reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from seatrial.report.render.document import Document, Picture, Section, Table, Text
from seatrial.report.render.numbers import counted


@dataclass(frozen=True)
class Count:
    """One variable under EVV's rule."""

    variable: str
    tests: int
    rejected: int
    rejected_fdr: int
    rejects: bool


@dataclass(frozen=True)
class Summary:
    """One row of EVV's index."""

    passed: bool
    variables: int
    rejecting: int
    critical: int

    def columns(self) -> dict[str, Any]:
        return {
            "Test status": "pass" if self.passed else "fail",
            "Variables analyzed": self.variables,
            "Rejecting": self.rejecting,
            "Critical value": self.critical,
            "Ensembles": "statistically identical" if self.passed else "statistically different",
        }


def index(summaries: Mapping[str, Summary]) -> dict[str, Any]:
    tables = [
        {
            "title": "Validation",
            "index": [name],
            "data": {key: [value] for key, value in one.columns().items()},
        }
        for name, one in summaries.items()
    ]
    return {"Page": {"title": "Summary", "elements": [{"Table": table} for table in tables]}}


def _by_counts(counts: Sequence[Count]) -> Table:
    ordered = sorted(counts, key=lambda count: (-count.rejected_fdr, -count.rejected))
    rows = [
        (
            one.variable,
            "REJECTS" if one.rejects else "ok",
            *(f"{n:,}" for n in (one.tests, one.rejected, one.rejected_fdr)),
        )
        for one in ordered
    ]
    flagged = [row for row, count in enumerate(ordered) if count.rejects]
    return Table(("Variable", "", "KS tests", "Reject", "After FDR"), rows, flagged=flagged)


def one_test(name: str, summary: Summary, counts: Sequence[Count] | None, comparison: Document) -> Document:
    """The comparison's document, led by the index's verdict wherever another rule made that."""
    if counts is None and summary.passed == (comparison.tone == "good"):
        return replace(comparison, title=name)
    rule = "the configuration's critical value" if counts is None else "EVV's rule"
    answer = (
        f"{'PASS' if summary.passed else 'FAIL'} by {rule}: {summary.rejecting} of "
        f"{counted(summary.variables, 'variable')} rejecting (critical value {summary.critical})."
    )
    default = Text(comparison.answer, warning=summary.passed != (comparison.tone == "good"))
    sections = [Section("EVV's rule", [_by_counts(counts)])] if counts else []
    sections += [
        Section("seatrial's own verdict, which all that follows explains", [default]),
        *comparison.sections,
    ]
    inputs = {**comparison.inputs, "status decided by": rule}
    return Document(name, answer, "good" if summary.passed else "bad", sections, inputs)


def all_tests(documents: Mapping[str, Document]) -> Document:
    if len(documents) == 1:
        return next(iter(documents.values()))
    sections = []
    inputs: dict[str, str] = {}
    for name, document in documents.items():
        sections.append(Section(name, [Text(document.answer, warning=document.tone == "bad")]))
        for section in document.sections:
            blocks = [
                replace(block, name=f"{name}/{block.name}") if isinstance(block, Picture) else block
                for block in section.blocks
            ]
            sections.append(Section(section.title and f"{name}: {section.title}", blocks, section.brief))
        inputs |= {f"{name}: {key}": value for key, value in document.inputs.items()}
    failed = sum(document.tone == "bad" for document in documents.values())
    answer = (
        f"FAIL: {failed} of {len(documents)} tests failed."
        if failed
        else f"PASS: all {len(documents)} tests."
    )
    return Document("Reproducibility tests", answer, "bad" if failed else "good", sections, inputs)
