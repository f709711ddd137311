"""The ``check`` and ``pilot`` commands."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import seatrial
from seatrial.cli.common import (
    BISECT,
    DIFFERENT,
    INTERRUPTED,
    Json,
    ListingCommand,
    Out,
    Overwrite,
    Seed,
    keywords,
    show,
)
from seatrial.cli.ensembles import Accept, Levels, Mesh, Period, Region, Stream, Tolerance, Var
from seatrial.cli.study import Jobs, RunScheduler, StudyFile, StudySeed

commands = typer.Typer()

Work = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where the runs go. Default: .seatrial beside the study.")
]


def _interrupted() -> typer.Exit:
    """With a status that also ends ``git bisect run``."""
    typer.echo("seatrial: interrupted. The same command resumes.", err=True)
    return typer.Exit(INTERRUPTED)


@commands.command(cls=ListingCommand)
def check(
    context: typer.Context,
    study: StudyFile,
    baseline: Annotated[
        Path, typer.Option(metavar="DIR", help="A control study's folder, or a baseline made from one.")
    ],
    variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="The study's variant to run. Default: the baseline's.")
    ] = None,
    alpha: Annotated[float, typer.Option(help="The false-alarm rate, over all looks.")] = 0.005,
    max_members: Annotated[int, typer.Option(help="The most runs to make.")] = 12,
    tolerance: Tolerance = None,
    accept: Accept = None,
    bisect: Annotated[
        bool, typer.Option(BISECT, help="Exit with 125 where there is no answer, for `git bisect run`.")
    ] = False,
    work: Work = None,
    scheduler: RunScheduler = None,
    jobs: Jobs = None,
    var: Var = None,
    period: Period = None,
    stream: Stream = None,
    levels: Levels = None,
    region: Region = None,
    mesh: Mesh = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run the current build a few times, and test it against a baseline. Exit 1 if it differs."""
    try:
        result = seatrial.check(**keywords(context, "bisect"))
    except KeyboardInterrupt:
        raise _interrupted() from None
    show(result, as_json, out)
    if not result.passed:
        raise typer.Exit(DIFFERENT)


@commands.command(cls=ListingCommand)
def pilot(
    context: typer.Context,
    study: StudyFile,
    harmless: Annotated[
        list[str] | None, typer.Option(metavar="VARIANT", help="A variant that should pass; may repeat.")
    ] = None,
    bug: Annotated[
        list[str] | None, typer.Option(metavar="VARIANT", help="A variant that should fail; may repeat.")
    ] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="The unchanged model. Default: the variant `control`.")
    ] = None,
    amplitude: Annotated[
        list[float] | None,
        typer.Option(metavar="X", help="Try this one; may repeat. Default: 1e-14 to 1e-4."),
    ] = None,
    members: Annotated[int, typer.Option(help="Unchanged runs at each amplitude.")] = 4,
    alpha: Annotated[float, typer.Option(help="The false-alarm rate that `check` is to have.")] = 0.005,
    work: Work = None,
    scheduler: RunScheduler = None,
    jobs: Jobs = None,
    var: Var = None,
    stream: Stream = None,
    levels: Levels = None,
    region: Region = None,
    mesh: Mesh = None,
    seed: StudySeed = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Find the amplitude, run length and baseline size for `check`."""
    try:
        result = seatrial.pilot(**keywords(context))
    except KeyboardInterrupt:
        raise _interrupted() from None
    show(result, as_json, out)
