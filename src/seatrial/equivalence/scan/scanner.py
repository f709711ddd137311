"""Everything that a comparison needs from one block. This runs on a thread or on a Dask worker."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from seatrial.equivalence.cell_tests.fdr import Tally
from seatrial.equivalence.cell_tests.results import permutation_test, rank_tests
from seatrial.equivalence.findings import Floats
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.scan.blocks import Block
from seatrial.equivalence.scan.cell_differences import CellDifferences, describe_block
from seatrial.equivalence.scan.member_checks import MemberChecks, check_members
from seatrial.equivalence.scan.scores import Sums, score_cells
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.fields.ensemble import Ensemble


@dataclass(frozen=True)
class Scan:
    """Small sums, which add up over a field's blocks."""

    counts: Counter[str]  # of cells: all, varying, near_round_off
    tallies: dict[str, Tally]
    sums: Sums
    checks: MemberChecks
    differences: CellDifferences

    def __add__(self, other: Scan) -> Scan:
        return Scan(
            self.counts + other.counts,
            {test: tally + other.tallies[test] for test, tally in self.tallies.items()},
            self.sums + other.sums,
            self.checks + other.checks,
            self.differences + other.differences,
        )


@dataclass(frozen=True)
class Scanned:
    start: int
    scan: Scan
    cells: dict[str, Floats]  # "ks", "ks_p" and so on at each position, if they were asked for


@dataclass(frozen=True)
class Scanner:
    control: Ensemble
    test: Ensemble
    labellings: Labellings
    options: VerdictOptions
    keeps_cells: bool

    def __call__(self, block: Block) -> Scanned:
        values = block.read([self.control, self.test])
        control, rows, alpha = self.labellings.control, np.arange(len(values)), self.options.alpha
        found, checks = check_members(values, block, control)
        tests = rank_tests(values, rows, found, control)
        if self.options.cell_test == "permutation":
            tests["permutation"] = permutation_test(values, found, self.labellings)
        scan = Scan(
            Counter(all=found.cells, varying=found.varying.size, near_round_off=found.near_round_off),
            {name: results.tally(found, alpha) for name, results in tests.items()},
            score_cells(values, rows, found, block.places, self.labellings),
            checks,
            describe_block(
                values, control, found, found.varying[tests["ks"].p_values <= alpha], block.places
            ),
        )
        cells = {}
        for name, results in tests.items() if self.keeps_cells else ():
            cells[name], cells[f"{name}_p"] = results.on_grid(found)
        return Scanned(block.places.start, scan, cells)
