"""Members of a round-off ensemble, from one restart file."""

from __future__ import annotations

import glob
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seatrial.api.result import Result
from seatrial.errors import InputError, listing
from seatrial.report.render.document import Document
from seatrial.report.study import members_document
from seatrial.runtime.output import StrPath, staged
from seatrial.study.spec.seeds import as_seed
from seatrial.study.worker.perturbation import Perturbation

MAX_MEMBERS = 9_999


@dataclass(frozen=True, repr=False, eq=False)
class Members(Result):
    source: Path
    variables: tuple[str, ...]
    amplitude: float
    seed: int
    files: Sequence[Path]
    changed: float  # the least share of a variable's non-zero cells that changed in any member

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "members": len(self.files)}

    def document(self) -> Document:
        return members_document(self.source, self.variables, self.amplitude, self.files, self.changed)


def perturb(
    file: StrPath,
    variables: str | Sequence[str],
    *,
    out: StrPath,
    members: int = 30,
    amplitude: float = 1e-14,
    rng: int | np.random.Generator = 0,
) -> Members:
    """Write copies of a NetCDF file in which each cell of ``variables`` is T' = (1 + x) T.

    x is uniform in ±``amplitude``. Fill values, the format and all else stay as they are. A member depends
    only on the seed and its number, so asking for more members later gives the first ones again.
    """
    names = (variables,) if isinstance(variables, str) else tuple(variables)
    if not names:
        raise InputError("no variable to perturb", "Name one with --var.", file)
    if not 1 <= members <= MAX_MEMBERS:
        raise InputError(f"cannot write {members} members", f"Ask for 1 to {MAX_MEMBERS:,}.")
    source, seed = Path(file), as_seed(rng)
    if not source.is_file():
        raise InputError(
            "this is a folder" if source.is_dir() else "no such file", "Give a NetCDF file.", file
        )
    perturbation = Perturbation(source, names, amplitude)
    perturbation.check()
    files = [Path(out, f"{source.stem}_{member:04d}{source.suffix}") for member in range(1, members + 1)]
    earlier = Path(out).glob(f"{glob.escape(source.stem)}_{'[0-9]' * 4}{glob.escape(source.suffix)}")
    if others := sorted(path.name for path in set(earlier) - set(files)):
        cause = f"members of an earlier ensemble would stay among the new ones: {listing(others, 3)}"
        raise InputError(cause, "Remove them, or choose another --out.", out)
    with staged(out, [source]) as folder:
        needed, free = members * source.stat().st_size, shutil.disk_usage(folder).free
        if needed > free:
            cause = f"the members need {needed / 1e9:.3g} GB, and {free / 1e9:.3g} GB are free"
            raise InputError(cause, "Choose another --out.", out)
        shares = [perturbation.write(folder / path.name, [seed, i]) for i, path in enumerate(files, 1)]
    return Members(source, names, amplitude, seed, files, min(shares))
