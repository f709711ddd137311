"""Figures of repeated comparisons: false alarms, and power."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.report.render import panels, style
from seatrial.report.render.document import Picture
from seatrial.report.render.names import RULE_NAMES, TEST_NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from seatrial.equivalence.findings import Calibration, PowerCurve, Rate

MOST_FIELDS = 5
MOST_CHANGES = 12
WANTED_POWER = 80  # per cent


def _percentages(rates: Sequence[Rate]) -> tuple[np.ndarray, np.ndarray]:
    """The rates, and their intervals as error bars."""
    rate, low, high = 100 * np.array([[each.rate, each.low, each.high] for each in rates]).T
    return rate, np.maximum([rate - low, high - rate], 0)


def false_alarms(calibration: Calibration) -> Figure:
    """Each rule's false-alarm rate, and the distribution of the default verdict's p-value."""
    figure, (left, right) = panels.row(["False alarms", "p-values of the default verdict"], 2.1, left=1.5)
    rules = [rule for rule in RULE_NAMES if rule in calibration.rates]
    rates, errors = _percentages([calibration.rates[rule] for rule in rules])
    colours = [style.BLUE if rule == "permutation" else style.GREY for rule in rules]
    left.barh([RULE_NAMES[rule] for rule in rules], rates, 0.6, xerr=errors, color=colours, ecolor=style.INK)
    for place, (rate, above) in enumerate(zip(rates, errors[1], strict=True)):
        start = max(rate + above, 100 * calibration.options.alpha)
        left.annotate(f"{rate:.3g}%", (start, place), (4, 0), textcoords="offset points", va="center", size=8)
    left.axvline(100 * calibration.options.alpha, color=style.VERMILION, linestyle="--", linewidth=1)
    left.set(xlabel="share of splits that reject (%)", xlim=(0, 1.1 * left.get_xlim()[1]))
    left.invert_yaxis()
    # p-values are multiples of 1 / (permutations + 1), so bins are closed on the right.
    counts, edges = np.histogram(calibration.p_values - 1e-9, 10, (-1e-9, 1))
    right.stairs(100 * counts / calibration.trials, edges, fill=True, color=style.BLUE, alpha=0.45)
    right.axhline(10, color=style.INK, linestyle="--", linewidth=0.8)
    right.set(xlabel="p-value", ylabel="share of splits (%)", xlim=(0, 1))
    return figure


def rejecting_cells(calibration: Calibration, fields: Sequence[str]) -> Figure:
    """The distribution, over splits, of the number of rejecting cells."""
    figure = style.new_figure(height=0.5 + 1.5 * len(fields))
    rows = figure.subplots(len(fields), 2, squeeze=False)
    for row, field, name in zip(rows, fields, style.field_labels(fields, 32), strict=True):
        tops = calibration.rejecting_percentile(field)
        for axes, suffix, when in zip(row, ("", "_fdr"), ("before", "after"), strict=True):
            counts = {test: calibration.rejecting[field][test + suffix] for test in ("ks", "cucconi")}
            most = int(np.max(list(counts.values())))
            width = math.ceil((most + 1) / 30)
            edges = np.arange(0, max(most, 4) + width + 1, width) - 0.5
            for (test, values), colour in zip(counts.items(), style.COLOURS, strict=False):
                shares = 100 * np.histogram(values, edges)[0] / calibration.trials
                axes.stairs(shares, edges, color=colour, linewidth=1.4, label=TEST_NAMES[test])
                axes.axvline(tops[test + suffix], color=colour, linestyle="--", linewidth=0.9)
            axes.set_title(f"{name}, {when} FDR", loc="left", fontsize=9)
            axes.locator_params("x", integer=True, nbins=6)
        row[0].set_ylabel("splits (%)")
    for axes in rows[-1]:
        axes.set_xlabel("rejecting cells (count)")
    panels.legend(rows[0, 1])
    return figure


def calibration_pictures(calibration: Calibration) -> list[Picture]:
    rates = (
        "Every rejection here is a false alarm. Left: rates with 95% intervals; the dashed line is alpha. "
        "Right: an exact test's p-values are uniform, along the dashed line."
    )
    pictures = [Picture("false_alarms", partial(false_alarms, calibration), rates)]
    largest = sorted(calibration.rejecting, key=lambda name: -calibration.cells[name])[:MOST_FIELDS]
    if fields := [name for name in largest if calibration.cells[name] > 1]:
        counts = "Cells that reject by chance, in the largest fields. Dashed lines mark the 95th percentile."
        pictures.append(Picture("rejecting_cells", partial(rejecting_cells, calibration, fields), counts))
    return pictures


def _power_line(axes: Axes, places: Sequence[int], rates: Sequence[Rate], index: int, text: str) -> None:
    colour, marker = style.COLOURS[index % len(style.COLOURS)], style.MARKERS[index % len(style.MARKERS)]
    axes.errorbar(
        places, *_percentages(rates), color=colour, marker=marker, markersize=4, elinewidth=0.7, label=text
    )


def _power_axis(axes: Axes) -> None:
    axes.axhline(WANTED_POWER, color=style.INK, linestyle="--", linewidth=0.8)
    axes.set(ylabel="power (%)", ylim=(-3, 103))


def power_by_members(curves: Sequence[PowerCurve]) -> Figure:
    """One panel a change: each rule's power against the size of the ensembles."""
    across = min(len(curves), 3 if len(curves) != 4 else 2)
    down = math.ceil(len(curves) / across)
    figure = style.new_figure(max(6.5, 3.0 * across), 0.7 + 2.3 * down)
    for index, curve in enumerate(curves):
        axes = figure.add_subplot(down, across, index + 1)
        for place, rule in enumerate(RULE_NAMES):
            if rule in curve.rates:
                _power_line(axes, curve.members, curve.rates[rule], place, RULE_NAMES[rule])
        _power_axis(axes)
        axes.set_title(style.label(curve.label, 32), loc="left", fontsize=10)
        axes.set_xlabel("members a side (count)")
        axes.locator_params("x", integer=True, nbins=6)
    handles, texts = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, texts, loc="outside lower center", ncols=4, fontsize=8, frameon=False)
    return figure


def power_by_change(curves: Sequence[PowerCurve]) -> Figure:
    """The default verdict's power against each change, one line an ensemble size."""
    figure, axes = style.new_axes(height=3.4)
    sizes = sorted({members for curve in curves for members in curve.members})
    for index, members in enumerate(sizes[:: math.ceil(len(sizes) / len(style.COLOURS))]):
        places = [place for place, curve in enumerate(curves) if members in curve.members]
        rates = [curves[at].rates["permutation"][list(curves[at].members).index(members)] for at in places]
        _power_line(axes, places, rates, index, f"{members} members")
    _power_axis(axes)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len(curves) > 4 else {}
    axes.set_xticks(range(len(curves)), [style.label(curve.label, 24) for curve in curves], **slant)
    axes.set(xlabel="test ensemble", xlim=(-0.4, len(curves) - 0.6))
    panels.legend(axes, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def power_pictures(curves: Sequence[PowerCurve]) -> list[Picture]:
    shown = curves[:MOST_CHANGES]
    note = f"Bars are 95% intervals, and the dashed line is {WANTED_POWER}% power."
    if len(curves) > len(shown):
        note += f" The first {len(shown)} of {len(curves)} test ensembles."
    pictures = [
        Picture("power", partial(power_by_members, shown), f"How often each rule finds the change. {note}")
    ]
    if len(curves) > 1:
        caption = f"The default verdict, change by change. {note}"
        pictures.append(Picture("power_by_change", partial(power_by_change, shown), caption))
    return pictures
