"""The limits in words: the rules, their skill beside the committee's, and the lines to paste."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Iterator, Sequence

from seatrial.crashes.limits.findings import Beyond, Limit, LimitFindings, Together
from seatrial.crashes.limits.skill import LimitSkill
from seatrial.errors import listing
from seatrial.report.crashes.labels import percent
from seatrial.report.render.document import Element, Section, Table, Text

_FORTRAN_WIDTH = 100  # free form allows 132
_MODE_WIDTH = 45  # the table of modes has their whole messages
_MOSTLY = 0.9  # of the runs beyond a limit must have failed, to say without more ado that runs fail there


def limit_sentence(findings: LimitFindings) -> str:
    """For the head of the answer; empty if there is no limit."""
    sure = [limit for limit in findings.limits if limit.training.failures >= _MOSTLY * limit.training.runs]
    risky = [limit for limit in findings.limits if limit not in sure]
    return " ".join(
        f"Runs {verb} where {'; or where '.join(dict.fromkeys(limit.expression for limit in limits))}."
        for verb, limits in (("fail", sure), ("are at risk", risky))
        if limits
    )


def limit_section(findings: LimitFindings) -> Section:
    if findings.together is not None:
        return Section("Limits", list(_blocks(findings.limits, findings.together)))
    none = Text("No short rule predicts the failures nearly as well as the committee, so none is given.")
    return Section("Limits", [none] if findings.searched else [])


def _blocks(limits: Sequence[Limit], together: Together) -> Iterator[Element]:
    yield _limits_table(limits, together)
    if together.modes_without_limit:
        yield Text(f"No short rule was found for {listing(together.modes_without_limit)}.", warning=True)
    yield _skill_table(together)
    they = "The limit keeps" if len(limits) == 1 else "Together the limits keep"
    yield Text(
        f"{they} {percent(together.share)} of the space. To design only such runs, put this under [design] "
        "in the study file:"
    )
    constraints = json.dumps(list(dict.fromkeys(limit.constraint for limit in limits)), ensure_ascii=False)
    yield Text(f"constraints = {constraints}", verbatim=True)
    yield Text("Or stop such a run at its start, in Fortran or in Python:")
    yield from (Text(line, verbatim=True) for line in fortran_guard(limits) + python_guard(limits))


def _limits_table(limits: Sequence[Limit], together: Together) -> Table:
    def failed(beyond: Beyond | None) -> str:
        return f"{beyond.failures} of {beyond.runs}" if beyond else ""

    columns = {
        "Failures lie where": [limit.expression for limit in limits],
        "Mode": [_shortened(limit.mode or "") for limit in limits],
        "Failed there": [failed(limit.training) for limit in limits],
        "Held out": [failed(limit.holdout) for limit in limits],
        "Space kept": [percent(limit.share) for limit in limits],
        "Folds": [f"{limit.folds_agreeing} of {together.folds}" for limit in limits],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return Table(
        list(filled),
        list(zip(*filled.values(), strict=True)),
        "Failed there: of the training runs. Folds: how often the search, repeated without a fold, "
        "chose the same parameters.",
    )


def _shortened(mode: str) -> str:
    return mode if len(mode) <= _MODE_WIDTH else f"{mode[: _MODE_WIDTH - 3]}..."


def _skill_table(together: Together) -> Table:
    def row(title: str, skill: LimitSkill) -> list[str]:
        return [
            title,
            f"{skill.runs_kept} of {skill.runs}",
            f"{skill.failures_kept} of {skill.failures} ({skill.committee_failures_kept})",
            "-" if math.isnan(skill.auc) else f"{skill.auc:.3f} ({skill.committee_auc:.3f})",
        ]

    rows = [row("Cross-validated", together.cross_validated)]
    rows += [row("Held out", together.holdout)] if together.holdout else []
    return Table(
        ["Unseen runs", "Runs kept", "Failures kept (committee)", "AUC (committee)"],
        rows,
        "The committee keeps as many runs. The AUC ranks runs by their distance from the limits.",
    )


def _renamings(limits: Sequence[Limit], language: str, comment: str) -> list[str]:
    variables = {name: variable for limit in limits for name, variable in limit.variables[language].items()}
    return [f"{comment} {variable} is {name!r}" for name, variable in variables.items()]


def fortran_guard(limits: Sequence[Limit]) -> list[str]:
    lines = _renamings(limits, "fortran", "!")
    for number, limit in enumerate(limits, 1):
        statement = f"if ({limit.fortran}) error stop 'beyond limit {number}'"
        # With an ampersand at both ends, a line may break anywhere, even within a string.
        parts = textwrap.wrap(statement, _FORTRAN_WIDTH, drop_whitespace=False, break_on_hyphens=False)
        lines += "&\n&".join(parts).split("\n")
    return lines


def python_guard(limits: Sequence[Limit]) -> list[str]:
    lines = ["import math"] * any("math.log(" in limit.python for limit in limits)
    lines += _renamings(limits, "python", "#")
    for number, limit in enumerate(limits, 1):
        lines.append(f"if {limit.python}: raise ValueError('beyond limit {number}')")
    return lines
