"""What a result says, apart from where it is shown.

The terminal, Markdown and the page all render one ``Document``, so they cannot disagree.
Every string is plain text; each renderer escapes it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["good", "bad", "neutral"]


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False
    verbatim: bool = False  # a model's own output


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    flagged: Sequence[int] = ()  # rows to highlight
    brief_rows: int = 12  # how many the terminal and Markdown show


@dataclass(frozen=True)
class Picture:
    """A figure, drawn only when a page or a caller asks for it by ``name``."""

    name: str
    draw: Callable[[], Figure]
    caption: str
    # Fills a cache that ``draw`` reads. A page calls it first, so that this work has all the cores.
    prepare: Callable[[], object] | None = None


Element = Text | Table | Picture


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Element]
    brief: bool = True  # False keeps it to the page


@dataclass(frozen=True)
class Document:
    title: str
    answer: str
    tone: Tone
    sections: Sequence[Section]
    inputs: Mapping[str, str] = field(default_factory=dict)  # what it takes to repeat the analysis

    def pictures(self) -> dict[str, Picture]:
        blocks = (block for section in self.sections for block in section.blocks)
        return {block.name: block for block in blocks if isinstance(block, Picture)}

    def reworded(self, reword: Callable[[str], str]) -> Document:
        """With every sentence of ours passed through ``reword``. The cells of tables are users' data."""

        def element(block: Element) -> Element:
            if isinstance(block, Text):
                return block if block.verbatim else replace(block, text=reword(block.text))
            return replace(block, caption=reword(block.caption))

        sections = [replace(section, blocks=list(map(element, section.blocks))) for section in self.sections]
        return replace(self, answer=reword(self.answer), sections=sections)
