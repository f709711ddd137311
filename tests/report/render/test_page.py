import io
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from seatrial.report.render.document import Document, Picture, Section, Table, Text
from seatrial.report.render.markdown import render_markdown
from seatrial.report.render.page import render_fragment, render_page
from seatrial.report.render.style import label, new_axes

NAMES = ['<script>alert("x")</script>', r"$\frac{a$ & b", "_a_|*b*", "[c](d) `e`", "# 1. www.f.g"]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def named_figure():
    figure, axes = new_axes()
    for name in NAMES:
        axes.plot([0, 1], label=label(name))
    axes.set_xticks(range(len(NAMES)), map(label, NAMES))
    axes.legend()
    return figure


DOCUMENT = Document(
    "Title",
    "The answer.",
    "bad",
    [
        Section("Table", [Table(["name", "n"], [[name, "1"] for name in NAMES], flagged=[2])]),
        Section("Words", [*map(Text, NAMES), Picture("one", named_figure, NAMES[0])]),
        Section("Only on the page", [Text("Detail")], brief=False),
    ],
    {"Seed": "7"},
)


@pytest.mark.parametrize("render", [render_page, render_fragment])
def test_page_is_self_contained_and_names_stay_text(render):
    page = Parsed(render(DOCUMENT))
    assert "script" not in page.tags
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert all(page.texts.count(name) >= 2 for name in NAMES)
    order = [page.texts.index(text) for text in ("The answer.", "Detail", "Seed", "Versions")]
    assert order == sorted(order)


def test_markdown_shows_names_as_they_are():
    page = Parsed(MarkdownIt().enable("table").render(render_markdown(DOCUMENT)))
    assert all(page.texts.count(name) == 2 for name in NAMES)
    assert "Detail" not in page.texts


def test_figure_keeps_every_name():
    figure = named_figure()
    figure.savefig(io.BytesIO())
    assert len(figure.axes[0].get_legend().get_texts()) == len(NAMES)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_style_does_not_import_matplotlib():
    code = "import sys; from seatrial.report.render import page, style; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
