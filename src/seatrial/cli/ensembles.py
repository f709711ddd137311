"""The ``baseline`` and ``growth`` commands, and the options of every command that reads ensembles."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

Var = Annotated[
    list[str] | None,
    typer.Option("--var", metavar="NAME", help="A field to use; repeat for more. Default: all of them."),
]
Period = Annotated[
    str | None,
    typer.Option(
        metavar="FROM[:TO]",
        help="Such as 2, 0002-06:0002-08, last or all. Default: the last full year, or all if shorter.",
    ),
]
Stream = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="Use the files whose names hold this, such as h1; may repeat."),
]
Levels = Annotated[
    str | None,
    typer.Option(metavar="LIST", help="Indices from 0 (0:9 or 0,5,10), surface, or values (z=0:700)."),
]
Region = Annotated[
    str | None,
    typer.Option(metavar="BOX", help="Such as lat=-30:30,lon=120:280, or a name: tropics, arctic, ..."),
]
Mesh = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Areas, coordinates and sea floor. Default: a mesh beside the files."),
]
MemberDim = Annotated[
    str | None, typer.Option(metavar="NAME", help="The dimension or table column that counts members.")
]
AllowMissing = Annotated[
    bool, typer.Option("--allow-missing", help="Go on without members that are absent or unfinished.")
]
