"""A comparison in words and tables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from seatrial.equivalence.findings import ComparisonFindings, FieldFindings, Shift
from seatrial.errors import listing
from seatrial.report.comparison.figures.verdict import evidence, leads
from seatrial.report.comparison.headline import headline
from seatrial.report.render.document import Document, Element, Section, Table, Text
from seatrial.report.render.names import CORRECTION_NAMES, TEST_NAMES, short_names
from seatrial.report.render.numbers import counted, deviations, p_text, signed

_BRIEFLY_DESCRIBED = 3
_DESCRIBED = 30


def comparison_document(
    findings: ComparisonFindings, attributes: Mapping[str, tuple[str | None, str | None]]
) -> Document:
    sections = [
        Section("", list(_warnings(findings))),
        *leads(findings),
        Section("Fields", [_fields(findings)] if findings.fields else []),
        *_changes(findings),
        Section("What this test could have found", _detectable(findings)),
        Section("Shifts that were ignored", _ignored(findings), brief=False),
        Section("Settings that differ", [_attributes(attributes)] if attributes else []),
        *(evidence(findings) if findings.fields else ()),
    ]
    options = findings.options
    rule = options.rule if options.rule == "permutation" else f"fdr on {TEST_NAMES[options.cell_test]}"
    return Document(
        "Is it still the same model?",
        headline(findings),
        "good" if findings.passed else "bad",
        [section for section in sections if section.blocks],
        {"rule": rule, "alpha": f"{options.alpha:g}", "permutations": f"{findings.permutations:,}"},
    )


def _named_fields(findings: ComparisonFindings) -> list[tuple[str, FieldFindings]]:
    names = short_names([found.field.name for found in findings.fields])
    return list(zip(names, findings.fields, strict=True))


def _warnings(findings: ComparisonFindings) -> Iterator[Element]:
    if findings.blow_ups:
        rows = [(blow_up.member, blow_up.field, blow_up.cause) for blow_up in findings.blow_ups]
        yield Table(("Member", "Field", "Blow-up"), rows[:200], flagged=range(len(rows)), brief_rows=6)
    if findings.identical:
        return
    if findings.duplicates:
        groups = listing((" = ".join(group) for group in findings.duplicates), 4)
        copies = len(findings.dropped)
        action = f" {counted(copies, 'repeated member')} left out." if copies else ""
        yield Text(f"Some members hold the same data: {groups}.{action}", warning=True)
    if (twins := findings.twins) and not twins.are_alike:
        pairs = listing((f"{test} of {control}" for control, test in twins.pairs), 3)
        action = " Twins are not independent, so one of each pair was left out." * twins.are_parted
        yield Text(
            f"Test members are twins of control members, with the same perturbation: {pairs}.{action}",
            warning=True,
        )
    by_member: dict[str, list[str]] = {}
    for outlier in sorted(findings.outliers, key=lambda outlier: -outlier.distance):
        where = f"{outlier.field} (at least {outlier.distance:.3g} times as far out as the rest)"
        by_member.setdefault(f"{outlier.side} member {outlier.member}", []).append(where)
    for member, fields in list(by_member.items())[:3]:
        yield Text(f"Outlier: {member} stands apart in {listing(fields, 2)}.", warning=True)
    if others := list(by_member)[3:]:
        yield Text(f"Further outliers: {listing(others, 10)}.", warning=True)
    if gaps := [found.field.name for found in findings.fields if found.has_gaps and found.p_value > 0]:
        yield Text(f"Some members have fill values in {listing(gaps)}. Each ranks as a value of its own.")
    if near := [found.field.name for found in findings.fields if found.near_round_off]:
        yield Text(
            f"The spread of {listing(near)} is still near round-off. Such an ensemble detects harmless bias "
            "too. Say what is harmless with --tolerance or --accept.",
            warning=True,
        )
    if cells := sum(found.round_off_cells for found in findings.fields):
        yield Text(
            f"Varying by round-off only, and so no evidence in the default verdict: {counted(cells, 'cell')}."
        )
    if findings.options.rule == "fdr" and sum(found.field.size > 1 for found in findings.fields) > 1:
        yield Text(
            "The FDR rule tests each field at alpha, so its false alarms grow with the number of fields."
        )


def _fields(findings: ComparisonFindings) -> Table:
    tests = list(findings.fields[0].tests)
    rows = [
        (
            name,
            "DIFFERS" if found.at_fault else "ok" if found.cells else "no data",
            p_text(found.p_value),
            f"{found.cells:,}",
            *(f"{found.tests[test].rejected:,} / {found.tests[test].rejected_fdr:,}" for test in tests),
        )
        for name, found in _named_fields(findings)
    ]
    names = [TEST_NAMES[test] for test in tests]
    correction = CORRECTION_NAMES[findings.options.fdr]
    adjusted = "p is adjusted for all fields. " if findings.options.rule == "permutation" else ""
    return Table(
        ("Field", "", "p", "Cells", *names),
        rows,
        f"{adjusted}{', '.join(names)}: cells that reject before / after {correction}.",
        [row for row, found in enumerate(findings.fields) if found.at_fault],
    )


def _changes(findings: ComparisonFindings) -> Iterator[Section]:
    at_fault = [found for found in findings.fields if found.at_fault and found.p_value > 0]
    if numbers := [found for found in at_fault if found.field.size == 1]:
        rows = [
            (found.field.name, *_shift(found.change.global_mean, found), _spread(found)) for found in numbers
        ]
        columns = ("Field", "Test - control", "In ensemble sd", "Spread, test / control")
        yield Section("What changed", [Table(columns, rows, brief_rows=6)])
    gridded = [found for found in at_fault if found.field.size > 1]
    for place, found in enumerate(gridded[:_DESCRIBED]):
        yield Section(f"What changed in {found.field.name}", _change(found), brief=place < _BRIEFLY_DESCRIBED)


def _shift(shift: Shift, found: FieldFindings) -> tuple[str, str]:
    return signed(shift.difference, found.field.units), deviations(shift.deviations)


def _spread(found: FieldFindings) -> str:
    return "-" if math.isnan(found.change.spread_ratio) else f"{found.change.spread_ratio:.2f}"


def _change(found: FieldFindings) -> list[Element]:
    change = found.change
    scales = {
        "": [change.global_mean],
        "level": change.levels,
        "region": change.regions,
        "cell": change.cells,
    }
    # Each scale's worst comes first, as the terminal shows only the top of the table.
    ranked = sorted(
        ((place, scale, shift) for scale, shifts in scales.items() for place, shift in enumerate(shifts)),
        key=lambda entry: entry[0],
    )
    rows = [
        (shift.where if scale in ("", "level") else f"{scale} {shift.where}", *_shift(shift, found))
        for _, scale, shift in ranked
    ]
    spread = (
        ""
        if math.isnan(change.spread_ratio)
        else f" The cells' spread is {_spread(found)} times the control's."
    )
    return [
        Text(f"Clearest in {found.evidence}.{spread}"),
        Table(
            ("Where", "Test - control", "In ensemble sd"), rows, brief_rows=sum(map(bool, scales.values()))
        ),
    ]


def _detectable(findings: ComparisonFindings) -> list[Element]:
    if not findings.passed or findings.identical:
        return []
    rows = [
        (
            name,
            signed(shift.global_mean, found.field.units, 2).lstrip("+"),
            deviations(shift.global_deviations).lstrip("+"),
            deviations(shift.cell_deviations).lstrip("+"),
        )
        for name, found in _named_fields(findings)
        if (shift := found.detectable)
    ]
    caption = "The smallest shifts that would be found four times in five; sd is the scatter between members."
    return (
        [Table(("Field", "Global mean", "In its sd", "One cell"), rows, caption, brief_rows=6)]
        if rows
        else []
    )


def _ignored(findings: ComparisonFindings) -> list[Element]:
    rows = [
        (
            field.name,
            f"{field.allowance.relative:.2g}",
            f"{field.allowance.largest:.2g} {field.units}".strip(),
        )
        for field in findings.compared
        if field.allowance.largest
    ]
    caption = "A field's size is its root mean square. With accepted builds, some records allow less."
    return [Table(("Field", "Of its size", "In its units"), rows, caption)] if rows else []


def _attributes(attributes: Mapping[str, tuple[str | None, str | None]]) -> Table:
    rows = [
        (name, *("(absent)" if v is None else v[:200] for v in values)) for name, values in attributes.items()
    ]
    return Table(("Attribute", "Control", "Test"), rows, brief_rows=8)
