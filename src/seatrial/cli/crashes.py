"""``seatrial crashes`` and ``seatrial predict``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from seatrial.cli.common import Json, ListingCommand, Out, Overwrite, Seed, show

commands = typer.Typer()

HeaderRow = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The row of the table that holds the column names.")
]


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


@commands.command(cls=ListingCommand)
def crashes(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A row for each run, or a study folder.")],
    failed: Annotated[
        list[str] | None,
        _option(
            "CONDITION", 'Such as "status == crashed" or "sst is missing". Repeat for several failure modes.'
        ),
    ] = None,
    outputs: Annotated[
        Path | None, _option("FILE", "What the runs gave. A run that is absent from it has failed.")
    ] = None,
    on: Annotated[
        list[str] | None,
        _option("COLUMN", "The column that names the runs in both files, or DESIGN=OUTPUTS."),
    ] = None,
    succeeded: Annotated[
        list[str] | None, _option("CONDITION", "Runs that succeeded, though their status word is not known.")
    ] = None,
    modes: Annotated[
        str | None, _option("COLUMN", "Messages that tell the kinds of failure apart; found by default.")
    ] = None,
    header_row: HeaderRow = None,
    ignore: Annotated[
        list[str] | None,
        _option("COLUMN", "A column that is no parameter, or a pattern such as 'hk*'. Repeatable."),
    ] = None,
    parameter: Annotated[
        list[str] | None,
        _option(
            "COLUMN",
            "A column that is a parameter, whatever it looks like, or a pattern. Repeatable.",
            "--parameter",
        ),
    ] = None,
    categorical: Annotated[
        list[str] | None, _option("COLUMN", "A parameter whose numbers are codes, or a pattern. Repeatable.")
    ] = None,
    space: Annotated[
        Path | None, _option("FILE", "A study file that lists the parameters, ranges and scales.")
    ] = None,
    holdout: Annotated[
        str | None, _option("CONDITION", "Test on these runs, and never train on them.")
    ] = None,
    method: Annotated[str, _option("auto|paper", "A mixed committee, or the published SVMs.")] = "auto",
    cost_ratio: Annotated[
        float | None,
        _option("RATIO", "The cost of a missed crash over that of a false alarm; 5 by default."),
    ] = None,
    catch: Annotated[
        float | None, _option("SHARE", "Set the threshold to catch this share of crashes.")
    ] = None,
    risk: Annotated[float | None, _option("P", "The failure rate allowed within the safe ranges.")] = None,
    next_runs: Annotated[int, _option("N", "Design this many new runs.", "--next")] = 0,
    aim: Annotated[str, _option("safe|boundary", "New runs should survive, or teach the most.")] = "safe",
    quantity: Annotated[
        str | None,
        _option("mean|log|snr", "What to decompose; mean by default, and log for the paper's method."),
    ] = None,
    order: Annotated[int, _option("2|3", "The highest order of terms and interactions.")] = 2,
    indices: Annotated[str, _option("auto|expansion|sampled", "How to find the Sobol indices.")] = "auto",
    kernel: Annotated[
        str | None, _option("NAME", "The SVMs' kernel: gaussian, linear, cubic or tanh.")
    ] = None,
    penalty: Annotated[float | None, _option("C", "The SVMs' C; 3 by default.")] = None,
    gamma: Annotated[float | None, _option("G", "The SVMs' gamma; 0.1 by default.")] = None,
    tune: Annotated[
        bool, typer.Option("--tune", help="Choose the SVMs' kernel, C and gamma, where not given.")
    ] = False,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Find which parameters make runs crash, and which ranges are safe."""
    from seatrial.api.crashes import analyze_crashes

    # The API checks these words against its choices.
    choices: dict[str, Any] = {
        "method": method,
        "aim": aim,
        "quantity": quantity,
        "indices": indices,
        "kernel": kernel,
    }
    analysis = analyze_crashes(
        table,
        failed or None,
        outputs=outputs,
        on=on or (),
        succeeded=succeeded or (),
        modes=modes,
        categorical=categorical or (),
        header_row=header_row,
        ignore=ignore or (),
        parameters=parameter or (),
        space=space,
        holdout=holdout,
        cost_ratio=cost_ratio,
        catch=catch,
        risk=risk,
        next_runs=next_runs,
        order=order,
        penalty=penalty,
        gamma=gamma,
        tune=tune,
        rng=seed,
        out=out,
        overwrite=overwrite,
        **choices,
    )
    show(analysis, as_json, out)


@commands.command()
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The --out folder of crashes, or its model.npz.")
    ],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A row for each planned run.")],
    header_row: HeaderRow = None,
    risk: Annotated[float | None, _option("P", "Call a run risky from this probability on.")] = None,
    changes: Annotated[
        int, typer.Option(min=0, metavar="N", help="Find a safe change for the N riskiest runs.")
    ] = 100,
    seed: Seed = 0,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Say which planned runs will crash, and the smallest change that saves each."""
    from seatrial.api.predict import predict

    show(
        predict(
            model,
            table,
            header_row=header_row,
            risk=risk,
            changes=changes,
            rng=seed,
            out=out,
            overwrite=overwrite,
        ),
        as_json,
        out,
    )
