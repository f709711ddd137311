"""Is it still the same model?"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from seatrial.api.result import Result
from seatrial.equivalence.comparison import CellSink, compare_ensembles
from seatrial.equivalence.findings import BlowUp, ComparisonFindings, FieldFindings
from seatrial.equivalence.options import CellTest, Correction, Rule, VerdictOptions
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.account import InputAccount, Rng, differing_attributes, refuse_crashed
from seatrial.inputs.ensembles import EnsembleLike, open_ensembles
from seatrial.keywords import with_keywords
from seatrial.report.comparison.account import with_account
from seatrial.report.render.document import Document
from seatrial.runtime.cluster import mapper_for
from seatrial.runtime.output import StrPath, staged

CELLS_FILE = "cells.nc"


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The verdict, and what changed in each field."""

    findings: ComparisonFindings
    inputs: InputAccount
    attributes: Mapping[str, tuple[str | None, str | None]]  # those that differ: control, test
    _write_cells: Callable[[Path], object] | None = None

    @property
    def passed(self) -> bool:
        return self.findings.passed

    @property
    def p_value(self) -> float:
        return self.findings.p_value

    @property
    def variables(self) -> dict[str, FieldFindings]:
        """By name, worst first."""
        return {found.field.name: found for found in self.findings.fields}

    @property
    def at_fault(self) -> list[str]:
        return [name for name, found in self.variables.items() if found.at_fault]

    @property
    def not_compared(self) -> dict[str, str]:
        """The reason for each variable that was left out, by name."""
        return {name: with_keywords(reason) for name, reason in self.inputs.not_compared.items()}

    @property
    def notes(self) -> list[str]:
        """What else there is to know about the inputs."""
        return list(map(with_keywords, self.inputs.notes))

    def __bool__(self) -> bool:
        """So that ``assert compare(...)`` cannot pass by accident."""
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        findings = self.findings
        return {
            "verdict": "pass" if self.passed else "fail",
            "p_value": self.p_value,
            **asdict(findings.options),
            "permutations": findings.permutations,
            "members": {"control": len(findings.control_members), "test": len(findings.test_members)},
            "bit_for_bit_identical": findings.identical,
            "at_fault": self.at_fault,
            "variables": {name: _field_dict(found) for name, found in self.variables.items()},
            "blow_ups": [asdict(blow_up) for blow_up in findings.blow_ups],
            "outliers": [_rounded(asdict(outlier)) for outlier in findings.outliers],
            "duplicates": [] if findings.identical else findings.duplicates,
            "attributes": {
                name: {"control": old, "test": new} for name, (old, new) in self.attributes.items()
            },
            **self.inputs.to_dict(),
        }

    def document(self) -> Document:
        from seatrial.report.comparison.verdict import comparison_document

        return with_account(comparison_document(self.findings, self.attributes), self.inputs)

    def to_junit(self) -> str:
        """JUnit XML, with one test for the verdict and one a field."""
        from seatrial.report.comparison.junit import render_junit

        return render_junit(self.findings, self.document())

    def _input_paths(self) -> Iterable[StrPath]:
        return self.inputs.paths

    def _write_extras(self, folder: Path) -> None:
        if self._write_cells:
            self._write_cells(folder / CELLS_FILE)
        (folder / "junit.xml").write_text(self.to_junit(), encoding="utf-8")
        (folder / "summary.md").write_text(self.to_markdown(), encoding="utf-8")


def _rounded(value: Any) -> Any:
    """Six digits of an effect size: the rest depends on the order in which blocks were added."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


def _field_dict(found: FieldFindings) -> dict[str, Any]:
    change = found.change
    described = {
        "global_mean": {
            "difference": change.global_mean.difference,
            "deviations": change.global_mean.deviations,
        },
        "spread_ratio": change.spread_ratio,
        **{scale: list(map(asdict, getattr(change, scale))) for scale in ("levels", "regions", "cells")},
    }
    return {
        "cells": found.cells,
        "p_value": found.p_value,
        **{
            name: {"rejected": one.rejected, "rejected_fdr": one.rejected_fdr}
            for name, one in found.tests.items()
        },
        "units": found.field.units,
        "constant_cells": found.constant_cells,
        "round_off_cells": found.round_off_cells,
        "near_round_off": found.near_round_off,
        "evidence": found.evidence,
        "change": _rounded(described),
        "detectable": found.detectable and _rounded(asdict(found.detectable)),
    }


def compare(
    control: EnsembleLike,
    test: EnsembleLike,
    *,
    variables: Names | None = None,
    alpha: float = 0.05,
    rng: Rng = 0,
    permutations: int = 999,
    rule: Rule = "permutation",
    cell_test: CellTest = "ks",
    fdr: Correction = "bh",
    out: StrPath | None = None,
    scheduler: Any = None,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
    member_dim: str | None = None,
    files_are: FileRole | None = None,
    header_row: int | None = None,
    allow_missing: bool = False,
) -> Comparison:
    """Test whether two ensembles come from the same model.

    Each is a folder, a glob, a file with a member dimension, a table, a baseline, a study folder or
    an ``xarray.Dataset``. ``out`` saves the result in the same pass over the data,
    where a later ``save`` reads it again. ``scheduler`` is a Dask client or its scheduler's address.
    """
    options = VerdictOptions(alpha=alpha, permutations=permutations, rule=rule, cell_test=cell_test, fdr=fdr)
    selection = Selection(
        variables=variables,
        period=period,
        stream=stream,
        levels=levels,
        region=region,
        mesh=mesh,
        member_dim=member_dim,
        files_are=files_are,
        header_row=header_row,
        allow_missing=allow_missing,
    )
    before, after = open_ensembles([control, test], selection)
    refuse_crashed(before)
    seed = rng if isinstance(rng, int) else int(np.random.default_rng(rng).integers(2**32))

    def analyse(cells: Path | None) -> ComparisonFindings:
        if cells is None:
            return _findings(before, after, options, seed, scheduler, None)
        from seatrial.fields.writer import GridFile

        with GridFile(cells, before, {"title": "Tests of single cells"}, complete=True) as grid:

            def sink(field: Any, result: str, start: int, values: Any) -> None:
                grid.write(f"{field.name}_{result}", field, start, values)

            return _findings(before, after, options, seed, scheduler, sink)

    inputs = InputAccount.of({"control": before, "test": after}, seed)
    attributes = differing_attributes(before, after)
    if out is None:
        return Comparison(analyse(None), inputs, attributes, analyse)
    with staged(out, inputs.paths) as folder:
        result = Comparison(analyse(folder / CELLS_FILE), inputs, attributes)
        result._write_files(folder)
    return replace(result, _write_cells=analyse)


def _findings(
    control: Ensemble,
    test: Ensemble,
    options: VerdictOptions,
    seed: int,
    scheduler: Any,
    sink: CellSink | None,
) -> ComparisonFindings:
    crashes = [BlowUp(member, "", f"crashed ({reason})") for member, reason in test.crashed.items()]
    with mapper_for(scheduler) as mapper:
        try:
            found = compare_ensembles(
                control, test, options, np.random.default_rng(seed), mapper=mapper, sink=sink
            )
        except InputError as error:
            # The crashes are an answer even where the surviving members are too few for one.
            if not crashes or error.path == control.name:
                raise
            found = ComparisonFindings(False, 0.0, options, 0, control.members, test.members, [], np.zeros(1))
    if not crashes:
        return found
    return replace(found, passed=False, p_value=0.0, identical=False, blow_ups=[*crashes, *found.blow_ups])
