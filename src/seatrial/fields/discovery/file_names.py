"""What a file's name says of its stream, its member and its date."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from seatrial.fields import conventions as known

_MONTH, _DAY = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])"
_DATES = re.compile(
    rf"(?<![\da-zA-Z])(?:(?P<y>\d{{4}})-(?P<m>{_MONTH})"
    rf"(?:-(?P<d>{_DAY})(?:[-_](?P<s>\d{{5}})|[_T](?P<clock>\d\d[.:]\d\d[.:]\d\d))?)?"
    rf"|(?P<Y>\d{{4}})(?P<M>{_MONTH})(?P<D>{_DAY})?[-_]\d{{4}}{_MONTH}{_DAY}?)(?!\d)"
)
_PACKED_DATE = re.compile(rf"(\d{{4}})(?:({_MONTH})({_DAY})?)?")
_TOKENS = re.compile(rf"({known.STREAM_DIGITS.pattern})|(\d+)")


@dataclass(frozen=True)
class FileName:
    path: Path
    folder: tuple[str, ...]  # below the ensemble's own folder
    stem: str
    pattern: str  # the stem with "@" for its date and "#" for each other number
    numbers: tuple[str, ...]
    date: str

    @property
    def is_history(self) -> bool:
        return bool(preference(self.pattern)) or not known.NOT_HISTORY.search(self.pattern.lower())


def preference(pattern: str) -> tuple[str, int] | None:
    """The model whose time means a stream holds, and the stream's rank among that model's."""
    for model, streams in known.PREFERRED_STREAMS.items():
        for rank, stream in enumerate(streams):
            if re.search(stream, pattern) and not re.search(r"\.rst\.", pattern):
                return model, rank
    return None


def natural_key(text: str) -> list[tuple[int, str]]:
    """Sorts run2 before run10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", text)]


def _date_text(found: re.Match[str]) -> str:
    seconds = int(found["s"] or 0)
    clock = found["clock"] or f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}"
    return f"{found['y'] or found['Y']}-{found['m'] or found['M']}-{found['d'] or found['D'] or '01'}_{clock}"


def packed_date(number: str) -> str:
    """The date that a bare 0002, 000206 or 00020615 stands for, if any."""
    found = _PACKED_DATE.fullmatch(number)
    return "-".join(part or "01" for part in found.groups()) if found else ""


def parse_name(path: Path, root: Path) -> FileName:
    stem = path.stem if path.suffix.lower() in known.SUFFIXES else path.name
    folder = path.parent.parts[len(root.parts) :]
    rest, date = stem, ""
    if dates := list(_DATES.finditer(stem)):
        rest, date = f"{stem[: dates[-1].start()]}@{stem[dates[-1].end() :]}", _date_text(dates[-1])
    # A member's files often repeat the name of its folder.
    if folder and not any(map(str.isdecimal, folder[0])):
        rest = re.sub(rf"^{re.escape(folder[0])}(?=$|[._-])", "*", rest)
    numbers = tuple(found[2] for found in _TOKENS.finditer(rest) if found[2])
    return FileName(path, folder, stem, _TOKENS.sub(lambda found: found[1] or "#", rest), numbers, date)
