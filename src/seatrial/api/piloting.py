"""The work of a pilot: climb the ladder, choose a design, and try it as `check` would."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from seatrial.equivalence.scan.round_off import is_coarse
from seatrial.equivalence.sequential.design import (
    Option,
    PilotFindings,
    Tried,
    as_tried,
    best_options,
    weigh_options,
)
from seatrial.equivalence.sequential.ladder import TWINS, Rung, Step, measure_steps
from seatrial.equivalence.sequential.stopping import StoppingRule, decide
from seatrial.errors import InputError, listing
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.inputs.ensembles import open_stored
from seatrial.study.attempts.members import GrowingEnsemble
from seatrial.study.attempts.rungs import challenger, make_rung, recipe_at
from seatrial.study.launch.controller import capacity_of
from seatrial.study.ledger.folder import read_study_folder
from seatrial.study.ledger.records import CRASHED
from seatrial.study.spec.file import Study
from seatrial.study.spec.plan import RunPlan

LADDER = (1e-14, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4)

_MOST_TRIED = 3  # designs, as each takes a baseline

_log = logging.getLogger("seatrial")


@dataclass
class Piloting:
    study: Study
    control: RunPlan
    harmless: Sequence[RunPlan]
    bugs: Sequence[RunPlan]
    selection: Selection
    rule: StoppingRule
    sets_records: bool  # the model is told how long to run
    folder: Path
    sample: StoredEnsemble | None = None  # the last control that was read

    @property
    def _plans(self) -> list[RunPlan]:
        return [self.control, *self.harmless, *self.bugs]

    def _sides(self, folders: Sequence[Path], period: str) -> list[StoredEnsemble]:
        return open_stored(
            folders, replace(self.selection, period=period), ["control", "test"][: len(folders)]
        )

    def _steps(self, folders: Mapping[str, Path], period: str) -> list[Step]:
        """Many records come in groups. The first group is then taken apart, as short runs matter most."""
        own, others = folders[self.control.variant], [plan.variant for plan in self._plans[1:]]
        pairs = {name: self._sides([own, folders[name]], period) for name in others}
        (control,) = self._sides([own], period)
        steps = measure_steps(control, {name: (before, after) for name, (before, after) in pairs.items()})
        if steps[0].records > 1:
            with suppress(InputError):  # another stream has fewer
                steps[:1] = self._steps(folders, f"records=1:{steps[0].records}")
        self.sample = control
        return steps

    def _rung(self, amplitude: float) -> Rung:
        _log.info(f"Trying an amplitude of {amplitude:g} ...")
        try:
            recipe = recipe_at(self.study, self._plans, amplitude=amplitude)
        except InputError as error:  # the perturbed file would round it away
            return Rung(amplitude, [], error.cause)
        folders = make_rung(recipe, self.control, self._plans[1:], TWINS, self.folder / repr(amplitude))
        if crash := _crash(folders[self.control.variant]):
            return Rung(amplitude, [], crash)
        try:
            steps = self._steps(folders, "all")
        except InputError as error:
            if not error.cause.startswith("there is nothing to test"):
                raise
            return Rung(amplitude, [], "the members are all alike")
        assert self.sample is not None
        lines = [self.sample.timelines[name] for name, own in self.sample.fields.items() if own.history]
        return Rung(amplitude, steps, may_hold_start=not all(line.begins_after_start for line in lines))

    def _options(self, rungs: Sequence[Rung]) -> list[Option]:
        names = ([plan.variant for plan in plans] for plans in (self.harmless, self.bugs))
        return list(weigh_options(rungs, *names))

    def _climb(self, amplitudes: Sequence[float]) -> list[Rung]:
        rungs = [self._rung(amplitude) for amplitude in amplitudes or LADDER]
        best = best_options(self._options(rungs))
        if not best:
            problems = listing(
                dict.fromkeys(rung.problem or "the members are all alike" for rung in rungs), 2
            )
            remedy = "Check that the model runs, reads its perturbed input, and writes unrounded output."
            raise self.study.error(f"no amplitude gave an ensemble ({problems})", remedy)
        # Where a harmless variant sets the amplitude, the rung between may do, and find more.
        if not amplitudes and any(one.amplitude < best[0].amplitude and one.alarms for one in best):
            rungs.append(self._rung(float(f"{best[0].amplitude / 10:g}")))
        return sorted(rungs, key=lambda rung: rung.amplitude)

    def _try(self, option: Option, is_shorter: bool) -> dict[str, Tried]:
        _log.info(f"Checking the variants against a baseline at {option.amplitude:g} ...")
        length = {"records": option.records} if self.sets_records else {}
        period = f"records=1:{option.records}" if is_shorter and not length else "all"
        recipe = recipe_at(self.study, self._plans, amplitude=option.amplitude, **length)
        control, name = self.control.of_members(self.rule.baseline), f"{option.amplitude!r}-baseline"
        (baseline,) = make_rung(recipe, control, [], 0, self.folder / name).values()
        if crash := _crash(baseline):
            raise InputError(crash, "Give smaller amplitudes with --amplitude.", baseline)
        tried = {}
        for plan in self._plans[1:]:
            runs = challenger(recipe, control, plan, self.folder / f"{name}-{plan.variant}")

            def supply(members: int, grow: GrowingEnsemble = runs) -> tuple[StoredEnsemble, StoredEnsemble]:
                before, after = self._sides([baseline, grow.grow(members)], period)
                return before, after

            decision = decide(supply, self.rule, capacity=capacity_of(self.study.tables.run))
            at_fault = [found.field.name for found in decision.findings.fields if found.at_fault]
            tried[plan.variant] = Tried(
                plan in self.harmless, decision.findings.passed, decision.members, at_fault
            )
        return tried

    def findings(self, amplitudes: Sequence[float]) -> PilotFindings:
        rungs = self._climb(amplitudes)
        options = self._options(rungs)
        best, longest = best_options(options), max(option.records for option in options)
        trials = []
        for option in best[:_MOST_TRIED] if self._plans[1:] else ():
            trials.append((option, self._try(option, option.records < longest)))
            options = as_tried(options, *trials[-1])
            wrong = {name for name, one in trials[-1][1].items() if not one.is_right}
            if wrong <= {*best[0].alarms, *best[0].misses}:  # no other design is expected to do better
                break
        chosen, tried = min(
            trials, key=lambda t: sum(not one.is_right for one in t[1].values()), default=(best[0], {})
        )
        assert self.sample is not None
        coarse = [name for name in self.sample.fields if is_coarse(self.sample, name)]
        return PilotFindings(rungs, options, chosen, tried, self.rule, self.sets_records, coarse)


def _crash(folder: Path) -> str:
    reasons = [run.reason for run in read_study_folder(folder).runs if run.status == CRASHED]
    return f"the unchanged model crashed: {reasons[0]}" if reasons else ""
