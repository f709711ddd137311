"""Members of a round-off ensemble, from one restart file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.api.result import Result
from seatrial.report.render.document import Document
from seatrial.report.study import members_document
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.study.members import write_members
from seatrial.study.spec.seeds import as_seed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Members(Result):
    """The files that `perturb` wrote.

    Attributes
    ----------
    source, variables, amplitude, seed
        What was perturbed, and how.
    files : list of pathlib.Path
        One for each member.
    changed : float
        The least share of a variable's non-zero cells that changed in any member.

    Examples
    --------
    >>> import seatrial, xarray as xr
    >>> xr.Dataset({"temperature": ("cell", [280.0, 285.0, 290.0])}).to_netcdf("restart.nc")
    >>> members = seatrial.perturb("restart.nc", "temperature", out="members", members=2)
    >>> members.variables, members.amplitude
    (('temperature',), 1e-14)
    """

    source: Path
    variables: tuple[str, ...]
    amplitude: float
    seed: int
    files: Sequence[Path]
    changed: float

    def to_dataframe(self) -> pd.DataFrame:
        """Give a row for each member.

        Returns
        -------
        pandas.DataFrame
            The ``member``, counted from 1, and its ``file``.

        Examples
        --------
        >>> import seatrial, xarray as xr
        >>> xr.Dataset({"temperature": ("cell", [280.0, 285.0, 290.0])}).to_netcdf("restart.nc")
        >>> members = seatrial.perturb("restart.nc", "temperature", out="members", members=2)
        >>> members.to_dataframe()["file"].tolist()
        ['members/restart_0001.nc', 'members/restart_0002.nc']
        """
        import pandas as pd

        return pd.DataFrame({"member": range(1, len(self.files) + 1), "file": list(map(str, self.files))})

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "members": len(self.files)}

    def document(self) -> Document:
        return members_document(self.source, self.variables, self.amplitude, self.files, self.changed)


def perturb(
    file: StrPath,
    variables: str | Sequence[str],
    *,
    out: StrPath,
    overwrite: bool = False,
    members: int = 30,
    amplitude: float = 1e-14,
    rng: Rng = 0,
) -> Members:
    """Write copies of a NetCDF file in which each cell of ``variables`` is T' = (1 + x) T.

    x is uniform in ±``amplitude``. Fill values, the format and all else stay as they are. A member depends
    only on the seed and its number, so asking for more members later gives the first ones again.

    Parameters
    ----------
    file : path
        A restart or an initial condition.
    variables : str or list of str
        The floating-point variables to perturb.
    out : path
        The folder for the members.
    overwrite : bool
        Replace files with the members' names that are not perturbed copies of ``file``, and remove
        the further members of a larger ensemble.
    members : int
        How many to write.
    amplitude : float
        The largest relative change.
    rng : int or numpy.random.Generator
        The seed of the random numbers.

    Returns
    -------
    Members

    Examples
    --------
    >>> import seatrial, xarray as xr
    >>> xr.Dataset({"temperature": ("cell", [280.0, 285.0, 290.0])}).to_netcdf("restart.nc")
    >>> members = seatrial.perturb("restart.nc", "temperature", out="members", members=2)
    >>> [file.name for file in members.files]
    ['restart_0001.nc', 'restart_0002.nc']
    """
    names = (variables,) if isinstance(variables, str) else tuple(variables)
    source, seed = Path(file), as_seed(rng)
    files, changed = write_members(source, names, amplitude, members, seed, Path(out), overwrite=overwrite)
    return Members(source, names, amplitude, seed, files, changed)
