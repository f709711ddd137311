"""The members of a round-off ensemble as files, for users who start the runs themselves."""

from __future__ import annotations

import glob
import shutil
from pathlib import Path

from seatrial.errors import InputError, listing
from seatrial.runtime.output import staged
from seatrial.study.worker.perturbation import Perturbation

MAX_MEMBERS = 9_999


def write_members(
    source: Path, variables: tuple[str, ...], amplitude: float, members: int, seed: int, out: Path
) -> tuple[list[Path], float]:
    """The files, and the least share of a variable's non-zero cells that changed in any of them."""
    if not variables:
        raise InputError("no variable to perturb", "Name one with --var.", source)
    if not 1 <= members <= MAX_MEMBERS:
        raise InputError(f"cannot write {members} members", f"Ask for 1 to {MAX_MEMBERS:,}.")
    if not source.is_file():
        raise InputError(
            "this is a folder" if source.is_dir() else "no such file", "Give a NetCDF file.", source
        )
    perturbation = Perturbation(source, variables, amplitude)
    perturbation.check()
    files = [Path(out, f"{source.stem}_{member:04d}{source.suffix}") for member in range(1, members + 1)]
    earlier = out.glob(f"{glob.escape(source.stem)}_{'[0-9]' * 4}{glob.escape(source.suffix)}")
    if others := sorted(path.name for path in set(earlier) - set(files)):
        cause = f"members of an earlier ensemble would stay among the new ones: {listing(others, 3)}"
        raise InputError(cause, "Remove them, or choose another --out.", out)
    with staged(out, [source]) as folder:
        needed, free = members * source.stat().st_size, shutil.disk_usage(folder).free
        if needed > free:
            cause = f"the members need {needed / 1e9:.3g} GB, and {free / 1e9:.3g} GB are free"
            raise InputError(cause, "Choose another --out.", out)
        shares = [perturbation.write(folder / path.name, [seed, i]) for i, path in enumerate(files, 1)]
    return files, min(shares)
