"""E3SM's MVKO and MVK tests, from the configuration that CIME writes for EVV."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from seatrial.api.compare import Comparison, compare
from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.errors import InputError, listing, require_choice
from seatrial.evv import index as words
from seatrial.evv import rules as evv_rule
from seatrial.evv.configuration import EvvTest, Rule, read_tests
from seatrial.evv.index import Count, Summary
from seatrial.fields.ensemble import LeftOut
from seatrial.fields.formats.opening import open_container
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath, json_text
from seatrial.store.unrecorded import INDEX, INDEX_PAGE, PAGE, SUMMARY


@dataclass(frozen=True)
class EvvOutcome:
    summary: Summary
    comparison: Comparison
    counts: Sequence[Count] | None  # under EVV's rule

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": "pass" if self.summary.passed else "fail",
            "rule": "permutation" if self.counts is None else "evv",
            "rejecting": self.summary.rejecting,
            "critical": self.summary.critical,
            "evv": self.counts and {count.variable: asdict(count) for count in self.counts},
            "comparison": self.comparison.to_dict(),
        }


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Result):
    """The outcome of each configured test."""

    tests: Mapping[str, EvvOutcome]
    configurations: Sequence[StrPath]

    @property
    def passed(self) -> bool:
        return all(outcome.summary.passed for outcome in self.tests.values())

    def to_dict(self) -> dict[str, Any]:
        tests = {name: outcome.to_dict() for name, outcome in self.tests.items()}
        return {"verdict": "pass" if self.passed else "fail", "tests": tests}

    def document(self) -> Document:
        return words.all_tests(
            {
                name: words.one_test(name, outcome.summary, outcome.counts, outcome.comparison.document())
                for name, outcome in self.tests.items()
            }
        )

    def _input_paths(self) -> Iterable[StrPath]:
        read = (path for outcome in self.tests.values() for path in outcome.comparison.inputs.paths)
        return [*self.configurations, *read]

    def _write_files(self, folder: Path) -> None:
        super()._write_files(folder)
        shutil.copyfile(folder / PAGE, folder / INDEX_PAGE)
        summaries = {name: outcome.summary for name, outcome in self.tests.items()}
        (folder / INDEX).write_text(json_text(words.index(summaries)), encoding="utf-8")
        (folder / SUMMARY).write_text(self.to_markdown(), encoding="utf-8")


def _present(test: EvvTest, control: Path, changed: Path) -> tuple[list[str], list[str]]:
    """The set's variables that both cases hold, and those that only one does.

    MVK's sets list all that any configuration writes. MVKO needs every one of its own.
    """
    if test.is_ocean:
        return test.variables, []
    before, after = (set(open_container(path).variables) for path in (control, changed))
    shared = [name for name in test.variables if name in before & after]
    if not shared:
        cause = f"the two cases share no variable of the set {test.var_set!r}"
        raise InputError(cause, "Check var-set and hist-name.", test.test_dir)
    return shared, [name for name in test.variables if name in before ^ after]


def _run(test: EvvTest, rng: int) -> EvvOutcome:
    control, changed = test.histories()
    variables, one_sided = _present(test, control[0][0], changed[0][0])
    files = [[path for paths in case for path in paths] for case in (control, changed)]
    compared = partial(
        compare, *files, variables=variables, alpha=test.alpha, rng=rng, period="all", keep_cells=False
    )
    comparison = compared()
    inputs = comparison.inputs
    described = {**inputs.described, "cases": f"{test.test_case} against {test.ref_case}"}
    notes = [f"Only one case holds {listing(one_sided, 20)}: not compared."] if one_sided else []
    left_out = {**inputs.left_out, **dict.fromkeys(one_sided, LeftOut("only one case holds it"))}
    inputs = replace(inputs, described=described, notes=[*inputs.notes, *notes], left_out=left_out)
    comparison = replace(comparison, inputs=inputs)

    findings = comparison.findings
    # MVKO fails above its critical value. MVK ignores the configured one, and fails at 1.
    critical, allowed = (int(test.critical), test.critical) if test.is_ocean else (1, 0)
    if test.rule == "permutation" or findings.blow_ups:
        rejecting = len({*comparison.at_fault, *(blow_up.field for blow_up in findings.blow_ups)})
        passed = comparison.passed or (not findings.blow_ups and 0 < rejecting <= allowed)
        return EvvOutcome(Summary(passed, len(variables), rejecting, critical), comparison, None)
    if test.is_ocean:
        lacks_members = findings.twins and findings.twins.are_parted  # which EVV would count
        counts = evv_rule.by_cells(compared(rule="fdr").findings if lacks_members else findings, test)
    else:
        counts = evv_rule.by_global_means(control, changed, variables, test)
    rejecting = sum(count.rejects for count in counts)
    return EvvOutcome(Summary(rejecting <= allowed, len(counts), rejecting, critical), comparison, counts)


@writes(INDEX, INDEX_PAGE, SUMMARY)
def validate(
    configurations: Sequence[StrPath],
    *,
    rule: str | None = None,
    rng: int = 0,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> Validation:
    """Run every test that the configurations name. ``rule`` overrides their ``seatrial-rule``."""
    require_choice("--rule", rule or "permutation", Rule)
    tests = read_tests(configurations)
    if not tests:
        raise InputError("no configuration was given", "Give it as -e CONFIG.json.")
    chosen = {name: test.model_copy(update={"rule": rule or test.rule}) for name, test in tests.items()}
    outcomes = {name: _run(test, rng) for name, test in chosen.items()}
    return Validation(outcomes, configurations)._saved_in(out, overwrite)
