"""What every workflow's result can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from seatrial.api.saving import withdrawing_on_error
from seatrial.errors import InputError, listing
from seatrial.keywords import with_keywords
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath, json_text
from seatrial.store.result_folder import ResultFolder
from seatrial.store.unrecorded import PAGE, RESULT

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(ABC):
    """An answer that prints, shows in a notebook, draws its figures, saves itself and pickles.

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> result = seatrial.compare(ocean.ensemble(5, rng=1), ocean.ensemble(5, rng=2))
    >>> result.figure("permutations").savefig("permutations.png")
    >>> (result.save("verdict") / "result.json").read_text() == result.to_json()
    True
    """

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The content of ``result.json``."""

    @abstractmethod
    def document(self) -> Document:
        """The answer in words, tables and figures."""

    def _input_paths(self) -> Iterable[StrPath]:
        """Files that saving must not replace."""
        return ()

    def _write_extras(self, folder: Path) -> None:  # noqa: B027
        """Files beside ``result.json`` and ``report.html``."""

    def to_json(self) -> str:
        """The text of ``result.json``."""
        return json_text(self.to_dict())

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        from seatrial.report.render.page import render_page

        return render_page(self.document())

    def to_markdown(self) -> str:
        """A short summary for a pull request."""
        from seatrial.report.render.markdown import render_markdown

        return render_markdown(self.document())

    @property
    def figure_names(self) -> list[str]:
        """The names of the report's figures."""
        return list(self.document().pictures())

    def figure(self, name: str) -> Figure:
        """Draw one of the report's figures.

        Parameters
        ----------
        name : str
            One of ``figure_names``.

        Returns
        -------
        matplotlib.figure.Figure
        """
        pictures = self.document().pictures()
        if name not in pictures:
            raise InputError(f"no figure is called {name!r}", f"Choose from {listing(pictures, 30)}.")
        return pictures[name].draw()

    def save(self, out: StrPath, *, overwrite: bool = False) -> Path:
        """Write ``result.json``, ``report.html`` and the workflow's own files, all or none.

        Parameters
        ----------
        out : path
            The folder. An earlier result in it goes, and other files stay.
        overwrite : bool
            Also replace a baseline, and files in the way that seatrial did not write or that were edited.

        Returns
        -------
        pathlib.Path
            The same folder.
        """
        folder = self._folder(Path(out), overwrite)
        with withdrawing_on_error(folder), folder.staged() as stage:
            self._write_files(stage)
        return folder.path

    def _folder(self, out: Path, overwrite: bool) -> ResultFolder:
        return ResultFolder(out, overwrite, list(self._input_paths()))

    def _saved_in(self, out: StrPath | None, overwrite: bool) -> Self:
        """What every workflow does with its ``out``."""
        if out is not None:
            self.save(out, overwrite=overwrite)
        return self

    def _write_files(self, folder: Path) -> None:
        self._write_extras(folder)
        self._write_report(folder)

    def _write_report(self, folder: Path) -> None:
        (folder / PAGE).write_text(self.to_html(), encoding="utf-8")
        (folder / RESULT).write_text(self.to_json(), encoding="utf-8")

    def __repr__(self) -> str:
        from seatrial.report.render.terminal import plain_text

        return plain_text(self.document().reworded(with_keywords))

    def _repr_html_(self) -> str:
        from seatrial.report.render.page import render_fragment

        return render_fragment(self.document().reworded(with_keywords))
