"""A saved baseline in words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from seatrial.errors import listing
from seatrial.inputs.account import InputAccount
from seatrial.report.comparison.headline import ignored_shifts
from seatrial.report.render.document import Document, Section, Table, Text


def baseline_document(
    path: Path,
    source: str,
    description: str,
    members: int,
    variables: Mapping[str, Mapping[str, Any]],
    inputs: InputAccount,
    accepted: Sequence[str],
) -> Document:
    rows = [
        [name, " x ".join(map(str, field["shape"])) or "1", field["units"]]
        for name, field in variables.items()
    ]
    warnings = [Text(note, warning=True) for note in inputs.notes]
    if differing := [f"{name} ({one.reason})" for name, one in inputs.left_out.items() if one.differs]:
        warnings.append(
            Text(f"Not kept, although members differ in them: {listing(differing)}.", warning=True)
        )
    tolerance = {name: field["tolerance"] for name, field in variables.items() if field["tolerance"]}
    ignored = ignored_shifts(tolerance, accepted, len(variables))
    return Document(
        title="Baseline",
        answer=f"Saved {members} members in {path}. Compare with it from now on.{ignored}",
        tone="good",
        sections=[
            Section("", [Text(f"{description}."), Table(["Field", "Shape", "Units"], rows), *warnings])
        ],
        inputs={source: description},
    )
