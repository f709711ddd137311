"""A document as one HTML page that needs no other file and no network."""

from __future__ import annotations

import base64
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version

import jinja2

from seatrial import __version__
from seatrial.printable import printable
from seatrial.report.render.document import Document, Picture, Table, Text
from seatrial.report.render.style import PAGE_WIDTH
from seatrial.runtime.processes import can_fork, meanwhile, process_map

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
    for picture in pictures:
        if picture.prepare:
            picture.prepare()
    from seatrial.report.render.canvas import DOTS_PER_INCH, default_look, pixels, png, spare_layout

    def drawn(picture: Picture) -> _Image:
        image = pixels(spare_layout(picture.draw()))
        inches = image.width / DOTS_PER_INCH
        return _Image(base64.b64encode(png(image)).decode(), min(100, round(100 * inches / PAGE_WIDTH)))

    # Matplotlib's settings are global, so threads cannot stand in for processes.
    with default_look():
        images = process_map(drawn, pictures) if can_fork() else map(drawn, pictures)
        return dict(zip(pictures, images, strict=True))


def _numeric_columns(table: Table) -> Sequence[bool]:
    return [
        all(_NUMBER.fullmatch(str(row[column])) for row in table.rows[:MOST_ROWS])
        for column in range(len(table.columns))
    ]


@cache
def _template(name: str) -> jinja2.Template:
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
    return environment.get_template(name)


@cache
def _versions() -> dict[str, str]:
    ours = {"seatrial": __version__, "Python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}


def _render(template: str, document: Document) -> str:
    with meanwhile(partial(_template, template), _versions):
        images = _images(document)
    return _template(template).render(
        document=document,
        sections=[section for section in document.sections if section.blocks],
        images=images,
        versions=_versions(),
        open_rows=OPEN_ROWS,
        most_rows=MOST_ROWS,
    )


def render_page(document: Document) -> str:
    return _render("page.html", document)


def render_fragment(document: Document) -> str:
    """The same content for a notebook, with styles that reach nothing outside it."""
    return _render("fragment.html", document)
