"""Where content cannot tell whether files are members, times or pieces: the question, and its answer."""

from __future__ import annotations

from dataclasses import replace

from seatrial.errors import InputError, listing
from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import Slot, packed_date
from seatrial.fields.discovery.headers import marked_as_pieces
from seatrial.fields.discovery.likeness import apartness
from seatrial.fields.discovery.members import Membership, codes_of, each_a_member, named_by
from seatrial.fields.reading.records import Batch
from seatrial.fields.selection import Selection
from seatrial.fields.time.stamps import dated_by_names
from seatrial.fields.time.timeline import COUNTED, join
from seatrial.fields.variables.catalog import member_dim, member_names

READINGS = (
    "If they are pieces of one grid, say --files-are pieces. If they follow each other in time, "
    "say --files-are times. If they are all members, say --files-are members."
)
_FEWEST_TO_OVERLAP = 3  # records a file; with two, one is the start and one the end of a segment


def _levels(slot: Slot) -> str:
    return listing(dict.fromkeys(slot.before + text if slot.is_number else text for text in slot.texts))


def _apartness(found: Membership, slots: list[Slot]) -> list[float]:
    lines = (found.headers[at].line for at in found.firsts)
    runs = [Batch(tuple(line.records), 1, None, line.dim) for line in lines]
    return apartness(runs, [codes_of(slot.texts[at] for at in found.firsts) for slot in slots])


def _as_times(found: Membership, slot: Slot) -> Membership:
    headers = found.headers
    lines = dated_by_names([header.line for header in headers], [packed_date(text) for text in slot.texts])
    headers = [replace(header, line=line) for header, line in zip(headers, lines, strict=True)]
    return named_by(headers, [other for other in found.slots if other is not slot])


def _answered(found: Membership, answer: str) -> Membership:
    if answer == "members":
        is_one_run = found.count == 1 and len({header.piece for header in found.headers}) == 1
        return each_a_member(found.headers) if is_one_run else found
    open_slots = [slot for slot in found.slots if not slot.names_members] or list(found.slots[1:])
    if not open_slots:
        return found
    if answer == "times":
        return _as_times(found, open_slots[-1])
    apart = _apartness(found, open_slots) if len(open_slots) > 1 else [0.0]
    slot = open_slots[apart.index(max(apart)) if max(apart) > 1 else -1]
    return named_by(marked_as_pieces(found.headers, slot.texts), [s for s in found.slots if s is not slot])


def _counts_undated_records(found: Membership) -> bool:
    """Without times, the last number of a name that every run has counts its files."""
    line, slot = found.headers[0].line, found.slots[-1]
    if not found.is_product or line.units != COUNTED or slot.in_folder or slot.names_members:
        return False
    if not slot.is_number:
        return all(map(known.MONTH_NAMES.fullmatch, slot.texts))
    are_dates = all(map(packed_date, slot.texts))
    if not line.dim:
        return are_dates and len(slot.texts[0]) > len("YYYY")
    return are_dates or found.slots[0].in_folder


def _several_ensembles(found: Membership, selection: Selection) -> list[str]:
    """The folders, cases or files that each seem to hold an ensemble of their own."""
    firsts = [found.headers[at] for at in found.firsts]
    folders = {header.name.folder for header in firsts}
    instances = {match[1] for header in firsts if (match := known.INSTANCE.search(header.name.stem))}
    if 1 < len(folders) < len(firsts):
        return sorted("/".join(folder) for folder in folders)
    labels = [
        name
        for header in firsts
        if (dim := member_dim(header.container, selection.member_dim)) and header.container.sizes[dim] > 1
        for name in member_names(header.container, dim)
    ]
    has_words = found.is_product and any(slot.in_folder and not slot.is_number for slot in found.slots)
    if (
        len(set(labels)) < len(labels)
        or has_words
        or (len(folders) == 1 and 1 < len(instances) < len(firsts))
    ):
        return [header.name.relative for header in firsts]
    return []


def _within_members(found: Membership, slots: list[Slot], is_whole_folder: bool) -> Slot | None:
    """A second number beside the member's, as in mem3_part2. A glob may pool what stands before it."""
    named = [at for at, slot in enumerate(slots) if slot.names_members]
    if not named or known.SHARED_NUMBERING.search(found.headers[0].name.relative):
        return None
    return next((s for s in slots[0 if is_whole_folder else named[-1] :] if not s.names_members), None)


def _ask(found: Membership, selection: Selection, source: str, is_whole_folder: bool) -> None:
    slots = list(found.slots) if found.is_product else []
    if words := [slot for slot in slots if not (slot.is_number or slot.in_folder)]:
        cause = f"there seem to be several streams with the same fields and times: {_levels(words[-1])}"
        raise InputError(cause, f"Choose one with --stream. {READINGS}", source)
    apart = _apartness(found, slots) if slots else [0.0]
    if max(apart) > 1:
        levels = _levels(slots[apart.index(max(apart))])
        cause = f"the files of {levels} have the same grid and times, but differ far more than the others do"
        raise InputError(cause, f"Choose one with --stream. {READINGS}", source)
    if is_whole_folder and (parts := _several_ensembles(found, selection)):
        cause = (
            f"this folder seems to hold several ensembles, or several files for each run: {listing(parts)}"
        )
        raise InputError(cause, f"Name one ensemble, or choose a stream with --stream. {READINGS}", source)
    if slot := _within_members(found, slots, is_whole_folder):
        cause = f"each member seems to have several files with the same grid and times: {_levels(slot)}"
        raise InputError(cause, f"Choose one with --stream. {READINGS}", source)


def _refuse_mostly_repeated(found: Membership, source: str) -> None:
    """Runs that began at other times look like restarts of one, but for the number of repeats."""
    for files in found.files():
        own = [header for header in files if header.piece is files[0].piece]
        if len(own) < 2 or any(len(header.line.records) < _FEWEST_TO_OVERLAP for header in own):
            continue
        line = join([header.line for header in own])
        if line.repeats > len(line.records) / 2 and len({header.line.starts[0] for header in own}) > 1:
            cause = (
                f"{listing(header.name.relative for header in own)} begin at other times, but mostly overlap"
            )
            remedy = "If they are one restarted run, say --files-are times; else say --files-are members."
            raise InputError(cause, remedy, source)


def settled(found: Membership, selection: Selection, source: str, *, is_whole_folder: bool) -> Membership:
    """With the user's answer applied. Without one, a doubt that could change the verdict is an error."""
    if selection.files_are:
        return _answered(found, selection.files_are)
    if found.slots and _counts_undated_records(found):
        found = _as_times(found, found.slots[-1])
    _ask(found, selection, source, is_whole_folder)
    _refuse_mostly_repeated(found, source)
    return found
