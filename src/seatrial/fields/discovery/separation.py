"""Files that hold the same variables, and are still not one stream: nests, other intervals, other means."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np

from seatrial.fields.discovery.file_names import Slot, slots_of
from seatrial.fields.discovery.headers import Header, grouped
from seatrial.fields.discovery.members import Membership, find_members
from seatrial.fields.grid.layout import fits_side_by_side
from seatrial.fields.time.timeline import COUNTED, Timeline
from seatrial.fields.variables.kinds import kinds_of, results_in

Parts = list[list[Header]]

_MOST_STREAMS = 10  # of the same variables
_OTHER_LENGTH = 1.5  # records that are this much longer belong to another stream


def _split(found: Membership, slot: Slot) -> Parts:
    parts = grouped(range(len(found.headers)), slot.texts.__getitem__)
    return [[found.headers[at] for at in part] for part in parts]


def _nests(found: Membership) -> Parts:
    """Unmarked grids that lie within each other, or are written at other times."""
    fullest = max(found.files(), key=len)
    grids = grouped(fullest, lambda header: header.piece)
    pieces = [files[0].piece for files in grids]
    if not 1 < len(pieces) <= _MOST_STREAMS or any(p.marks for p in pieces) or fits_side_by_side(pieces):
        return []
    have_own_times = len({frozenset(h.line.starts.tobytes() for h in files) for files in grids}) > 1
    if have_own_times or any(a.footprint.overlaps(b.footprint) for a, b in combinations(pieces, 2)):
        return grouped(found.headers, lambda header: header.piece)
    return []


def _run_side_by_side(earlier: Timeline, later: Timeline) -> bool:
    """Where a restart overlaps the run before it, the two have the same records."""
    inside = np.flatnonzero((later.starts > earlier.starts[0]) & (later.middles < earlier.ends[-1]))
    if not inside.size or (earlier.find(later.take(inside), later.slack[inside]) >= 0).all():
        return False
    lengths = sorted(float(np.median(line.lengths)) for line in (earlier, later))
    return lengths[1] >= _OTHER_LENGTH * lengths[0]


def _are_two_streams(earlier: Header, later: Header) -> bool:
    one, other = earlier.line, later.line
    if one.units == COUNTED or not one.shares_axis(other) or one.is_climatology:
        return False
    # A restart takes the run further. What adds no time, under another name, is some other output.
    adds_nothing = other.ends[-1] <= one.ends[-1] and earlier.name.pattern != later.name.pattern
    return bool(adds_nothing) or _run_side_by_side(one, other)


def _overlapping(found: Membership) -> Iterator[tuple[Header, Header]]:
    for files in found.files():
        for own in grouped(files, lambda header: header.piece):
            latest, *others = sorted(own, key=lambda h: (h.line.starts[0], -h.line.ends[-1]))
            for header in others:
                if _are_two_streams(latest, header):
                    yield latest, header
                latest = header if header.line.ends[-1] > latest.line.ends[-1] else latest


def _other_intervals(found: Membership) -> Parts:
    """Files of one run whose records lie side by side, as days and months do."""
    if not (pair := next(_overlapping(found), None)):
        return []
    one, other = map(found.headers.index, pair)
    slots = [s for s in slots_of([header.name for header in found.headers]) if s.texts[one] != s.texts[other]]
    slot = min(slots, key=lambda slot: (slot.is_number, len(set(slot.texts))), default=None)
    return _split(found, slot) if slot else []


def _contents(header: Header) -> Hashable:
    """What a stream's members have alike: the fields, their dimensions, and how they are sampled in time."""
    variables = (header.container.variables[name] for name in results_in(kinds_of(header.container, None)))
    fields = frozenset((v.name, frozenset(v.dims), v.text("cell_methods")) for v in variables)
    return fields, header.line.has_instants


def _other_contents(found: Membership) -> Parts:
    """Each run has several files that begin together, and that hold their fields in other ways."""
    for slot in (slot for slot in found.slots if not slot.names_members):
        parts = _split(found, slot)
        if len(parts) > _MOST_STREAMS:
            continue
        firsts = [min(part, key=lambda header: header.line.starts[0]) for part in parts]
        steps = sorted(np.median(np.diff(h.line.starts)) for h in firsts if len(h.line.records) > 1)
        kinds = 1 + sum(longer >= _OTHER_LENGTH * step for step, longer in pairwise(steps))
        kinds = max(kinds, len(set(map(_contents, firsts))))
        # Where nothing else tells members apart, one that is unlike the rest is an odd member.
        if kinds > 1 and (found.is_product or kinds == found.count):
            return parts
    return []


def separate_streams(headers: Sequence[Header], run_folders: Sequence[str]) -> list[Membership]:
    parts = grouped(headers, lambda header: header.nest)
    if len(parts) == 1:
        folders = (next((p for p in h.name.path.parts[::-1] if p in run_folders), "") for h in headers)
        found = find_members(headers, Slot(tuple(folders), "run", True) if run_folders else None)
        if not (parts := _other_contents(found) or _nests(found) or _other_intervals(found)):
            return [found]
    return [stream for part in parts for stream in separate_streams(part, run_folders)]
