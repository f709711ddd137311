"""Names and logs come from users' files, and a terminal would obey the control characters in them."""

from __future__ import annotations

import logging


def printable(text: str) -> str:
    """One line, with a blank for each character that a terminal or XML would not take as text."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def printable_note(record: logging.LogRecord) -> bool:
    """A logging filter, so that it holds whichever handler shows the note."""
    record.msg, record.args = printable(record.getMessage()), ()
    return True
