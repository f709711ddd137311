"""Which of a stream's files belong to one run.

Files that hold the same part of the grid at the same first time are different members. Names only say
which other files go with each: we take the places in the paths that tell those files apart, and leave
the fewest gaps.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.discovery.file_names import Slot, slots_of
from seatrial.fields.discovery.headers import Header, grouped
from seatrial.fields.time.timeline import SLACK

Codes = NDArray[np.intp]  # one a file, from 0

_MOST_SLOTS = 4  # that name a member together, as in r1i1p1f1
_MOST_TRIED = 16
_NEARLY_ALL = 0.75


def codes_of(items: Iterable[Hashable]) -> Codes:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(item, len(seen)) for item in items], np.intp)


def _together(*codes: Codes) -> Codes:
    joint = codes[0]
    for more in codes[1:]:
        joint = np.unique(joint * (more.max() + 1) + more, return_inverse=True)[1]
    return joint


def _count(codes: Codes) -> int:
    return int(codes.max()) + 1


def _beginnings(headers: Sequence[Header]) -> Codes:
    """The rank of each file's first record among those of all files."""
    # The date in a name still tells files apart whose own times begin anew in each.
    dates = {header.name.date for header in headers if not header.line.calendar}
    by_name = len(dates) > 1 and len({header.line.starts[0] for header in headers}) == 1
    if by_name and any(len(header.line.records) > 1 for header in headers):
        return np.unique([header.name.date for header in headers], return_inverse=True)[1]
    times = np.array([(h.line.starts[0], h.line.ends[0], h.line.slack[0]) for h in headers])
    order = np.lexsort((times[:, 1], times[:, 0]))
    steps, slack = np.abs(np.diff(times[order, :2], axis=0)).max(axis=1), times[order, 2]
    # A single instant's only slack is its precision, and its neighbour may lie that close.
    is_lone = np.array([headers[at].line.has_instants and len(headers[at].line.records) == 1 for at in order])
    slack = np.where(is_lone, 0.0, slack)
    ranks = np.empty(len(headers), np.intp)
    ranks[order] = np.append(0, np.cumsum(steps > np.minimum(slack[1:], slack[:-1])))
    return ranks


@dataclass(frozen=True, eq=False)
class Membership:
    headers: Sequence[Header]
    slots: Sequence[Slot]  # those that name the members
    members: Codes

    @property
    def count(self) -> int:
        return _count(self.members)

    @cached_property
    def firsts(self) -> list[int]:
        """Each member's first file."""
        return np.unique(self.members, return_index=True)[1].tolist()

    @cached_property
    def folders(self) -> list[str]:
        """For each member, the folders that are its alone or that it shares with only some of the others."""
        depths = itertools.zip_longest(*(header.name.folder for header in self.headers), fillvalue="")
        own = [
            d
            for d in depths
            if len(set(d)) > 1 and _count(_together(self.members, codes_of(d))) == self.count
        ]
        return ["/".join(filter(None, (depth[at] for depth in own))) for at in self.firsts]

    @property
    def is_product(self) -> bool:
        """Whether two things vary against each other, such as member and tile, or two settings."""
        combinations = np.prod([len(set(slot.texts)) for slot in self.slots], dtype=float)
        return len(self.slots) > 1 and self.count >= _NEARLY_ALL * combinations

    def names(self, *, by_file: bool) -> list[str]:
        """``by_file`` lets a member that is one file go by that file's name."""
        if len(set(self.folders)) == self.count > 1:
            return self.folders
        first = [self.headers[at].name for at in self.firsts]
        own = ["_".join(slot.texts[at] for slot in self.slots if not slot.in_folder) for at in self.firsts]
        if self.count == 1 or (by_file and self.count == len(self.headers)):
            own = [file.stem for file in first]
        names = [f"{folder}/{name}".strip("/") for folder, name in zip(self.folders, own, strict=True)]
        return names if len(set(names)) == self.count else [file.relative for file in first]

    def files(self) -> list[list[Header]]:
        """In the order of ``firsts``."""
        groups = grouped(range(len(self.headers)), lambda at: int(self.members[at]))
        return [
            [self.headers[at] for at in group] for group in sorted(groups, key=lambda g: self.members[g[0]])
        ]


def _distinct(slots: Sequence[Slot]) -> dict[Slot, Codes]:
    """Of slots that change together, the first stands for all."""
    found: dict[bytes, tuple[Slot, Codes]] = {}
    for slot in slots:
        codes = codes_of(slot.texts)
        found.setdefault(codes.tobytes(), (slot, codes))
    return dict(found.values())


def each_a_member(headers: Sequence[Header]) -> Membership:
    paths = Slot(tuple(header.name.relative for header in headers), "", False)
    return Membership(headers, [paths], np.arange(len(headers)))


def named_by(headers: Sequence[Header], slots: Sequence[Slot]) -> Membership:
    return Membership(
        headers, slots, _together(np.zeros(len(headers), np.intp), *(codes_of(s.texts) for s in slots))
    )


def _keep_pace(headers: Sequence[Header], slot: Slot) -> bool:
    """Whether the slot parts the files into series of nearly the same times, as adaptive steps leave them."""
    series = grouped(range(len(headers)), slot.texts.__getitem__)
    times = [np.unique([headers[at].line.starts[0] for at in files]) for files in series]
    pieces = {frozenset(headers[at].piece for at in files) for files in series}
    if len(pieces) > 1 or len({len(own) for own in times}) > 1 or len(times[0]) == 1:
        return False
    return bool(np.ptp(times, axis=0).max() < SLACK * np.diff(times).min())


def find_members(headers: Sequence[Header], known: Slot | None = None) -> Membership:
    """``known`` is a place that certainly names members, such as a study's run folders."""
    headers = list(headers)
    pieces, beginnings = codes_of(header.piece for header in headers), _beginnings(headers)
    places, at_start = _together(pieces, beginnings), beginnings == 0
    slots = _distinct([*filter(None, [known]), *slots_of([header.name for header in headers])])
    free = [slot for slot in slots if slot is not known][:_MOST_TRIED]
    base = slots[known] if known else np.zeros(len(headers), np.intp)
    choices = (itertools.combinations(free, size) for size in range(_MOST_SLOTS + 1))
    best, least = each_a_member(headers), (np.inf, 0)
    for chosen in itertools.chain(*choices, [tuple(free)]):
        members = _together(base, *(slots[slot] for slot in chosen))
        filled = _together(members, places)
        if np.unique(filled[at_start]).size < at_start.sum():
            continue
        # What some member lacks, and what some member would hold twice.
        flaws = _count(members) * _count(places) - _count(filled) + len(headers) - _count(filled)
        if (flaws, _count(members)) < least:
            best = Membership(headers, [*filter(None, [known]), *chosen], members)
            least = flaws, _count(members)
        if not flaws:
            break
    if best.count == 1:
        likely = (slot for slot in free if slot.in_folder or slot.names_members)
        return named_by(headers, [slot for slot in likely if _keep_pace(headers, slot)][:1] or best.slots)
    return best
