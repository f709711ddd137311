"""The ``seatrial`` command and its exit status."""

from __future__ import annotations

import copy
import gc
import io
import logging
import os
import sys
import warnings
from typing import Annotated, Any, cast

import typer

from seatrial import __version__
from seatrial.api.no_answer import UNFINISHED, out_among, reason_for, withdraw
from seatrial.cli import check, compare, crashes, demo, ensembles, evv, study
from seatrial.cli.common import BISECT, INTERRUPTED, NO_ANSWER, SKIP, QuickGroup
from seatrial.cli.streams import Notes, forgiving_streams, show_warning, tell
from seatrial.runtime.memory import exit_only_with, reserve_little

_RUN_NO_MODEL = ("baseline", "calibrate", "compare", "crashes", "growth", "power", "predict")
_notes = logging.getLogger("seatrial")
_UsageError: Any = typer.BadParameter.__base__  # which Typer does not export

app = typer.Typer(
    cls=QuickGroup,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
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


def _app_for(words: list[str]) -> typer.Typer:
    """With only the group of the command that is named, as each command takes time to set up."""
    groups: list[Any] = app.registered_groups
    for group in groups:
        names = [[one.name or one.callback.__name__] for one in group.typer_instance.registered_commands]
        if words[:1] in names:
            (slim := copy.copy(app)).registered_groups = [group]
            return slim
    return app


def _invoke(words: list[str]) -> int:
    """Not through Typer's own ``main``, which turns a closed pipe and any EOFError into exit status 1."""
    command = typer.main.get_command(_app_for(words))
    try:
        with command.make_context("seatrial", list(words)) as context:
            command.invoke(context)
    except typer.Exit as ending:
        return ending.exit_code
    finally:
        sys.stdout.flush()
    return 0


def _told(error: BaseException) -> str:
    """Print why there is no answer, and give that in one line."""
    if isinstance(error, _UsageError):
        error.show(usage := io.StringIO())
        tell(usage.getvalue())
        if "unexpected extra argument" in usage.getvalue():
            tell('If the shell has expanded a pattern, put it in quotes, as in "control/*.nc".')
        return str(error.format_message())
    if os.environ.get("SEATRIAL_DEBUG"):
        _notes.error("Traceback:", exc_info=error)
    reason = reason_for(error)
    _notes.error(f"seatrial: {reason}")
    return reason


def _no_answer(words: list[str]) -> int:
    """`git bisect run` would take our 2 for a bad commit."""
    return SKIP if BISECT in words else NO_ANSWER


def _status(words: list[str]) -> int:
    command = words[0] if words else ""
    out = None if command == "run" or "--help" in words else out_among(words)
    inputs, overwrite = [word.split("=")[-1] for word in words], "--overwrite" in words
    try:
        if out:  # before the imports, which take long enough to be killed in
            withdraw(out, UNFINISHED, inputs, overwrite=overwrite)
        if command not in ("", "status", "--version") and "--help" not in words:
            reserve_little()
        return _invoke(words)
    except (Exception, KeyboardInterrupt) as error:
        reason, is_interrupted = _told(error), isinstance(error, KeyboardInterrupt)
    if out:
        for_ci = command in ("check", "compare") and not is_interrupted
        withdraw(out, reason, inputs, overwrite=overwrite, for_ci=for_ci)
    return INTERRUPTED if is_interrupted else _no_answer(words)


def main(argv: list[str] | None = None) -> None:
    _notes.setLevel(logging.INFO)
    _notes.handlers = [Notes()]
    with forgiving_streams():
        sys.exit(_status(sys.argv[1:] if argv is None else argv))


def program() -> None:
    """``main`` as a process of its own."""
    # Imports make a great many objects and no garbage, and nothing needs collecting on the way out.
    gc.set_threshold(200_000)
    # A batch job's locale may have no μ or °, which must not cost the answer.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    logging.lastResort = Notes(logging.WARNING)
    warnings.showwarning = show_warning
    # BLAS would start a spinning thread for each core. Other commands' models would inherit the setting.
    if sys.argv[1:] and sys.argv[1] in _RUN_NO_MODEL:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    exit_only_with(_no_answer(sys.argv))
    try:
        main()
    except SystemExit as ending:
        exit_only_with(cast(int, ending.code))
        raise
    finally:
        gc.freeze()
