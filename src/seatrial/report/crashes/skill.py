"""How well crashes are predicted, in words and tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from seatrial.crashes.findings import CrashFindings
from seatrial.crashes.skill.assessment import Skill
from seatrial.report.crashes.figures import skill_figures
from seatrial.report.crashes.labels import RULES
from seatrial.report.render.document import Element, Picture, Table


def auc_text(skill: Skill) -> str:
    return f"{skill.auc:.3f} ({skill.auc_interval[0]:.2f} to {skill.auc_interval[1]:.2f})"


def skill_blocks(findings: CrashFindings) -> Iterator[Element]:
    evaluations = {"Cross-validated": findings.cross_validated} | (
        {"Held out": findings.holdout} if findings.holdout else {}
    )
    rows = [
        [
            name,
            f"{evaluation.failed.sum()} of {len(evaluation.failed)}",
            *(
                (auc_text(evaluation.skill), f"{evaluation.skill.average_precision:.2f}")
                if evaluation.skill.auc >= 0
                else ("-", "-")
            ),
            f"{evaluation.skill.brier:.3f}",
        ]
        for name, evaluation in evaluations.items()
    ]
    yield Table(
        ["Runs", "Failed", "AUC (95% interval)", "Average precision", "Brier"],
        rows,
        "Average precision is the share of alarms that are right, averaged over all thresholds. "
        f"Chance has a Brier score of {findings.sternest.skill.brier_baseline:.3f}.",
    )
    evaluation = findings.sternest
    if findings.plan.method.name != "paper":  # the screen uses only μ
        evaluation = replace(evaluation, rules={"mean": evaluation.rules["mean"]})
    elif findings.causes is not None or findings.holdout:
        yield published_rules(findings)
    if evaluation.skill.auc >= 0:
        yield Picture(
            "roc",
            partial(skill_figures.roc, evaluation),
            "ROC and precision-recall curves. A mark stands at each threshold in use.",
        )
    yield Picture(
        "confusion",
        partial(skill_figures.confusion, evaluation),
        "The calls at the threshold, against what happened.",
    )
    yield Picture(
        "decisions",
        partial(skill_figures.decisions, evaluation),
        "Each run against the threshold; μ is its probability of failure.",
    )
    yield Picture(
        "calibration",
        partial(skill_figures.calibration, evaluation),
        "Predicted against observed failure rates, with 95% intervals. "
        "Honest probabilities lie on the diagonal.",
    )


def published_rules(findings: CrashFindings) -> Table:
    rows = [
        [RULES[name], f"{s.threshold:.3g}", *map(str, (s.tp, s.fn, s.fp, s.tn))]
        + [f"{value:.3f}" if value >= 0 else "-" for value in (s.auc, s.distance)]
        for name, s in findings.sternest.rules.items()
    ]
    tested = (
        "On the held-out runs; no threshold has seen them."
        if findings.holdout
        else "On the runs that chose the thresholds."
    )
    caption = (
        f"μ is the probability of failure and σ the committee's spread. {tested} "
        "Distance is from the perfect classifier."
    )
    return Table(
        ["Rule", "Threshold", "Caught", "Missed", "False alarms", "Clear", "AUC", "Distance"], rows, caption
    )
