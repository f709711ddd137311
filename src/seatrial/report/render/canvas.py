"""A Matplotlib figure in the reports' look, and its PNG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.rcsetup import cycler
from PIL import Image

from seatrial.report.render.style import COLOURS

DOTS_PER_INCH = 144

_LOOK: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.labelsize": 9,
    "axes.formatter.limits": (-3, 5),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
}


class ReportFigure(Figure):
    """Styles its own panels, so the caller's ``rcParams`` stay as they are."""

    def add_subplot(self, *args: Any, **kwargs: Any) -> Any:
        with mpl.rc_context(_LOOK):
            axes = super().add_subplot(*args, **kwargs)
        # Ticks are made at drawing time, outside the context.
        axes.tick_params(which="both", labelsize=8)
        return axes

    def _repr_png_(self) -> bytes:
        """Notebooks show a figure by themselves only once pyplot is in use."""
        return png(pixels(self, 100))


@contextmanager
def default_look() -> Iterator[None]:
    """A page looks the same whatever the user's own settings, such as a dark theme or TeX."""
    with mpl.rc_context():
        mpl.rcdefaults()
        yield


@contextmanager
def _any_glyph() -> Iterator[None]:
    """A letter that the font lacks is drawn as a box; the tables show such names whole."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def widest(texts: Iterable[str], points: float = 8) -> float:
    """In inches."""
    renderer, font = RendererAgg(1, 1, DOTS_PER_INCH), FontProperties(size=points)
    with _any_glyph():
        dots = max(renderer.get_text_width_height_descent(text, font, ismath=False)[0] for text in texts)
    return 1.05 * dots / DOTS_PER_INCH


def spare_layout(figure: Figure) -> Figure:
    """For a finished figure. Matplotlib measures every tick again for each spine, and each empty label."""
    for axes in figure.axes:
        axes.spines[:].set_in_layout(False)
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)
    return figure


def pixels(figure: Figure, dots_per_inch: int = DOTS_PER_INCH) -> Image.Image:
    """Draw once; ``savefig`` draws a figure with automatic layout twice."""
    figure.set_dpi(dots_per_inch)
    canvas = FigureCanvasAgg(figure)
    with _any_glyph():
        canvas.draw()
    return Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")


def png(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "png", compress_level=3)
    return encoded.getvalue()
