"""Error growth in words, tables and a figure."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from seatrial.equivalence.planning.growth import FEWEST_RECORDS, Curves, EnsembleGrowth
from seatrial.errors import listing
from seatrial.fields.conventions import short_name
from seatrial.report.render import style
from seatrial.report.render.document import Document, Element, Picture, Section, Table, Text

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 6
_MOST_LINES = 100
_STATES = {
    "level": "levels off",
    "paused": "paused",
    "growing": "still growing",
    "shrinking": "shrinking",
    "round-off": "still at round-off",
    "identical": "same in all members",
    "too short": "too few records",
}
_ADVICE = {
    "paused": "The members still move together, so the spread may grow again. Run longer before comparing.",
    "growing": "Run longer before comparing.",
    "shrinking": "The model damps the perturbation, so a comparison would detect harmless bias too.",
    "round-off": "Run longer. If the model is not chaotic, a comparison will detect harmless bias too.",
    "identical": "The perturbation did nothing, or the output is too coarse to show it yet.",
    "too short": f"It takes at least {FEWEST_RECORDS} records to see a plateau.",
}


def _answer(ensembles: Sequence[EnsembleGrowth]) -> str:
    waiting = [ensemble for ensemble in ensembles if not ensemble.levels_off]
    if not waiting:
        last = max(ensembles, key=lambda ensemble: ensemble.plateau_time or 0.0)
        return (
            f"LEVELS OFF: the spread is steady from {last.plateau_date} on. Compare means taken after that."
        )
    first = waiting[0]
    states = {name: first.variables[name].plateau.state for name in first.unsettled}
    state = next(state for state in _ADVICE if state in states.values())
    fields = listing(short_name(name) for name in states if states[name] == state)
    where = f" in {first.name}" if len(ensembles) > 1 else ""
    seen = _STATES[state]
    if state == "paused":
        shares = [first.variables[name].plateau.saturation or 0.0 for name in states if states[name] == state]
        seen += f" at {' to '.join(dict.fromkeys(map(_percent, (min(shares), max(shares)))))}"
        seen += " of the variability in time"
    return f"NO PLATEAU{where} ({fields}: {seen}). {_ADVICE[state]}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"


def _row(name: str, curves: Curves) -> list[str]:
    plateau = curves.plateau
    per_cell = (plateau.level or curves.median[-1]) / max(curves.cells, 1)
    start = plateau.paused_from if plateau.onset is None else plateau.onset
    return [
        short_name(name),
        _STATES[plateau.state],
        "" if start is None else curves.dates[start],
        "" if plateau.saturation is None else _percent(plateau.saturation),
        "" if plateau.doubling_time is None else f"{plateau.doubling_time:.3g} {curves.time_units}",
        f"{per_cell:.3g} {curves.units}".strip(),
    ]


def _ranked(ensemble: EnsembleGrowth) -> list[str]:
    """The fields that hold an ensemble back come first."""
    unsettled = ensemble.unsettled
    return [*unsettled, *(name for name in ensemble.variables if name not in unsettled)]


def _section(ensemble: EnsembleGrowth) -> Section:
    table = Table(
        ["Field", "Distance", "From", "Of variability", "Doubling time", "Final distance per cell"],
        [_row(name, ensemble.variables[name]) for name in _ranked(ensemble)],
        "Of variability: the spread between members over the field's own variability in time.",
        flagged=range(len(ensemble.unsettled)),
    )
    blocks: list[Element] = [Text(f"{ensemble.description}; measured from {ensemble.reference}."), table]
    if ensemble.may_differ:
        left_out = listing(f"{name} ({ensemble.not_compared[name]})" for name in ensemble.may_differ)
        blocks.append(Text(f"Not measured: {left_out}."))
    return Section(ensemble.name, blocks + [Text(note, warning=True) for note in ensemble.notes])


def _left_out(ensembles: Sequence[EnsembleGrowth]) -> list[Section]:
    rows = list(dict.fromkeys(row for ensemble in ensembles for row in ensemble.not_compared.items()))
    return [Section("Not measured", [Table(("Variable", "Why"), rows)], brief=False)] if rows else []


def _draw_curves(axes: Axes, curves: Curves, colour: str, name: str) -> None:
    shown = curves.distances[:: -(-len(curves.distances) // _MOST_LINES)]
    axes.plot(curves.times, np.where(shown > 0, shown, np.nan).T, color=colour, alpha=0.25, linewidth=0.6)
    median = np.where(curves.median > 0, curves.median, np.nan)
    axes.plot(curves.times, median, color=colour, linewidth=1.6, label=style.label(name))
    if curves.plateau.onset is not None:
        axes.axvline(curves.times[curves.plateau.onset], color=colour, linestyle="--", linewidth=0.9)
    if shown.any():
        axes.set_yscale("log")
    axes.set_xlabel(style.with_units("time", curves.time_units))
    axes.set_ylabel(style.with_units("L1 distance", curves.units))


def _figure(ensembles: Sequence[EnsembleGrowth], names: Sequence[str]) -> Figure:
    columns = 2 if len(names) == 4 else min(len(names), 3)
    rows = -(-len(names) // columns)
    figure = style.new_figure(height=0.5 + 2.7 * rows)
    lines: dict[str, Artist] = {}
    for panel, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, panel)
        axes.set_title(style.label(short_name(name), 32), fontsize=10)
        for index, ensemble in enumerate(ensembles):
            if name in ensemble.variables:
                _draw_curves(
                    axes, ensemble.variables[name], style.COLOURS[index % len(style.COLOURS)], ensemble.name
                )
        handles, labels = axes.get_legend_handles_labels()
        lines |= dict(zip(labels, handles, strict=True))
    figure.legend(
        list(lines.values()), list(lines), loc="outside lower center", ncols=3, frameon=False, fontsize=8
    )
    return figure


def growth_document(ensembles: Sequence[EnsembleGrowth]) -> Document:
    names = list(dict.fromkeys(name for ensemble in ensembles for name in _ranked(ensemble)))
    caption = (
        "Each member's sum over cells of absolute differences from the reference run (thin), their median"
        " (thick), and the start of the plateau (dashed)."
    )
    if len(names) > _MOST_PANELS:
        caption += f" {_MOST_PANELS} of {len(names)} fields are shown; --var chooses others."
    picture = Picture("growth", partial(_figure, ensembles, names[:_MOST_PANELS]), caption)
    return Document(
        title="Growth of differences",
        answer=_answer(ensembles),
        tone="good" if all(ensemble.levels_off for ensemble in ensembles) else "neutral",
        sections=[
            Section("Distance over time", [picture], brief=False),
            *map(_section, ensembles),
            *_left_out(ensembles),
        ],
        inputs={ensemble.name: ensemble.description for ensemble in ensembles},
    )
