"""The look that all figures share. Matplotlib is imported only when a figure is made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from seatrial.printable import printable
from seatrial.report.render.names import short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
ORANGE = "#e69f00"
PURPLE = "#cc79a7"
SKY = "#56b4e9"
YELLOW = "#f0e442"
INK = "#22272e"
GREY = "#8b949e"
LAND = "#b8b2a7"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, YELLOW)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")

CONTROL = GOOD = BLUE
TEST = BAD = VERMILION
DIVERGING = "RdBu_r"

PAGE_WIDTH = 9.0  # inches; a figure of this width fills the page's column


def new_figure(width: float = PAGE_WIDTH, height: float = 3.6, *, auto_layout: bool = True) -> Figure:
    """An empty figure that pyplot knows nothing of. Sizes are in inches.

    Automatic layout keeps labels apart, and about doubles the time of drawing.
    """
    from seatrial.report.render.canvas import ReportFigure

    return ReportFigure((width, height), layout="constrained" if auto_layout else None)


def new_axes(width: float = PAGE_WIDTH, height: float = 3.6) -> tuple[Figure, Axes]:
    """A figure with one panel."""
    figure = new_figure(width, height)
    return figure, figure.add_subplot()


def shortened(text: object, most: int) -> str:
    """At most ``most`` characters. The middle goes, since models' names differ at either end."""
    name = printable(str(text))
    head = (most - 1) // 3
    return name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}"


def label(text: object, most: int = 48) -> str:
    """A user's name for a title, tick or legend: never read as mathematics, never hidden."""
    name = shortened(text, most).replace("$", r"\$")
    # Legends skip a label that starts with an underscore.
    return f"\N{ZERO WIDTH SPACE}{name}" if name.startswith("_") else name


def field_labels(names: Sequence[str], most: int = 28) -> list[str]:
    return [label(name, most) for name in short_names(names)]


def with_units(quantity: str, units: str) -> str:
    """An axis label, such as ``depth (m)``."""
    return f"{quantity} ({label(units, 20)})" if units else quantity
