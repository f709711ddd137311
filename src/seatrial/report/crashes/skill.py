"""How well crashes are predicted, in words and tables."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from seatrial.crashes.findings import CrashFindings
from seatrial.crashes.skill.assessment import Skill
from seatrial.report.crashes import skill_figures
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
            f"{evaluation.skill.brier:.3f} ({evaluation.skill.brier_baseline:.3f})",
        ]
        for name, evaluation in evaluations.items()
    ]
    yield Table(
        ["Runs", "Failed", "AUC (95% interval)", "Precision", "Brier (chance)"],
        rows,
        "Precision is the average over all thresholds.",
    )
    if findings.causes is not None or findings.holdout:
        yield _rules_table(findings)
    evaluation = findings.sternest
    if evaluation.skill.auc >= 0:
        yield Picture(
            "roc",
            partial(skill_figures.roc, evaluation),
            "ROC and precision-recall curves. Marks are the rules' operating points.",
        )
    yield Picture(
        "confusion", partial(skill_figures.confusion, evaluation), "Each rule's calls against what happened."
    )
    yield Picture(
        "decisions",
        partial(skill_figures.decisions, evaluation),
        "Each run's decision variable against the rule's threshold.",
    )
    yield Picture(
        "calibration",
        partial(skill_figures.calibration, evaluation),
        "Predicted against observed failure rates, with 95% intervals. "
        "Honest probabilities lie on the diagonal.",
    )


def _rules_table(findings: CrashFindings) -> Table:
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
