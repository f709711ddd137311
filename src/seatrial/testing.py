"""Assertions for pytest and unittest."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from seatrial.printable import printable

if TYPE_CHECKING:
    from seatrial.api.check import Check
    from seatrial.api.compare import Comparison
    from seatrial.equivalence.options import CellTest, Correction, Rule
    from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region
    from seatrial.inputs.account import Rng
    from seatrial.inputs.ensembles import EnsembleLike
    from seatrial.inputs.harmless import Accepted, Tolerance
    from seatrial.runtime.output import StrPath

__all__ = ["assert_same_climate", "assert_same_model"]


def assert_same_climate(
    control: EnsembleLike,
    test: EnsembleLike,
    *,
    variables: Names | None = None,
    alpha: float = 0.05,
    tolerance: Tolerance | None = None,
    accept: Accepted | None = None,
    rng: Rng = 0,
    permutations: int = 999,
    rule: Rule = "permutation",
    cell_test: CellTest = "ks",
    fdr: Correction = "bh",
    out: StrPath | None = None,
    overwrite: bool = False,
    keep_cells: bool | None = None,
    scheduler: Any = None,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
    member_dim: str | None = None,
    files_are: FileRole | None = None,
    header_row: int | None = None,
    allow_missing: bool = False,
) -> Comparison:
    """Fail, saying what changed and where, unless `seatrial.compare` passes the two ensembles.

    Parameters
    ----------
    control, test, alpha, tolerance, accept, rng, permutations, rule, cell_test, fdr, keep_cells, scheduler
        As for `compare`.
    out : path, optional
        A folder that keeps the report, whatever the verdict.
    overwrite : bool
        As for `compare`.
    variables, period, stream, levels, region, mesh, member_dim, files_are, header_row, allow_missing
        Choose the data, as for `compare`.

    Returns
    -------
    Comparison

    Raises
    ------
    AssertionError
        If the ensembles differ.
    InputError
        If the input has no answer, so that it shows as a broken test and not as a changed model.

    Warns
    -----
    UserWarning
        For a pass with a doubt, which a test run would otherwise not show.

    Examples
    --------
    >>> from seatrial.testing import assert_same_climate
    >>> from seatrial import ocean
    >>> control = ocean.ensemble(10, rng=1)
    >>> windier = ocean.ensemble(10, ocean.Parameters(wind=0.15), rng=2)
    >>> assert_same_climate(control, windier, variables="ssh")
    Traceback (most recent call last):
    AssertionError: FAIL: the ensembles differ in ssh ...
    """
    arguments = dict(locals())
    __tracebackhide__ = True
    from seatrial.api.compare import compare

    result = compare(**arguments)
    _require_pass(result, out)
    return result


def assert_same_model(
    study: StrPath,
    baseline: StrPath,
    *,
    variant: str | None = None,
    alpha: float = 0.005,
    max_members: int = 12,
    tolerance: Tolerance | None = None,
    accept: Accepted | None = None,
    rng: Rng = 0,
    out: StrPath | None = None,
    overwrite: bool = False,
    work: StrPath | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    variables: Names | None = None,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
) -> Check:
    """Build and run the model, and fail unless `seatrial.check` passes it.

    Parameters
    ----------
    study, baseline, variant, alpha, max_members, tolerance, accept, rng, work, scheduler, jobs
        As for `check`.
    out : path, optional
        A folder that keeps the report, whatever the verdict.
    overwrite : bool
        As for `compare`.
    variables, period, stream, levels, region, mesh
        Choose the data, as for `compare`.

    Returns
    -------
    Check

    Raises
    ------
    AssertionError
        If the build differs from the baseline, or a run crashes.
    InputError
        If there is no answer, as when the build fails.

    Examples
    --------
    >>> import pathlib, seatrial
    >>> from seatrial.testing import assert_same_model
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... ensemble.members = 10
    ... model.command = ["{{ python }}", "-m", "seatrial.ocean", "--records", "1", "--seed", "{{ seed }}"]
    ... ''')
    >>> _ = seatrial.run("study.toml", "control")
    >>> assert_same_model("study.toml", "control").runs_made
    1
    """
    arguments = dict(locals())
    __tracebackhide__ = True
    from seatrial.api.check import check

    result = check(**arguments)
    _require_pass(result, out)
    return result


def _require_pass(result: Comparison, out: StrPath | None) -> None:
    __tracebackhide__ = True
    if not result.passed:
        report = f"\n\nThe report is in {printable(str(out))}." if out else ""
        raise AssertionError(f"{result!r}{report}")
    if result.doubts:
        warnings.warn(printable(result.document().answer), stacklevel=3)
