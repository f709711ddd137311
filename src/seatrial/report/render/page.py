"""A document as one HTML page that needs no other file and no network."""

from __future__ import annotations

import base64
import platform
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version

import jinja2

from seatrial import __version__
from seatrial.printable import printable
from seatrial.report.render.document import Document, Picture, Table, Text
from seatrial.report.render.style import PAGE_WIDTH

OPEN_ROWS = 25  # a longer table scrolls
MOST_ROWS = 2000

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "netCDF4", "matplotlib")
_NUMBER = re.compile(r"[<>≤≥±~+−-]?\s*\.?\d[\d\s,.%eE+−/()-]*( sd| or fewer)?|beyond .* sd|[-–—]?")


@dataclass(frozen=True)
class _Image:
    data: str
    percent: int  # of the column's width


def _images(document: Document) -> dict[Picture, _Image]:
    pictures = [
        block for section in document.sections for block in section.blocks if isinstance(block, Picture)
    ]
    if not pictures:
        return {}
    from seatrial.report.render.canvas import DOTS_PER_INCH, default_look, pixels, png

    # Drawing holds the GIL and compressing does not, so one figure is packed while the next is drawn.
    with default_look(), ThreadPoolExecutor(1) as packer:
        drawn = (pixels(picture.draw()) for picture in pictures)
        packed = [(packer.submit(png, image), image.width / DOTS_PER_INCH) for image in drawn]
    return {
        picture: _Image(base64.b64encode(data.result()).decode(), min(100, round(100 * inches / PAGE_WIDTH)))
        for picture, (data, inches) in zip(pictures, packed, strict=True)
    }


def _numeric_columns(table: Table) -> Sequence[bool]:
    return [
        all(_NUMBER.fullmatch(str(row[column])) for row in table.rows[:MOST_ROWS])
        for column in range(len(table.columns))
    ]


def _render(template: str, document: Document) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("seatrial.report.render"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["text"] = lambda block: isinstance(block, Text)
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.filters["numeric_columns"] = _numeric_columns
    versions = {"seatrial": __version__, "Python": platform.python_version()}
    return environment.get_template(template).render(
        document=document,
        sections=[section for section in document.sections if section.blocks],
        images=_images(document),
        versions=versions | {name: version(name) for name in _LIBRARIES},
        open_rows=OPEN_ROWS,
        most_rows=MOST_ROWS,
    )


def render_page(document: Document) -> str:
    return _render("page.html", document)


def render_fragment(document: Document) -> str:
    """The same content for a notebook, with styles that reach nothing outside it."""
    return _render("fragment.html", document)
