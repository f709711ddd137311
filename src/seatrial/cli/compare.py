"""The ``compare``, ``calibrate`` and ``power`` commands."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import seatrial
from seatrial.cli.common import (
    DIFFERENT,
    Json,
    Out,
    Overwrite,
    QuickCommand,
    Seed,
    keywords,
    show,
)
from seatrial.cli.ensembles import (
    Accept,
    AllowMissing,
    FilesAre,
    HeaderRow,
    Levels,
    MemberDim,
    Mesh,
    Period,
    Region,
    Stream,
    Tolerance,
    Var,
)
from seatrial.equivalence.options import CellTest, Correction, Rule

commands = typer.Typer()

_FOR_PRINTING = "seatrial.report.render.terminal", "seatrial.report.comparison.verdict"
_ENSEMBLE = "A folder, a quoted glob, a file with a member dimension, a table, or a baseline."
Control = Annotated[str, typer.Argument(metavar="CONTROL", help=_ENSEMBLE)]
Alpha = Annotated[float, typer.Option(help="The false-alarm rate.")]
Permutations = Annotated[int, typer.Option(help="Relabellings of the members; all, where there are fewer.")]
ControlMembers = Annotated[int | None, typer.Option(help="Fix the control's size.")]
Trials = Annotated[int, typer.Option(help="Draws from the pool.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


@commands.command(cls=QuickCommand)
def compare(
    context: typer.Context,
    control: Control,
    test: Annotated[str, typer.Argument(metavar="TEST", help="The ensemble after the change.")],
    var: Var = None,
    alpha: Alpha = 0.05,
    tolerance: Tolerance = None,
    accept: Accept = None,
    permutations: Permutations = 999,
    rule: Annotated[
        Rule, typer.Option(help="fdr is the published rule: fail if any cell survives.")
    ] = "permutation",
    cell_test: Annotated[CellTest, typer.Option(help="The test that --rule fdr uses.")] = "ks",
    fdr: Annotated[Correction, typer.Option(help="Benjamini-Hochberg or Benjamini-Yekutieli.")] = "bh",
    period: Period = None,
    stream: Stream = None,
    levels: Levels = None,
    region: Region = None,
    mesh: Mesh = None,
    member_dim: MemberDim = None,
    files_are: FilesAre = None,
    header_row: HeaderRow = None,
    allow_missing: AllowMissing = False,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Is it still the same model? Exit 1 if the ensembles differ."""
    from seatrial.runtime.processes import meanwhile

    with meanwhile(*(partial(import_module, name) for name in (() if as_json else _FOR_PRINTING))):
        result = seatrial.compare(**keywords(context), keep_cells=False)
    show(result, as_json, out)
    if not result.passed:
        raise typer.Exit(DIFFERENT)


@commands.command()
def calibrate(
    context: typer.Context,
    control: Control,
    members: Annotated[
        int | None, typer.Option(help="A side. Default: 30, or half of a smaller pool.")
    ] = None,
    control_members: ControlMembers = None,
    trials: Trials = 500,
    var: Var = None,
    alpha: Alpha = 0.05,
    permutations: Permutations = 999,
    period: Period = None,
    stream: Stream = None,
    levels: Levels = None,
    region: Region = None,
    mesh: Mesh = None,
    member_dim: MemberDim = None,
    files_are: FilesAre = None,
    header_row: HeaderRow = None,
    allow_missing: AllowMissing = False,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure each rule's false alarms on splits of a control pool."""
    show(seatrial.calibrate(**keywords(context)), as_json, out)


class _ManyMembers(TyperCommand):
    """Lets ``--members 30 40 50`` stand for the option given three times."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for word in args:
            is_further = word.isdecimal() and spelled[-2:-1] == ["--members"]
            spelled += ["--members", word] if is_further else [word]
        return super().parse_args(ctx, spelled)


@commands.command(cls=_ManyMembers)
def power(
    context: typer.Context,
    control: Control,
    tests: Annotated[
        list[str], typer.Argument(metavar="TEST...", help="One ensemble for each size of change.")
    ],
    members: Annotated[
        list[int] | None,
        typer.Option(metavar="N...", help="Default: 30 40 50 60, and fewer while power stays above 80%."),
    ] = None,
    control_members: ControlMembers = None,
    label: Annotated[list[str] | None, typer.Option(help="A name for each TEST, in order.")] = None,
    trials: Trials = 500,
    var: Var = None,
    alpha: Alpha = 0.05,
    permutations: Permutations = 999,
    period: Period = None,
    stream: Stream = None,
    levels: Levels = None,
    region: Region = None,
    mesh: Mesh = None,
    member_dim: MemberDim = None,
    files_are: FilesAre = None,
    header_row: HeaderRow = None,
    allow_missing: AllowMissing = False,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure how many members it takes to find known changes."""
    show(seatrial.power(control, *tests, **keywords(context, "control", "tests")), as_json, out)
