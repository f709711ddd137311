"""Whether one run's output is whole and free of blow-ups, by the rules of ``compare``."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.boxes import Box, tile_shape, tiles, whole
from seatrial.fields.discovery.file_names import FileName, natural_key, parse_name
from seatrial.fields.discovery.headers import grouped, open_all, read_headers
from seatrial.fields.formats.container import Container, Variable, unreadable
from seatrial.fields.selection import Selection
from seatrial.fields.soundness import absurd_by_itself, missing_by_itself
from seatrial.fields.time.axes import time_dims
from seatrial.fields.time.calendars import unit_seconds
from seatrial.fields.variables.catalog import member_dim, own_name
from seatrial.fields.variables.kinds import Kind, kinds_of, results_in

_TILE = 1 << 21  # values


class Flaw(NamedTuple):
    cause: str  # such as "NaN in temp"
    path: Path | None  # the first file that shows it


@dataclass(frozen=True)
class _Tally:
    """One variable of one file. The arrays are (member, record)."""

    container: Container
    variable: Variable
    grid: tuple[int, ...]
    present: NDArray[np.int64]  # cells with data
    largest: NDArray[np.float64]  # finite magnitude
    blow_up: str  # "Inf", "NaN" or nothing
    is_all_nan: bool


def find_flaw(paths: Sequence[Path]) -> Flaw | None:
    """The first thing that is wrong with one run's NetCDF files and Zarr stores."""
    try:
        return _flaw_in(list(_sequences([parse_name(path, Path()) for path in paths])))
    except InputError as error:
        return Flaw(error.cause, next((path for path in paths if str(path) == str(error.path)), paths[0]))


def find_blow_up(output: str | os.PathLike[str] | Container) -> str | None:
    """What is wrong with a file or a dataset that is all of a run's output; None if nothing is."""
    flaw = _flaw_in([[output]]) if isinstance(output, Container) else find_flaw([Path(output)])
    return flaw.cause if flaw else None


def _boxes(variable: Variable) -> Iterator[Box]:
    tile = tile_shape(variable.shape, variable.chunks or (1,) * len(variable.shape), _TILE)
    return tiles(whole(variable.shape), tile)


def stored_tiles(container: Container, variable: Variable) -> Iterator[NDArray[Any]]:
    """A variable's raw values, in parts that fit in memory."""
    return (np.atleast_1d(container.read(variable.name, box)) for box in _boxes(variable))


def _sequences(files: Sequence[FileName]) -> Iterator[list[Container]]:
    """The files that follow each other in time, for each stream and each piece of the grid."""
    files = sorted(files, key=lambda file: natural_key(str(file.path)))
    for named_alike in grouped(files, lambda file: (re.sub(r"\d+", "", str(file.path.parent)), file.pattern)):
        containers = open_all(named_alike)
        if len(containers) == 1:
            yield containers
            continue
        try:
            headers = read_headers(named_alike, containers, Selection())
        except InputError:  # times that we cannot read are no fault of the run
            yield containers
            continue
        for piece in grouped(headers, lambda header: (header.piece, header.nest)):
            in_order = sorted(piece, key=lambda header: header.line.starts[:1].tolist())
            yield [header.container for header in in_order]


def _flaw_in(sequences: Sequence[Sequence[Container]]) -> Flaw | None:
    everywhere, have_data = defaultdict(list), []
    for containers in sequences:
        fields = defaultdict(list)
        for container in containers:
            kinds = kinds_of(container, member_dim(container))
            results = results_in(kinds)
            for tally in _tallies(container, kinds, results):
                name = tally.variable.name
                if tally.blow_up and (name in results or _spoils_a_constant(tally)):
                    return Flaw(f"{tally.blow_up} in {name}", container.path)
                everywhere[name].append(tally)
                if name in results:
                    have_data.append(tally.present.any())
                    fields[name, tally.grid, len(tally.present)].append(tally)
        if flaw := _flaw_in_time(list(fields.values())):
            return flaw
    for name, tallies in everywhere.items():
        # xarray declares NaN as every variable's fill value, but a field of nothing else is no land mask.
        if all(tally.is_all_nan for tally in tallies):
            return Flaw(f"nothing but NaN in {name}", tallies[0].container.path)
    containers = [container for sequence in sequences for container in sequence]
    is_unwritten = not any(have_data) and (have_data or any(map(_lacks_records, containers)))
    return Flaw("no field holds any data", containers[0].path) if is_unwritten else None


def _spoils_a_constant(tally: _Tally) -> bool:
    """What has no times may be a result, or a depth with NaN on land, or a limit that is set to Inf."""
    return tally.blow_up == "Inf" and math.prod(tally.grid) > 1


def _lacks_records(container: Container) -> bool:
    return any(not container.sizes[dim] for dim in time_dims(container))


def _flaw_in_time(fields: Sequence[Sequence[_Tally]]) -> Flaw | None:
    counts = [np.hstack([tally.present for tally in tallies]) for tallies in fields]
    intact = {
        tallies[0].grid
        for tallies, present in zip(fields, counts, strict=True)
        if present.shape[1] > 1 and (present[:, -1] == present.max(axis=1)).all() and present.any()
    }
    for tallies, present in zip(fields, counts, strict=True):
        name, grid = tallies[0].variable.name, tallies[0].grid
        paths = [tally.container.path for tally in tallies for _ in range(tally.present.shape[1])]
        for cells, largest in zip(present, np.hstack([tally.largest for tally in tallies]), strict=True):
            missing = missing_by_itself(cells, math.prod(grid), is_alone_in_it=grid in intact)
            if fault := absurd_by_itself(largest) or missing:
                when = f", from record {fault.step + 1}" if fault.step else ""
                return Flaw(f"{name} has {fault.cause}{when}", paths[fault.step])
    return None


def _record_dims(container: Container) -> list[str]:
    """Where nothing is dated, steps may still be counted."""

    def counts_steps(dim: str) -> bool:
        axis = container.variables.get(dim)
        is_named = known.OTHER_TIMES.fullmatch(own_name(dim)) or known.STEP_DIMS.fullmatch(own_name(dim))
        return bool(is_named or dim in container.unlimited or (axis and unit_seconds(axis.text("units"))))

    return time_dims(container) or list(filter(counts_steps, container.sizes))


def _tallies(container: Container, kinds: dict[str, Kind], results: frozenset[str]) -> Iterator[_Tally]:
    records, member = _record_dims(container), member_dim(container)
    for name, variable in container.variables.items():
        if name in results or (kinds[name] is Kind.CONSTANT and variable.dtype.kind == "f"):
            record = next((dim for dim in records if dim in variable.dims and dim != member), None)
            try:
                yield _tally(container, variable, (member, record))
            except (OSError, ValueError, RuntimeError) as error:  # as Zarr's codecs raise
                raise unreadable(container.label, error) from error


def _tally(container: Container, variable: Variable, along: tuple[str | None, str | None]) -> _Tally:
    dims = variable.dims
    across = tuple(axis for axis, dim in enumerate(dims) if dim not in along)
    shape = tuple(1 if axis in across else size for axis, size in enumerate(variable.shape))
    present, largest = np.zeros(shape, np.int64), np.zeros(shape)
    blow_up, is_all_nan = "", variable.dtype.kind == "f"
    for box in _boxes(variable):
        stored = container.read(variable.name, box)
        values = variable.encoding.decode(np.asarray(stored))
        if (is_blown := values == np.inf).any():
            blow_up = "Inf" if blow_up == "Inf" or np.isinf(stored[is_blown]).any() else "NaN"
            values[is_blown] = np.nan
        has_data = values == values
        is_all_nan = is_all_nan and not has_data.any() and bool(np.isnan(stored).all())
        at = tuple(slice(None) if axis in across else side for axis, side in enumerate(box))
        present[at] += np.count_nonzero(has_data, axis=across, keepdims=True)
        largest[at] = np.fmax(largest[at], np.fmax.reduce(abs(values), axis=across, keepdims=True))
    order = [*(dims.index(dim) for dim in along if dim in dims), *across]
    members = variable.sizes.get(along[0] or "", 1)
    counts, sizes = (
        present.transpose(order).reshape(members, -1),
        largest.transpose(order).reshape(members, -1),
    )
    grid = tuple(variable.shape[axis] for axis in across)
    return _Tally(container, variable, grid, counts, sizes, blow_up, is_all_nan)
