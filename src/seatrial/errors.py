"""The one error that users are meant to see."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, get_args


class InputError(ValueError):
    """Input that has no answer. The message gives the file, the cause and the remedy."""

    def __init__(self, cause: str, remedy: str = "", path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(cause, remedy, path)
        self.cause = cause
        self.remedy = remedy
        self.path = path

    def __str__(self) -> str:
        where = "" if self.path is None else f"{os.fspath(self.path)}: "
        return f"{where}{self.cause.rstrip('.')}. {self.remedy}".rstrip()


def listing(items: Iterable[object], most: int = 6) -> str:
    """Names for a message, cut short where there are many."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def require_choice(option: str, value: object, allowed: Any) -> None:
    """``allowed`` is a ``Literal``."""
    if value not in get_args(allowed):
        raise InputError(f"{option} cannot be {value!r}", f"Choose from {listing(get_args(allowed))}.")
