"""A crash analysis in words, tables and figures."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from seatrial.crashes.findings import CrashFindings, Evaluation, FailureMode, KeptRuns
from seatrial.crashes.sensitivity.causes import QUANTITIES, Causes, VarianceShare
from seatrial.crashes.sensitivity.expansion import Term
from seatrial.errors import listing
from seatrial.report.crashes import cause_figures, run_figures
from seatrial.report.crashes.inputs import AnalysisContext, inferred_blocks, parameter_blocks, runs_blocks
from seatrial.report.crashes.labels import number, percent, range_text, risky_side, term_name
from seatrial.report.crashes.skill import auc_text, skill_blocks
from seatrial.report.render.document import Document, Element, Picture, Section, Table, Text

if TYPE_CHECKING:
    import pandas as pd

_QUALITIES = ((0.9, "well"), (0.75, "fairly well"))  # words for an AUC of at least so much


def _answer(findings: CrashFindings) -> str:
    runs, skill, causes = findings.runs, findings.cross_validated.skill, findings.causes
    failed = runs.failed[runs.counted]
    count = f"{failed.sum()} of {len(failed)} runs failed ({percent(failed.mean())})."
    if causes is None:
        return (
            f"{count} No link to the parameters was found: predictions are not clearly better than chance "
            f"(AUC {skill.auc:.2f}, p = {skill.p_value:.2g}), so no cause is named."
        )
    quality = next((words for least, words in _QUALITIES if skill.auc >= least), "only weakly")
    held_out = findings.holdout.skill.auc if findings.holdout else math.nan
    scores = f"AUC {skill.auc:.2f}" + (
        "" if math.isnan(held_out) else f"; {held_out:.2f} on the held-out runs"
    )
    drivers = f"driver{'s' * (len(causes.drivers) > 1)}: {listing(causes.drivers)}"
    return f"{count} The parameters predict the failures {quality} ({scores}). Main {drivers}."


def _without_skill(findings: CrashFindings) -> Iterator[Element]:
    _, highest = findings.cross_validated.skill.auc_interval
    yield Text(
        "Look for a cause outside the table, such as bad nodes, a full disk or a time limit. A weak link "
        f"cannot be ruled out: the AUC may be as high as {highest:.2f}, "
        "and four times the runs would halve the uncertainty."
    )


def _shares_table(what: str, shares: Mapping[str, VarianceShare], causes: Causes | None = None) -> Table:
    rows = [
        [name, percent(share.main), percent(share.total), " to ".join(map(percent, share.total_interval))]
        + ([risky_side(causes, name)] if causes else [])
        for name, share in shares.items()
    ]
    columns = [what, "Alone", "Total", "95% interval", *(["Riskier"] if causes else [])]
    if causes is None:
        return Table(columns, rows, "The same shares, with each group's parameters taken together.")
    source = "by sampling" if causes.sampled else "from the polynomial expansion"
    caption = (
        f"Shares of the variance of the predicted {QUANTITIES[causes.quantity]} (Sobol indices, {source}). "
        "The total includes interactions."
    )
    return Table(columns, rows, caption, brief_rows=min(max(len(causes.drivers), 4), 12))


def _causes(findings: CrashFindings, causes: Causes) -> Iterator[Element]:
    if (link := findings.dependence) is not None:
        names = findings.runs.space.names
        yield Text(
            f"The parameters were not sampled independently (most of all {names[link.first]} and "
            f"{names[link.second]}, correlation {link.correlation:.2f}). Sobol indices assume that they are, "
            "so these shares and the safe ranges rest partly on combinations that were never run.",
            warning=True,
        )
    if not causes.sampled and causes.fits_badly:
        yield Text(
            f"The expansion fits badly (adjusted R² {causes.r2:.2f}); prefer --indices sampled.", warning=True
        )
    yield _shares_table("Parameter", causes.parameters, causes)
    if causes.groups:
        yield _shares_table("Group", causes.groups)
    yield Picture(
        "effects",
        partial(cause_figures.effects, findings, causes),
        "Each driver's effect on the probability of failure, averaged over the other parameters. Points "
        "are the failure rates of the training runs, with 95% intervals.",
    )
    yield Picture(
        "network",
        partial(cause_figures.network, findings, causes),
        "The sensitivity network. A node's area is that parameter's share of the variance alone, and a "
        "line's width is the share of that pair's interaction. Drivers are in bold.",
    )
    if len(causes.parameters) > 1:
        yield Picture(
            "risk_map",
            partial(run_figures.risk_map, findings),
            "The probability of failure over the two leading parameters, averaged over the others.",
        )


def _keeps(kept: KeptRuns, evaluation: Evaluation, which: str) -> str:
    failures = f"{kept.failures} of their {evaluation.failed.sum()} failures"
    return f"{kept.runs} of the {len(evaluation.failed)} {which} runs, with {failures}"


def _advice(findings: CrashFindings) -> Iterator[Element]:
    box, evaluation = findings.box, findings.sternest
    which = "held-out" if findings.holdout else "training"
    if box is None:
        asked = percent(findings.plan.risk) if findings.plan.risk else "a useful level"
        yield Text(f"No box of ranges brings the risk down to {asked}. Try a higher --risk.", warning=True)
    elif not box.ranges:
        yield Text(
            f"The whole space has a risk of {percent(box.risk)}; {percent(box.risk_limit)} is allowed."
        )
    else:
        yield Text(
            f"These ranges keep {percent(box.share)} of the space at a mean risk of {percent(box.risk)} "
            f"(at most {percent(box.risk_limit)}). "
            f"They hold {_keeps(findings.kept_by_box(evaluation), evaluation, which)}."
        )
        rows = [
            [name, range_text(kept), range_text(vars(box.space[name]))] for name, kept in box.ranges.items()
        ]
        yield Table(["Parameter", "Safe", "Whole range"], rows, "Other parameters keep their whole range.")
        yield Picture(
            "safe_ranges",
            partial(run_figures.safe_ranges, findings, box),
            "The safe ranges, and the failed runs. A run is excluded if any one range cuts it off.",
        )
    policy = findings.plan.policy
    aim = (
        f"a crash costs {policy.cost:g} false alarms"
        if policy.catch is None
        else f"to catch {percent(policy.catch)} of crashes"
    )
    yield Text(
        f"Screening out runs with a risk of {percent(findings.fitted.threshold)} or more ({aim}) keeps "
        f"{_keeps(findings.kept_by_screen(evaluation), evaluation, which)}."
    )


def _mode_row(name: str, mode: FailureMode) -> list[str]:
    if mode.skill is None:
        return [name, str(mode.failures), "-", "too few to learn from"]
    causes = mode.causes
    drivers = (
        listing(f"{driver} ({risky_side(causes, driver)})" for driver in causes.drivers)
        if causes
        else "no link found"
    )
    return [name, str(mode.failures), auc_text(mode.skill), drivers]


def _modes(findings: CrashFindings) -> Iterator[Element]:
    rows = [_mode_row(name, mode) for name, mode in findings.modes.items()]
    yield Table(
        ["Mode", "Failed", "AUC (95% interval)", "Drivers"], rows, "Each mode against all other runs."
    )
    yield from (Text(f"{name}: {mode.refusal}") for name, mode in findings.modes.items() if mode.refusal)


def _expansion(findings: CrashFindings, causes: Causes) -> Iterator[Element]:
    names = findings.runs.space.names

    def cells(term: Term, coefficient: float, plain: bool) -> list[str]:
        return [term_name(term, names, plain=plain), f"{coefficient:+.3f}"]

    use = (
        "That is too poor for Sobol indices, so they were sampled. "
        if causes.sampled and causes.fits_badly
        else ""
    )
    yield Text(
        f"A polynomial of order {findings.plan.decomposition.order} fits the predicted "
        f"{QUANTITIES[causes.quantity]} with an adjusted R² of {causes.r2:.3f}. "
        f"{use}Parameters are scaled to [0, 1]."
    )
    yield Picture(
        "terms",
        partial(cause_figures.terms, findings, causes),
        "The expansion's leading terms. Pₙ is the shifted Legendre polynomial of degree n.",
    )
    legendre, plain = (causes.expansion.leading_terms(plain=form)[:12] for form in (False, True))
    rows = [cells(*left, False) + cells(*right, True) for left, right in zip(legendre, plain, strict=True)]
    yield Table(["Legendre term", "Coefficient", "Plain term", "Coefficient"], rows)
    if leading := [[" × ".join(pair), percent(share)] for pair, share in causes.visible_interactions.items()][
        :10
    ]:
        yield Table(["Interaction", "Share of variance"], leading)


def _committee(findings: CrashFindings) -> Iterator[Element]:
    summary = findings.committee_summary
    if "learners" in summary:
        rows = [
            [name, percent(s["weight"]), f"{s['auc']:.3f}", f"{s['log_loss']:.3f}"]
            for name, s in summary["learners"].items()
        ]
        yield Table(["Learner", "Weight", "AUC", "Log loss"], rows, "Each learner alone, out of fold.")
        return
    width = "" if summary["kernel"] == "linear" else f", γ = {summary['gamma']:g}"
    chosen = f", the best of {len(summary['tuning'])} settings" if "tuning" in summary else ""
    yield Text(
        f"100 support vector machines: {summary['kernel']} kernel, C = {summary['penalty']:g}{width}"
        f"{chosen}. Their pooled hold-out AUC is {summary['pooled_auc']:.3f}."
    )


def _next_runs(design: pd.DataFrame, findings: CrashFindings) -> Iterator[Element]:
    leading = findings.causes.drivers if findings.causes else findings.runs.space.names
    shown = design[[*leading[:4], "p_fail"]].head(5)
    yield Text(
        f"{len(design)} runs, of which about {design['p_fail'].sum():.0f} should fail. "
        "--out writes them all to next_runs.csv."
    )
    yield Table(
        list(shown.columns),
        [list(map(number, row)) for row in shown.to_numpy(object)],
        "The first runs, in their leading parameters.",
    )


def crash_document(findings: CrashFindings, context: AnalysisContext) -> Document:
    causes, is_paper = findings.causes, findings.plan.method.name == "paper"
    sections = [
        Section("Causes", list(_causes(findings, causes) if causes else _without_skill(findings))),
        Section("Failure modes", list(_modes(findings)) if findings.modes else []),
        Section("Safe ranges", list(_advice(findings)) if causes else []),
        *context.sections,
        Section(
            "Next runs", [] if context.next_runs is None else list(_next_runs(context.next_runs, findings))
        ),
        Section("Skill on unseen runs", list(skill_blocks(findings))),
        Section("The committee", list(_committee(findings)), brief=is_paper),
        Section("The runs", list(runs_blocks(findings, context)), brief=False),
        Section("Parameters", [] if context.declared else list(inferred_blocks(findings))),
        Section("Ranges and scales", list(parameter_blocks(findings, context)), brief=False),
        Section("Polynomial expansion", list(_expansion(findings, causes)) if causes else [], brief=False),
    ]
    shown = [section for section in sections if section.blocks]
    return Document("Why does it crash?", _answer(findings), "neutral", shown, context.inputs)
