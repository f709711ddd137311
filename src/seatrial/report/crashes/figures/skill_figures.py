"""Figures of how well crashes are predicted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.crashes.findings import Evaluation
from seatrial.crashes.skill.rules import decision_variables
from seatrial.report.crashes.figures.axes import rate_errors, top_legend
from seatrial.report.crashes.labels import RULES
from seatrial.report.render.style import (
    BAD,
    BLUE,
    GOOD,
    GREEN,
    GREY,
    INK,
    MARKERS,
    ORANGE,
    new_axes,
    new_figure,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SQUARE = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}


def roc(evaluation: Evaluation) -> Figure:
    figure = new_figure(height=3.9)
    left, right = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2)
    for (name, rule), colour, marker in zip(
        evaluation.rules.items(), (BLUE, ORANGE, GREEN), MARKERS, strict=False
    ):
        curve = evaluation.curve(name)
        left.plot(np.append(0, curve.false_alarm_rate), np.append(0, curve.recall), color=colour, lw=1.3)
        right.plot(
            np.append(0, curve.recall),
            np.append(curve.precision[0], curve.precision),
            color=colour,
            lw=1.3,
            drawstyle="steps-pre",
        )
        point: dict[str, Any] = {
            "color": colour,
            "marker": marker,
            "markeredgecolor": INK,
            "markersize": 7,
            "zorder": 3,
        }
        left.plot(
            rule.fpr, rule.tpr, label=f"{RULES[name]} ≥ {rule.threshold:.3g}   AUC {rule.auc:.3f}", **point
        )
        right.plot(rule.tpr, rule.tp / (rule.tp + rule.fp or np.nan), **point)
    left.plot([0, 1], [0, 1], color=GREY, ls=":", label="chance")
    right.axhline(evaluation.failed.mean(), color=GREY, ls=":")
    left.set(xlabel="false alarms (share of successes)", ylabel="caught (share of failures)", **_SQUARE)
    right.set(
        xlabel="caught (share of failures)", ylabel="precision (share of alarms that are right)", **_SQUARE
    )
    left.legend(loc="lower right", frameon=False, fontsize=8)
    return figure


def confusion(evaluation: Evaluation) -> Figure:
    from matplotlib.colors import to_rgba

    figure = new_figure(3 * len(evaluation.rules) + (len(evaluation.rules) == 1), 2.3)
    right, wrong = to_rgba(GOOD, 0.15), to_rgba(BAD, 0.25)
    for place, (name, rule) in enumerate(evaluation.rules.items()):
        axes = figure.add_subplot(1, len(evaluation.rules), place + 1)
        axes.imshow([[right, wrong], [wrong, right]], aspect="auto")
        cells = {"caught": rule.tp, "false alarms": rule.fp, "missed": rule.fn, "clear": rule.tn}
        for at, (word, count) in enumerate(cells.items()):
            axes.text(at % 2, at // 2, f"{count}\n{word}", ha="center", va="center", fontsize=9)
        axes.set_xticks([0, 1], ["failed", "succeeded"])
        axes.set_yticks(*(([0, 1], ["predicted\nto fail", "predicted\nto succeed"]) if place == 0 else ([],)))
        axes.set_title(f"{RULES[name]} ≥ {rule.threshold:.3g}", fontsize=9)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


def decisions(evaluation: Evaluation) -> Figure:
    figure = new_figure(height=1.1 + 1.5 * len(evaluation.rules))
    shrink = 1 if len(evaluation.rows) < 2000 else 0.5
    for place, (name, rule) in enumerate(evaluation.rules.items()):
        axes = figure.add_subplot(len(evaluation.rules), 1, place + 1)
        variable, threshold = decision_variables(evaluation.votes)[name], rule.threshold
        called = variable >= threshold
        kinds = (
            ("clear", ~evaluation.failed & ~called, "o", 3, GREY),
            ("false alarm", ~evaluation.failed & called, "o", 4, ORANGE),
            ("caught", evaluation.failed & called, "*", 8, GOOD),
            ("missed", evaluation.failed & ~called, "X", 7, BAD),
        )
        for word, rows, marker, size, colour in kinds:
            axes.plot(
                evaluation.rows[rows] + 1,
                variable[rows],
                marker,
                markersize=shrink * size,
                markeredgewidth=0,
                color=colour,
                label=word,
            )
        axes.axhline(threshold, color=INK, lw=1, ls="--", label="threshold")
        if name == "snr" and variable.max() > 10 * max(threshold, 1):
            axes.set_yscale("symlog", linthresh=1)
        axes.set_ylabel(f"{RULES[name]} ({'ratio' if name == 'snr' else 'probability'})")
        axes.tick_params(labelbottom=place == len(evaluation.rules) - 1)
    axes.set_xlabel("row of the table")
    top_legend(figure, axes)
    return figure


def calibration(evaluation: Evaluation) -> Figure:
    runs, predicted, observed = np.array(
        [[b.runs, b.predicted, b.observed] for b in evaluation.skill.calibration]
    ).T
    figure, axes = new_axes(4.8, 4.2)
    axes.plot([0, 1], [0, 1], color=GREY, ls=":")
    axes.errorbar(
        predicted,
        observed,
        rate_errors(observed, runs),
        fmt="o",
        color=BLUE,
        markersize=5,
        lw=1,
        clip_on=False,
    )
    # Most runs have small probabilities; a square-root scale gives them room.
    scale: dict[str, Any] = {"value": "function", "functions": (lambda p: np.sqrt(np.abs(p)), np.square)}
    axes.set_xscale(**scale)
    axes.set_yscale(**scale)
    ticks = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 1]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel="predicted probability of failure",
        ylabel="observed share of failures",
    )
    return figure


def planned_risks(table: pd.DataFrame, threshold: float) -> Figure:
    figure, axes = new_axes(height=3)
    rows, p = np.arange(1, len(table) + 1), table["p_fail"].to_numpy()
    risky, outside = table["risky"].to_numpy(), table["outside_range"].to_numpy()
    axes.plot(rows[~risky], p[~risky], "o", markersize=3, color=GOOD, label="safe")
    axes.plot(rows[risky], p[risky], "X", markersize=5, color=BAD, label="risky")
    if outside.any():
        axes.plot(
            rows[outside],
            p[outside],
            "s",
            markersize=8,
            fillstyle="none",
            color=INK,
            label="outside the ranges",
        )
    axes.axhline(threshold, color=INK, lw=1, ls="--", label="threshold")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="row of the table", ylabel="probability of failure", ylim=(-0.03, 1.03))
    top_legend(figure, axes)
    return figure
