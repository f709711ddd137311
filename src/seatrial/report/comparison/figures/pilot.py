"""A pilot's ladder: the spread at each amplitude, and the window between harmless changes and bugs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from seatrial.report.render import panels, style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seatrial.equivalence.sequential.design import Option, PilotFindings

MOST_FIELDS = 4

_KINDS = {
    "harmless pass, bugs fail": (style.GREEN, "s"),
    "a harmless one may fail": (style.VERMILION, "v"),
    "a bug may pass": (style.SKY, "^"),
    "both": (style.PURPLE, "X"),
    "the members are alike": (style.GREY, "."),
}


def spread(findings: PilotFindings) -> Figure:
    """Each field's spread over the records, a line an amplitude."""
    steps = [step for rung in findings.rungs for step in rung.steps]
    names = list(dict.fromkeys(name for step in steps for name, one in step.spreads.items() if one.size))
    figure, row = panels.row(style.field_labels(names[:MOST_FIELDS], 16), 2.3, right=1.1)
    for axes, name in zip(row, names, strict=False):
        for number, rung in enumerate(findings.rungs):
            sizes = {step.records: step.spreads[name].size for step in rung.steps if name in step.spreads}
            logs = [math.log10(size) if size else math.nan for size in sizes.values()]
            colour = style.COLOURS[number % len(style.COLOURS)]
            axes.plot(list(sizes), logs, ".-", color=colour, linewidth=1, label=f"{rung.amplitude:g}")
        panels.decades(axes.yaxis, math.floor(axes.get_ylim()[0]), math.ceil(axes.get_ylim()[1]))
        axes.locator_params("x", integer=True)
        axes.set_xlabel("record")
    row[0].set_ylabel("spread / size of the field")
    panels.legend(row[-1], title="amplitude", title_fontsize=8, loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure


def _kind(option: Option) -> int:
    return bool(option.alarms) + 2 * bool(option.misses) if option.spread else len(_KINDS) - 1


def window(findings: PilotFindings) -> Figure:
    """Each amplitude and run length, by what it is expected to do with the variants."""
    figure, (axes,) = panels.row(["Where harmless changes pass and bugs fail"], 2.6, right=2.2)
    for kind, (name, (colour, marker)) in enumerate(_KINDS.items()):
        if own := [option for option in findings.options if _kind(option) == kind]:
            heights = [math.log10(option.amplitude) for option in own]
            axes.scatter([option.records for option in own], heights, 70, colour, marker=marker, label=name)
    chosen = findings.chosen
    axes.scatter(
        [chosen.records], [math.log10(chosen.amplitude)], 70, style.INK, marker="*", label="the design"
    )
    amplitudes = [rung.amplitude for rung in findings.rungs]
    axes.set_yticks(list(map(math.log10, amplitudes)), [f"{amplitude:g}" for amplitude in amplitudes])
    axes.locator_params("x", integer=True)
    axes.set(xlabel="length of a run (records)", ylabel="amplitude (relative)")
    panels.legend(axes, loc="upper left", bbox_to_anchor=(1.02, 1))
    return figure
