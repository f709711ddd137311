"""Figures of the runs in parameter space."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.crashes.advice.safe_box import SafeBox
from seatrial.crashes.arrays import Floats
from seatrial.crashes.findings import CrashFindings
from seatrial.crashes.sensitivity.causes import Causes
from seatrial.crashes.sensitivity.effects import RiskMap
from seatrial.report.crashes.figures.axes import FAILED, jittered, mark_runs, parameter_axis, top_legend
from seatrial.report.crashes.labels import percent
from seatrial.report.render.style import GREY, INK, SKY, label, new_axes, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _positions(findings: CrashFindings, axis: int) -> Floats:
    runs = findings.runs
    return jittered(runs.space.parameters[axis], runs.unit[runs.counted, axis])


def projections(findings: CrashFindings) -> Figure:
    runs, leading = findings.runs, findings.ranked_axes(4)
    failed = runs.failed[runs.counted]
    height = failed + np.random.default_rng(0).uniform(-0.3, 0.3, len(failed))
    figure = new_figure(height=2.3)
    for place, axis in enumerate(leading):
        axes = figure.add_subplot(1, len(leading), place + 1)
        mark_runs(axes, _positions(findings, axis), height, failed)
        parameter_axis(axes.xaxis, runs.space.parameters[axis])
        axes.set_yticks(*(([0, 1], ["succeeded", "failed"]) if place == 0 else ([],)))
    return figure


def pairs(findings: CrashFindings) -> Figure:
    runs, leading = findings.runs, findings.ranked_axes(4)
    side = len(leading) - 1
    figure = new_figure(2.5 + 2 * side, 2 + 1.6 * side)
    for column, row in combinations(range(len(leading)), 2):
        axes = figure.add_subplot(side, side, (row - 1) * side + column + 1)
        across, up = leading[column], leading[row]
        mark_runs(axes, _positions(findings, across), _positions(findings, up), runs.failed[runs.counted])
        parameter_axis(axes.xaxis, runs.space.parameters[across], named=row == side)
        parameter_axis(axes.yaxis, runs.space.parameters[up], named=column == 0)
    top_legend(figure, axes)
    return figure


def _shade(axes: Axes, findings: CrashFindings, risks: RiskMap, highest: float) -> Any:
    """The risk over two parameters, under the runs. Returns the shading, for a colour bar."""
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.ticker import MaxNLocator

    runs = findings.runs
    greys = LinearSegmentedColormap.from_list("risk", ["white", "0.45"])  # the runs must show on the darkest
    levels = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(0, highest)
    shading: Any
    if all(runs.space.parameters[axis].kind == "real" for axis in risks.axes):
        shading = axes.contourf(*risks.grids, risks.p_fail.T, levels=levels, cmap=greys)
    else:
        shading = axes.pcolormesh(*risks.grids, risks.p_fail.T, cmap=greys, vmin=0, vmax=levels[-1])
    across, up = (_positions(findings, axis) for axis in risks.axes)
    mark_runs(axes, across, up, runs.failed[runs.counted])
    return shading


def interactions(findings: CrashFindings, causes: Causes) -> Figure:
    maps, space = findings.interaction_maps(), findings.runs.space
    highest = max(risks.p_fail.max() for risks in maps.values())
    figure = new_figure(min(9, 2 + 3 * len(maps)), 3.4 if len(maps) > 2 else 3.9)
    for place, (pair, risks) in enumerate(maps.items()):
        axes = figure.add_subplot(1, len(maps), place + 1)
        shading = _shade(axes, findings, risks, highest)
        parameter_axis(axes.xaxis, space[pair[0]])
        parameter_axis(axes.yaxis, space[pair[1]])
        axes.set_title(percent(causes.interactions[pair]), fontsize=9)
    figure.colorbar(shading, ax=figure.axes, label="probability of failure").ax.tick_params(labelsize=8)
    top_legend(figure, axes)
    return figure


def risk_map(findings: CrashFindings) -> Figure:
    from matplotlib.patches import Rectangle

    risks = findings.risk_map()
    leading = risks.axes
    across, up = (findings.runs.space.parameters[axis] for axis in leading)
    figure, axes = new_axes(7, 5)
    shading = _shade(axes, findings, risks, risks.p_fail.max())
    figure.colorbar(shading, label="probability of failure").ax.tick_params(labelsize=8)
    box = findings.box
    if box is not None and set(leading) & set(box.kept) and "categorical" not in (across.kind, up.kind):
        (left, right), (bottom, top) = (box.spans(axis)[0] for axis in leading)
        name = "safe ranges" if set(box.kept) <= set(leading) else "safe ranges (others are narrowed too)"
        axes.add_patch(
            Rectangle(
                (left, bottom), right - left, top - bottom, fill=False, color=INK, ls="--", lw=1.3, label=name
            )
        )
    parameter_axis(axes.xaxis, across, most=6)
    parameter_axis(axes.yaxis, up, most=6)
    top_legend(figure, axes)
    return figure


def safe_ranges(findings: CrashFindings, box: SafeBox) -> Figure:
    runs = findings.runs
    failures = np.flatnonzero(runs.failed[runs.counted])
    inside = box.contains(runs.unit[runs.counted][failures])
    height = np.random.default_rng(0).uniform(-0.6, 0.6, len(failures))
    figure = new_figure(height=0.5 + 0.6 * len(box.kept))
    for place, axis in enumerate(box.kept):
        axes, parameter = figure.add_subplot(len(box.kept), 1, place + 1), runs.space.parameters[axis]
        axes.broken_barh([(0, 1)], (-1, 2), color=GREY, alpha=0.15, linewidth=0, label="cut off")
        axes.broken_barh(
            [(low, high - low) for low, high in box.spans(axis)],
            (-1, 2),
            color=SKY,
            alpha=0.6,
            linewidth=0,
            label="safe",
        )
        places = _positions(findings, axis)[failures]
        axes.plot(places[~inside], height[~inside], label="failure excluded", **FAILED)[0].set_color(GREY)
        axes.plot(places[inside], height[inside], label="failure within all ranges", **FAILED)
        parameter_axis(axes.xaxis, parameter, most=10)
        axes.set(xlabel="", xlim=(-0.01, 1.01))
        axes.set_yticks([0], [label(parameter.name, 28)], fontsize=9)
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
    top_legend(figure, axes)
    return figure
