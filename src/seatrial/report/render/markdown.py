"""A document as a short Markdown summary, for a pull request or a CI job's page."""

from __future__ import annotations

import re
from collections.abc import Iterable

from seatrial.printable import printable
from seatrial.report.render.document import Document, Table, Text

# Markup, and what the forges turn into mathematics, mentions, references, emoji and links.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&$#@!]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def _literal(text: str) -> str:
    line = printable(text).strip()
    return _SPECIAL.sub(r"\\\g<0>", line)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(table: Table) -> list[str]:
    lines = [_row(map(_literal, table.columns)), _row("---" for _ in table.columns)]
    for index, row in enumerate(table.rows[: table.brief_rows]):
        cells = [_literal(cell) for cell in row]
        if index in table.flagged and cells[0]:
            cells[0] = f"**{cells[0]}**"
        lines.append(_row(cells))
    hidden = len(table.rows) - table.brief_rows
    return ["\n".join(lines), f"... and {hidden} more" if hidden > 0 else "", _literal(table.caption)]


def render_markdown(document: Document) -> str:
    paragraphs = [f"### {_literal(document.title)}", f"**{_literal(document.answer)}**"]
    for section in document.sections:
        blocks = [block for block in section.blocks if isinstance(block, Text | Table)]
        if not (section.brief and blocks):
            continue
        if section.title:
            paragraphs.append(f"#### {_literal(section.title)}")
        for block in blocks:
            if isinstance(block, Table):
                paragraphs += _table(block)
            else:
                paragraphs.append(("> " if block.warning else "") + _literal(block.text))
    return "\n\n".join(filter(None, paragraphs)) + "\n"
