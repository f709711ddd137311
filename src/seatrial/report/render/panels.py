"""Panels placed by hand, for figures whose drawing time counts. Lengths are in inches."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from seatrial.report.render.style import PAGE_WIDTH, label, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

BOTTOM = 0.5
TOP = 0.32
GUTTER = 0.75  # holds the labels of a y axis

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def place(figure: Figure, left: float, bottom: float, width: float, height: float, title: str = "") -> Axes:
    axes = figure.add_subplot()
    across, up = figure.get_size_inches()
    axes.set_position((left / across, bottom / up, width / across, height / up))
    # Given positions spare Matplotlib from measuring every tick label.
    axes.set_title(title, loc="left", fontsize=10, y=1.0)
    axes.xaxis.set_label_coords(0.5, -0.28 / height)
    axes.yaxis.set_label_coords(-0.5 / width, 0.5)
    axes.locator_params(nbins=5)
    return axes


def row(
    titles: list[str], height: float, *, left: float = GUTTER, right: float = 0.25
) -> tuple[Figure, list[Axes]]:
    """Equal panels side by side, across the page."""
    figure = new_figure(PAGE_WIDTH, BOTTOM + height + TOP, auto_layout=False)
    gap = GUTTER + 0.15
    width = (PAGE_WIDTH - left - right + gap) / len(titles) - gap
    return figure, [
        place(figure, left + index * (width + gap), BOTTOM, width, height, title)
        for index, title in enumerate(titles)
    ]


def legend(axes: Axes, **options: Any) -> None:
    axes.legend(**{"fontsize": 8, "frameon": False, "loc": "upper right", **options})


def power_of_ten(exponent: int) -> str:
    """Without Matplotlib's mathematics, whose parser takes longer to start than a figure to draw."""
    return f"{10.0**exponent:g}" if abs(exponent) < 3 else f"10{str(exponent).translate(_SUPERSCRIPTS)}"


def decades(axis: Axis, low: int, high: int) -> None:
    """Label an axis of base-10 logarithms."""
    exponents = range(high, low - 1, -max(1, math.ceil((high - low) / 7)))
    axis.set_ticks(exponents, [power_of_ten(exponent) for exponent in exponents])


@dataclass(frozen=True)
class Unit:
    """A field's unit, times the power of ten that keeps tick labels short."""

    size: float
    name: str

    @classmethod
    def fitting(cls, values: ArrayLike, units: str) -> Unit:
        sizes = np.abs(np.asarray(values, float))
        largest = sizes[np.isfinite(sizes)].max(initial=0.0)
        name = label(units, 16) or "file's units"
        if largest < 1e-300 or 0.05 <= largest < 5000:
            return cls(1.0, name)
        exponent = 3 * math.floor(math.log10(largest) / 3)
        times = " × " if name[:1].isdigit() else " "
        return cls(10.0**exponent, f"{power_of_ten(exponent)}{times}{name}")
