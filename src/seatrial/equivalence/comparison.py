"""A whole comparison: scan every block, reach the verdict, and say what changed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seatrial.equivalence.cell_tests.fdr import adjusted_family
from seatrial.equivalence.diagnosis.doubts import (
    copied_doubt,
    find_doubts,
    precision_doubts,
)
from seatrial.equivalence.diagnosis.onset import Course, find_onset, follow
from seatrial.equivalence.diagnosis.onset_maps import with_onset_maps
from seatrial.equivalence.findings import (
    BlowUp,
    ComparisonFindings,
    Detectable,
    FieldFindings,
    Twins,
    WildMember,
)
from seatrial.equivalence.options import VerdictOptions
from seatrial.equivalence.scan.blocks import planes_of
from seatrial.equivalence.scan.member_checks import fingerprint
from seatrial.equivalence.scan.scanner import Scanner
from seatrial.equivalence.survey import CellSink, Described, survey_fields
from seatrial.equivalence.twins import Pairs, find_twins, one_of_each, twin_gaps
from seatrial.equivalence.verdict.copies import copies
from seatrial.equivalence.verdict.judgement import Judge, Judgement
from seatrial.equivalence.verdict.labellings import Labellings, can_reach
from seatrial.equivalence.verdict.p_values import critical_score, detectable_deviations
from seatrial.equivalence.verdict.statistics import GLOBAL_MEAN, ONE_CELL
from seatrial.equivalence.verdict.usable_members import check_sizes, without_copies
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import Mapper, one_blas_thread, thread_map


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
        with one_blas_thread():
            found = _compare_finished(control, test, options, rng, mapper, sink)
    except InputError as error:
        # The crashes are an answer even where the surviving members are too few for one.
        if not crashes or error.path == control.name:
            raise
        found = ComparisonFindings(False, 0.0, options, 0, control.members, test.members, [], np.zeros(1))
    doubts = list(dict.fromkeys([*found.doubts, *control.doubts, *test.doubts]))
    found = replace(found, doubts=doubts, accepted=control.accepted)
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
    size, members = len(control.members), [*control.members, *test.members]
    check_sizes(control, test, options)
    labellings = Labellings.draw(size, len(test.members), options.permutations, rng)
    scanner = Scanner(control, test, labellings, options, sink is not None)
    judge = Judge(control, test, labellings)
    fields = []
    for weighing, described in survey_fields(scanner, mapper, sink):
        judge.take(weighing)
        fields.append(described)
    judgement = judge.judge(options.alpha)
    duplicates = [[members[index] for index in group] for group in judgement.groups if len(group) > 1]

    is_settled = judgement.identical or not all(isinstance(one, WildMember) for one in judgement.blow_ups)
    pairs, are_close = ([], False) if is_settled else find_twins(judge.across.gram, size)
    twins = _twins(control, test, pairs, mapper)
    # Output in single precision can round a twin's difference away. That makes it no stale file.
    is_settled = is_settled or bool(twins and twins.are_alike and any(gap.relative for gap in twins.gaps))
    dropped = [] if is_settled else copies(control, test, judgement.groups)
    from_control = {
        index for group in judgement.groups if group[0] < size for index in group if index >= size
    }
    copied = len(from_control.intersection(dropped))
    doubts = [copied_doubt(copied, len(test.members))] if copied else []
    if copied == len(test.members):  # none would be left to test
        dropped, twins = [], None
    if dropped:
        kept = without_copies(control, test, dropped)
        check_sizes(*kept, options, f", after leaving out {len(dropped)} that repeat another")
        findings = _compare_finished(*kept, options, rng, mapper, sink)
        return replace(findings, duplicates=duplicates, dropped=dropped, doubts=[*doubts, *findings.doubts])

    concluded = _conclude(fields, judge, judgement, labellings, options)
    passed = not any(field.at_fault for field, _ in concluded)
    # Between close twins, chance alone fails no comparison. All else needs independent members.
    if twins and not is_settled and (passed or not are_close):
        parted = without_copies(control, test, one_of_each(pairs, size, len(test.members)))
        is_enough = can_reach(len(parted[0].members), len(parted[1].members), options.alpha)
        if is_enough and options.rule != "fdr":  # the published rule takes all members
            findings = _compare_finished(*parted, options, rng, mapper, sink)
            return replace(findings, twins=replace(twins, are_parted=True))
        doubts.append("the sides are twins, which can hide a small change: give one of them another seed")
    outliers = [outlier for field in fields for outlier in field.outliers]
    doubts += find_doubts([field.oddities for field in fields], judgement.unjudged)
    doubts += precision_doubts(
        control, test, (found.field.name for found, _ in concluded if found.near_round_off)
    )
    if options.rule == "fdr" and any(map(planes_of, control.fields.values())):
        doubts.append("the FDR rule tests time means only")
    findings = ComparisonFindings(
        passed=passed,
        p_value=min(field.p_value for field, _ in concluded),
        options=options,
        permutations=labellings.permutations,
        control_members=control.members,
        test_members=test.members,
        fields=[field for field, _ in concluded],
        scores=judgement.scores,
        identical=judgement.identical,
        blow_ups=judgement.blow_ups,
        outliers=outliers,
        duplicates=duplicates,
        fingerprint=fingerprint([one.fingerprints for one in judge.fields], size),
        onset=find_onset(concluded),
        doubts=[] if judgement.identical else doubts,
        has_wild_members=any(one.wild for one in judge.fields),
        twins=twins,
    )
    return with_onset_maps(findings, control, test, mapper)


def _twins(control: Ensemble, test: Ensemble, pairs: Pairs, mapper: Mapper) -> Twins | None:
    if not pairs:
        return None
    gaps = twin_gaps(control, test, pairs, mapper) if len(pairs) == len(test.members) else []
    return Twins([(control.members[own], test.members[other]) for own, other in pairs], gaps)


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


def _conclude(
    fields: Sequence[Described],
    judge: Judge,
    judgement: Judgement,
    labellings: Labellings,
    options: VerdictOptions,
) -> list[tuple[FieldFindings, Course]]:
    """The fields with their p-values. First come those at fault, in the order in which to suspect them."""
    critical, ranked = critical_score(judgement.scores, options.alpha), []
    corrected = _with_numbers_as_one_family([field.findings for field in fields], options)
    for index, (described, weighed, found) in enumerate(zip(fields, judge.fields, corrected, strict=True)):
        p_value, evidence = float(judgement.p_values[index]), judgement.evidence[index]
        if options.rule == "fdr" and p_value > 0:
            p_value = float(found.tests[options.cell_test].fdr_level)
        course = follow(
            found.field, weighed, described.shifts, described.size, judge.highest_step, options.alpha
        )
        steps = [*range(len(weighed.step_scores) if planes_of(found.field) else 0), -1]
        found = replace(
            found,
            p_value=p_value,
            at_fault=p_value <= options.alpha,
            evidence=evidence if found.field.size > 1 else evidence.removesuffix(" of single cells"),
            detectable=_detectable(described, critical, labellings) if options.rule != "fdr" else None,
            relative_shift=course.size,
            history=course.history,
            shifts=described.shifts.beyond_chance[steps],
            shift_errors=described.shifts.noise[steps] * math.sqrt(described.shifts.error_share),
        )
        start, suspicion = (course.start, course.suspicion) if found.at_fault else (math.inf, 0.0)
        ranked.append(((start, p_value, -suspicion, -weighed.scores.scores[0], index), found, course))
    return [(found, course) for _, found, course in sorted(ranked, key=lambda entry: entry[0])]


def _detectable(described: Described, critical: float, labellings: Labellings) -> Detectable | None:
    if not described.benchmarks:
        return None
    shifts = {
        name: detectable_deviations(row, critical, labellings) for name, row in described.benchmarks.items()
    }
    change = described.findings.change
    deviations = shifts.get(GLOBAL_MEAN, shifts[ONE_CELL] if described.findings.cells == 1 else math.nan)
    if allowed := described.findings.field.allowance.mean:
        deviations += allowed / (change.global_deviation or math.nan)
        shifts[ONE_CELL] += allowed / (float(described.shifts.noise[-1]) or math.nan)
    of_mean = deviations * change.global_deviation
    whole = np.fmin(of_mean, shifts[ONE_CELL] * described.shifts.noise[-1] or math.nan)
    relative = float(whole) / (described.size.root_mean_square or math.nan)
    return Detectable(of_mean, deviations, shifts[ONE_CELL], relative)
