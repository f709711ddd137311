"""Commands that design and run ensembles."""

from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.common import Json, Out, Overwrite, Seed, show
from seatrial.errors import InputError

commands = typer.Typer()

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")]
StudySeed = Annotated[int | None, typer.Option(min=0, help="Use this seed in place of the study file's.")]
RunScheduler = Annotated[str | None, typer.Option(metavar="local|slurm|pbs", help="Where to run.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Runs in flight at a time.")]


@commands.command()
def design(
    study: StudyFile,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
    seed: StudySeed = None,
) -> None:
    """List the runs that a study file asks for, without making them."""
    from seatrial.api.design import design

    show(design(study, rng=seed, out=out, overwrite=overwrite), as_json, out)


@commands.command()
def run(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The study folder: new, or one to resume.")],
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="Make this variant alone.")] = None,
    scheduler: RunScheduler = None,
    jobs: Jobs = None,
    limit: Annotated[int | None, typer.Option(min=0, help="Start at most this many runs now.")] = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Go on although the first runs all die alike.")
    ] = False,
    keep_results: Annotated[
        bool, typer.Option("--keep-results", help="Keep finished runs although the model has changed.")
    ] = False,
    reread: Annotated[bool, typer.Option("--reread", help="Read the metrics again; start no run.")] = False,
    rerun: Annotated[
        list[str] | None,
        typer.Option(
            metavar="RUNS", help="Make these again: 3,7-9, or crashed, or words of a failure. Repeats."
        ),
    ] = None,
    as_json: Json = False,
    seed: StudySeed = None,
) -> None:
    """Make a study's runs, here or on a cluster. The same command resumes."""
    from seatrial.api.run import run

    try:
        result = run(
            study,
            out,
            variant=variant,
            scheduler=scheduler,
            jobs=jobs,
            limit=limit,
            keep_going=keep_going,
            keep_results=keep_results,
            reread=reread,
            rerun=rerun,
            rng=seed,
        )
    except KeyboardInterrupt:
        raise InputError("interrupted", "The same command resumes the study.", out) from None
    show(result, as_json)


@commands.command()
def status(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A study folder.")],
    run: Annotated[int | None, typer.Option(metavar="N", help="Show this run in full.")] = None,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Show how far a study has come, and why runs failed."""
    from seatrial.api.status import status

    show(status(folder, run=run, out=out, overwrite=overwrite), as_json, out)


@commands.command()
def perturb(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A NetCDF restart or initial condition.")],
    var: Annotated[list[str], typer.Option(metavar="NAME", help="A variable to perturb. Repeats.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the members here.")],
    members: Annotated[int, typer.Option(help="How many members to write.")] = 30,
    amplitude: Annotated[float, typer.Option(help="The largest relative change.")] = 1e-14,
    overwrite: Overwrite = False,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Write ensemble members that differ from a file by round-off."""
    from seatrial.api.perturb import perturb

    show(
        perturb(file, var, out=out, overwrite=overwrite, members=members, amplitude=amplitude, rng=seed),
        as_json,
    )
