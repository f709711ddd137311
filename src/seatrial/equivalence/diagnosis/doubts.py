"""What a pass must say of itself, because a change could hide there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from seatrial.equivalence.findings import BlowUp, Outlier
from seatrial.equivalence.scan.member_checks import MemberChecks
from seatrial.errors import listing


def has_new_gaps(checks: MemberChecks, control: int) -> bool:
    """Whether the control's members agree in how many cells hold data, and some test member does not."""
    differs = (checks.present != checks.present[0]).any(axis=1)
    return bool(differs.any() and not differs[:control].any())


def find_doubts(
    outliers: Sequence[Outlier], new_gaps: Sequence[str], unjudged: Sequence[BlowUp]
) -> Iterator[str]:
    in_control = {outlier.field for outlier in outliers if outlier.side == "control"}
    if lone := [outlier for outlier in outliers if outlier.field not in in_control]:
        members, fields = (dict.fromkeys(getattr(one, part) for one in lone) for part in ("member", "field"))
        who = "test member {} stands" if len(members) == 1 else "test members {} stand"
        yield f"{who.format(listing(members, 3))} far apart in {listing(fields, 3)}, unlike any control"
    if new_gaps:
        yield f"the fill values of {listing(new_gaps, 3)} vary on the test side alone"
    if unjudged:
        fields = dict.fromkeys(found.field for found in unjudged)
        yield f"{listing(fields, 3)} blows up after the compared period, in the control too"


def copied_doubt(copied: int, members: int) -> str:
    if copied == members:
        return (
            "every test member is a copy of a control member: either nothing changed, or the files are stale"
        )
    are = (
        "is a copy of a control member, and was" if copied == 1 else "are copies of control members, and were"
    )
    return f"{copied} of the {members} test members {are} left out: look for stale files"
