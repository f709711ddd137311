"""Is it still the same model?"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seatrial.api.cells import MOST_KEPT, CellsInMemory, CellSources, Rereading, repeatable
from seatrial.api.field_records import field_dict, field_row, rounded
from seatrial.api.result import Result
from seatrial.api.saving import writes
from seatrial.equivalence.comparison import compare_ensembles
from seatrial.equivalence.findings import ComparisonFindings, FieldFindings, Onset
from seatrial.equivalence.options import CellTest, Correction, Rule, VerdictOptions
from seatrial.equivalence.survey import CellSink
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.fields.provenance import Harmless
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.account import InputAccount, Rng, differing_attributes, refuse_crashed
from seatrial.inputs.ensembles import EnsembleLike, open_ensembles
from seatrial.inputs.harmless import Accepted, Tolerance, measure_accepted, parse_tolerance, with_harmless
from seatrial.keywords import with_keywords
from seatrial.report.comparison.account import with_account
from seatrial.report.render.document import Document
from seatrial.runtime.cluster import mapper_for
from seatrial.runtime.output import StrPath
from seatrial.runtime.scratch import scratch_folder
from seatrial.store.cells import FILE_NAME as CELLS_FILE
from seatrial.store.cells import read_cells, writing_cells
from seatrial.store.result_folder import ResultFolder
from seatrial.store.saved_file import SavedFile
from seatrial.store.unrecorded import JUNIT, SUMMARY

if TYPE_CHECKING:
    import pandas as pd
    import xarray

VERDICT_FILES = (CELLS_FILE, JUNIT, SUMMARY)

_CELLS_LOST = "The cells were not kept, and the inputs have changed or are gone"
_KEEP_THEM = "Compare again with `out`, or with keep_cells=True."


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The verdict, and what changed in each field. It is true only for a pass.

    Attributes
    ----------
    findings : ComparisonFindings
        Everything that was found, odd members included.
    inputs : InputAccount
        What was read and left out.
    attributes : mapping
        The global attributes that differ, each with the control's value and the test's.

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> control = ocean.ensemble(10, rng=1)
    >>> windier = ocean.ensemble(10, ocean.Parameters(wind=0.15), rng=2)
    >>> result = seatrial.compare(control, windier, variables="ssh")
    >>> bool(result.to_dataframe().loc["ssh", "at_fault"])
    True
    >>> bool(result.cells["ssh_ks_p"].min() < 0.05)
    True
    """

    findings: ComparisonFindings
    inputs: InputAccount
    attributes: Mapping[str, tuple[str | None, str | None]]
    _cells: CellSources

    @property
    def passed(self) -> bool:
        """Whether no difference was detected."""
        return self.findings.passed

    @property
    def p_value(self) -> float:
        """Of all fields together; 0 if a test member crashed or blew up."""
        return self.findings.p_value

    @property
    def variables(self) -> dict[str, FieldFindings]:
        """By name: those at fault, and then the rest by p-value."""
        return {found.field.name: found for found in self.findings.fields}

    @property
    def at_fault(self) -> list[str]:
        """The fields that differ, in the order in which to suspect them."""
        return [name for name, found in self.variables.items() if found.at_fault]

    @property
    def onset(self) -> Onset | None:
        """The first record that differs, and the fields that differ there. None if no single one does."""
        return self.findings.onset

    @property
    def doubts(self) -> list[str]:
        """Where a change could hide. A pass with any says so in its headline."""
        return list(self.findings.doubts)

    @property
    def tolerance(self) -> dict[str, float]:
        """By field, the largest shift that was ignored beyond round-off, over the field's size."""
        return self.findings.tolerance

    @property
    def not_compared(self) -> dict[str, str]:
        """The reason for each variable that was left out, by name."""
        return {name: with_keywords(reason) for name, reason in self.inputs.not_compared.items()}

    @property
    def notes(self) -> list[str]:
        """What else there is to know about the inputs."""
        return list(map(with_keywords, self.inputs.notes))

    @cached_property
    def cells(self) -> xarray.Dataset:
        """The content of ``cells.nc``: ``FIELD_ks``, ``FIELD_ks_p`` and so on, on the input's grid."""
        with scratch_folder() as scratch:
            if not self._cells.write(Path(scratch, CELLS_FILE), self.findings):
                raise InputError(_CELLS_LOST, _KEEP_THEM)
            return read_cells(Path(scratch, CELLS_FILE))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cells"}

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
            "onset": self.onset and asdict(self.onset),
            "doubts": self.doubts,
            "tolerance": rounded(self.tolerance),
            "accepted": list(findings.accepted),
            "twins": list(findings.twins.pairs) if findings.twins else [],
            "variables": {name: field_dict(found) for name, found in self.variables.items()},
            "blow_ups": [asdict(blow_up) for blow_up in findings.blow_ups],
            "outliers": [rounded(asdict(outlier)) for outlier in findings.outliers],
            "duplicates": [] if findings.identical else findings.duplicates,
            "attributes": {
                name: {"control": old, "test": new} for name, (old, new) in self.attributes.items()
            },
            **self.inputs.to_dict(),
        }

    def to_dataframe(self) -> pd.DataFrame:
        """A row a field, in the order of `variables`, indexed by its name."""
        import pandas as pd

        rows = list(map(field_row, self.findings.fields))
        return pd.DataFrame(rows, pd.Index(list(self.variables), name="field"))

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
        if not self._cells.write(folder / CELLS_FILE, self.findings):
            warnings.warn(f"{_CELLS_LOST}, so {CELLS_FILE} is not written. {_KEEP_THEM}", stacklevel=4)

    def _write_report(self, folder: Path) -> None:
        (folder / JUNIT).write_text(self.to_junit(), encoding="utf-8")
        (folder / SUMMARY).write_text(self.to_markdown(), encoding="utf-8")
        super()._write_report(folder)


@writes(*VERDICT_FILES)
def compare(
    control: EnsembleLike,
    test: EnsembleLike,
    *,
    variables: Names | None = None,
    alpha: float = 0.05,
    tolerance: Tolerance | None = None,
    accept: Accepted | None = None,
    rng: Rng = 0,
    permutations: int = 999,
    rule: Rule = "permutation",
    cell_test: CellTest = "ks",
    fdr: Correction = "bh",
    out: StrPath | None = None,
    overwrite: bool = False,
    keep_cells: bool | None = None,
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

    Parameters
    ----------
    control, test : path, list of paths, xarray.Dataset or pandas.DataFrame
        The ensembles from before and after the change. A path is a folder, a glob, a file with a member
        dimension, a table, a baseline or a study folder.
    variables : str or list of str, optional
        The fields to compare, with ``*`` and ``?`` as wildcards. By default, all.
    alpha : float
        The rate of false alarms.
    tolerance : float or mapping, optional
        Ignore shifts below this share of a field's root mean square. A mapping gives one for each name or
        pattern, with ``"*"`` for the rest.
    accept : ensemble or list of ensembles, optional
        Builds that are known to be sound. Shifts up to three times theirs are ignored.
    rng : int or numpy.random.Generator
        The seed that chooses the relabellings.
    permutations : int
        How many relabellings of the members to make; all, where there are fewer.
    rule : {"permutation", "fdr"}
        One exact test of all fields, or the published rule: fail if any cell survives FDR.
    cell_test : {"ks", "cucconi", "permutation"}
        The test behind ``rule="fdr"``.
    fdr : {"bh", "by"}
        Benjamini-Hochberg or Benjamini-Yekutieli.
    out : path, optional
        A folder for ``result.json``, ``report.html``, ``cells.nc``, ``junit.xml`` and ``summary.md``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.
    keep_cells : bool, optional
        Whether the result holds each cell's statistics, at 32 bytes a cell. By default it does for up to
        250,000 cells. Otherwise ``cells`` and ``save`` need the files of ``out``, or unchanged inputs.
    scheduler : distributed.Client or str, optional
        A Dask client, or its scheduler's address.
    period : str, int or tuple, optional
        Such as ``2``, ``"0002-06:0002-08"``, ``"records=1:10"``, ``"last"`` or ``"all"``. By default the last
        full year, or all if there is less.
    stream : str or list of str, optional
        Use the files whose names hold this, such as ``"h1"``.
    levels : str, int, slice or list of int, optional
        Indices from 0, ``"surface"``, or values such as ``"z=0:700"``.
    region : str or tuple, optional
        Such as ``"tropics"``, ``"lat=-30:30,lon=120:280"`` or ``(west, east, south, north)``.
    mesh : path, optional
        A file of areas, coordinates and the sea floor. By default, a mesh beside the files.
    member_dim : str, optional
        The dimension or table column that counts members.
    files_are : {"members", "times", "pieces"}, optional
        What several files are, where their content cannot tell.
    header_row : int, optional
        The line of a table that holds its column names, from 1.
    allow_missing : bool
        Go on without members that are absent or unfinished.

    Returns
    -------
    Comparison
        True only for a pass.

    Raises
    ------
    InputError
        If the input has no answer.

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> control = ocean.ensemble(10, rng=1)
    >>> windier = ocean.ensemble(10, ocean.Parameters(wind=0.15), rng=2)
    >>> result = seatrial.compare(control, windier, variables="ssh")
    >>> result.passed, result.at_fault
    (False, ['ssh'])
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
    sources, shares = [repeatable(control), repeatable(test)], parse_tolerance(tolerance)
    sides = open_ensembles(sources, selection)
    accepted = measure_accepted(sources[0], accept, selection)
    request = _Request(sources, shares, accepted, options, seed_of(rng), keep_cells, scheduler)
    if out is None:
        return request.answer(sides, selection, None)
    folder = ResultFolder(Path(out), overwrite, [path for side in sides for path in side.paths])
    folder.check(VERDICT_FILES)
    with folder.staged() as stage:
        result = request.answer(sides, selection, stage / CELLS_FILE)
        result._write_report(stage)
    return replace(result, _cells=replace(result._cells, saved=SavedFile.at(folder.path / CELLS_FILE)))


def seed_of(rng: Rng) -> int:
    return int(rng if isinstance(rng, int | np.integer) else np.random.default_rng(rng).integers(2**32))


def _leaves_out_records(ensemble: Ensemble) -> bool:
    histories = (field.history for field in ensemble.fields.values() if field.history is not None)
    return any(history.edges[0] for history in histories) or any(map(ensemble.has_ending, ensemble.fields))


@dataclass(frozen=True)
class _Request:
    sources: Sequence[EnsembleLike]
    shares: Sequence[tuple[str, float]]
    accepted: Harmless
    options: VerdictOptions
    seed: int
    keep_cells: bool | None
    scheduler: Any

    def answer(self, sides: Sequence[StoredEnsemble], selection: Selection, cells: Path | None) -> Comparison:
        """``cells`` is the file to write those to."""
        result = self._compared(sides, selection, cells)
        if not (
            result.findings.identical and selection.period is None and any(map(_leaves_out_records, sides))
        ):
            return result
        # Runs that agree to the bit in their last year have done so all along, or one was copied in part.
        whole = replace(selection, period="all")
        try:
            sides = open_ensembles(self.sources, whole)
        except InputError:  # they cover different times
            return result
        return self._compared(sides, whole, cells)

    def _compared(
        self, sides: Sequence[StoredEnsemble], selection: Selection, file: Path | None
    ) -> Comparison:
        before, after = with_harmless(sides[0], self.shares, self.accepted), sides[1]
        seed, keep_cells = self.seed, self.keep_cells
        refuse_crashed(before)
        if self.options.rule == "fdr" and any(field.allowance.largest for field in before.fields.values()):
            remedy = "Drop --rule, or set --tolerance 0 and accept no build."
            raise InputError("the published rule has no way to ignore small shifts", remedy)
        inputs = InputAccount.of({"control": before, "test": after}, seed)
        twins = before.provenance and after.provenance and before.provenance.shared_with(after.provenance)
        if twins:
            note = f"With the same seeds, test members are twins of control members: {twins} of them."
            inputs = replace(inputs, notes=[*inputs.notes, note])
        if keep_cells is None:
            keep_cells = sum(field.size for field in before.fields.values()) <= MOST_KEPT
        kept = CellsInMemory(before.fields) if keep_cells else None
        cells = CellSources(
            kept=kept, rereading=None if kept else Rereading.of(self.sources, selection, seed)
        )

        def analysed(sink: CellSink | None) -> Comparison:
            with mapper_for(self.scheduler) as mapper:
                generator = np.random.default_rng(seed)
                findings = compare_ensembles(before, after, self.options, generator, mapper=mapper, sink=sink)
            return Comparison(findings, inputs, differing_attributes(before, after), cells)

        if file and not kept:
            with writing_cells(file, before.fields) as sink:
                return analysed(sink)
        result = analysed(kept)
        if file:
            cells.write(file, result.findings)
        return result
