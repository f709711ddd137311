"""The ``baseline`` and ``growth`` commands, and the options of every command that reads ensembles."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

import seatrial
from seatrial.cli.common import Json, ListingCommand, Out, Overwrite, keywords, show

commands = typer.Typer()

Var = Annotated[
    list[str] | None,
    typer.Option("--var", metavar="NAME", help="A field to use; repeat for more. Default: all of them."),
]
Period = Annotated[
    str | None,
    typer.Option(
        metavar="FROM[:TO]",
        help="Such as 2, 0002-06:0002-08, 2020-06-01T06:00, records=1:10, last or all. "
        "Default: the last full year, or all if shorter.",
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
FilesAre = Annotated[
    Literal["members", "times", "pieces"] | None,
    typer.Option(help="What several files are, where their content cannot tell."),
]
HeaderRow = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="The line of a table that holds its column names, from 1."),
]
AllowMissing = Annotated[
    bool, typer.Option("--allow-missing", help="Go on without members that are absent or unfinished.")
]
Tolerance = Annotated[
    list[str] | None,
    typer.Option(metavar="[NAME=]REL", help="Ignore shifts below this share of a field's size; may repeat."),
]
Accept = Annotated[
    list[str] | None,
    typer.Option(metavar="ENSEMBLE", help="A sound build, whose shifts count as harmless; may repeat."),
]


@commands.command(cls=ListingCommand)
def baseline(
    context: typer.Context,
    control: Annotated[
        str, typer.Argument(help="A folder, a quoted glob, or a file with a member dimension.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write baseline.nc here.")],
    tolerance: Tolerance = None,
    accept: Accept = None,
    var: Var = None,
    period: Period = None,
    stream: Stream = None,
    levels: Levels = None,
    region: Region = None,
    mesh: Mesh = None,
    member_dim: MemberDim = None,
    files_are: FilesAre = None,
    header_row: HeaderRow = None,
    allow_missing: AllowMissing = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Reduce a control ensemble to one file, which later comparisons use in place of it."""
    show(seatrial.baseline(**keywords(context)), as_json)


@commands.command()
def growth(
    context: typer.Context,
    ensembles: Annotated[
        list[str], typer.Argument(metavar="ENSEMBLE...", help="Ensembles with many records in time.")
    ],
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="A member's name, or one run's files. Default: each ensemble's first member."
        ),
    ] = None,
    var: Var = None,
    period: Annotated[
        str | None,
        typer.Option(
            metavar="FROM[:TO]", help="Such as 1:2, 2020-06-01T06:00: or records=1:10. Default: all."
        ),
    ] = None,
    stream: Stream = None,
    levels: Levels = None,
    region: Region = None,
    mesh: Mesh = None,
    member_dim: MemberDim = None,
    files_are: FilesAre = None,
    header_row: HeaderRow = None,
    allow_missing: AllowMissing = False,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Show how members drift from a reference run, and when that levels off."""
    show(seatrial.growth(*ensembles, **keywords(context, "ensembles")), as_json, out)
