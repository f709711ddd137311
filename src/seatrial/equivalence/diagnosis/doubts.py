"""What a pass must say of itself, because a change could hide there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.findings import BlowUp, Outlier
from seatrial.equivalence.scan.round_off import is_coarse
from seatrial.equivalence.scan.scanner import Scan
from seatrial.errors import listing
from seatrial.fields.ensemble import Ensemble, Rounding

_FAR_COARSER = 4  # times the finest step of packing
_STRAY = 10  # times as far as any control member strays in any record
_FEWEST_VALUES = 4  # of the control, to know how far that is
_NOTABLE = 0.01  # of the control's largest value


class Oddities(NamedTuple):
    """Of one field, on the test side alone."""

    field: str
    members: list[str]  # that stand apart
    has_gaps: bool


def find_oddities(field: str, scan: Scan, outliers: Sequence[Outlier], test: Sequence[str]) -> Oddities:
    control = len(scan.checks.present) - len(test)
    members = [test[index] for index in np.flatnonzero(_strays(scan, control)).tolist()]
    if all(outlier.side == "test" for outlier in outliers):
        members += [outlier.member for outlier in outliers]
    differs = (scan.checks.present != scan.checks.present[0]).any(axis=1)
    return Oddities(field, members, bool(differs.any() and not differs[:control].any()))


def _strays(scan: Scan, control: int) -> NDArray[np.bool_]:
    """Test members whose largest value in some record, or at the end of the run, is unlike the control's."""
    largest = scan.checks.largest
    seen = largest[:control] if scan.endings is None else np.hstack([largest, scan.endings.largest])[:control]
    least = _NOTABLE * seen.max() if seen.size >= _FEWEST_VALUES else np.inf
    distances = abs(largest - np.sort(largest[:control], axis=0)[control // 2]).max(axis=1)
    strays = distances / _STRAY > max(distances[:control].max(), least / _STRAY)
    if scan.endings is not None:
        last = scan.endings.largest[:, 0]
        strays |= abs(last - last.clip(seen.min(), seen.max())) / _STRAY > max(np.ptp(seen), least / _STRAY)
    return strays[control:]


def find_doubts(oddities: Sequence[Oddities], unjudged: Sequence[BlowUp]) -> Iterator[str]:
    if members := dict.fromkeys(member for one in oddities for member in one.members):
        who = "test member {} stands" if len(members) == 1 else "test members {} stand"
        fields = listing((one.field for one in oddities if one.members), 3)
        yield f"{who.format(listing(members, 3))} far apart in {fields}, unlike any control"
    if gaps := [one.field for one in oddities if one.has_gaps]:
        yield f"the fill values of {listing(gaps, 3)} vary on the test side alone"
    if unjudged:
        fields = listing(dict.fromkeys(found.field for found in unjudged), 3)
        yield f"{fields} blows up at the end of the runs, in the control too"


def precision_doubts(control: Ensemble, test: Ensemble, names: Iterable[str]) -> list[str]:
    """``names`` are the fields in which round-off matters. The coarser side sets how much is ignored."""
    coarser = [name for name in names if is_coarse(test, name) and not is_coarse(control, name)]
    cause = (
        f"the test stores {listing(coarser, 3)} less precisely than the control, which hides small changes"
    )
    return [cause] * bool(coarser) + _packing_doubts(control, test)


def _packing_doubts(control: Ensemble, test: Ensemble) -> list[str]:
    """Where the step of one side's coarsest files is ignored in far finer ones too."""

    def is_hidden(name: str) -> bool:
        sides = [side.fields[name].rounding for side in (control, test)]
        ignored = Rounding.between(sides).absolute
        return any(side.spare and ignored > _FAR_COARSER * side.finest for side in sides)

    names = listing((name for name in control.fields if is_hidden(name)), 3)
    return (
        [f"some files pack {names} far more coarsely than others, which can hide a change in those"]
        if names
        else []
    )


def copied_doubt(copied: int, members: int) -> str:
    if copied == members:
        return (
            "every test member is a copy of a control member: either nothing changed, or the files are stale"
        )
    are = (
        "is a copy of a control member, and was" if copied == 1 else "are copies of control members, and were"
    )
    return f"{copied} of the {members} test members {are} left out: look for stale files"
