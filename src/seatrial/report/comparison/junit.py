"""A comparison as JUnit XML, which CI services show as one test for the verdict and one a field."""

from __future__ import annotations

from typing import TYPE_CHECKING
from xml.etree import ElementTree

from seatrial.report.render.document import Document
from seatrial.report.render.terminal import plain_text

if TYPE_CHECKING:
    from seatrial.equivalence.findings import ComparisonFindings


def _legal(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def render_junit(findings: ComparisonFindings, document: Document) -> str:
    """A field fails only in a failed comparison, so a CI service cannot contradict the verdict."""
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="seatrial", errors="0", skipped="0")
    verdict = ElementTree.SubElement(suite, "testcase", classname="seatrial", name="same climate")
    report = _legal(plain_text(document))
    if findings.passed:
        ElementTree.SubElement(verdict, "system-out").text = report
    else:
        ElementTree.SubElement(verdict, "failure", message=_legal(document.answer)).text = report
    faults: dict[str, str | None] = {
        found.field.name: f"p = {found.p_value:.3g}: {found.evidence}" if found.at_fault else None
        for found in findings.fields
    }
    faults |= {
        blow_up.field: f"{blow_up.member}: {blow_up.cause}" for blow_up in findings.blow_ups if blow_up.field
    }
    for name, fault in faults.items():
        case = ElementTree.SubElement(suite, "testcase", classname="seatrial.fields", name=_legal(name))
        if fault and not findings.passed:
            ElementTree.SubElement(case, "failure", message=_legal(fault))
    for element in (suites, suite):
        element.set("tests", str(len(suite)))
        element.set("failures", str(len(suite.findall("testcase/failure"))))
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(suites, "unicode")}\n'
