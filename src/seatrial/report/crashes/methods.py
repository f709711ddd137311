"""What one analysis did, as a paragraph for a paper."""

from __future__ import annotations

from collections.abc import Iterator

from seatrial import __version__
from seatrial.crashes.data.folds import FOLDS
from seatrial.crashes.findings import CrashFindings
from seatrial.crashes.sensitivity.causes import QUANTITIES
from seatrial.report.render.numbers import counted

_PAPER = "Lucas et al. (2013, Geosci. Model Dev. 6, 1157-1171)"


def methods_paragraph(findings: CrashFindings, condition: str) -> str:
    return " ".join(_sentences(findings, condition))


def _sentences(findings: CrashFindings, condition: str) -> Iterator[str]:
    training, causes, summary = findings.cross_validated, findings.causes, findings.committee_summary
    meaning = f" (failure condition: {condition})" if condition else ""
    yield (
        f"We analysed {counted(len(training.failed), 'run')}, of which {training.failed.sum():,} failed"
        f"{meaning}, over {counted(len(findings.runs.space), 'parameter')} with seatrial {__version__}, "
        f"which builds on {_PAPER}."
    )
    if "learners" in summary:
        learners = ", ".join(name for name, scores in summary["learners"].items() if scores["weight"] > 0)
        committee = f"a committee of classifiers ({learners}), weighted by their out-of-fold log loss"
        validation = f"nested {FOLDS}-fold"
    else:
        committee = (
            f"100 support vector machines ({summary['kernel']} kernel), each trained on 80% of the runs"
        )
        validation = f"{FOLDS}-fold"
    yield f"The probability of failure was estimated by {committee}."
    low, high = training.skill.auc_interval
    yield (
        f"In {validation} cross-validation, with replicates kept in one fold, the area under the ROC curve "
        f"was {training.skill.auc:.2f} (95% interval {low:.2f} to {high:.2f})."
    )
    if (holdout := findings.holdout) and holdout.skill.auc >= 0:
        yield f"On {len(holdout.failed):,} further runs that were held out, it was {holdout.skill.auc:.2f}."
    if causes is None:
        yield f"That is not clearly better than chance (p = {training.skill.p_value:.2g})."
        return
    order = findings.plan.decomposition.order
    source = "pick-freeze sampling" if causes.sampled else f"a Legendre expansion of order {order}"
    yield (
        f"Sobol indices of the predicted {QUANTITIES[causes.quantity]} were found by {source}, with the "
        "parameters taken as independent. A parameter was called a driver only if replacing its values made "
        "the predictions of unseen runs significantly worse."
    )
    if findings.limits.limits:
        yield "Limits were fitted as short rules, and their search was repeated in each fold."
    if findings.box is not None:
        yield (
            "The mean failure rate within the safe ranges was bounded by a one-sided 95% Clopper-Pearson "
            "interval, from each fold's runs within ranges that were found without them."
        )
