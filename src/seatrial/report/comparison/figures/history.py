"""When each field differs: a picture of fields by time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from seatrial.report.render import panels, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from seatrial.equivalence.findings import ComparisonFindings, FieldFindings

MOST_ROWS = 25

_UNCHANGED = "#eef0f2"
_ROW, _BELOW, _RIGHT = 0.24, 0.65, 1.25  # inches
_LEAST_HEIGHT = 1.0
_LEAST_SHIFT = 0.1  # sd; a change of spread alone moves no mean


def followed(findings: ComparisonFindings) -> list[FieldFindings]:
    """The fields that have several steps in time."""
    return [found for found in findings.fields if found.history is not None and len(found.history.times) > 1]


def _time_axis(axes: Axes, times: Sequence[str], width: float) -> None:
    from seatrial.report.render.canvas import widest

    labels = [style.label(time).replace(" ", "\n", 1) for time in times]
    room = widest([line for label in labels for line in label.splitlines()]) + 0.1
    ticks = range(0, len(times), math.ceil(room * len(times) / width))
    axes.set_xticks([tick + 0.5 for tick in ticks], [labels[tick] for tick in ticks])


def draw_history(findings: ComparisonFindings) -> Figure:
    """A row a field, and a column for each time at which any of them has a step."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    from seatrial.report.render.canvas import widest

    fields, times, rows = followed(findings)[:MOST_ROWS], dict[float, str](), []
    for found in fields:
        assert found.history is not None and found.field.history is not None
        starts, differs = found.field.history.starts, found.history.p_values <= findings.options.alpha
        times |= dict(zip(starts.tolist(), found.history.times, strict=True))
        logs = np.log10(np.fmax(found.history.deviations, _LEAST_SHIFT))
        rows.append((starts, np.where(differs, logs, np.nan)))
    columns = sorted(times)
    drawn = [log for _, logs in rows for log in logs if np.isfinite(log)] or [0.0]
    low = math.floor(min(drawn))
    high = max(math.ceil(max(drawn)), low + 1)

    names = style.field_labels([found.field.name for found in fields])
    left, height = max(0.4 + widest(names), 0.75), max(_ROW * len(fields), _LEAST_HEIGHT)
    width = style.PAGE_WIDTH - left - _RIGHT
    figure = style.new_figure(height=_BELOW + height + panels.TOP, auto_layout=False)
    axes = panels.place(figure, left, _BELOW, width, height, "When each field differs")
    colours = ListedColormap(colormaps["YlOrRd"](np.linspace(0.2, 1, 64))).with_extremes(bad=_UNCHANGED)
    for row, (starts, logs) in enumerate(rows):
        edges = np.append(np.searchsorted(columns, starts), len(columns))
        mesh = axes.pcolormesh(
            edges, [row, row + 1], [np.minimum(logs, high)], edgecolor="white", linewidth=1
        )
        mesh.set(cmap=colours, clim=(low, high))
    axes.set_yticks(np.arange(len(fields)) + 0.5, names)
    axes.set(xlim=(0, len(columns)), ylim=(len(fields), 0))
    axes.spines[:].set_visible(False)
    _time_axis(axes, [times[start] for start in columns], width)
    bar = figure.colorbar(mesh, cax=panels.place(figure, left + width + 0.4, _BELOW, 0.1, height))
    exponents = range(low, high + 1, math.ceil((high - low) / 4))
    bar.set_ticks(exponents, labels=[panels.power_of_ten(exponent) for exponent in exponents])
    bar.set_label("shift (sd)")
    bar.ax.yaxis.set_label_coords(5.5, 0.5)
    return figure
