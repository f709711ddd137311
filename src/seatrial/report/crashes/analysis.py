"""A crash analysis in words, tables and figures."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial

from seatrial.crashes.findings import CrashFindings
from seatrial.crashes.sensitivity.causes import QUANTITIES, Causes, VarianceShare
from seatrial.crashes.sensitivity.expansion import Term
from seatrial.errors import listing
from seatrial.report.crashes.advice import next_runs_blocks, safe_ranges_blocks
from seatrial.report.crashes.figures import cause_figures, run_figures
from seatrial.report.crashes.inputs import (
    AnalysisContext,
    inferred_blocks,
    parameter_blocks,
    runs_blocks,
    thinned,
)
from seatrial.report.crashes.labels import percent, risky_side, term_name
from seatrial.report.crashes.limits import limit_section, limit_sentence
from seatrial.report.crashes.methods import methods_paragraph
from seatrial.report.crashes.modes import mode_section
from seatrial.report.crashes.skill import published_rules, skill_blocks
from seatrial.report.render.document import Document, Element, Picture, Section, Table, Text

_QUALITIES = ((0.9, "well"), (0.75, "fairly well"))  # words for an AUC of at least so much


def _answer(findings: CrashFindings, condition: str) -> str:
    runs, skill, causes = findings.runs, findings.cross_validated.skill, findings.causes
    failed = runs.failed[runs.counted]
    count = f"{failed.sum()} of {len(failed)} runs failed ({percent(failed.mean())})."
    meaning = f"Failure condition: {condition}." if condition else ""
    count = " ".join(filter(None, [limit_sentence(findings.limits), count, meaning]))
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
    drivers = (
        f"Main driver{'s' * (len(causes.drivers) > 1)}: {listing(causes.drivers)}."
        if causes.drivers
        else "No single parameter stands out from chance; more runs would tell."
    )
    return f"{count} The parameters predict the failures {quality} ({scores}). {drivers}"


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
    if causes.drivers:
        yield Picture(
            "effects",
            partial(cause_figures.effects, findings, causes),
            "Each driver's effect on the probability of failure, averaged over the other parameters. Points "
            "are the failure rates of the training runs, with 95% intervals.",
        )
    if causes.interacting_pairs:
        yield Picture(
            "interactions",
            partial(run_figures.interactions, findings, causes),
            "The probability of failure over the pairs of drivers that interact most, averaged over the "
            "other parameters. Above each is the share of the variance that only the pair explains."
            + thinned(findings),
            prepare=findings.interaction_maps,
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
            "The probability of failure over the two leading parameters, averaged over the others."
            + thinned(findings),
            prepare=findings.risk_map,
        )


def _expansion(findings: CrashFindings, causes: Causes) -> Iterator[Element]:
    names = findings.runs.space.names

    def cells(term: Term, coefficient: float, plain: bool) -> list[str]:
        return [term_name(term, names, plain=plain), f"{coefficient:+.3f}"]

    use = "That is too poor for Sobol indices, so they were sampled. " * causes.is_expansion_unused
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
    if causes.is_expansion_unused and findings.plan.method.name != "paper":
        return
    legendre, plain = (causes.expansion.leading_terms(plain=form)[:12] for form in (False, True))
    rows = [cells(*left, False) + cells(*right, True) for left, right in zip(legendre, plain, strict=True)]
    yield Table(["Legendre term", "Coefficient", "Plain term", "Coefficient"], rows)


def _interactions(causes: Causes) -> Iterator[Element]:
    rows = [[" × ".join(names), percent(share)] for names, share in causes.visible_interactions.items()]
    if rows:
        yield Table(["Interaction", "Share of variance"], rows[:10])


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


def _as_published(findings: CrashFindings) -> Iterator[Element]:
    """What the published method shows, but no answer of ``auto`` rests on."""
    yield Text("Nothing above rests on these. They are for comparison with the published method.")
    yield published_rules(findings)
    if findings.causes and findings.causes.is_expansion_unused:
        yield from _expansion(findings, findings.causes)


def crash_document(findings: CrashFindings, context: AnalysisContext) -> Document:
    causes, is_paper = findings.causes, findings.plan.method.name == "paper"
    design, asked = context.next_runs, int(context.inputs.get("next", 0))
    shows_expansion = causes is not None and (is_paper or not causes.is_expansion_unused)
    condition = context.condition
    sections = [
        limit_section(findings.limits),
        Section("Causes", list(_causes(findings, causes) if causes else _without_skill(findings))),
        Section("Interactions", list(_interactions(causes)) if causes else [], brief=False),
        mode_section(findings),
        Section("Safe ranges", list(safe_ranges_blocks(findings)) if causes else []),
        *context.sections,
        Section("Next runs", [] if design is None else list(next_runs_blocks(design, asked, findings))),
        Section("Skill on unseen runs", list(skill_blocks(findings))),
        Section("The committee", list(_committee(findings)), brief=is_paper),
        Section("The runs", list(runs_blocks(findings, context)), brief=False),
        Section("Parameters", [] if context.declared else list(inferred_blocks(findings))),
        Section("Ranges and scales", list(parameter_blocks(findings, context)), brief=False),
        Section(
            "Polynomial expansion",
            list(_expansion(findings, causes)) if causes and shows_expansion else [],
            brief=False,
        ),
        Section("Methods", [Text(methods_paragraph(findings, condition))], brief=False),
        Section("Appendix", list(_as_published(findings)) if causes and not is_paper else [], brief=False),
    ]
    shown = [section for section in sections if section.blocks]
    return Document("Why does it crash?", _answer(findings, condition), "neutral", shown, context.inputs)
