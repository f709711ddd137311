"""An earlier verdict must not pass for the answer of a command that gave none.

So it is withdrawn before the work starts, which holds after ``kill -9`` too. Files that say "no answer" take
its place, for CI to publish. A result that is no verdict, such as a model or a baseline, stays as it is.
"""

from __future__ import annotations

import argparse
import glob
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from seatrial.errors import InputError
from seatrial.runtime.output import StrPath, json_text
from seatrial.runtime.shortage import no_memory, no_room
from seatrial.runtime.termination import uninterrupted
from seatrial.store.result_files import edited_files, own_files
from seatrial.store.result_folder import ResultFolder
from seatrial.store.unrecorded import (
    CELLS,
    INDEX,
    INDEX_PAGE,
    JUNIT,
    NO_ANSWER,
    PAGE,
    RESULT,
    SUMMARY,
    kind_of,
)

UNFINISHED = "seatrial was stopped before it had an answer, or is still at work."

_OF_ANY_RESULT = {RESULT, PAGE}
_OF_A_VERDICT = {SUMMARY, JUNIT, INDEX, INDEX_PAGE, CELLS}


def reason_for(error: BaseException) -> str:
    """What went wrong, as the command line says it."""
    if isinstance(error, KeyboardInterrupt):
        return "interrupted."
    if isinstance(known := no_memory(error) or error, InputError):
        return known.with_flags()
    path = getattr(error, "filename", None)
    if cause := no_room(error):
        return InputError(cause, "Free some space, and try again.", path).with_flags()
    if isinstance(error, OSError) and error.strerror:
        return InputError(error.strerror, "Check the path, its permissions and the disk.", path).with_flags()
    cause = f"internal error ({type(error).__name__}: {error})"
    return InputError(cause, "Set SEATRIAL_DEBUG=1 for a traceback.").with_flags()


def out_among(words: Sequence[str]) -> Path | None:
    """The ``--out`` of a command line, even of one that does not parse."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", "--out-dir", nargs="?", type=Path)
    if "evv" in words[:1]:
        parser.add_argument("-o", dest="out", nargs="?", type=Path)
    return cast(Path | None, parser.parse_known_args(words)[0].out)


def _texts(reason: str, names: Collection[str]) -> dict[str, str]:
    from seatrial.report.comparison.junit import render_junit_error
    from seatrial.report.render.document import Document, Section, Text
    from seatrial.report.render.markdown import render_markdown
    from seatrial.report.render.page import render_page

    document = Document("Is it still the same model?", "NO ANSWER", "bad", [Section("", [Text(reason)])])
    page = render_page(document)
    texts = {
        RESULT: json_text({"verdict": None, "seatrial_error": reason}),
        PAGE: page,
        INDEX_PAGE: page,
        SUMMARY: render_markdown(document),
        JUNIT: render_junit_error(reason),
    }
    return {name: text for name, text in texts.items() if name in names}


def _without_inputs(files: set[Path], inputs: Collection[StrPath]) -> set[Path]:
    matches = (match for one in inputs for match in glob.glob(str(one)))  # noqa: PTH207
    read = {os.path.realpath(path) for path in (*inputs, *(one for one in matches if one.endswith(CELLS)))}
    return {path for path in files if os.path.realpath(path) not in read}


def withdraw(
    out: Path, reason: str, inputs: Collection[StrPath] = (), *, overwrite: bool = False, for_ci: bool = False
) -> None:
    """Put "no answer" in place of the verdict in ``out``; with ``for_ci``, also where there is no result.

    It raises nothing, since the error that is being told matters more.
    """
    with suppress(Exception):
        own = own_files(out)
        is_verdict = kind_of(out) in ("compare", "evv", NO_ANSWER, None)
        names = _OF_A_VERDICT | _OF_ANY_RESULT if is_verdict else _OF_A_VERDICT
        files = own | edited_files(out) if overwrite else own
        verdict = {out / name for name in names} & files
        if not (verdict or for_ci):
            return
        stale = _without_inputs(verdict, inputs)
        with uninterrupted():
            for path in stale:
                path.unlink()
        if own <= stale:
            wanted = {path.name for path in stale} | ({RESULT, PAGE, SUMMARY, JUNIT} if for_ci else set())
            texts = _texts(reason, [name for name in wanted if not (out / name).exists()])
            with ResultFolder(out).staged() as stage:
                for name, text in texts.items():
                    (stage / name).write_text(text, encoding="utf-8")
