"""What was read and left out, as the last section of a document."""

from __future__ import annotations

from dataclasses import replace

from seatrial.inputs.account import InputAccount
from seatrial.report.render.document import Document, Section, Text


def with_account(document: Document, account: InputAccount) -> Document:
    read = [Text(f"{role}: {text}") for role, text in account.described.items()]
    section = Section("What was read", [*read, *(Text(note, warning=True) for note in account.notes)])
    inputs = {**account.described, **document.inputs, "seed": str(account.seed)}
    return replace(document, sections=[*document.sections, section], inputs=inputs)
