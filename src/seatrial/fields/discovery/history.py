"""Which files are a run's history. A name such as ``hi_res`` or ``out_grid`` only raises the doubt."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from seatrial.errors import InputError
from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import FileName, preference
from seatrial.fields.formats.container import Container
from seatrial.fields.formats.opening import open_container
from seatrial.fields.time.axes import time_dim
from seatrial.fields.time.stamps import file_timeline
from seatrial.fields.variables.kinds import Kind, kinds_of
from seatrial.fields.variables.samples import sample


def _fields(container: Container) -> list[str]:
    return [name for name, kind in kinds_of(container, None).items() if kind is Kind.FIELD]


def differ_in_fields(one: Container, other: Container) -> bool:
    shared = (name for name in _fields(one) if name in other.variables)
    return any(sample(one, name, {}).tobytes() != sample(other, name, {}).tobytes() for name in shared)


def _hold_series_of_runs(files: Sequence[FileName]) -> bool:
    """A state is one instant, and forcing is the same in every run."""
    first = open_container(files[0].path)
    line = file_timeline(first, time_dim(first))
    if len(line.records) == 1 and line.has_instants:
        return False
    for file in (file for file in files[1:] if file.piece_numbers == files[0].piece_numbers):
        other = open_container(file.path, first)
        if other.sizes == first.sizes and file_timeline(other, line.dim).starts[0] == line.starts[0]:
            return differ_in_fields(first, other)
    return not known.FORCING.search(files[0].pattern.lower())  # one run cannot show it


def _are_named_as_history(files: Sequence[FileName]) -> bool:
    """A run may go on in a folder called restart, so a folder counts only if all the files are in such."""
    first = files[0]
    return bool(preference(first.pattern)) or (first.is_history and not all(file.is_state for file in files))


def are_history(files: Sequence[FileName]) -> bool:
    """Of files whose names differ only by numbers and dates."""
    if _are_named_as_history(files):
        return True
    with suppress(InputError):  # a damaged restart is no reason to stop
        return not files[0].is_restart and _hold_series_of_runs(files)
    return False


def unread_fields(files: Sequence[FileName]) -> list[str] | None:
    """The results in files that were not read. None for restarts, meshes and forcing, which hold none."""
    if files[0].is_state and not are_history(files):
        return None
    with suppress(InputError):  # then the files themselves are named
        first = open_container(files[0].path)
        is_mesh = time_dim(first) is None and any(name in first.variables for name in known.MESH_MARKERS)
        if (files[0].is_history and not is_mesh) or differ_in_fields(first, open_container(files[-1].path)):
            return _fields(first)
        return None
    return []
