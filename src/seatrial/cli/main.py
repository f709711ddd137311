"""The ``seatrial`` command and its exit status."""

from __future__ import annotations

import gc
import logging
import os
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from seatrial import __version__
from seatrial.cli import check, compare, crashes, demo, ensembles, evv, study
from seatrial.cli.common import BISECT, NO_ANSWER, SKIP
from seatrial.errors import InputError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for module in (check, compare, ensembles, crashes, study, evv, demo):
    app.add_typer(module.commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"seatrial {__version__}")
        raise typer.Exit


@app.callback()
def _seatrial(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Ensemble tests for simulation codes: is it still the same model, and why does it crash?

    Exit status: 0 done or pass, 1 the ensembles differ, 2 no answer.
    """


def _message(error: BaseException) -> str:
    if isinstance(error, InputError):
        return error.with_flags()
    if isinstance(error, OSError) and error.strerror:
        remedy = "Check the path, its permissions and the disk."
        return InputError(error.strerror, remedy, error.filename).with_flags()
    return f"internal error ({type(error).__name__}: {error}). Set SEATRIAL_DEBUG=1 for a traceback."


def main(argv: list[str] | None = None) -> None:
    notes = logging.getLogger("seatrial")
    notes.setLevel(logging.INFO)
    notes.handlers = [logging.StreamHandler(sys.stderr)]
    # `git bisect run` would take our 2 for a bad commit.
    no_answer = SKIP if BISECT in (sys.argv if argv is None else argv) else NO_ANSWER
    try:
        app(args=argv, prog_name="seatrial")
    except SystemExit as ending:
        sys.exit(no_answer if ending.code == NO_ANSWER else ending.code)
    except Exception as error:
        # Exit status 1 means that the ensembles differ, so no error may leave with Python's own 1.
        if os.environ.get("SEATRIAL_DEBUG"):
            notes.exception("Traceback:")
        print(f"seatrial: {_message(error)}", file=sys.stderr)
        sys.exit(no_answer)


def program() -> None:
    """``main`` as a process of its own."""
    # Imports make a great many objects and no garbage, and nothing needs collecting on the way out.
    gc.set_threshold(200_000)
    # A batch job's locale may have no μ or °, which must not cost the answer.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    try:
        main()
    finally:
        gc.freeze()
