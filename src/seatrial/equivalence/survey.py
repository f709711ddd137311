"""Every field scanned, weighed and described, in tasks that cores or machines share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.fdr import Tally
from seatrial.equivalence.diagnosis.change import describe_change
from seatrial.equivalence.diagnosis.doubts import Oddities, find_oddities
from seatrial.equivalence.diagnosis.outliers import find_outliers
from seatrial.equivalence.findings import FieldFindings, Floats, Outlier, Rejections
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.scan.blocks import cut_blocks
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import RoundOff, field_round_off
from seatrial.equivalence.scan.scanner import Scanned, Scanner
from seatrial.equivalence.scan.sharing import Sharing, share_out
from seatrial.equivalence.scan.step_shifts import StepShifts
from seatrial.equivalence.scan.warming import compile_scan
from seatrial.equivalence.verdict.statistics import GLOBAL_MEAN, ONE_CELL
from seatrial.equivalence.verdict.weighing import Weighing, weigh_field
from seatrial.fields.ensemble import Columns, Field, FieldSize
from seatrial.runtime.cores import Mapper, thread_map

# Takes the names of a field and of a per-cell result, a flat position, and the values from there on.
CellSink = Callable[[str, str, int, Floats], None]


@dataclass(frozen=True)
class Described:
    """A field, before the other fields have had their say in its p-value."""

    findings: FieldFindings
    size: FieldSize
    shifts: StepShifts
    outliers: list[Outlier]
    oddities: Oddities
    benchmarks: dict[str, NDArray[np.float32]]  # the statistics that detectable shifts are given for

    def of(self, field: Field) -> Described:
        return replace(self, findings=replace(self.findings, field=field))


class _Task(NamedTuple):
    field: str
    starts: range  # of its blocks
    round_off: RoundOff | None  # None if it has the whole field, and so can do all that there is to do


class _Done(NamedTuple):
    cells: list[tuple[int, dict[str, Floats]]]
    part: Scanned | None = None
    whole: tuple[Weighing, Described] | None = None


def _rejections(tally: Tally, options: VerdictOptions) -> Rejections:
    surviving = tally.rejected_fdr(options.alpha, options.fdr)
    return Rejections(tally.rejected(options.alpha), surviving, tally.smallest_adjusted(options.fdr), tally)


@dataclass(frozen=True)
class _Surveyor:
    """Runs on a thread, in a worker process or on a Dask worker."""

    scanner: Scanner
    layouts: dict[str, Regions]
    sharing: Sharing

    def __call__(self, task: _Task) -> _Done:
        sides = [self.sharing.reader(side) for side in (self.scanner.control, self.scanner.test)]
        scanner, regions = replace(self.scanner, control=sides[0], test=sides[1]), self.layouts[task.field]
        round_off, size = task.round_off, None
        if round_off is None:
            round_off, size = field_round_off(sides, task.field)
        total, cells = None, []
        for scanned in map(scanner, cut_blocks(sides, regions, round_off, task.starts)):
            cells += [(scanned.start, scanned.cells)] if scanned.cells else []
            total = replace(scanned, cells=None) if total is None else total + scanned
        assert total is not None
        if size is None:
            return _Done(cells, part=total)
        weighing, described = self.conclude(regions, size, total)
        return _Done(cells, whole=(weighing, described.of(replace(regions.field, columns=Columns((), ())))))

    def conclude(self, regions: Regions, size: FieldSize, scanned: Scanned) -> tuple[Weighing, Described]:
        scanner, scan, field = self.scanner, scanned.scan, regions.field
        weighing, statistics = weigh_field(regions, scan, scanner.labellings, len(self.layouts))
        findings = FieldFindings(
            field=field,
            cells=scan.counts["all"],
            constant_cells=scan.counts["all"] - scan.counts["varying"],
            round_off_cells=scan.counts["varying"] - scan.sums.cells,
            near_round_off=2 * scan.counts["near_round_off"] > scan.counts["varying"],
            p_value=math.nan,
            at_fault=False,
            evidence="",
            tests={name: _rejections(tally, scanner.options) for name, tally in scan.tallies.items()},
            change=describe_change(scan.sums, scanned.differences, regions, scanner.labellings.control),
            detectable=None,
            has_gaps=bool(scan.counts["patchy"] or np.ptp(scan.checks.present, axis=0).any()),
        )
        benchmarks = {name: statistics[name].copy() for name in (ONE_CELL, GLOBAL_MEAN) if name in statistics}
        sides = scanner.control.members, scanner.test.members
        outliers = list(find_outliers(field.name, scan.sums, scan.checks.largest.max(axis=1), *sides))
        oddities = find_oddities(field.name, scan, outliers, scanner.test.members)
        return weighing, Described(findings, size, scanned.shifts, outliers, oddities, benchmarks)


def _round_offs(scanner: Scanner, names: Sequence[str]) -> dict[str, tuple[RoundOff, FieldSize]]:
    sides = [scanner.control, scanner.test]
    first_members = [(side, name) for name in names for side in sides]
    list(thread_map(lambda one: one[0].size_of(one[1], 0), first_members))  # which the ensembles keep
    return {name: field_round_off(sides, name) for name in names}


def survey_fields(
    scanner: Scanner, mapper: Mapper, sink: CellSink | None
) -> Iterator[tuple[Weighing, Described]]:
    """One stream of tasks for all fields, so that no core waits at the end of a field."""
    sides, fields = [scanner.control, scanner.test], scanner.control.fields
    compile_scan(sides, scanner.labellings)
    layouts = {name: Regions.of(one, scanner.labellings.members, len(fields)) for name, one in fields.items()}
    sharing, mapper = share_out(sides, mapper)
    spans = sharing.runs
    measured = _round_offs(scanner, [name for name in fields if len(spans[name]) > 1])
    for name in measured:
        layouts[name].locate(0, 1)  # lays out the patches, which the workers then inherit
    tasks = [
        _Task(name, starts, measured[name][0] if name in measured else None)
        for name in fields
        for starts in spans[name]
    ]
    surveyor = _Surveyor(scanner, layouts, sharing)
    with closing(mapper(surveyor, tasks)) as results:
        for name, regions in layouts.items():
            total = None
            for done in islice(results, len(spans[name])):
                for start, cells in done.cells:
                    for result, values in cells.items():
                        assert sink is not None
                        sink(name, result, start, values)
                if done.part is not None:
                    total = done.part if total is None else total + done.part
            concluded = done.whole if total is None else surveyor.conclude(regions, measured[name][1], total)
            assert concluded is not None
            weighing, described = concluded
            yield weighing, described.of(regions.field)
