"""``seatrial demo``."""

from __future__ import annotations

import typer

from seatrial.cli.common import Json, Out, Overwrite, Seed, show

commands = typer.Typer()


@commands.command()
def demo(out: Out = None, overwrite: Overwrite = False, seed: Seed = 0, as_json: Json = False) -> None:
    """Ask both questions of a small built-in ocean."""
    import seatrial

    show(seatrial.demo(rng=seed, out=out, overwrite=overwrite), as_json, out)
