"""``check``: run the current build, and decide from as few runs as will do."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from seatrial.api.cells import MOST_KEPT, CellsInMemory, CellSources, Rereading
from seatrial.api.checking import Checking
from seatrial.api.compare import VERDICT_FILES, Comparison, seed_of
from seatrial.api.saving import writes
from seatrial.equivalence.sequential.stopping import ALPHA, MAX_MEMBERS, Decision, Look, StoppingRule
from seatrial.errors import InputError
from seatrial.fields.provenance import Provenance
from seatrial.fields.selection import Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.account import InputAccount, Rng, differing_attributes
from seatrial.inputs.harmless import Accepted, Tolerance, measure_accepted, parse_tolerance, with_harmless
from seatrial.inputs.pools import open_control
from seatrial.report.comparison.account import with_account
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath
from seatrial.store.baseline import provenance_record
from seatrial.study.attempts.members import (
    borrowing,
    differing_settings,
    plan_of,
    refuse_unlike,
    variant_plans,
)
from seatrial.study.attempts.workspace import open_workspace
from seatrial.study.launch.recipes.command import CommandRecipe
from seatrial.study.ledger.folder import read_study_folder
from seatrial.study.ledger.provenance import read_provenance
from seatrial.study.spec.file import load_study, with_run_settings


@dataclass(frozen=True, repr=False, eq=False)
class Check(Comparison):
    """The comparison that decided, and what it cost. It is true only for a pass.

    Attributes
    ----------
    runs_made : int
        The model runs that this call spent.
    folder : pathlib.Path
        The study folder of those runs. The next check of the same study and variant replaces it.
    """

    runs_made: int
    folder: Path
    _runs_kept: int
    _decision: Decision
    _baseline: Provenance

    @property
    def p_value(self) -> float:
        """Over all fields and looks; 0 if a run crashed or blew up, and 1 if the twin decided."""
        return self._decision.p_value

    @property
    def looks(self) -> Sequence[Look]:
        """The comparisons that were made on the way; none if the twin decided."""
        return self._decision.looks

    def to_dict(self) -> dict[str, Any]:
        decision = self._decision
        return super().to_dict() | {
            "alpha": decision.rule.alpha,
            "runs_made": self.runs_made,
            "runs_kept": self._runs_kept,
            "twin": {
                "differences": {gap.field.name: gap.relative for gap in decision.twin.gaps},
                "alike": decision.twin.are_alike,
            },
            "looks": list(map(asdict, self.looks)),
            "folder": self.folder,
            "baseline": provenance_record(self._baseline),
        }

    def document(self) -> Document:
        from seatrial.report.comparison.check import check_document

        document = check_document(
            self._decision, self.attributes, self._runs_kept, self.folder, self._baseline.facts
        )
        return with_account(document, self.inputs)


@writes(*VERDICT_FILES)
def check(
    study: StrPath,
    baseline: StrPath,
    *,
    variant: str | None = None,
    alpha: float = ALPHA,
    max_members: int = MAX_MEMBERS,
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
    """Build and run a study's model, and test it against a baseline with as few runs as will do.

    Parameters
    ----------
    study : path
        The study file, with an ``[ensemble]``.
    baseline : path
        The folder of a control study, or a baseline made from one.
    variant : str, optional
        The study's variant to run. By default, the baseline's.
    alpha : float
        The rate of false alarms, over all looks.
    max_members : int
        The most runs to make.
    tolerance, accept, rng, out
        As for `compare`. The runs' own seeds come from the baseline.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.
    work : path, optional
        Where the runs go. By default, in ``.seatrial`` beside the study file.
    scheduler, jobs
        As for `run`.
    variables, period, stream, levels, region, mesh
        Choose the data, as for `compare`.

    Returns
    -------
    Check
        True only for a pass.

    Raises
    ------
    InputError
        If there is no answer, as when the build fails. A run that crashes is an answer.

    Examples
    --------
    >>> import pathlib, seatrial
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... ensemble.members = 10
    ... model.command = ["{{ python }}", "-m", "seatrial.ocean", "--records", "1", "--seed", "{{ seed }}"]
    ... ''')
    >>> _ = seatrial.run("study.toml", "control")
    >>> result = seatrial.check("study.toml", "control")
    >>> result.passed, result.runs_made
    (True, 1)
    """
    if not isinstance(baseline, str | os.PathLike):
        raise InputError("the baseline must be a path", "Give a control study's folder, or a baseline file.")
    selection = Selection(
        variables=variables, period=period, stream=stream, levels=levels, region=region, mesh=mesh
    )
    loaded = with_run_settings(load_study(study), scheduler=scheduler, jobs=jobs)
    plans, recipe, seed = variant_plans(loaded, "check"), CommandRecipe(loaded), seed_of(rng)
    control = open_control(baseline, selection)
    if (known := control.provenance) is None or control.members[0] not in known.numbers:
        cause = "this baseline does not say how its members were perturbed"
        remedy = "Give the folder of the control study, or make the baseline from that folder again."
        raise InputError(cause, remedy, baseline)
    rule = StoppingRule.plan(len(control.members), max_members, alpha)
    own = plan_of(loaded, plans, variant or (known.variant if known.variant in plans else ""), "--variant")
    plan = borrowing(own, known.seed, known.variant, [known.numbers[control.members[0]]], known.highest, 1)
    shares, accepted = parse_tolerance(tolerance), measure_accepted(baseline, accept, selection)
    with_harmless(control, shares)  # refuses a wrong name before any run

    name = "-".join(filter(None, ["check", Path(study).stem, plan.variant]))
    with open_workspace(loaded, work, name, Path(baseline)) as workspace:
        recipe.build([plan], workspace.folder)
        recipe.check([plan])
        refuse_unlike(recipe, plan, known)
        is_small = sum(field.size for field in control.fields.values()) <= MOST_KEPT
        cells = CellsInMemory(control.fields) if is_small else None
        checking = Checking(recipe, plan, workspace, baseline, selection, shares, accepted, cells)
        decision, folder, kept = checking.decided(rule, seed)
        current, sides = read_provenance(read_study_folder(folder)) or known, checking.sides
        rereading = replace(Rereading.of([baseline, folder], selection, seed), look=decision.deciding_size)
        return Check(
            decision.findings,
            InputAccount.of({"baseline": sides[0], "test": sides[1]}, seed),
            differing_settings(known, current) | differing_attributes(*sides),
            CellSources(kept=cells, rereading=rereading),
            checking.runs_made,
            folder,
            kept,
            decision,
            known,
        )._saved_in(out, overwrite)
