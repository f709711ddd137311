"""Standard output and error, such that what becomes of them cannot change the exit status."""

from __future__ import annotations

import errno
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

from seatrial.printable import printable_lines

_READER_GONE = (errno.EPIPE, errno.ECONNRESET)


class _Stream:
    """Falls silent once its reader has gone. If it carries the answer, any other failure is raised once."""

    def __init__(self, stream: TextIO | None, *, carries_answer: bool) -> None:
        self._stream, self._carries_answer = stream or io.StringIO(), carries_answer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python flushes the stream once more as it ends, and would exit with 120.
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._carries_answer and error.errno not in _READER_GONE:
                raise OSError(error.errno, error.strerror, "standard output") from None

    def write(self, text: str) -> int:
        with self._forgiving():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._forgiving():
            self._stream.flush()


@contextmanager
def forgiving_streams() -> Iterator[None]:
    output, errors = _Stream(sys.stdout, carries_answer=True), _Stream(sys.stderr, carries_answer=False)
    with redirect_stdout(cast(TextIO, output)), redirect_stderr(cast(TextIO, errors)):
        yield


def tell(text: str) -> None:
    print(printable_lines(text.rstrip("\n")), file=sys.stderr, flush=True)


def show_warning(
    message: Any, category: Any, filename: str, lineno: int, file: Any = None, line: Any = None
) -> None:
    tell(warnings.formatwarning(message, category, filename, lineno, line))


class Notes(logging.Handler):
    """Log records on standard error, ours and the libraries'."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(self.format(record))
