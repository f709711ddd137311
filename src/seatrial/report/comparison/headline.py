"""A comparison's answer, which must be right for a reader of nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from seatrial.equivalence.findings import ComparisonFindings, WildMember
from seatrial.errors import listing
from seatrial.report.render.numbers import counted, p_text

_NAMED = 4  # fields with their tolerances
_SMALLEST_PERCENT = 1e-4  # a smaller share reads better as a power of ten


def headline(findings: ComparisonFindings, figures: str = "") -> str:
    """``figures`` stand in place of the p-value and the sizes."""
    if findings.identical:
        return _identical(findings)
    if findings.blow_ups:
        members = dict.fromkeys(blow_up.member for blow_up in findings.blow_ups)
        are_wild = all(isinstance(blow_up, WildMember) for blow_up in findings.blow_ups)
        what = "strayed far beyond every control member" if are_wild else "crashed or blew up"
        return f"FAIL: {counted(len(members), 'test member')} {what}: {listing(members)}."
    if not figures:
        sizes = f"{len(findings.control_members)} + {len(findings.test_members)} members"
        figures = f"p = {p_text(findings.p_value)}, alpha = {findings.options.alpha:g}, {sizes}"
        figures += ", FDR rule" * (findings.options.rule == "fdr")
    ignored = ignored_shifts(findings.tolerance, findings.accepted, len(findings.compared))
    but = f", but {'; and '.join(findings.doubts)}" if findings.doubts else ""
    if findings.passed and findings.twins and findings.twins.are_alike:
        by = "no more than is allowed" if findings.tolerance else "round-off only"
        largest = max(findings.twins.gaps, key=lambda gap: gap.relative)
        size = f"at most {share_of(largest.relative)} the size of {largest.field.name}"
        return f"PASS: twins, which share a perturbation, differ by {by} ({size}){but}.{ignored}"
    if findings.passed:
        return f"PASS: no difference detected ({figures}){but}.{ignored}"
    at_fault = (found.field.name for found in findings.fields if found.at_fault)
    gaps = " Some members lack data where others have it." * findings.fields[0].has_gaps
    details = gaps + _size(findings) + _start(findings) + ignored
    return f"FAIL: the ensembles differ in {listing(at_fault, 5)} ({figures}).{details}"


def ignored_shifts(tolerance: Mapping[str, float], accepted: Sequence[str], fields: int) -> str:
    if not tolerance:
        return (
            f" No shift is ignored for {listing(accepted, 3)}, in which none was found." if accepted else ""
        )
    shares = {name: f"{share:.2g}" for name, share in sorted(tolerance.items(), key=lambda entry: -entry[1])}
    largest = next(iter(shares.values()))
    if len(set(shares.values())) == 1 and (len(shares) == fields or len(shares) > _NAMED):
        sizes = f"{largest} of a field's size" + f", in {len(shares)} of {fields} fields" * (
            len(shares) < fields
        )
    else:
        sizes = listing((f"{share} of {name}" for name, share in shares.items()), _NAMED)
    return f" Ignored: shifts up to {sizes}{f', with {listing(accepted, 3)} accepted' if accepted else ''}."


def share_of(share: float) -> str:
    """Words that "the size of ..." follows."""
    share = float(f"{share:.2g}")
    if share < _SMALLEST_PERCENT:
        return f"{share:.0e} of"
    return f"{100 * share:g}% of" if share < 10 else f"{share:g} times"


def _identical(findings: ComparisonFindings) -> str:
    fields = listing((field.name for field in findings.compared), 5)
    histories = [field.history for field in findings.compared]
    spans = {
        f"{counted(history.edges[-1] - history.edges[0], 'record')} from {history.times[0]}": None
        for history in histories
        if history is not None
    }
    period = f", over {listing(spans, 3)}" if spans else ""
    if findings.doubts:
        return (
            f"PASS: what was compared is identical ({fields}{period}), but {'; and '.join(findings.doubts)}."
        )
    if findings.twins:
        return f"PASS: one run is bit-for-bit identical to its twin in the baseline, in {fields}{period}."
    return f"PASS: the ensembles are bit-for-bit identical in {fields}{period}."


def _size(findings: ComparisonFindings) -> str:
    if not (shifted := [found for found in findings.fields if found.at_fault and found.relative_shift > 0]):
        return f" It shows in {findings.fields[0].evidence}." if findings.options.rule != "fdr" else ""
    largest = max(shifted, key=lambda found: found.relative_shift)
    where = " in a cell" if largest.field.size > 1 else ""
    return (
        f" The largest shift{where} is {share_of(largest.relative_shift)} the size of {largest.field.name}."
    )


def _start(findings: ComparisonFindings) -> str:
    onset = findings.onset
    if onset is None or not any(found.history and len(found.history.times) > 1 for found in findings.fields):
        return ""
    records = onset.last_record + 1 - onset.record
    when = f"at {onset.time}" if records == 1 else f"within {records} records from {onset.time}"
    return f" It first shows {when}, in {listing(onset.fields, 3)}."
