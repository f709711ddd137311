"""``baseline``: a control ensemble, reduced once to one file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.cells import repeatable
from seatrial.api.result import Result
from seatrial.api.saving import check_out, writes
from seatrial.errors import InputError
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import FileRole, Levels, Names, PeriodLike, Region, Selection
from seatrial.inputs.account import InputAccount
from seatrial.inputs.ensembles import EnsembleLike
from seatrial.inputs.harmless import Accepted, Tolerance, measure_accepted, parse_tolerance, with_harmless
from seatrial.inputs.pools import open_control
from seatrial.report.comparison.baseline import baseline_document
from seatrial.report.render.document import Document
from seatrial.runtime.output import StrPath
from seatrial.store.baseline import FILE_NAME, VERSION, provenance_record, write_baseline
from seatrial.store.result_folder import ResultFolder
from seatrial.store.saved_file import SavedFile

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Baseline(Result):
    """A saved baseline. It can stand wherever the path of an ensemble can."""

    path: Path
    source: str
    description: str
    members: Sequence[str]
    variables: Mapping[str, Mapping[str, Any]]  # each field's dims, shape, units, period and tolerance
    inputs: InputAccount
    accepted: Sequence[str] = ()
    provenance: Mapping[str, Any] | None = None  # where a study made the members
    _file: SavedFile | None = None  # None while it is being written

    def __fspath__(self) -> str:
        return str(self.path)

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": self.path,
            "format_version": VERSION,
            "source": self.source,
            "description": self.description,
            "notes": list(self.inputs.notes),
            "not_compared": self.inputs.not_compared,
            "members": len(self.members),
            "accepted": list(self.accepted),
            "provenance": self.provenance,
            "variables": {name: dict(field) for name, field in self.variables.items()},
        }

    def to_dataframe(self) -> pd.DataFrame:
        """A row a field, indexed by its name."""
        import pandas as pd

        return pd.DataFrame(self.variables.values(), pd.Index(list(self.variables), name="field"))

    def document(self) -> Document:
        return baseline_document(
            self.path,
            self.source,
            self.description,
            len(self.members),
            self.variables,
            self.inputs,
            self.accepted,
        )

    def _input_paths(self) -> Iterable[Path]:
        return self.inputs.paths

    def _folder(self, out: Path, overwrite: bool) -> ResultFolder:
        is_here = self._file is not None and self._file.is_at(out / FILE_NAME)
        return replace(super()._folder(out, overwrite), has_same_baseline=is_here)

    def _write_extras(self, folder: Path) -> None:
        if self._file and not self._file.copy_to(folder / FILE_NAME):
            raise InputError("this baseline has changed or is gone", "Make it again.", self.path)


def _described(ensemble: StoredEnsemble, path: Path) -> Baseline:
    variables = {
        name: {
            "dims": field.dims,
            "shape": field.shape,
            "units": field.units,
            "period": ensemble.periods[name].label,
            "tolerance": field.allowance.relative,
        }
        for name, field in ensemble.fields.items()
    }
    inputs = InputAccount.of({"control": ensemble}, None)
    return Baseline(
        path,
        ensemble.name,
        ensemble.description,
        ensemble.members,
        variables,
        inputs,
        ensemble.accepted,
        provenance_record(ensemble.provenance),
    )


@writes(FILE_NAME)
def baseline(
    control: EnsembleLike,
    out: StrPath,
    *,
    overwrite: bool = False,
    tolerance: Tolerance | None = None,
    accept: Accepted | None = None,
    variables: Names | None = None,
    period: PeriodLike | None = None,
    stream: Names | None = None,
    levels: Levels | None = None,
    region: Region | None = None,
    mesh: StrPath | None = None,
    member_dim: str | None = None,
    files_are: FileRole | None = None,
    header_row: int | None = None,
    allow_missing: bool = False,
) -> Baseline:
    """Reduce a control ensemble to one file of time means, which then compares as the ensemble would.

    Parameters
    ----------
    control : path, list of paths, xarray.Dataset or pandas.DataFrame
        The ensemble, in any form that `compare` takes.
    out : path
        A folder for ``baseline.nc``.
    overwrite : bool
        Replace a baseline in ``out``, and files in the way that seatrial did not write or that were edited.
    tolerance, accept
        What counts as harmless, as for `compare`. It holds in every comparison with the baseline.
    variables, period, stream, levels, region, mesh, member_dim, files_are, header_row, allow_missing
        Choose the data, as for `compare`. Comparisons with the baseline inherit these choices.

    Returns
    -------
    Baseline

    Examples
    --------
    >>> import seatrial
    >>> from seatrial import ocean
    >>> control = ocean.ensemble(10, rng=1)
    >>> windier = ocean.ensemble(10, ocean.Parameters(wind=0.15), rng=2)
    >>> saved = seatrial.baseline(control, "baseline", variables="ssh")
    >>> seatrial.compare(saved, windier).at_fault
    ['ssh']
    """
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
    control, shares = repeatable(control), parse_tolerance(tolerance)
    ensemble = with_harmless(
        open_control(control, selection), shares, measure_accepted(control, accept, selection)
    )
    result = _described(ensemble, Path(out, FILE_NAME))
    check_out(out, [FILE_NAME], overwrite, ensemble.paths)
    with result._folder(Path(out), overwrite).staged() as folder:
        write_baseline(folder / FILE_NAME, ensemble)
        result._write_files(folder)
    return replace(result, _file=SavedFile.at(result.path))
