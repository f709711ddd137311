"""What the crash figures share: axes in a parameter's own units, and marks for runs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.crashes.arrays import Flags, Floats
from seatrial.intervals import wilson_interval
from seatrial.report.render.style import BAD, GOOD, label
from seatrial.space.parameters import Parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

SUCCEEDED: dict[str, Any] = {
    "linestyle": "",
    "marker": "o",
    "markersize": 3,
    "markeredgewidth": 0,
    "color": GOOD,
    "alpha": 0.45,
}
FAILED: dict[str, Any] = {
    "linestyle": "",
    "marker": "X",
    "markersize": 5.5,
    "markeredgewidth": 0.3,
    "markeredgecolor": "white",
    "color": BAD,
}
_MOST_MARKS = 2000


def _tick_values(parameter: Parameter, most: int) -> list[Any]:
    from matplotlib.ticker import MaxNLocator

    low, high = parameter.low, parameter.high
    if parameter.kind == "categorical":
        return list(parameter.choices[:: math.ceil(len(parameter.choices) / (3 * most))])
    if parameter.scale == "log":
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for steps in ((1, 2, 5), (1, 3), (1,)):
            ticks = [
                tick
                for decade in decades
                for step in steps
                if 0.98 * low <= (tick := step * 10.0**decade) <= 1.02 * high
            ]
            if 1 < len(ticks) <= most or (steps == (1,) and len(ticks) > most):
                return ticks[:: math.ceil(len(ticks) / most)]
    locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=parameter.kind == "integer")
    slack = 0.02 * (high - low)
    ticks = [tick for tick in locator.tick_values(low, high) if low - slack <= tick <= high + slack]
    return [tick for tick in ticks if tick > 0 or parameter.scale == "linear"]


def _tick_text(value: Any, parameter: Parameter) -> str:
    if parameter.kind == "categorical":
        return label(value, 12)
    wide = max(abs(parameter.low), abs(parameter.high)) >= 1e5 or 0 < abs(value) < 1e-3
    if wide and value:
        mantissa, exponent = f"{value:.6e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    return f"{value:g}"


def parameter_axis(axis: Axis, parameter: Parameter, *, most: int = 4, named: bool = True) -> None:
    """Figures plot unit positions; this marks them with the parameter's own values."""
    values = _tick_values(parameter, most)
    texts = [_tick_text(value, parameter) if named else "" for value in values]
    crowded = axis.axis_name == "x" and sum(map(len, texts)) > 6 * most  # type: ignore[attr-defined]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(parameter.to_unit(np.array(values, dtype=object)), texts, **slant)
    axis.axes.set(**{f"{axis.axis_name}lim": (-0.04, 1.04)})  # type: ignore[attr-defined]
    if named:
        remarks = ", ".join(filter(None, [label(parameter.units, 12), "log" * (parameter.scale == "log")]))
        axis.set_label_text(label(parameter.name, 24) + (f" ({remarks})" if remarks else ""))


def jittered(parameter: Parameter, positions: Floats) -> Floats:
    """Runs at one of a few levels are spread a little, so that they do not hide each other."""
    levels = len(np.unique(positions))
    if parameter.kind == "real" or levels > 20:
        return positions
    return (
        positions
        + np.random.default_rng(list(parameter.name.encode())).uniform(-0.2, 0.2, len(positions)) / levels
    )


def stride(runs: int) -> int:
    """Of more runs of one kind than can be told apart, figures draw only one in so many."""
    return max(math.ceil(runs / _MOST_MARKS), 1)


def mark_runs(axes: Axes, x: Floats, y: Floats, failed: Flags) -> None:
    shrink = 1 if len(x) < 1000 else 0.65
    for flags, style, name in ((~failed, SUCCEEDED, "succeeded"), (failed, FAILED, "failed")):
        rows = np.flatnonzero(flags)
        # At random, since every so many rows of a grid would be one corner of it.
        rows = np.random.default_rng(0).permutation(rows)[:: stride(len(rows))]
        axes.plot(x[rows], y[rows], label=name, **(style | {"markersize": shrink * style["markersize"]}))


def top_legend(figure: Figure, axes: Axes) -> None:
    handles, names = axes.get_legend_handles_labels()
    figure.legend(
        handles,
        names,
        loc="outside upper right",
        ncols=len(names),
        frameon=False,
        fontsize=8,
        markerscale=1.3,
    )


def rate_errors(rate: Floats, runs: Floats) -> Floats:
    """Below and above an observed rate, to the ends of Wilson's 95% interval."""
    low, high = wilson_interval(rate, runs)
    return np.maximum([rate - low, high - rate], 0)
