"""What a file's name hints at: its stream, its date, and the parts in which it differs from others."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path

from seatrial.fields import conventions as known
from seatrial.fields.formats.opening import OUTPUT_SUFFIX

_MONTH, _DAY = "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])"
_DATES = re.compile(
    rf"(?<![\da-zA-Z])(?:(?P<y>\d{{4}})-(?P<m>{_MONTH})"
    rf"(?:-(?P<d>{_DAY})(?:[-_](?P<s>\d{{5}})|[_T](?P<clock>\d\d[.:_]\d\d[.:_]\d\d))?)?"
    rf"|(?P<Y>\d{{4}})(?P<M>{_MONTH})(?P<D>{_DAY})?[-_]\d{{4}}{_MONTH}{_DAY}?)(?!\d)"
)
_PACKED_DATE = re.compile(rf"(\d{{4}})(?:({_MONTH})({_DAY})?)?")
_NUMBERS = re.compile(rf"({known.STREAM_DIGITS.pattern})|\d+")
_SEPARATORS = re.compile(r"[-._: ]+")
_TOKENS = re.compile(r"\d+|\D+")


@dataclass(frozen=True)
class FileName:
    path: Path
    folder: tuple[str, ...]  # below the ensemble's own folder
    stem: str
    undated: str  # the stem with "@" for its date
    date: str

    @cached_property
    def pattern(self) -> str:
        """With "#" for each number too."""
        return _NUMBERS.sub(lambda found: found[1] or "#", self.undated)

    @property
    def relative(self) -> str:
        return "/".join((*self.folder, self.path.name))

    @property
    def piece_numbers(self) -> tuple[int, ...]:
        return tuple(map(int, known.PIECE_NUMBER.findall(self.relative)))

    @property
    def is_history(self) -> bool:
        return bool(preference(self.pattern)) or not known.NOT_HISTORY.search(self.pattern.lower())

    @property
    def is_restart(self) -> bool:
        return not preference(self.pattern) and bool(known.RESTARTS.search(self.pattern.lower()))

    @property
    def is_state(self) -> bool:
        """A restart or an initial state, by its name or its folder."""
        in_folder = any(map(known.STATE_FOLDERS.fullmatch, self.folder))
        return self.is_restart or in_folder or bool(known.STATES.search(self.pattern.lower()))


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
    clock = (found["clock"] or f"{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}").replace("_", ":")
    return f"{found['y'] or found['Y']}-{found['m'] or found['M']}-{found['d'] or found['D'] or '01'}_{clock}"


def packed_date(number: str) -> str:
    """The date that a bare 0002, 000206 or 00020615 stands for, if any."""
    found = _PACKED_DATE.fullmatch(number)
    return "-".join(part or "01" for part in found.groups()) if found else ""


def parse_name(path: Path, root: Path) -> FileName:
    stem = OUTPUT_SUFFIX.sub("", path.name)
    undated, date = stem, ""
    if dates := list(_DATES.finditer(stem)):
        undated, date = f"{stem[: dates[-1].start()]}@{stem[dates[-1].end() :]}", _date_text(dates[-1])
    return FileName(path, path.parent.parts[len(root.parts) :], stem, undated, date)


def stream_label(files: Sequence[FileName]) -> str:
    """The names, with * wherever they differ."""
    names = list(dict.fromkeys(file.path.name for file in files))
    if len({file.date for file in files}) > 1:
        names = list(dict.fromkeys(_DATES.sub("*", name) for name in names))
    rows = [re.findall(r"\d+|[^\W\d_]+|.", name) for name in names]
    if len(set(map(len, rows))) > 1:
        return f"*{files[0].path.suffix}"
    return re.sub(r"\*+", "*", "".join(c[0] if len(set(c)) == 1 else "*" for c in zip(*rows, strict=True)))


@dataclass(frozen=True)
class Slot:
    """A place in the paths of several files, and what each has there."""

    texts: tuple[str, ...]
    before: str  # the word before it, where they all have the same
    in_folder: bool

    @property
    def is_number(self) -> bool:
        return all(text.isdecimal() for text in self.texts)

    @property
    def names_members(self) -> bool:
        return self.is_number and bool(known.MEMBER_WORDS.fullmatch(self.before))


def _columns(texts: Sequence[str], cuts: Sequence[Callable[[str], list[str]]]) -> Iterator[tuple[str, ...]]:
    """Cut into words, and those into numbers and letters, as far as all the texts cut alike."""
    if not cuts:
        yield tuple(texts)
        return
    parts = {text: cuts[0](text) for text in set(texts)}
    rows = [parts[text] for text in texts]
    if len(set(map(len, parts.values()))) == 1:
        for column in zip(*rows, strict=True):
            yield from _columns(column, cuts[1:])
        return
    yield tuple(texts)
    for column in chain(*(zip_longest(*(row[::way] for row in rows), fillvalue="") for way in (1, -1))):
        yield from _columns(column, cuts[1:])


def slots_of(files: Sequence[FileName]) -> list[Slot]:
    """The places at which the paths differ, from left to right."""
    parts = [(folders, True) for folders in zip_longest(*(file.folder for file in files), fillvalue="")]
    slots = []
    for texts, in_folder in [*parts, (tuple(file.undated for file in files), False)]:
        before = ""
        for column in _columns(texts, (_SEPARATORS.split, _TOKENS.findall)):
            is_constant = len(set(column)) == 1
            slots += [] if is_constant else [Slot(column, before, in_folder)]
            before = column[0] if is_constant else ""
    dates = tuple(file.date for file in files)
    return slots + ([Slot(dates, "", False)] if len(set(dates)) > 1 else [])
