"""Everything that a comparison needs from one block. This runs on a thread or on a Dask worker."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.fdr import Tally
from seatrial.equivalence.cell_tests.results import CellResults, permutation_test, rank_tests
from seatrial.equivalence.findings import Floats
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.scan.blocks import Block, Values, planes_of
from seatrial.equivalence.scan.cell_differences import CellDifferences, compare_sides, describe_block
from seatrial.equivalence.scan.cell_ranges import CellRanges, measure_ranges
from seatrial.equivalence.scan.member_checks import MemberChecks, check_members
from seatrial.equivalence.scan.scores import Sums, score_cells
from seatrial.equivalence.scan.step_shifts import StepShifts, step_shifts
from seatrial.equivalence.scan.time_views import ViewSums, score_history
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.fields.ensemble import Ensemble, Field
from seatrial.fields.reading.records import time_mean


def _added[Addable: (MemberChecks, ViewSums)](one: Addable | None, other: Addable | None) -> Addable | None:
    return None if one is None or other is None else one + other


@dataclass(frozen=True)
class Scan:
    """All that the verdict rests on: small sums, which add up over a field's blocks."""

    counts: Counter[str]  # of cells: all, varying, resolved, near_round_off, patchy
    tallies: dict[str, Tally]
    sums: Sums
    views: ViewSums | None
    checks: MemberChecks
    endings: MemberChecks | None

    def __add__(self, other: Scan) -> Scan:
        return Scan(
            self.counts + other.counts,
            {test: tally + other.tallies[test] for test, tally in self.tallies.items()},
            self.sums + other.sums,
            _added(self.views, other.views),
            self.checks + other.checks,
            _added(self.endings, other.endings),
        )


@dataclass(frozen=True)
class LoadedBlock:
    """A block of all members, from which any of them can be compared."""

    block: Block
    field: Field
    means: Values
    planes: Values | None
    checks: MemberChecks
    endings: MemberChecks | None

    @classmethod
    def read(cls, block: Block, ensembles: Sequence[Ensemble]) -> LoadedBlock:
        field, start = ensembles[0].fields[block.field], block.places.start
        if field.history is not None and planes_of(field):
            planes = block.read_history(ensembles)
            steps = planes[:, : len(field.history)]
        else:
            planes, steps = None, block.read(ensembles)[:, None]
        ending = block.read_ending(ensembles, steps[:, -1])
        endings = None if ending is None else check_members(ending[:, None], start)
        checks = check_members(steps if planes is None else planes, start)
        means = (
            steps[:, 0]
            if planes is None or field.history is None
            else time_mean(planes, field.history.weights)
        )
        return cls(block, field, means, planes, checks, endings)

    def scan(
        self, rows: NDArray[np.intp], labellings: Labellings, options: VerdictOptions, up_to: float = math.inf
    ) -> tuple[Scan, CellRanges, dict[str, CellResults]]:
        """``rows`` are the control's members, and then the test's. ``up_to`` is as for ``rank_tests``."""
        block, control = self.block, labellings.control
        found = measure_ranges(self.means, rows, control, block.round_off, [self.field.allowance.mean])
        tests = rank_tests(self.means, rows, found, control, up_to)
        if options.cell_test == "permutation":
            tests["permutation"] = permutation_test(self.means[rows], found, labellings)
        counts = {
            "varying": found.varying.size,
            "resolved": found.resolved,
            "near_round_off": found.near_round_off,
        }
        counts["patchy"] = found.cells - int(np.count_nonzero(found.present == rows.size))
        scan = Scan(
            Counter(all=found.cells, **counts),
            {name: results.tally(found, options.alpha) for name, results in tests.items()},
            score_cells(self.means, rows, found, block.places, labellings),
            None if self.planes is None else score_history(self.planes, rows, block, self.field, labellings),
            self.checks[rows],
            None if self.endings is None else self.endings[rows],
        )
        return scan, found, tests


@dataclass(frozen=True)
class Scanned:
    """A scan, with what it takes to describe the change."""

    scan: Scan
    differences: CellDifferences
    shifts: StepShifts
    start: int = 0
    cells: dict[str, Floats] | None = None  # "ks", "ks_p" and so on at each position, if they were asked for

    def __add__(self, other: Scanned) -> Scanned:
        return Scanned(
            self.scan + other.scan, self.differences + other.differences, self.shifts + other.shifts
        )


@dataclass(frozen=True)
class Scanner:
    control: Ensemble
    test: Ensemble
    labellings: Labellings
    options: VerdictOptions
    keeps_cells: bool

    def __call__(self, block: Block) -> Scanned:
        loaded, control = LoadedBlock.read(block, [self.control, self.test]), self.labellings.control
        scan, found, tests = loaded.scan(np.arange(self.labellings.members), self.labellings, self.options)
        rejecting = found.varying[tests["ks"].p_values <= self.options.alpha]
        members, width = loaded.means.shape
        views = [
            compare_sides(v.reshape(members, -1), control)
            for v in (loaded.planes, loaded.means)
            if v is not None
        ]
        differences = describe_block(views[-1], members, found, rejecting, block.places)
        cells: dict[str, Any] = {}
        for name, results in tests.items() if self.keeps_cells else ():
            cells[name], cells[f"{name}_p"] = results.on_grid(found)
        return Scanned(
            scan, differences, step_shifts(views, width, control, members), block.places.start, cells
        )
