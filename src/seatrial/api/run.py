"""Make a study's runs."""

from __future__ import annotations

from pathlib import Path

from seatrial.api.status import StudyStatus, status
from seatrial.errors import InputError
from seatrial.runtime.output import StrPath
from seatrial.study.launch.command_recipe import CommandRecipe
from seatrial.study.launch.controller import conduct
from seatrial.study.launch.open_folder import RunOptions
from seatrial.study.spec.file import load_study, with_run_settings


def run(
    study: StrPath,
    out: StrPath,
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    limit: int | None = None,
    keep_going: bool = False,
    keep_results: bool = False,
    reread: bool = False,
    rng: int | None = None,
) -> StudyStatus:
    """Make the runs of a study file that the folder ``out`` still lacks.

    ``scheduler``, ``jobs`` and ``rng`` replace the file's settings. ``limit`` starts at most so many runs.
    ``keep_going`` goes on although the first runs all die alike, and ``keep_results`` although the model
    has changed. ``reread`` reads the metrics again, and starts nothing.

    Crashes are results. An ``InputError`` means that runs could not be made; those that were are kept.
    """
    if limit is not None and limit < 0:
        raise InputError(f"the limit is {limit}", "Give the number of runs to start.")
    loaded = with_run_settings(load_study(study, seed=rng), scheduler=scheduler, jobs=jobs)
    conduct(CommandRecipe(loaded), Path(out), RunOptions(limit, keep_going, keep_results, reread))
    return status(out)
