"""Figures of a compared field: when and where it differs, at which levels, and in its global mean."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from seatrial.errors import InputError, listing
from seatrial.report.comparison.figures.field_panels import (
    colour_bar,
    colour_limit,
    draw_map,
    field_title,
    level_axis,
    map_figure,
)
from seatrial.report.comparison.figures.history import draw_history, followed
from seatrial.report.comparison.figures.maps import rasterise
from seatrial.report.comparison.figures.shifts import draw_shift_map
from seatrial.report.render import panels, style
from seatrial.report.render.panels import Unit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seatrial.equivalence.findings import ColumnMap, ComparisonFindings, FieldFindings


def _found(findings: ComparisonFindings, name: str) -> FieldFindings:
    fields = {found.field.name: found for found in findings.fields}
    if name not in fields:
        raise InputError(f"no compared field is called {name!r}", f"Choose from {listing(fields)}.")
    return fields[name]


def _along_columns(found: FieldFindings, mapped: ColumnMap, unit: Unit) -> Figure:
    figure, (left, right) = panels.row(
        [field_title(found, "test minus control"), "Cells that KS rejects"], 1.9
    )
    index = np.arange(mapped.difference.size) * mapped.stride
    left.plot(index, mapped.difference / unit.size, ".", color=style.BLUE, markersize=3, rasterized=True)
    left.axhline(0, color=style.INK, linewidth=0.6)
    right.plot(index, 100 * mapped.rejecting, ".", color=style.VERMILION, markersize=3, rasterized=True)
    position = f"{style.label(', '.join(found.field.columns.dims))} (index)"
    left.set(xlabel=position, ylabel=f"difference ({unit.name})")
    right.set(xlabel=position, ylabel="share of levels (%)", ylim=(-4, 104))
    return figure


def maps(findings: ComparisonFindings, name: str) -> Figure:
    """Draw the difference of the ensemble means, and the cells that KS rejects before FDR.

    Parameters
    ----------
    findings : ComparisonFindings
        A comparison's ``findings``.
    name : str
        The field.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> from seatrial.report import field_figures
    >>> result = seatrial.compare(ocean.ensemble(5, rng=1), ocean.ensemble(5, rng=2))
    >>> field_figures.maps(result.findings, "temperature").savefig("maps.png")
    """
    found = _found(findings, name)
    mapped = found.change.map
    if mapped is None:
        raise InputError(f"{name} has one column, and so no map", "Draw its global means.")
    limit = colour_limit(mapped.difference)
    unit = Unit.fitting(limit, found.field.units)
    raster = rasterise(found.field.columns, mapped.stride)
    if raster is None:
        return _along_columns(found, mapped, unit)
    figure = map_figure(raster.aspect)
    difference = draw_map(
        figure, 0, raster, mapped.difference / unit.size, field_title(found, "test minus control")
    )
    difference.set(cmap=style.DIVERGING, clim=(-limit / unit.size, limit / unit.size))
    rejecting = draw_map(figure, 1, raster, 100 * mapped.rejecting, "Cells that KS rejects")
    rejecting.set(cmap="Purples", clim=(0, 100))
    bar = colour_bar(figure, difference, extend="both")
    if found.field.levels > 1:
        bar.set_label(f"mean over levels ({unit.name})")
        colour_bar(figure, rejecting).set_label("share of the column's levels (%)")
    else:
        bar.set_label(f"difference ({unit.name})")
        key = colour_bar(figure, rejecting, boundaries=[0, 50, 100], values=[0, 100])
        key.set_ticks([25, 75], labels=["not rejected", "rejected"])
    return figure


def shift_map(findings: ComparisonFindings, name: str) -> Figure:
    """Draw the time mean's worst level in standard deviations, beside the zonal means of all levels.

    Parameters
    ----------
    findings : ComparisonFindings
        A comparison's ``findings``.
    name : str
        The field.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> from seatrial.report import field_figures
    >>> result = seatrial.compare(ocean.ensemble(5, rng=1), ocean.ensemble(5, rng=2))
    >>> field_figures.shift_map(result.findings, "temperature").savefig("shift_map.png")
    """
    found = _found(findings, name)
    if found.change.shift_map is None:
        raise InputError(f"{name} has one column, and so no map", "Draw its global means.")
    return draw_shift_map(findings, found, found.change.shift_map)


def onset_map(findings: ComparisonFindings, name: str) -> Figure:
    """Draw what `shift_map` does, at the field's first record that differs. Only leading suspects have one.

    Parameters
    ----------
    findings : ComparisonFindings
        A comparison's ``findings``.
    name : str
        The field.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> from seatrial.report import field_figures
    >>> control = ocean.ensemble(5, series=True, rng=1)
    >>> test = ocean.ensemble(5, variant="bug", series=True, rng=2)
    >>> result = seatrial.compare(control, test, period=1)
    >>> field_figures.onset_map(result.findings, result.at_fault[0]).savefig("onset_map.png")
    """
    found = _found(findings, name)
    if found.onset_map is None:
        if not (found.at_fault and found.field.columns.size > 1 and findings.onset):
            raise InputError(f"{name} has no onset to map", "Draw its shift_map or its global means.")
        remedy = f"Compare again with variables={name!r}, or draw its shift_map."
        raise InputError(f"no map of the onset was kept for {name}", remedy)
    return draw_shift_map(findings, found, found.onset_map)


def history(findings: ComparisonFindings) -> Figure:
    """Draw when each field differs, and by how many standard deviations: a row a field, a column a record.

    Parameters
    ----------
    findings : ComparisonFindings
        A comparison's ``findings``.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> from seatrial.report import field_figures
    >>> control = ocean.ensemble(5, series=True, rng=1)
    >>> test = ocean.ensemble(5, variant="bug", series=True, rng=2)
    >>> result = seatrial.compare(control, test, period=1)
    >>> field_figures.history(result.findings).savefig("history.png")
    """
    if not followed(findings):
        remedy = "Compare output with several records, or a baseline that holds them."
        raise InputError("only time means were compared, so there is no history", remedy)
    return draw_history(findings)


def profile(findings: ComparisonFindings, name: str) -> Figure:
    """Draw, by level, the difference of the means beside what chance gives, and the rejecting cells.

    Parameters
    ----------
    findings : ComparisonFindings
        A comparison's ``findings``.
    name : str
        The field.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> from seatrial.report import field_figures
    >>> result = seatrial.compare(ocean.ensemble(5, rng=1), ocean.ensemble(5, rng=2))
    >>> field_figures.profile(result.findings, "temperature").savefig("profile.png")
    """
    from scipy.special import stdtrit

    found = _found(findings, name)
    by_level, alpha = found.change.profile, findings.options.alpha
    control, test = len(findings.control_members), len(findings.test_members)
    chance = (
        stdtrit(control + test - 2, 1 - alpha / 2) * by_level.deviation * math.sqrt(1 / control + 1 / test)
    )
    unit = Unit.fitting([by_level.difference, chance], found.field.units)
    figure, (left, right) = panels.row([field_title(found, "level means"), "Cells that KS rejects"], 2.0)
    levels = np.arange(found.field.levels)
    left.fill_betweenx(
        levels, -chance / unit.size, chance / unit.size, color=style.GREY, alpha=0.3, linewidth=0
    )
    left.axvline(0, color=style.INK, linewidth=0.6)
    left.plot(by_level.difference / unit.size, levels, ".-", color=style.TEST, markersize=4)
    left.set_xlabel(f"test minus control ({unit.name})")
    right.axvline(100 * alpha, color=style.INK, linewidth=0.8, linestyle="--")
    right.plot(100 * by_level.rejecting, levels, ".-", color=style.TEST, markersize=4, clip_on=False)
    right.set(xlabel="share of the level's cells (%)", xlim=(0, None))
    for axes in (left, right):
        axes.set_ylim(-0.5, levels.size - 0.5)
        level_axis(axes, found.field)
    return figure


def global_means(findings: ComparisonFindings, name: str) -> Figure:
    """Draw histograms and a Q-Q plot of the members' global means.

    Parameters
    ----------
    findings : ComparisonFindings
        A comparison's ``findings``.
    name : str
        The field.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> from seatrial.report import field_figures
    >>> result = seatrial.compare(ocean.ensemble(5, rng=1), ocean.ensemble(5, rng=2))
    >>> field_figures.global_means(result.findings, "temperature").savefig("global_means.png")
    """
    found = _found(findings, name)
    sides = [means[np.isfinite(means)] for means in (found.change.control_means, found.change.test_means)]
    if not all(side.size for side in sides):
        raise InputError(f"{name} has no global mean on one side", "Draw its maps.")
    centred = [side - sides[0].mean() for side in sides]
    unit = Unit.fitting(np.concatenate(centred), found.field.units)
    control, test = (side / unit.size for side in centred)
    figure, (left, right) = panels.row([field_title(found, "global means"), "Q-Q plot"], 2.0)
    edges = np.histogram_bin_edges(np.concatenate([control, test]), max(6, round((2 * control.size) ** 0.6)))
    shares = [100 * np.histogram(side, edges)[0] / side.size for side in (control, test)]
    left.stairs(
        shares[0], edges, fill=True, color=style.CONTROL, alpha=0.45, label=f"control ({control.size})"
    )
    left.stairs(shares[1], edges, color=style.TEST, linewidth=1.8, label=f"test ({test.size})")
    left.set(xlabel=f"global mean less the control's ({unit.name})", ylabel="share of members (%)")
    left.set_yticks([tick for tick in left.get_yticks() if tick <= min(100, 1.1 * np.max(shares))])
    left.set_ylim(0, 1.25 * np.max(shares))  # room for the legend
    panels.legend(left, ncols=2)
    points = min(control.size, test.size)
    quantiles = [
        np.quantile(side, (np.arange(points) + 0.5) / points, method="hazen") for side in (control, test)
    ]
    right.plot(edges[[0, -1]], edges[[0, -1]], color=style.INK, linewidth=0.8, linestyle="--")
    right.plot(*quantiles, "o", color=style.TEST, markersize=4)
    right.set(xlabel=f"control ({unit.name})", ylabel=f"test ({unit.name})")
    return figure
