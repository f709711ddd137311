"""``seatrial evv``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.common import DIFFERENT, Json, Overwrite, Seed, show

commands = typer.Typer()


@commands.command()
def evv(
    configurations: Annotated[
        list[Path],
        typer.Option("--extensions", "-e", metavar="CONFIG", help="EVV's JSON configuration; repeats."),
    ],
    more: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,  # EVV's "-e A B"
    out: Annotated[
        Path | None,
        typer.Option("--out", "--out-dir", "-o", metavar="DIR", help="Write index.json and index.html here."),
    ] = None,
    rule: Annotated[
        str | None,
        typer.Option(metavar="permutation|evv", help="seatrial's verdict (default), or EVV's own."),
    ] = None,
    pool_size: Annotated[int, typer.Option("--pool-size", "-p", hidden=True)] = 0,  # EVV's; has no effect
    overwrite: Overwrite = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Run E3SM's MVKO or MVK test in place of EVV."""
    from seatrial.evv.validation import validate

    result = validate([*configurations, *(more or ())], rule=rule, rng=seed, out=out, overwrite=overwrite)
    show(result, as_json, out)
    raise typer.Exit(0 if result.passed else DIFFERENT)
