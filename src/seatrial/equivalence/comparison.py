"""A whole comparison: scan every block, apply the rules for odd input, and reach the verdict."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.fdr import Tally, adjusted_family
from seatrial.equivalence.diagnosis.change import describe_change
from seatrial.equivalence.diagnosis.outliers import find_outliers
from seatrial.equivalence.findings import (
    BlowUp,
    ComparisonFindings,
    Detectable,
    FieldFindings,
    Floats,
    Outlier,
    Rejections,
)
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.scan.blocks import block_starts, cut_blocks
from seatrial.equivalence.scan.member_checks import MemberChecks, alike_groups, blow_ups, fingerprint
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.scanner import Scan, Scanner
from seatrial.equivalence.verdict.copies import copies
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import (
    FieldScores,
    critical_score,
    detectable_deviations,
    score_field,
    step_down,
)
from seatrial.equivalence.verdict.statistics import GLOBAL_MEAN, ONE_CELL, field_statistics
from seatrial.equivalence.verdict.usable_members import (
    check_sizes,
    check_varied,
    refuse_blow_ups,
    without_copies,
)
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import Mapper, thread_map

# Takes the names of a field and of a per-cell result, a flat position, and the values from there on.
CellSink = Callable[[str, str, int, Floats], None]


@dataclass(frozen=True)
class _Assessed:
    """A field, before the other fields have had their say in its p-value."""

    findings: FieldFindings
    scores: FieldScores
    checks: MemberChecks
    outliers: list[Outlier]
    benchmarks: dict[str, NDArray[np.float32]]  # the statistics that detectable shifts are given for


def compare_ensembles(
    control: Ensemble,
    test: Ensemble,
    options: VerdictOptions,
    rng: np.random.Generator,
    *,
    mapper: Mapper = thread_map,
    sink: CellSink | None = None,
) -> ComparisonFindings:
    """A test member that crashed fails the comparison, whatever the others show."""
    crashes = [BlowUp(member, "", f"crashed ({reason})") for member, reason in test.crashed.items()]
    try:
        found = _compare_finished(control, test, options, rng, mapper, sink)
    except InputError as error:
        # The crashes are an answer even where the surviving members are too few for one.
        if not crashes or error.path == control.name:
            raise
        found = ComparisonFindings(False, 0.0, options, 0, control.members, test.members, [], np.zeros(1))
    if not crashes:
        return found
    return replace(found, passed=False, p_value=0.0, identical=False, blow_ups=[*crashes, *found.blow_ups])


def _compare_finished(
    control: Ensemble,
    test: Ensemble,
    options: VerdictOptions,
    rng: np.random.Generator,
    mapper: Mapper,
    sink: CellSink | None,
) -> ComparisonFindings:
    size = len(control.members)
    check_sizes(control, test, options)
    labellings = Labellings.draw(size, len(test.members), options.permutations, rng)
    scanner = Scanner(control, test, labellings, options, sink is not None)
    fields = [_assess(scan, regions, scanner) for regions, scan in _scan_fields(scanner, mapper, sink)]

    members = [*control.members, *test.members]
    groups = alike_groups([field.checks for field in fields])
    identical = all(2 * sum(index < size for index in group) == len(group) for group in groups)
    blown = [
        entry
        for field in fields
        for entry in blow_ups(field.checks, field.findings.field, members, size).items()
    ]
    failures = [] if identical else [blow_up for index, blow_up in blown if index >= size]
    if not any(field.findings.cells for field in fields) and not blown:
        raise InputError(
            "no field holds any data, so there is nothing to test", "Check the selection.", control.name
        )
    if not identical:
        refuse_blow_ups(control, [blow_up for index, blow_up in blown if index < size])
    check_varied(control, groups, range(size))
    if not failures:
        check_varied(test, groups, range(size, len(members)))
    if not (identical or failures):
        _check_evidence(fields, control)
        if dropped := copies(control, test, groups):
            kept = without_copies(control, test, dropped)
            findings = _compare_finished(*kept, options, rng, mapper, sink)
            return replace(findings, duplicates=_named(groups, members), dropped=dropped)

    scores = np.max([field.scores.scores for field in fields], axis=0)
    concluded = _conclude(fields, scores, failures, labellings, options)
    return ComparisonFindings(
        passed=not any(field.at_fault for field in concluded),
        p_value=concluded[0].p_value,
        options=options,
        permutations=labellings.permutations,
        control_members=control.members,
        test_members=test.members,
        fields=concluded,
        scores=scores,
        identical=identical,
        blow_ups=[blow_up for _, blow_up in blown],
        outliers=[outlier for field in fields for outlier in field.outliers],
        duplicates=_named(groups, members),
        fingerprint=fingerprint([field.checks for field in fields], size),
    )


def _named(groups: list[list[int]], members: Sequence[str]) -> list[list[str]]:
    return [[members[index] for index in group] for group in groups if len(group) > 1]


def _scan_fields(scanner: Scanner, mapper: Mapper, sink: CellSink | None) -> Iterator[tuple[Regions, Scan]]:
    """One stream of blocks for all fields, so that no core waits at the end of a field."""
    ensembles = [scanner.control, scanner.test]
    fields = scanner.control.fields
    layouts = [Regions.of(field, scanner.labellings.members, len(fields)) for field in fields.values()]
    blocks = chain.from_iterable(cut_blocks(ensembles, regions) for regions in layouts)
    with closing(mapper(scanner, blocks)) as results:
        for regions in layouts:
            total = None
            for block in islice(results, len(block_starts(ensembles, regions.field.name))):
                total = block.scan if total is None else total + block.scan
                for name, values in block.cells.items():
                    assert sink is not None
                    sink(regions.field.name, name, block.start, values)
            assert total is not None
            yield regions, total


def _assess(scan: Scan, regions: Regions, scanner: Scanner) -> _Assessed:
    labellings, options, field = scanner.labellings, scanner.options, regions.field
    statistics = field_statistics(scan.sums, regions, labellings)
    scores = score_field(statistics, len(labellings))
    findings = FieldFindings(
        field=field,
        cells=scan.counts["all"],
        constant_cells=scan.counts["all"] - scan.counts["varying"],
        round_off_cells=scan.counts["varying"] - scan.sums.cells,
        near_round_off=2 * scan.counts["near_round_off"] > scan.counts["varying"],
        p_value=math.nan,
        at_fault=False,
        evidence=scores.evidence if field.size > 1 else scores.evidence.removesuffix(" of single cells"),
        tests={name: _rejections(tally, options) for name, tally in scan.tallies.items()},
        change=describe_change(scan.sums, scan.differences, regions, labellings.control),
        detectable=None,
    )
    benchmarks = {name: statistics[name].copy() for name in (ONE_CELL, GLOBAL_MEAN) if name in statistics}
    sides = scanner.control.members, scanner.test.members
    outliers = list(find_outliers(field.name, scan.sums, scan.checks.largest, *sides))
    return _Assessed(findings, scores, scan.checks, outliers, benchmarks)


def _rejections(tally: Tally, options: VerdictOptions) -> Rejections:
    surviving = tally.rejected_fdr(options.alpha, options.fdr)
    return Rejections(tally.rejected(options.alpha), surviving, tally.smallest_adjusted(options.fdr), tally)


def _with_numbers_as_one_family(fields: list[FieldFindings], options: VerdictOptions) -> list[FieldFindings]:
    numbers = [found for found in fields if found.field.size == 1]
    tests = {found.field.name: dict(found.tests) for found in fields}
    for name in fields[0].tests:
        levels = adjusted_family(np.array([found.tests[name].fdr_level for found in numbers]), options.fdr)
        for found, level in zip(numbers, levels.tolist(), strict=True):
            surviving = int(level <= options.alpha)
            tests[found.field.name][name] = replace(
                found.tests[name], rejected_fdr=surviving, fdr_level=level
            )
    return [replace(found, tests=tests[found.field.name]) for found in fields]


def _check_evidence(fields: list[_Assessed], control: Ensemble) -> None:
    if not any(field.benchmarks for field in fields):
        raise InputError(
            "the members differ only by the round-off of the stored type, so there is nothing to test",
            "Run longer, so that the perturbation can grow, or write the output in double precision.",
            control.name,
        )


def _conclude(
    fields: list[_Assessed],
    scores: Floats,
    failures: list[BlowUp],
    labellings: Labellings,
    options: VerdictOptions,
) -> list[FieldFindings]:
    """The fields with their p-values, worst first."""
    p_values = step_down([field.scores for field in fields])
    critical = critical_score(scores, options.alpha)
    blown_up = {blow_up.field for blow_up in failures}
    concluded: list[tuple[float, float, int, FieldFindings]] = []
    corrected = _with_numbers_as_one_family([field.findings for field in fields], options)
    for assessed, findings, p_value in zip(fields, corrected, p_values, strict=True):
        if options.rule == "fdr":
            p_value = findings.tests[options.cell_test].fdr_level
        else:
            findings = replace(findings, detectable=_detectable(assessed, critical, labellings))
        if findings.field.name in blown_up:
            p_value, findings = 0.0, replace(findings, evidence="a blow-up")
        findings = replace(findings, p_value=float(p_value), at_fault=bool(p_value <= options.alpha))
        concluded.append((findings.p_value, -assessed.scores.scores[0], len(concluded), findings))
    return [findings for *_, findings in sorted(concluded)]


def _detectable(assessed: _Assessed, critical: float, labellings: Labellings) -> Detectable | None:
    if not assessed.benchmarks:
        return None
    shifts = {
        name: detectable_deviations(row, critical, labellings) for name, row in assessed.benchmarks.items()
    }
    change = assessed.findings.change
    deviations = shifts.get(GLOBAL_MEAN, shifts[ONE_CELL] if assessed.findings.cells == 1 else math.nan)
    return Detectable(deviations * change.global_deviation, deviations, shifts[ONE_CELL])
