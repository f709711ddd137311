"""Figures of what causes the crashes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from seatrial.crashes.findings import CrashFindings
from seatrial.crashes.sensitivity.causes import QUANTITIES, Causes
from seatrial.crashes.sensitivity.effects import ObservedRates
from seatrial.report.crashes.figures.axes import parameter_axis, rate_errors, top_legend
from seatrial.report.crashes.labels import percent, term_name
from seatrial.report.render.style import BAD, BLUE, COLOURS, GOOD, GREY, INK, label, new_axes, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_NODES = 20
_NODE_AREA = 2600  # in square points, for the largest share
_EDGE_WIDTH = 9


def _observed_rates(axes: Axes, observed: ObservedRates) -> None:
    axes.errorbar(
        observed.positions,
        observed.rates,
        rate_errors(observed.rates, observed.runs),
        fmt="o",
        color=GREY,
        markersize=3,
        lw=0.8,
        label="observed",
    )


def effects(findings: CrashFindings, causes: Causes) -> Figure:
    space, shown = findings.runs.space, causes.drivers[:8]
    columns = len(shown) if len(shown) <= 4 else math.ceil(len(shown) / 2)
    rows = math.ceil(len(shown) / columns)
    figure = new_figure(min(9, 1.5 + 3 * columns), 0.5 + 2.1 * rows)
    for place, name in enumerate(shown):
        axes = figure.add_subplot(rows, columns, place + 1, sharey=figure.axes[0] if place else None)
        effect, parameter = causes.effects[name], space[name]
        _observed_rates(axes, findings.observed_rates(name))
        line = "D" if parameter.kind == "categorical" else "-"
        axes.plot(
            parameter.to_unit(np.array(effect.values, dtype=object)),
            effect.p_fail,
            line,
            color=BAD,
            lw=2,
            markersize=5,
            zorder=3,
            label="predicted",
        )
        parameter_axis(axes.xaxis, parameter)
        axes.set_ylabel("" if place % columns else "probability of failure")
        axes.tick_params(labelleft=place % columns == 0)
    axes.set_ylim(bottom=0)
    top_legend(figure, axes)
    return figure


def terms(findings: CrashFindings, causes: Causes) -> Figure:
    names = [label(name, 22) for name in findings.runs.space.names]
    shown = causes.expansion.leading_terms(plain=False)[1:15]
    values = [coefficient for _, coefficient in shown]
    figure, axes = new_axes(height=0.9 + 0.22 * len(shown))
    bars = axes.barh(range(len(shown)), values, color=[BAD if value > 0 else GOOD for value in values])
    axes.bar_label(bars, fmt="%+.3f", fontsize=8, padding=3)
    axes.set_yticks(range(len(shown)), [term_name(term, names, plain=False) for term, _ in shown])
    axes.axvline(0, color=INK, lw=0.8)
    axes.invert_yaxis()
    axes.use_sticky_edges = False
    axes.margins(x=0.12, y=0.02)
    axes.set_xlabel(f"coefficient ({QUANTITIES[causes.quantity]})")
    return figure


def _ring(findings: CrashFindings, causes: Causes) -> dict[str, float]:
    """Each node's angle. Groups stay together, and large nodes get more room."""
    space, shares = findings.runs.space, causes.parameters
    names = sorted(list(shares)[:_MOST_NODES], key=lambda name: (space[name].group, space.names.index(name)))
    largest = max(shares[name].total for name in names) or 1
    room = np.array([1 + 1.5 * math.sqrt(shares[name].total / largest) for name in names])
    return dict(zip(names, np.pi / 2 - 2 * np.pi * (room.cumsum() - room / 2) / room.sum(), strict=True))


def _spread_apart(heights: list[float], gap: float) -> list[float]:
    """Rising heights, moved until they are ``gap`` apart, and centred as before."""
    steps = gap * np.arange(len(heights))
    upward = np.maximum.accumulate(heights - steps)
    downward = np.minimum.accumulate((heights - steps)[::-1])[::-1]
    return list((upward + downward) / 2 + steps)


def _name_nodes(axes: Axes, angles: dict[str, float], causes: Causes) -> None:
    """Names stand in a column on either side, where they cannot overlap."""
    for side in (-1, 1):
        names = sorted(
            (name for name, angle in angles.items() if (math.cos(angle) >= 0) == (side > 0)),
            key=lambda name: math.sin(angles[name]),
        )
        heights = _spread_apart([1.2 * math.sin(angles[name]) for name in names], 0.13)
        for name, height in zip(names, heights, strict=True):
            drives, x, y = name in causes.effects, math.cos(angles[name]), math.sin(angles[name])
            axes.plot(
                [x, 1.12 * x + 0.1 * side, 1.36 * side],
                [y, height, height],
                color=GREY,
                lw=0.4,
                ls=":",
                zorder=0,
            )
            text = label(name, 26) + (f"  {percent(causes.parameters[name].main)}" if drives else "")
            axes.text(
                1.39 * side,
                height,
                text,
                ha="left" if side > 0 else "right",
                va="center",
                fontsize=9 if drives else 8,
                weight="bold" if drives else "normal",
                color=INK,
            )


def network(findings: CrashFindings, causes: Causes) -> Figure:
    space, angles = findings.runs.space, _ring(findings, causes)
    places = {name: np.array([math.cos(angle), math.sin(angle)]) for name, angle in angles.items()}
    figure, axes = new_axes(height=5.2)
    links = {
        names: share for names, share in causes.visible_interactions.items() if set(names) <= set(places)
    }
    strongest = max([*links.values(), 0.01])
    for rank, (names, share) in enumerate(links.items()):
        corners = np.array([places[name] for name in names])
        # Three parameters that act together meet at a point between them.
        path = corners if len(names) == 2 else np.insert(corners, [1, 2], corners.mean(axis=0), axis=0)
        key = f"strongest interaction: {percent(share)}" if rank == 0 else None
        axes.plot(
            *path.T,
            color=GREY,
            alpha=0.6,
            lw=0.3 + _EDGE_WIDTH * share / strongest,
            ls="-" if len(names) == 2 else (0, (2, 1)),
            zorder=1,
            label=key,
        )
    groups = list(causes.groups)[: len(COLOURS)]
    colours = dict(zip(groups, COLOURS, strict=False))
    largest = max(share.total for share in causes.parameters.values()) or 1
    for name, place in places.items():
        colour = colours.get(space[name].group, GREY if groups else BLUE)
        axes.scatter(
            place[0],
            place[1],
            s=12 + _NODE_AREA * causes.parameters[name].main / largest,
            color=colour,
            edgecolor="white",
            zorder=2,
        )
    for group in groups:
        axes.plot([], [], "o", color=colours[group], label=label(group, 24))
    _name_nodes(axes, angles, causes)
    if len(space) > len(angles):
        axes.set_title(f"The leading {len(angles)} of {len(space)} parameters", fontsize=9)
    axes.set(xlim=(-2.8, 2.8), ylim=(-1.45, 1.45), aspect="equal")
    axes.axis("off")
    if links or groups:
        figure.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=8)
    return figure
