"""The evidence behind a comparison's verdict, as figures that are drawn on demand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.equivalence.cell_tests.fdr import dependence_penalty
from seatrial.report import field_figures
from seatrial.report.comparison.figures.history import MOST_ROWS, followed
from seatrial.report.comparison.figures.shifts import moment, standard_error
from seatrial.report.render import panels, style
from seatrial.report.render.document import Picture, Section
from seatrial.report.render.names import CORRECTION_NAMES, TEST_NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from seatrial.equivalence.cell_tests.fdr import Tally
    from seatrial.equivalence.findings import ComparisonFindings, FieldFindings, ShiftMap

FEWEST_DETAILED = 3
MOST_DETAILED = 6
MOST_LEADS = 4
MOST_CURVES = 6
MOST_BARS = 25

_SMALLEST_P = 1e-30
_WIDEST_SHIFT = 20


def permutations(findings: ComparisonFindings) -> Figure:
    """The verdict's statistic for the true labels, among its values for shuffled ones."""
    observed, others = findings.scores[0], findings.scores[1:]
    others = others[np.isfinite(others)]
    figure, (axes,) = panels.row(["The observed statistic among the relabellings"], 1.8, right=2.3)
    counts, edges = np.histogram(others, 40)
    axes.stairs(counts, edges, fill=True, color=style.CONTROL, alpha=0.45, label="members relabelled")
    if others.size:
        threshold = np.quantile(others, 1 - findings.options.alpha, method="higher")
        most = f"{100 * (1 - findings.options.alpha):g}% of them lie below"
        axes.axvline(threshold, color=style.INK, linewidth=0.8, linestyle="--", label=most)
    edge = 2 * edges[-1] - edges[0]
    text = "observed" if observed <= edge else f"observed: {observed:.4g},\noff the scale"
    axes.axvline(np.clip(observed, 2 * edges[0] - edges[-1], edge), color=style.TEST, linewidth=2, label=text)
    axes.set(xlabel="statistic over all fields and scales (dimensionless; larger is more extreme)")
    axes.set(ylabel="relabellings (count)", ylim=(0, 1.08 * counts.max(initial=1)))
    panels.legend(axes, loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure


def _sorted_p_values(axes: Axes, tallies: Sequence[Tally], names: Sequence[str], slopes: list[float]) -> None:
    lowest = -math.ceil(math.log10(max(2, *(tally.cells for tally in tallies))))
    deepest = lowest + math.log10(min(slopes))
    for tally, name, colour, marker in zip(tallies, names, style.COLOURS, style.MARKERS, strict=False):
        shares = np.log10(np.append(1, tally.counts.cumsum()) / tally.cells)
        p_values = np.log10(np.maximum(tally.p_values, _SMALLEST_P))
        deepest = min(deepest, p_values[0])
        line: dict[str, Any] = {
            "color": colour,
            "linewidth": 1.2,
            "marker": marker,
            "markersize": 4,
            "markevery": [0],
        }
        axes.step(shares, np.append(p_values[0], p_values), label=name, **line)
    ends = np.array([lowest, 0.0])
    axes.plot(ends, ends, color=style.GREY, linewidth=0.8, linestyle=":", label="no difference")
    for index, slope in enumerate(slopes):
        text = None if index else "FDR line"
        axes.plot(ends, ends + math.log10(slope), color=style.INK, linewidth=1, linestyle="--", label=text)
    panels.decades(axes.xaxis, lowest, 0)
    panels.decades(axes.yaxis, math.ceil(deepest), 0)
    axes.set(xlabel="rank / cells (share)", ylabel="p-value")


def p_values(findings: ComparisonFindings) -> Figure:
    """Each field's sorted per-cell p-values against the line that FDR control draws."""
    from seatrial.report.render.canvas import widest

    fields = [found for found in findings.fields if found.cells > 1][:MOST_CURVES]
    options = findings.options
    tests = [test for test in fields[0].tests if test != "cucconi" or options.cell_test != "permutation"]
    names = style.field_labels([found.field.name for found in fields])
    figure, row = panels.row([TEST_NAMES[test] for test in tests], 2.4, right=0.7 + max(widest(names), 0.8))
    penalties = {dependence_penalty(found.cells) if options.fdr == "by" else 1.0 for found in fields}
    for axes, test in zip(row, tests, strict=True):
        tallies = [found.tests[test].tally for found in fields]
        _sorted_p_values(axes, tallies, names, [options.alpha / penalty for penalty in sorted(penalties)])
    panels.legend(row[-1], loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure


def shifts(findings: ComparisonFindings) -> Figure:
    """How far each of the worst fields' global means moved."""
    from seatrial.report.render.canvas import widest

    fields = findings.fields[:MOST_BARS]
    names = style.field_labels([found.field.name for found in fields])
    left = 0.4 + widest(names)
    figure, (axes,) = panels.row(["Shift of the global mean"], 0.3 + 0.19 * len(fields), left=left)
    moved = np.array([found.change.global_mean.deviations for found in fields])
    chance = 2 * standard_error(findings)
    reach = 1.1 * min(np.nanmax([1.5 * chance, *abs(moved)]), _WIDEST_SHIFT)
    axes.axvspan(-chance, chance, color=style.GREY, alpha=0.3, linewidth=0)
    axes.axvline(0, color=style.INK, linewidth=0.6)
    at_fault = np.array([found.at_fault for found in fields])
    for chosen, colour, marker in ((at_fault, style.BAD, "D"), (~at_fault, style.GOOD, "o")):
        places = np.clip(moved[chosen], -reach, reach)
        axes.plot(places, chosen.nonzero()[0], marker, color=colour, markersize=5, clip_on=False)
    for place in (abs(moved) > reach).nonzero()[0].tolist():
        side = np.sign(moved[place])
        note = f"{moved[place]:+.2g}, off the scale"
        axes.text(0.96 * side * reach, place, note, ha="right" if side > 0 else "left", va="center", size=8)
    axes.set_yticks(range(len(fields)), names)
    axes.set(xlim=(-reach, reach), ylim=(len(fields) - 0.4, -0.6))
    axes.set_xlabel("test minus control (standard deviations between members)")
    return figure


def _overview(findings: ComparisonFindings) -> list[Picture]:
    pictures = []
    if len(findings.scores) > 1:
        caption = (
            "If the two ensembles share one climate, their labels are arbitrary, and the observed statistic "
            "is one more draw from this distribution."
        )
        pictures.append(Picture("permutations", partial(permutations, findings), caption))
    if len(findings.fields) > 1:
        caption = (
            "Fields in the table's order; diamonds are at fault. The band is two standard errors wide on "
            "each side. A field can differ in its regions while its global mean stays put."
        )
        pictures.append(Picture("shifts", partial(shifts, findings), caption))
    if any(found.cells > 1 for found in findings.fields):
        caption = (
            f"Sorted p-values of the worst fields' cells. Cells survive "
            f"{CORRECTION_NAMES[findings.options.fdr]} up to the last point at which their curve lies below "
            "the dashed line."
        )
        pictures.append(Picture("p_values", partial(p_values, findings), caption))
    return pictures


def _details(findings: ComparisonFindings, found: FieldFindings) -> list[Picture]:
    name, change, alpha = found.field.name, found.change, findings.options.alpha
    pictures = []
    if change.map is not None:
        caption = (
            f"Rejections are before FDR, so chance alone marks up to {100 * alpha:g}% of cells, in patches."
        )
        if np.isnan(change.map.difference).any() or len(found.field.columns.shape) == 1:
            caption += " Grey is land, or holds no data."
        pictures.append(Picture(f"maps:{name}", partial(field_figures.maps, findings, name), caption))
    if found.field.levels > 1:
        caption = (
            f"A level's difference lies in the band {100 * (1 - alpha):g}% of the time if nothing changed. "
            "The dashed line is the most that chance rejects on average."
        )
        pictures.append(Picture(f"profile:{name}", partial(field_figures.profile, findings, name), caption))
    if np.isfinite(change.control_means).any() and np.isfinite(change.test_means).any():
        mean = np.nanmean(change.control_means) + change.offset
        caption = (
            f"One value a member; the control's mean is {f'{mean:.6g} {found.field.units}'.strip()}. "
            "Equal distributions follow the dashed line."
        )
        draw = partial(field_figures.global_means, findings, name)
        pictures.append(Picture(f"global_means:{name}", draw, caption))
    return pictures


def _where(findings: ComparisonFindings, found: FieldFindings, shifts: ShiftMap | None) -> list[Picture]:
    if shifts is None or np.isnan(shifts.deviations).all():
        return []
    name, level = found.field.name, " at the level that has moved most" if found.field.levels > 1 else ""
    if shifts.step is None:
        draw, when = field_figures.shift_map, f"The time mean of {name}"
    else:
        draw, when = field_figures.onset_map, f"Where {name} first differs ({moment(found, shifts)})"
    caption = (
        f"{when}{level}, in standard deviations (sd) between members. "
        f"Chance alone keeps most cells within ±{2 * standard_error(findings):.1f} sd."
    )
    return [Picture(f"{draw.__name__}:{name}", partial(draw, findings, name), caption)]


def _when(findings: ComparisonFindings) -> list[Picture]:
    fields = followed(findings)
    if not any(found.history and found.history.p_values.min() <= findings.options.alpha for found in fields):
        return []
    caption = (
        "The root mean square shift of each record, or group of records, with the likeliest source on top. "
        "Grey is no difference detected, allowing for all fields and times."
    )
    if len(fields) > MOST_ROWS:
        caption += f" {MOST_ROWS} of {len(fields)} fields are shown."
    return [Picture("history", partial(field_figures.history, findings), caption)]


def leads(findings: ComparisonFindings) -> list[Section]:
    """The pictures that come before the tables of a failure."""
    if findings.passed:
        return []
    suspects = [found for found in findings.fields if found.at_fault and found.p_value > 0]
    # Once chaos has set in, one record is noisier than the mean. So the first suspect gets both.
    maps = [(found, found.onset_map or found.change.shift_map) for found in suspects]
    maps[1:1] = [(found, found.change.shift_map) for found in suspects[:1] if found.onset_map]
    first = [picture for found, shifts in maps for picture in _where(findings, found, shifts)][:MOST_LEADS]
    return [Section("When and where it differs", [*_when(findings), *first], brief=False)]


def evidence(findings: ComparisonFindings) -> list[Section]:
    """The whole comparison first, then the worst few fields."""
    if findings.identical:
        return []
    faults = sum(found.at_fault for found in findings.fields)
    detailed = findings.fields[: min(max(faults, FEWEST_DETAILED), MOST_DETAILED)]
    return [
        Section("Evidence", _overview(findings), brief=False),
        *(
            Section(f"Figures of {found.field.name}", _details(findings, found), brief=False)
            for found in detailed
        ),
    ]
