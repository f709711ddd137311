"""Files with the same variables, as streams of runs: each run's pieces joined, and its files in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import FileName, natural_key, stream_label
from seatrial.fields.discovery.headers import GridReader, Header, grouped
from seatrial.fields.discovery.members import Membership
from seatrial.fields.grid.coordinates import SAME_GRID, Footprint
from seatrial.fields.grid.layout import Layout, Piece, lay_out
from seatrial.fields.grid.mosaic import Mosaic
from seatrial.fields.selection import Selection
from seatrial.fields.time.timeline import Timeline


@dataclass(frozen=True)
class StreamRuns:
    """A stream's members, each with one timeline for each of its files."""

    label: str
    runs: Mapping[str, Sequence[Timeline]]
    files: Sequence[FileName] = ()
    pieces: int = 1
    notes: Sequence[str] = ()


def _order(piece: Piece) -> tuple[object, ...]:
    """The same on both sides, whatever the files are called."""
    corners = (np.nan_to_num(values.flat[0]) for _, values in sorted(piece.footprint.coordinates.items()))
    return piece.marks, tuple(corners), tuple(piece.footprint.sizes.values())


class _Joiner:
    """Joins pieces, with one layout for all members that are cut up alike."""

    def __init__(self, grids: GridReader) -> None:
        self._outer_dims = [*grids.times, *filter(None, [grids.member])]
        self._layouts: dict[tuple[Piece, ...], Layout] = {}
        self._last: Mosaic | None = None

    def lines(self, member: str, files: Sequence[Header]) -> list[Timeline]:
        by_piece = sorted(grouped(files, lambda header: header.piece), key=lambda own: _order(own[0].piece))
        if len(by_piece) == 1:
            return [header.line for header in files]
        for own, other in pairwise(by_piece):
            _refuse_other_times(member, own, other)
        pieces = tuple(own[0].piece for own in by_piece)
        layout = self._layouts.get(pieces) or self._layouts.setdefault(pieces, lay_out(pieces))
        lines = []
        for together in zip(*map(_by_time, by_piece), strict=True):
            self._last = Mosaic(
                [header.container for header in together], layout, self._outer_dims, self._last
            )
            lines.append(together[0].line.within(self._last))
        return lines


def _by_time(files: Sequence[Header]) -> list[Header]:
    return sorted(files, key=lambda header: (header.line.starts[0], header.line.ends[-1]))


def _refuse_other_times(member: str, one: Sequence[Header], other: Sequence[Header]) -> None:
    for own, theirs in ((one, other), (other, one)):
        times = {header.line.starts.tobytes() for header in theirs}
        odd = [header for header in own if header.line.starts.tobytes() not in times] or own[len(theirs) :]
        if odd:
            gap = odd[0].footprint.gap(theirs[0].footprint)
            cause = (
                f"member {member} has no file of the same times for the part of the grid in "
                f"{theirs[0].name.relative}{f' ({gap.words})' if gap else ''}"
            )
            remedy = "Supply the missing piece, or choose one grid with --stream."
            raise InputError(cause, remedy, odd[0].container.label)


def _refuse_missing_pieces(
    members: Mapping[str, Sequence[Header]], selection: Selection, source: str
) -> None:
    pieces = {member: {header.piece: header for header in files} for member, files in members.items()}
    fullest = max(pieces.values(), key=len)
    for member, own in pieces.items():
        if own.keys() < fullest.keys():
            absent = listing(header.name.relative for piece, header in fullest.items() if piece not in own)
            cause = f"member {member} is missing a piece of the grid, the one that is in {absent}"
            raise InputError(cause, "Supply it, or leave that member out.", source)
        first = next(iter(own.values())).container
        counts = [
            np.ravel(count)[0] for name in known.PIECE_COUNTS if (count := first.attribute(name)) is not None
        ]
        is_chosen = selection.stream or selection.allow_missing or selection.files_are == "members"
        # A file that was joined from pieces keeps their count, and loses its own number.
        is_joined = len(own) == 1 and not next(iter(own)).marks
        if counts and not is_joined and len(own) < int(counts[0]) and not is_chosen:
            cause = f"member {member} has {len(own)} of the {int(counts[0])} pieces of its grid"
            raise InputError(cause, "Supply the others, or go on without them with --allow-missing.", source)


def same_grid_notes(footprints: Mapping[Footprint, str]) -> list[str]:
    """Refuse members on other grids, and note rounding. Each footprint comes with a file that has it."""
    (first, first_file), *others = footprints.items()
    notes = []
    for footprint, file in others:
        gap = footprint.gap(first)
        if gap and not gap.is_rounding:
            raise InputError(f"this is another grid than that of {first_file}: {gap.words}", SAME_GRID, file)
        notes += [f"{gap.words} between {first_file} and {file}, which is taken for rounding."] if gap else []
    return notes[:1]


def join_runs(found: Membership, selection: Selection, source: str, *, is_only_stream: bool) -> StreamRuns:
    first = found.headers[0].name
    by_file = is_only_stream and not (first.date or known.INSTANCE.search(first.stem))
    members = dict(
        sorted(zip(found.names(by_file=by_file), found.files(), strict=True), key=lambda m: natural_key(m[0]))
    )
    _refuse_missing_pieces(members, selection, source)
    grids = GridReader(found.headers[0].container, selection)
    joiner = _Joiner(grids)
    runs = {member: joiner.lines(member, files) for member, files in members.items()}
    pieces = max(len({header.piece for header in files}) for files in members.values())
    footprints: dict[Footprint, str] = {}
    if pieces == 1:
        for header in found.headers:
            footprints.setdefault(header.footprint, header.container.label)
    else:
        grids = GridReader(next(iter(runs.values()))[0].container, replace(selection, files_are=None))
        for lines in runs.values():
            footprints.setdefault(grids.footprint(lines[0].container), lines[0].container.label)
    files = [header.name for header in found.headers]
    return StreamRuns(stream_label(files), runs, files, pieces, same_grid_notes(footprints))
