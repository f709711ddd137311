"""The parts of a field's figures: titles, maps, colour bars and the axis of levels."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seatrial.report.comparison.figures.maps import Raster
from seatrial.report.render import panels, style
from seatrial.report.render.panels import Unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import QuadMesh
    from matplotlib.colorbar import Colorbar
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

    from seatrial.equivalence.findings import FieldFindings
    from seatrial.fields.ensemble import Field

_UPWARD_AXES = ("height", "alt")
_MAP_WIDTH = 3.6  # inches
_BELOW_MAP = 1.15


def field_title(found: FieldFindings, what: str) -> str:
    """A figure may travel without its page, so it names its field."""
    return f"{style.label(found.field.name.rpartition('_avg_')[2], 26)}: {what}"


def colour_limit(difference: NDArray[np.float32]) -> float:
    """Leaves out the most extreme few, so that one cell does not bleach the map."""
    sizes = abs(difference[np.isfinite(difference)])
    return float(np.quantile(sizes, 0.998) or sizes.max() or 1.0) if sizes.size else 1.0


def map_figure(aspect: float) -> Figure:
    """With room for two maps, and for their colour bars."""
    return style.new_figure(height=_BELOW_MAP + min(3.0, _MAP_WIDTH * aspect) + panels.TOP, auto_layout=False)


def half_panel(figure: Figure, half: float, title: str, aspect: float | None = None) -> Axes:
    """In the left half (0), the right (1) or the middle (0.5) of a ``map_figure``."""
    height = figure.get_figheight() - _BELOW_MAP - panels.TOP
    width = _MAP_WIDTH if aspect is None else min(height / aspect, _MAP_WIDTH)
    left = half * style.PAGE_WIDTH / 2 + 0.7 + (_MAP_WIDTH - width) / 2
    return panels.place(figure, left, _BELOW_MAP, width, height, title)


def draw_map(
    figure: Figure, half: float, raster: Raster, values: NDArray[np.floating[Any]], title: str
) -> AxesImage:
    """The caller sets the colours and their range."""
    axes = half_panel(figure, half, title, raster.aspect)
    axes.imshow(
        raster.paint(values),
        extent=raster.extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        interpolation_stage="data",
    )
    axes.set(facecolor=style.LAND, xlabel=style.label(raster.x_label), ylabel=style.label(raster.y_label, 28))
    axes.spines[:].set_visible(True)
    if raster.extent[1] - raster.extent[0] == 360:
        axes.set_xticks(np.linspace(*raster.extent[:2], 5))
    if raster.extent[2:] == (-90, 90):
        axes.set_yticks(np.linspace(-90, 90, 5))
    return axes.images[0]


def colour_bar(figure: Figure, image: AxesImage | QuadMesh, **shape: Any) -> Colorbar:
    assert image.axes is not None
    across, box = style.PAGE_WIDTH, image.axes.get_position()
    bar = panels.place(figure, across * (box.x0 + 0.1 * box.width), 0.48, 0.8 * across * box.width, 0.1)
    return figure.colorbar(image, cax=bar, orientation="horizontal", **shape)


def level_axis(axes: Axes, field: Field) -> None:
    """Levels are evenly spaced, so thin layers get their room, with the sky up and the sea floor down."""
    dimension = field.dims[field.level_axis or 0]
    values = np.arange(field.levels) if field.level_values is None else field.level_values
    ticks = range(0, field.levels, math.ceil(field.levels / 7))
    unit = Unit.fitting(values / 10, field.level_units)
    axes.set_yticks(ticks, [f"{values[tick] / unit.size:.4g}" for tick in ticks])
    name = "level" if dimension == "nVertLevels" else style.label(dimension, 16)
    axes.set_ylabel(f"{name} ({'index' if field.level_values is None else unit.name})")
    grows_downward = (values > 0).any() and not dimension.lower().startswith(_UPWARD_AXES)
    axes.yaxis.set_inverted(bool(grows_downward == (values[-1] > values[0])))
