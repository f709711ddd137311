"""Make a study's runs."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from seatrial.api.status import StudyStatus, status
from seatrial.errors import InputError
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.study.launch.controller import conduct
from seatrial.study.launch.open_folder import RunOptions
from seatrial.study.launch.recipes.command import CommandRecipe
from seatrial.study.spec.file import load_study, with_run_settings


def run(
    study: StrPath,
    out: StrPath,
    *,
    variant: str | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    limit: int | None = None,
    keep_going: bool = False,
    keep_results: bool = False,
    reread: bool = False,
    rerun: int | str | Iterable[int | str] | None = None,
    rng: Rng = None,
) -> StudyStatus:
    """Make the runs of a study file that a folder still lacks, here or on a cluster.

    Parameters
    ----------
    study : path
        The study file.
    out : path
        The study folder: new, or one to resume.
    variant : str, optional
        Make this variant's runs alone.
    scheduler : {"local", "slurm", "pbs"}, optional
        Where to run, in place of the file's setting.
    jobs : int, optional
        How many runs are in flight at a time, in place of the file's setting.
    limit : int, optional
        Start at most this many runs now.
    keep_going : bool
        Go on although the first runs all die alike.
    keep_results : bool
        Keep the finished runs although the model has changed.
    reread : bool
        Read the metrics again, and start no run.
    rerun : int, str or list of them, optional
        Finished runs to make again: numbers such as ``"3,7-9"``, a status such as ``"crashed"``, or words
        of a failure's mode or reason. Their folders move to ``earlier``.
    rng : int or numpy.random.Generator, optional
        A seed in place of the file's.

    Returns
    -------
    StudyStatus

    Raises
    ------
    InputError
        If runs could not be made. Those that were made are kept. A crash is a result, and no error.

    Examples
    --------
    >>> import pathlib, seatrial
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... parameters.dt = {low = 1.0, high = 3.0}
    ... design.runs = 4
    ... model.command = ["echo", "{{ dt }}"]
    ... ''')
    >>> seatrial.run("study.toml", "runs").counts["succeeded"]
    4
    """
    if limit is not None and limit < 0:
        raise InputError(f"the limit is {limit}", "Give the number of runs to start.")
    loaded = with_run_settings(load_study(study, seed=rng), scheduler=scheduler, jobs=jobs)
    choices = rerun if isinstance(rerun, Iterable) and not isinstance(rerun, str) else [rerun]
    again = [str(choice) for choice in choices if choice is not None]
    options = RunOptions(limit, keep_going, keep_results, reread, variant, again)
    if options.rerun and reread:
        raise InputError("--reread starts no run", "Drop it, or --rerun.")
    conduct(CommandRecipe(loaded, Path(out)), Path(out), options)
    return status(out)
