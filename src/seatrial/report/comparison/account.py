"""What was read and left out: beside the answer where it could matter, and in full at the end."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from seatrial.errors import listing
from seatrial.inputs.account import InputAccount
from seatrial.report.render.document import Document, Section, Table, Text


def _by_reason(account: InputAccount) -> list[Text]:
    names = defaultdict(list)
    for name in account.may_differ:
        names[account.not_compared[name]].append(name)
    return [
        Text(f"Not compared: {listing(own, 12)} ({reason}).", warning=True) for reason, own in names.items()
    ]


def with_account(document: Document, account: InputAccount) -> Document:
    read = [Text(f"{role}: {text}") for role, text in account.described.items()]
    notes = [Text(note, warning=True) for note in account.notes]
    sections = [*document.sections, Section("What was read", [*read, *notes, *_by_reason(account)])]
    if rows := sorted(account.not_compared.items(), key=lambda row: not account.left_out[row[0]].differs):
        table = Table(("Variable", "Why"), rows, flagged=range(len(account.may_differ)))
        sections.append(Section("Not compared", [table], brief=False))
    caveat = f" Not compared: {listing(account.may_differ)}." if account.may_differ else ""
    inputs = {**account.described, **document.inputs, "seed": str(account.seed)}
    return replace(document, answer=document.answer + caveat, sections=sections, inputs=inputs)
