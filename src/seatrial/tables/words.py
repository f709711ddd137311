"""The words in a name. The variables of NetCDF files are judged here too, so it imports little."""

from __future__ import annotations

import re
import unicodedata

_MACHINE = "wall|clock|cpu|gpu|core|node"
_PART = "mpi|io|solver?|compute|comm|exec|execution|job|queue|user|sys|real"
TIME_UNIT = "s|secs?|seconds|ms|mins?|minutes|h|hrs?|hours"
TIMER = re.compile(
    rf"\b(({_MACHINE}|{_PART}) ?(times?|seconds|duration)|wall ?clock\w*|elapsed|timers?|timings?"
    rf"|time ?stamp|sypd|max ?rss)\b|^(({_MACHINE}) ({TIME_UNIT})|(time|{TIME_UNIT}) ({_MACHINE})|wall|cpu)$"
)


def fold(text: object) -> str:
    """The form in which names and words are compared: without letter case or outer spaces."""
    return unicodedata.normalize("NFKC", str(text)).strip().casefold()


def spaced_words(text: object) -> str:
    """``wallTime_s``, ``wall-time (s)`` and ``Wall time [s]`` all as ``wall time s``."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(text)))))
