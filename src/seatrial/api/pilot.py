"""``pilot``: the amplitude, run length and baseline size that make ``check`` cheap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from seatrial.api.piloting import LADDER, Piloting
from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.equivalence.options import MOST_MEMBERS
from seatrial.equivalence.sequential.design import PilotFindings, first_seen
from seatrial.equivalence.sequential.stopping import ALPHA, MAX_MEMBERS, StoppingRule, ample_baseline
from seatrial.errors import InputError, listing
from seatrial.fields.selection import Levels, Names, Region, Selection
from seatrial.inputs.account import InputAccount, Rng
from seatrial.report.comparison.account import with_account
from seatrial.report.comparison.pilot import pilot_document, study_lines, unseen
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath
from seatrial.study.attempts.members import plan_of, variant_plans
from seatrial.study.attempts.rungs import recipe_at
from seatrial.study.attempts.workspace import answered_runs, open_workspace
from seatrial.study.launch.recipes.command import CommandRecipe
from seatrial.study.spec.file import load_study, with_run_settings

_FEWEST_MEMBERS = 3
_CONTROL = "control"


@dataclass(frozen=True, repr=False, eq=False)
class Pilot(Result):
    """A design for `check`, and what it was chosen from.

    Attributes
    ----------
    runs_made : int
        The model runs that this call spent.
    inputs : InputAccount
        What was read and left out, at the last amplitude tried.
    """

    runs_made: int
    inputs: InputAccount
    _findings: PilotFindings

    @property
    def amplitude(self) -> float:
        """Of the perturbation."""
        return self._findings.chosen.amplitude

    @property
    def records(self) -> int:
        """The length of a run."""
        return self._findings.chosen.records

    @property
    def members(self) -> int:
        """The size of the baseline."""
        return self._findings.rule.baseline

    @property
    def precision(self) -> str:
        """The type to write the output in: "float32" or "float64"."""
        return self._findings.precision

    @property
    def lines(self) -> str:
        """The design, to paste into the study's ``[ensemble]``."""
        return study_lines(self._findings)

    @property
    def verdicts(self) -> dict[str, str]:
        """By variant, the "pass" or "fail" that `check` gave it under this design."""
        return {name: "pass" if one.passed else "fail" for name, one in self._findings.tried.items()}

    @property
    def cannot_see(self) -> list[str]:
        """What runs of this length leave untested."""
        return unseen(self._findings)

    def to_dict(self) -> dict[str, Any]:
        findings = self._findings
        variants = {
            name: {
                "role": "harmless" if one.is_harmless else "bug",
                "verdict": self.verdicts[name],
                "runs": one.runs,
                "first_seen": (step := first_seen(findings.rungs, name))
                and {"records": step.records, "time": step.time},
            }
            for name, one in findings.tried.items()
        }
        return {
            **{
                name: getattr(self, name)
                for name in ("amplitude", "records", "members", "precision", "lines")
            },
            "time": findings.chosen.time,
            "alpha": findings.rule.alpha,
            "variants": variants,
            "window": [
                {"amplitude": o.amplitude, "records": o.records}
                for o in findings.options
                if o.separates and variants
            ],
            "cannot_see": self.cannot_see,
            "ladder": [
                {
                    "amplitude": rung.amplitude,
                    "problem": rung.problem,
                    "steps": [
                        asdict(step) | {"spreads": {n: s.size for n, s in step.spreads.items()}}
                        for step in rung.steps
                    ],
                }
                for rung in findings.rungs
            ],
            "runs_made": self.runs_made,
            **self.inputs.to_dict(),
        }

    def _input_paths(self) -> Iterable[StrPath]:
        return self.inputs.paths

    def document(self) -> Document:
        return with_account(pilot_document(self._findings, self.runs_made), self.inputs)


def _names(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def _amplitudes(amplitude: float | Iterable[float] | None) -> Sequence[float]:
    given = sorted(
        set(
            map(
                float,
                amplitude if isinstance(amplitude, Iterable) else [] if amplitude is None else [amplitude],
            )
        )
    )
    if wrong := [one for one in given if not 0 < one < 1]:
        raise InputError(f"the amplitude is {wrong[0]:g}", "Give a relative size between 0 and 1.")
    return given


@writes()
def pilot(
    study: StrPath,
    *,
    harmless: Names | None = None,
    bug: Names | None = None,
    variant: str | None = None,
    amplitude: float | Iterable[float] | None = None,
    members: int = 4,
    alpha: float = ALPHA,
    rng: Rng = None,
    out: StrPath | None = None,
    overwrite: bool = False,
    work: StrPath | None = None,
    scheduler: str | None = None,
    jobs: int | None = None,
    variables: Names | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
) -> Pilot:
    """Try a ladder of amplitudes on a few members, and recommend a design for `check`.

    Parameters
    ----------
    study : path
        The study file, with an ``[ensemble]``. Its runs should write several records.
    harmless, bug : str or list of str, optional
        Variants that should pass, and that should fail. The design is then tried on them.
    variant : str, optional
        The unchanged model. By default the variant "control", or the only one that is left.
    amplitude : float or list of float, optional
        The ladder. By default 1e-14 to 1e-4.
    members : int
        Unchanged runs at each amplitude.
    alpha : float
        The rate of false alarms that `check` is to have.
    rng : int or numpy.random.Generator, optional
        A seed in place of the file's.
    out : path, optional
        A folder for the result and its report.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.
    work, scheduler, jobs
        As for `check`.
    variables, stream, levels, region, mesh
        Choose the data, as for `compare`.

    Returns
    -------
    Pilot

    Examples
    --------
    >>> import pathlib, seatrial
    >>> _ = pathlib.Path("study.toml").write_text('''
    ... ensemble = {members = 10, records = 2}
    ... model.command = ["{{ python }}", "-m", "seatrial.ocean", "--records", "{{ records }}",
    ...                  "--seed", "{{ seed }}", "--perturbation", "{{ amplitude }}"]
    ... ''')
    >>> seatrial.pilot("study.toml", amplitude=1e-10).records
    1
    """
    selection = Selection(variables=variables, stream=stream, levels=levels, region=region, mesh=mesh)
    loaded = with_run_settings(load_study(study, seed=rng), scheduler=scheduler, jobs=jobs)
    plans, amplitudes = variant_plans(loaded, "pilot"), _amplitudes(amplitude)
    if not _FEWEST_MEMBERS <= members <= MOST_MEMBERS:
        raise InputError(
            f"--members {members} is out of range", f"Give {_FEWEST_MEMBERS} to {MOST_MEMBERS:,}."
        )
    sound = [plan_of(loaded, plans, name, "--harmless") for name in _names(harmless)]
    bugs = [plan_of(loaded, plans, name, "--bug") for name in _names(bug)]
    named = [plan.variant for plan in (*sound, *bugs)]
    left = [name for name in plans if name not in named]
    default = left[0] if len(left) == 1 else _CONTROL if _CONTROL in plans else ""
    control = plan_of(loaded, plans, variant or default, "--variant").of_members(members)
    if twice := [name for name in named if [*named, control.variant].count(name) > 1]:
        cause = f"{listing(set(twice))} cannot be more than one of the control, harmless and a bug"
        raise loaded.error(cause, "Give each variant one part.")
    rule, chosen = StoppingRule.plan(ample_baseline(alpha), MAX_MEMBERS, alpha), [control, *sound, *bugs]

    with open_workspace(loaded, work, f"pilot-{Path(study).stem}") as workspace:
        CommandRecipe(loaded).build(chosen, workspace.folder)
        recipe = recipe_at(loaded, chosen, amplitude=max(amplitudes or LADDER))
        if not (recipe.perturbs and "amplitude" in recipe.model):
            remedy = (
                "Set ensemble.file and ensemble.variables, or give the model {{ seed }} and {{ amplitude }}."
            )
            raise loaded.error("the pilot cannot set the size of the perturbation", remedy)
        digests = [recipe.digests(plan, workspace.folder) for plan in chosen]
        attempt = workspace.begin(
            recipe.model, digests, [(plan.designs, plan.runs) for plan in chosen], alpha
        )
        kept = answered_runs(attempt)
        piloting = Piloting(loaded, control, sound, bugs, selection, rule, "records" in recipe.model, attempt)
        with workspace.finishing(attempt):
            findings = piloting.findings(amplitudes)
        assert piloting.sample is not None
        inputs = InputAccount.of({"control": piloting.sample}, control.designs[0]["seed"])
        return Pilot(answered_runs(attempt) - kept, inputs, findings)._saved_in(out, overwrite)
