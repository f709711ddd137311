"""The work of a check: runs as the stopping rule asks for them, and doubt about runs that were kept."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from seatrial.api.cells import CellsInMemory
from seatrial.equivalence.findings import Twins
from seatrial.equivalence.sequential.stopping import Decision, StoppingRule, decide, first_twins
from seatrial.fields.provenance import Harmless
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.inputs.ensembles import open_stored
from seatrial.inputs.harmless import with_harmless
from seatrial.runtime.output import StrPath
from seatrial.runtime.scratch import scratch_within
from seatrial.study.attempts.members import GrowingEnsemble
from seatrial.study.attempts.workspace import Workspace, answered_runs, has_runs_under_way
from seatrial.study.launch.controller import capacity_of
from seatrial.study.launch.recipes.command import CommandRecipe
from seatrial.study.spec.plan import RunPlan

_log = logging.getLogger("seatrial")


@dataclass
class Checking:
    recipe: CommandRecipe
    plan: RunPlan
    workspace: Workspace
    baseline: StrPath
    selection: Selection
    tolerance: Sequence[tuple[str, float]]
    accepted: Harmless
    cells: CellsInMemory | None
    sides: Sequence[StoredEnsemble] = ()  # as they were last read
    runs_made: int = 0

    def _opened(self, folder: Path) -> tuple[StoredEnsemble, StoredEnsemble]:
        before, after = open_stored([self.baseline, folder], self.selection, ["baseline", "test"])
        if after.members and all(line.is_only_start for line in after.timelines.values()):
            after.doubts = [*after.doubts, "the one record may be the initial state, which tests no code"]
        return with_harmless(before, self.tolerance, self.accepted), after

    def _is_same_build(self, earlier: Twins) -> bool:
        """A build can change where no file of the study shows it. Its twin then differs in another way."""
        _log.info("Running the twin again, to see that the build has not changed ...")
        with scratch_within(self.workspace.folder) as scratch:
            again = first_twins(*self._opened(GrowingEnsemble(self.recipe, self.plan, Path(scratch)).grow(1)))
        self.runs_made += 1
        return [gap.relative for gap in again.gaps] == [gap.relative for gap in earlier.gaps]

    def decided(self, rule: StoppingRule, seed: int) -> tuple[Decision, Path, int]:
        """Also the folder of the runs, and how many of them an interrupted check had made."""
        recipe, plan, workspace = self.recipe, self.plan, self.workspace
        attempt = workspace.begin(recipe.model, recipe.digests(plan, workspace.folder), plan.designs)
        runs, kept = GrowingEnsemble(recipe, plan, attempt), answered_runs(attempt)
        is_resumed = bool(kept) or has_runs_under_way(attempt)

        def supply(members: int) -> tuple[StoredEnsemble, StoredEnsemble]:
            _log.info("Running a twin ..." if members == 1 else f"Running more, to {members} in all ...")
            self.sides = before, after = self._opened(runs.grow(members))
            if self.cells:
                self.cells.fields = before.fields
            return before, after

        with workspace.finishing(attempt):
            capacity = capacity_of(recipe.study.tables.run)
            decision = decide(supply, rule, capacity=capacity, seed=seed, sink=self.cells)
            self.runs_made += answered_runs(attempt) - kept
            is_stale = is_resumed and decision.findings.passed and not self._is_same_build(decision.twin)
        return self.decided(rule, seed) if is_stale else (decision, runs.folder, kept)
