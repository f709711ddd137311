"""Tidying up when the process is told to end.

The handler tidies up and dies on the spot. An exception in its place would wait for the threads at work,
and could be swallowed by a library's callback.
"""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_ENDINGS = (signal.SIGTERM, signal.SIGHUP)

_chores: list[tuple[int, Callable[[], None]]] = []  # each with its process, since a fork inherits them


@contextmanager
def handling(numbers: Iterable[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Only the main thread can handle signals, so in any other this does nothing."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _end(number: int, _frame: Any) -> None:
    try:
        for process, chore in _chores[::-1]:
            if process == os.getpid():
                chore()
    finally:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # a container's first process outlives the signal


@contextmanager
def tidying(chore: Callable[[], None]) -> Iterator[None]:
    """Do ``chore`` when the block ends, or when SIGTERM or SIGHUP ends the process within it.

    A signal that the program handles or ignores, as under ``nohup``, is left to it.
    """
    entry = (os.getpid(), chore)
    with handling([number for number in _ENDINGS if signal.getsignal(number) is signal.SIG_DFL], _end):
        _chores.append(entry)
        try:
            yield
        finally:
            chore()
            _chores.remove(entry)


@contextmanager
def uninterrupted(signals: Iterable[int] = (signal.SIGINT, *_ENDINGS)) -> Iterator[None]:
    """Ctrl-C and the signals to end wait until this short block is over."""
    arrived: list[int] = []
    numbers = [number for number in signals if signal.getsignal(number) is not None]
    try:
        with handling(numbers, lambda number, _: arrived.append(number)):
            yield
    finally:
        for number in arrived:
            signal.raise_signal(number)
