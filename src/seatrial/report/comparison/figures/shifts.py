"""The figures that lead to a bug: where a field has moved, in standard deviations between members."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from seatrial.equivalence.diagnosis.change import level_name
from seatrial.report.comparison.figures.field_panels import (
    colour_bar,
    colour_limit,
    draw_map,
    field_title,
    half_panel,
    level_axis,
    map_figure,
)
from seatrial.report.comparison.figures.maps import rasterise
from seatrial.report.render import panels, style
from seatrial.report.render.panels import Unit

if TYPE_CHECKING:
    from matplotlib.collections import QuadMesh
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

    from seatrial.equivalence.findings import ComparisonFindings, FieldFindings, ShiftMap, ZonalMeans

_PALE = 4  # standard errors that the colours span at least, so that chance alone stays pale
_WIDE = 20  # times the typical shift
_TICK_ROOM = 0.42  # inches
_FLATTEST = 0.5  # a figure is at least as high as a map of the globe


def standard_error(findings: ComparisonFindings) -> float:
    """Of a shift, in standard deviations between members."""
    return math.sqrt(1 / len(findings.control_members) + 1 / len(findings.test_members))


def moment(found: FieldFindings, shifts: ShiftMap) -> str:
    """The time that a map shows."""
    history = found.field.history
    if history is None or (step := shifts.step) is None:
        return "time mean"
    return ("from " if history.edges[step + 1] - history.edges[step] > 1 else "") + history.times[step]


def _colour(figure: Figure, image: AxesImage | QuadMesh, error: float, what: str) -> None:
    """With a colour bar. A wide range goes by decades, or a few cells would bleach the rest."""
    from matplotlib.colors import AsinhNorm

    sizes = np.abs(np.ma.masked_invalid(np.ma.array(image.get_array())).compressed())
    limit = max(colour_limit(sizes), _PALE * error)
    typical = max(float(np.median(sizes)) if sizes.size else 0.0, _PALE * error)
    image.set(cmap=style.DIVERGING, clim=(-limit, limit))
    if limit <= _WIDE * typical:
        colour_bar(figure, image, extend="both").set_label(f"{what} (sd)")
        return
    norm = AsinhNorm(typical, -limit, limit)
    image.set_norm(norm)
    bar = colour_bar(figure, image, extend="both", format="%g")
    room = _TICK_ROOM / (bar.ax.get_position().width * style.PAGE_WIDTH)
    ticks, last = {0.0: "0"}, math.inf
    for exponent in range(math.floor(math.log10(limit)), -1, -1):
        if 0.5 + room <= (place := float(norm(10.0**exponent))) <= last - room:
            text, last = panels.power_of_ten(exponent), place
            ticks |= {10.0**exponent: text, -(10.0**exponent): f"\N{MINUS SIGN}{text}"}
    bar.set_ticks(list(ticks), labels=list(ticks.values()))
    bar.minorticks_off()
    bar.set_label(f"{what} (sd, by decades)")


def _draw_columns(figure: Figure, half: float, found: FieldFindings, shifts: ShiftMap, title: str) -> None:
    """Columns that form no surface."""
    axes, unit = half_panel(figure, half, title), Unit.fitting(shifts.deviations, "sd")
    index = np.arange(shifts.deviations.size) * shifts.stride
    axes.plot(index, shifts.deviations / unit.size, ".", color=style.TEST, markersize=3, rasterized=True)
    axes.axhline(0, color=style.INK, linewidth=0.6)
    axes.set_xlabel(f"{style.label(', '.join(found.field.columns.dims))} (index)")
    axes.set_ylabel(f"shift ({unit.name})")


def _draw_section(figure: Figure, found: FieldFindings, means: ZonalMeans, title: str, error: float) -> None:
    field, axes = found.field, half_panel(figure, 1, title)
    edges = np.clip(means.edges, -90, 90) if field.columns.on_sphere else means.edges
    levels = np.arange(field.levels + 1) - 0.5
    mesh = axes.pcolormesh(edges, levels, means.deviations, rasterized=True)
    across = "latitude (°N)" if field.columns.on_sphere else style.label(field.columns.y_label or "y")
    axes.set(facecolor=style.LAND, xlabel=across)
    axes.spines[:].set_visible(True)
    level_axis(axes, field)
    _colour(figure, mesh, error, "mean of the cells' shifts")


def draw_shift_map(findings: ComparisonFindings, found: FieldFindings, shifts: ShiftMap) -> Figure:
    """The worst level, beside the zonal means if there are any."""
    field, error = found.field, standard_error(findings)
    when = style.label(moment(found, shifts), 28)
    raster = rasterise(field.columns, shifts.stride)
    figure = map_figure(_FLATTEST if raster is None else max(raster.aspect, _FLATTEST))
    level = style.label(level_name(field, shifts.level), 26)
    if shifts.zonal_means is None:
        half, title = 0.5, field_title(found, f"{level}, {when}" if field.levels > 1 else when)
    else:
        half, title = 0, field_title(found, level)
        mean = "Zonal mean" if field.columns.on_sphere else "Mean along x"
        _draw_section(figure, found, shifts.zonal_means, f"{mean}, {when}", error)
    if raster is None:
        _draw_columns(figure, half, found, shifts, title)
    else:
        _colour(figure, draw_map(figure, half, raster, shifts.deviations, title), error, "test minus control")
    return figure
