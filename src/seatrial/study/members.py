"""The members of a round-off ensemble as files, for users who start the runs themselves."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.fields.boxes import tile_shape, tiles, whole
from seatrial.fields.formats.container import Container
from seatrial.fields.formats.opening import open_container
from seatrial.runtime.output import refuse_losing_inputs, stage_in
from seatrial.runtime.termination import uninterrupted
from seatrial.store.result_folder import refuse_replacing
from seatrial.study.worker.perturbation import Perturbation

MAX_MEMBERS = 9_999

_TILE = 2**21  # values in memory at a time
_ROUND_OFF = 5e-6  # the amplitude for single precision


def write_members(
    source: Path,
    variables: tuple[str, ...],
    amplitude: float,
    members: int,
    seed: int,
    out: Path,
    *,
    overwrite: bool,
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
    others = sorted(set(earlier) - set(files))
    if others and not overwrite:  # queued runs may still need them
        names = listing((path.name for path in others), 3)
        cause = f"members of an earlier ensemble would stay among the new ones: {names}"
        raise InputError(cause, "Choose another --out, or pass --overwrite to remove them.", out)
    leaving = [*others, *filter(os.path.lexists, files)]
    refuse_losing_inputs(leaving, [source])
    for path in leaving:
        if path.is_dir() or not (overwrite or is_perturbed_copy(path, source, amplitude)):
            refuse_replacing(path, f"this is no perturbed copy of {source.name}", overwrite=overwrite)
    with stage_in(out) as folder:
        needed, free = members * source.stat().st_size, shutil.disk_usage(folder).free
        if needed > free:
            cause = f"the disk is full: {needed / 1e9:.3g} GB are needed, and {free / 1e9:.3g} GB are free"
            raise InputError(cause, "Free some space, or choose another --out.", out)
        shares = [perturbation.write(folder / path.name, [seed, i]) for i, path in enumerate(files, 1)]
        with uninterrupted():
            for path in leaving:
                path.unlink()
            for path in files:
                (folder / path.name).replace(path)
    return files, min(shares)


def _parts(container: Container, name: str) -> Iterator[NDArray[Any]]:
    shape = container.variables[name].shape
    boxes = tiles(
        whole(shape), tile_shape(shape, container.variables[name].chunks or (1,) * len(shape), _TILE)
    )
    return (container.read(name, box) for box in (boxes if all(shape) else ()))


def _is_noise(before: NDArray[Any], after: NDArray[Any], amplitude: float) -> bool:
    """Whether the values are unchanged, or changed as a perturbation changes them."""
    if before.dtype.kind != "f":
        return np.array_equal(before, after)
    moved = (before != after) & ~(np.isnan(before) & np.isnan(after))
    if not moved.any():
        return True
    with np.errstate(all="ignore"):
        shares = after[moved] / before[moved] - 1
    largest = np.abs(shares).max()
    is_uniform = shares.size >= 100 and largest < 1 and abs(shares.std() * 3**0.5 / largest - 1) < 0.2
    return bool(is_uniform or largest <= 2 * max(amplitude, _ROUND_OFF))


def is_perturbed_copy(path: Path, source: Path, amplitude: float) -> bool:
    """Members bear no mark and have no record beside them, so their content has to tell."""
    try:
        original, copy = open_container(source), open_container(path)
        outlines = [
            (repr(dict(one.attributes())), [(v.name, v.shape, v.dtype) for v in one.variables.values()])
            for one in (original, copy)
        ]
        return outlines[0] == outlines[1] and all(
            _is_noise(before, after, amplitude)
            for name in original.variables
            for before, after in zip(_parts(original, name), _parts(copy, name), strict=True)
        )
    except InputError, ValueError:
        return False
