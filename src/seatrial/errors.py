"""The one error that users are meant to see."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from seatrial.keywords import with_keywords
from seatrial.printable import printable


class InputError(ValueError):
    """Input that has no answer. The message gives the file, the cause and the remedy.

    Parameters
    ----------
    cause, remedy : str
        Written with the command line's flags. ``str(error)`` names Python's keywords in their place.
    path : str or path-like, optional
        The input at fault.

    Examples
    --------
    >>> import seatrial
    >>> print(seatrial.InputError("two streams match", "Choose one with --stream.", "runs"))
    runs: two streams match. Choose one with `stream`.
    """

    def __init__(self, cause: str, remedy: str = "", path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(cause, remedy, path)
        self.cause = cause
        self.remedy = remedy
        self.path = path

    def __str__(self) -> str:
        # What a cause says after a colon or in brackets is quoted from a file, a model or a library.
        own, *quoted = re.split(r"(: | \()", self.cause, maxsplit=1)
        return self._message(with_keywords(own) + "".join(quoted), with_keywords(self.remedy))

    def with_flags(self) -> str:
        """The message as the command line gives it."""
        return self._message(self.cause, self.remedy)

    def _message(self, cause: str, remedy: str) -> str:
        where = "" if self.path is None else f"{os.fspath(self.path)}: "
        return printable(f"{where}{cause.rstrip('.')}. {remedy}").rstrip()


@contextmanager
def blaming(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """Name the file in the errors of code that never saw its path."""
    try:
        yield
    except InputError as error:
        if error.path is not None or path is None:
            raise
        raise InputError(error.cause, error.remedy, path) from None


def listing(items: Iterable[object], most: int = 6) -> str:
    """Names for a message, cut short where there are many."""
    names = [str(item) for item in items]
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def require_choice(option: str, value: object, allowed: Any) -> None:
    """``allowed`` is a ``Literal``."""
    if value not in get_args(allowed):
        raise InputError(f"{option} cannot be {value!r}", f"Choose from {listing(get_args(allowed))}.")
