"""A document in the terminal."""

from __future__ import annotations

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from seatrial.printable import printable
from seatrial.report.render.document import Document, Table, Text

_STYLES = {"good": "bold green", "bad": "bold red", "neutral": "bold"}


def _literal(text: str, style: str = "") -> RichText:
    """Users' names carry neither markup nor escape codes."""
    return RichText(printable(text), style=style)


def _table(table: Table) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in table.columns:
        shown.add_column(_literal(column), overflow="fold")
    for index, row in enumerate(table.rows[: table.brief_rows]):
        shown.add_row(*map(_literal, row), style="red" if index in table.flagged else None)
    return shown


def print_document(document: Document, console: Console | None = None) -> None:
    console = console or Console()
    console.print(_literal(document.answer, _STYLES[document.tone]), soft_wrap=True)
    for section in document.sections:
        blocks = [block for block in section.blocks if isinstance(block, Text | Table)]
        if not (section.brief and blocks):
            continue
        console.print()
        if section.title:
            console.print(_literal(section.title, "bold"))
        for block in blocks:
            if isinstance(block, Text):
                console.print(_literal(block.text, "yellow" if block.warning else ""), soft_wrap=True)
                continue
            console.print(_table(block))
            if len(block.rows) > block.brief_rows:
                console.print(_literal(f"... and {len(block.rows) - block.brief_rows} more", "dim"))
            if block.caption:
                console.print(_literal(block.caption, "dim"), soft_wrap=True)


def plain_text(document: Document) -> str:
    console = Console(color_system=None, width=110, force_jupyter=False)
    with console.capture() as captured:
        print_document(document, console)
    return captured.get().rstrip()
