"""The value of one parameter in one run."""

from __future__ import annotations

import math

Value = float | int | str | bool


def choice_label(choice: object) -> str | float:
    """A choice as a table keeps it: 2, 2.0 and "2" are one choice, as are true and "True"."""
    text = str(choice)
    if text.lower() in ("true", "false"):
        return text.lower()
    try:
        number = float(text)
    except ValueError:
        return text
    return number if math.isfinite(number) else text
