"""A pilot in words: the design, how the variants fared under it, and what it cannot see."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from seatrial.equivalence.sequential.design import (
    SINGLE_SPREAD,
    Option,
    PilotFindings,
    first_seen,
    idle_fields,
)
from seatrial.equivalence.sequential.ladder import Rung
from seatrial.errors import listing
from seatrial.report.comparison.figures import pilot as figures
from seatrial.report.render.document import Document, Element, Picture, Section, Table, Text, Tone
from seatrial.report.render.numbers import counted


def _until(records: int, time: str) -> str:
    return f"record {records}" + (f" ({time})" if time else "")


def study_lines(findings: PilotFindings) -> str:
    chosen = findings.chosen
    length = f"records = {chosen.records}"
    if not findings.sets_records:
        length = f"# Stop the model after {_until(chosen.records, chosen.time)}."
    lines = [f"members = {findings.rule.baseline}", f"amplitude = {chosen.amplitude:g}", length]
    return "\n".join(["[ensemble]", *lines, f"# Write the output in {findings.precision}."]) + "\n"


def unseen(findings: PilotFindings) -> list[str]:
    chosen = findings.chosen
    found = [
        f"The runs end with {_until(chosen.records, chosen.time)}. Code that first acts later is not tested: "
        "daily or seasonal updates, slow components, restarts, and branches that this state never takes."
    ]
    for name, tried in findings.tried.items():
        if tried.is_harmless:
            continue
        if (step := first_seen(findings.rungs, name)) is None:
            found.append(f"{name} never showed a shift. Its code may not have been active: run longer.")
        elif step.records > 1:
            found.append(
                f"{name} shows no shift before {_until(step.records, step.time)}, so shorter runs pass it."
            )
    rung = next(rung for rung in findings.rungs if rung.amplitude == chosen.amplitude)
    if rung.may_hold_start and chosen.records <= 2:
        found.append("The first record may be the initial state, which tests no code. Keep a later one.")
    if idle := idle_fields(rung, chosen.records):
        found.append(f"Standing still in so short a run, and moving later: {listing(idle, 12)}.")
    return found


def _outcomes(findings: PilotFindings, names: Sequence[str]) -> str:
    """Such as "passes a, and fails b"."""
    verbs = {"passes": True, "fails": False}
    groups = {
        verb: [n for n in names if findings.tried[n].passed == passed] for verb, passed in verbs.items()
    }
    return ", and ".join(f"{verb} {listing(own)}" for verb, own in groups.items() if own)


def _answer(findings: PilotFindings) -> str:
    chosen, tried = findings.chosen, findings.tried
    design = (
        f"an amplitude of {chosen.amplitude:g}, runs of {counted(chosen.records, 'record')} "
        f"and a baseline of {findings.rule.baseline}"
    )
    if not tried:
        return f"Use {design}. No variant was given to try this on."
    if wrong := [name for name, one in tried.items() if not one.is_right]:
        fault = _outcomes(findings, wrong)
        return f"No design told all the variants apart. The best has {design}, but it {fault}."
    return f"Use {design}. With that, check {_outcomes(findings, list(tried))}."


def _advice(findings: PilotFindings) -> Iterator[Element]:
    chosen, harmless = findings.chosen, [one for one in findings.tried.values() if one.is_harmless]
    yield from (Text(line, verbatim=True) for line in study_lines(findings).splitlines())
    if findings.coarse:
        yield Text(
            f"The output rounds {listing(findings.coarse)}. If the model computes in double precision, write "
            "that, and run the pilot again: it may then find a design for much smaller changes."
        )
    if not findings.sets_records:
        yield Text("The model is not told {{ records }}, so shorten the run in its own settings.")
    if not all(one.passed for one in harmless):
        yield Text(
            "To pass a harmless build anyway, give the baseline a tolerance, or a few runs of that build: "
            "`seatrial baseline --tolerance` or `--accept`.",
            warning=True,
        )
    if not (harmless or findings.coarse) and chosen.spread < SINGLE_SPREAD:
        as_long = (option for option in findings.options if option.records == chosen.records)
        wide = [option.amplitude for option in as_long if option.spread >= SINGLE_SPREAD]
        yield Text(
            "At this amplitude only round-off is harmless. A change that rounds to single precision, or that "
            "stops a solver elsewhere, fails. To allow such a build, name it with --harmless."
        )
        if wide:
            yield Text(f"An amplitude of {min(wide):g} should bury the rounding of single precision.")


def _variants(findings: PilotFindings) -> list[Element]:
    rows = []
    for name, one in findings.tried.items():
        step = first_seen(findings.rungs, name)
        verdict = f"{'PASS' if one.passed else 'FAIL'} after {counted(one.runs, 'run')}"
        verdict += f", in {listing(one.at_fault, 2)}" if one.at_fault else ""
        start = _until(step.records, step.time) if step else "never"
        rows.append((name, "harmless" if one.is_harmless else "bug", verdict, start))
    flagged = [row for row, one in enumerate(findings.tried.values()) if not one.is_right]
    columns = ("Variant", "Given as", "Check", "First shift")
    caption = "Each was checked against a baseline of this design."
    return [Table(columns, rows, caption, flagged)] if rows else []


def _window(options: Sequence[Option]) -> str:
    inside = [option.records for option in options if option.separates]
    if inside:
        return f"records {inside[0]} to {inside[-1]}" if len(inside) > 1 else f"record {inside[0]}"
    usable = [option for option in options if option.spread]
    if not usable:
        return "none: the members are alike"
    best = min(usable, key=lambda option: option.rank)
    return (
        f"none: {listing(best.alarms, 2)} may fail"
        if best.alarms
        else f"none: {listing(best.misses, 2)} may pass"
    )


def _row(rung: Rung, findings: PilotFindings) -> list[str]:
    options = [option for option in findings.options if option.amplitude == rung.amplitude]
    if not options:
        return [f"{rung.amplitude:g}", rung.problem, "", ""][: 3 + bool(findings.tried)]
    spreads = [f"{option.spread:.0e}" if option.spread else "none" for option in (options[0], options[-1])]
    return [f"{rung.amplitude:g}", *spreads, *([_window(options)] if findings.tried else [])]


def _ladder(findings: PilotFindings, runs_made: int) -> list[Element]:
    lengths = [option.records for option in findings.options]
    columns = [
        "Amplitude",
        f"Spread at record {min(lengths)}",
        f"At record {max(lengths)}",
        *(["Window"] if findings.tried else []),
    ]
    caption = "The spread is the median field's, over its size."
    caption += " Runs that end in the window should pass what is harmless and fail the bugs." * bool(
        findings.tried
    )
    flagged = [row for row, rung in enumerate(findings.rungs) if rung.amplitude == findings.chosen.amplitude]
    blocks: list[Element] = [
        Table(
            columns,
            [_row(rung, findings) for rung in findings.rungs],
            f"{caption} The pilot made {counted(runs_made, 'run')}.",
            flagged,
        ),
        Picture("spread", partial(figures.spread, findings), "How far members are apart at each amplitude."),
    ]
    if findings.tried:
        caption = "What a few members expect of each amplitude and run length. The star is the design."
        blocks.insert(1, Picture("window", partial(figures.window, findings), caption))
    return blocks


def pilot_document(findings: PilotFindings, runs_made: int) -> Document:
    sections = [
        Section("For the study file", list(_advice(findings))),
        Section("The variants", _variants(findings)),
        Section("The ladder", _ladder(findings, runs_made)),
        Section("What so short a run cannot see", [Text(text) for text in unseen(findings)]),
    ]
    tone: Tone = "good" if all(one.is_right for one in findings.tried.values()) else "bad"
    return Document(
        "A design for short runs",
        _answer(findings),
        tone,
        [section for section in sections if section.blocks],
        {"alpha": f"{findings.rule.alpha:g}"},
    )
