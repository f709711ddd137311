"""A comparison as JUnit XML, which CI services show as one test for the verdict and one a field."""

from __future__ import annotations

from typing import TYPE_CHECKING
from xml.etree import ElementTree

from seatrial.printable import printable_lines
from seatrial.report.render.document import Document
from seatrial.report.render.terminal import plain_text

if TYPE_CHECKING:
    from seatrial.equivalence.findings import ComparisonFindings


def _verdict_case() -> tuple[ElementTree.Element, ElementTree.Element]:
    suite = ElementTree.Element("testsuite", name="seatrial", skipped="0")
    return suite, ElementTree.SubElement(suite, "testcase", classname="seatrial", name="same climate")


def _text(suite: ElementTree.Element) -> str:
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    for element in (suites, suite):
        element.set("tests", str(len(suite)))
        element.set("failures", str(len(suite.findall("testcase/failure"))))
        element.set("errors", str(len(suite.findall("testcase/error"))))
    ElementTree.indent(suites)
    # XML cannot hold control characters, even escaped.
    body = printable_lines(ElementTree.tostring(suites, "unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}\n'


def render_junit_error(reason: str) -> str:
    """No answer is an error, which CI services tell from a failure."""
    suite, verdict = _verdict_case()
    ElementTree.SubElement(verdict, "error", message=reason)
    return _text(suite)


def render_junit(findings: ComparisonFindings, document: Document) -> str:
    """A field fails only in a failed comparison, so a CI service cannot contradict the verdict."""
    suite, verdict = _verdict_case()
    report = plain_text(document)
    if findings.passed:
        ElementTree.SubElement(verdict, "system-out").text = report
    else:
        ElementTree.SubElement(verdict, "failure", message=document.answer).text = report
    faults: dict[str, str | None] = {
        found.field.name: f"p = {found.p_value:.3g}: {found.evidence}" if found.at_fault else None
        for found in findings.fields
    }
    faults |= {
        blow_up.field: f"{blow_up.member}: {blow_up.cause}" for blow_up in findings.blow_ups if blow_up.field
    }
    for name, fault in faults.items():
        case = ElementTree.SubElement(suite, "testcase", classname="seatrial.fields", name=name)
        if fault and not findings.passed:
            ElementTree.SubElement(case, "failure", message=fault)
    return _text(suite)
