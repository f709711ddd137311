"""A comparison's answer, which must be right for a reader of nothing else."""

from __future__ import annotations

from seatrial.equivalence.findings import ComparisonFindings
from seatrial.errors import listing
from seatrial.report.render.numbers import counted, p_text

_SMALLEST_PERCENT = 1e-4  # a smaller share reads better as a power of ten


def headline(findings: ComparisonFindings) -> str:
    if findings.identical:
        return _identical(findings)
    if findings.blow_ups:
        members = dict.fromkeys(blow_up.member for blow_up in findings.blow_ups)
        return f"FAIL: {counted(len(members), 'test member')} crashed or blew up: {listing(members)}."
    sizes = f"{len(findings.control_members)} + {len(findings.test_members)} members"
    figures = f"p = {p_text(findings.p_value)}, alpha = {findings.options.alpha:g}, {sizes}"
    if findings.options.rule == "fdr":
        figures += ", FDR rule"
    if findings.passed:
        but = f", but {'; and '.join(findings.doubts)}" if findings.doubts else ""
        return f"PASS: no difference detected ({figures}){but}."
    at_fault = (found.field.name for found in findings.fields if found.at_fault)
    details = _size(findings) + _start(findings)
    return f"FAIL: the ensembles differ in {listing(at_fault, 5)} ({figures}).{details}"


def _identical(findings: ComparisonFindings) -> str:
    fields = listing((found.field.name for found in findings.fields), 5)
    histories = [found.field.history for found in findings.fields]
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
    return f"PASS: the ensembles are bit-for-bit identical in {fields}{period}."


def _size(findings: ComparisonFindings) -> str:
    if not (shifted := [found for found in findings.fields if found.at_fault and found.relative_shift > 0]):
        return f" It shows in {findings.fields[0].evidence}." if findings.options.rule != "fdr" else ""
    largest = max(shifted, key=lambda found: found.relative_shift)
    share = float(f"{largest.relative_shift:.2g}")
    if share < _SMALLEST_PERCENT:
        text = f"{share:.0e} of"
    else:
        text = f"{100 * share:g}% of" if share < 10 else f"{share:g} times"
    where = " in a cell" if largest.field.size > 1 else ""
    return f" The largest shift{where} is {text} the size of {largest.field.name}."


def _start(findings: ComparisonFindings) -> str:
    onset = findings.onset
    if onset is None or not any(found.history and len(found.history.times) > 1 for found in findings.fields):
        return ""
    records = onset.last_record + 1 - onset.record
    when = f"at {onset.time}" if records == 1 else f"within {records} records from {onset.time}"
    return f" It first shows {when}, in {listing(onset.fields, 3)}."
