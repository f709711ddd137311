"""Files sorted into streams by the variables that they hold, whatever they are called."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import FileName, natural_key, slots_of
from seatrial.fields.discovery.headers import grouped, open_all, read_headers
from seatrial.fields.discovery.history import differ_in_fields
from seatrial.fields.discovery.members import Membership
from seatrial.fields.discovery.separation import separate_streams
from seatrial.fields.formats.container import Container
from seatrial.fields.selection import Selection
from seatrial.fields.time.axes import time_dim
from seatrial.fields.variables.catalog import member_dim
from seatrial.fields.variables.kinds import Kind, kinds_of, results_in


@dataclass(eq=False)
class _Shelf:
    """The files that have been opened, each only once."""

    selection: Selection
    run_folders: Sequence[str]
    containers: dict[FileName, Container] = field(default_factory=dict)
    _kinds: dict[object, dict[str, Kind]] = field(default_factory=dict)

    def opened(self, files: Sequence[FileName]) -> list[Container]:
        new = [file for file in files if file not in self.containers]
        self.containers.update(zip(new, open_all(new), strict=True))
        return [self.containers[file] for file in files]

    def kinds(self, file: FileName) -> dict[str, Kind]:
        (container,) = self.opened([file])
        names = tuple(container.variables)
        if names not in self._kinds:
            self._kinds[names] = kinds_of(container, member_dim(container, self.selection.member_dim))
        return self._kinds[names]


@dataclass(eq=False)
class _Family:
    files: list[FileName]
    shelf: _Shelf

    @cached_property
    def fields(self) -> frozenset[str]:
        return results_in(self.shelf.kinds(self.files[0]))

    @cached_property
    def empty(self) -> set[FileName]:
        opened = zip(self.files, self.shelf.opened(self.files), strict=True)
        return {file for file, c in opened if 0 in c.sizes.values() and c.sizes.get(time_dim(c) or "") == 0}

    def _with_records(self) -> list[FileName]:
        """Models open their next file as they stop. One that only some runs left empty stays, as an error."""
        if not self.empty:
            return self.files
        for slot in slots_of(self.files):
            texts = list(zip(slot.texts, self.files, strict=True))
            empty, full = (
                {t for t, f in texts if (f in self.empty) == is_empty} for is_empty in (True, False)
            )
            if empty == full:
                return [file for file in self.files if file not in self.empty]
        return self.files

    @cached_property
    def streams(self) -> list[Membership]:
        files = self._with_records()
        headers = read_headers(files, self.shelf.opened(files), self.shelf.selection)
        return separate_streams(headers, self.shelf.run_folders)

    @property
    def runs(self) -> int:
        return max(stream.count for stream in self.streams) if len(self.files) > 1 else 1

    @property
    def is_mesh(self) -> bool:
        (container,) = self.shelf.opened(self.files[:1])
        has_markers = any(name in container.variables for name in known.MESH_MARKERS)
        is_still = time_dim(container) is None and member_dim(container) is None
        has_fields = Kind.FIELD in self.shelf.kinds(self.files[0]).values()
        return len(self.files) == 1 and is_still and (has_markers or not has_fields)

    @cached_property
    def are_copies(self) -> bool:
        """Timeless files that a model writes anew in each segment are no members."""
        if len(self.files) == 1:
            return False
        first, last = self.shelf.opened([self.files[0], self.files[-1]])
        return time_dim(first) is None and not differ_in_fields(first, last)

    def by_fields(self) -> list[_Family]:
        """Names may differ only by a number, and still be streams. A member that lacks a field is not one."""
        if len(self.files) == 1:
            return [self]  # unopened, as it may be a stray
        self.shelf.opened(self.files)
        parts = [
            _Family(own, self.shelf) for own in grouped(self.files, lambda f: results_in(self.shelf.kinds(f)))
        ]
        are_nested = any(one.fields < other.fields for one, other in permutations(parts, 2))
        return parts if len(parts) > 1 and not are_nested and len({p.runs for p in parts}) == 1 else [self]


def _merged(families: Sequence[_Family]) -> _Family:
    if len(families) == 1:
        return families[0]
    files = sorted(
        (file for one in families for file in one.files), key=lambda file: natural_key(file.relative)
    )
    return _Family(files, families[0].shelf)


def _without_copies(families: list[_Family]) -> list[_Family]:
    """One copy a member is compared, as the sides may differ in it."""
    counts = {family.runs for family in families if family.files[1:] and not family.are_copies}
    return [f for f in families if not counts or f.runs in counts or not f.are_copies]


def _without_strays(families: list[_Family]) -> list[_Family]:
    """Beside numbered members, a few files with names of their own are means, meshes or forcing."""
    most = max(family.runs for family in families)
    lone = [family for family in families if family.runs == 1]
    return [family for family in families if family not in lone] if len(lone) <= most > 1 else families


def find_streams(
    groups: Sequence[list[FileName]], selection: Selection, run_folders: Sequence[str]
) -> list[Membership]:
    """``groups`` hold files of one pattern each. Files that are in no stream are left out."""
    shelf = _Shelf(selection, run_folders)
    families = [part for files in groups for part in _Family(files, shelf).by_fields()]
    families = [f for f in families if len(f.files) == 1 or len(f.empty) < len(f.files)] or families
    families = _without_strays(_without_copies(families))
    families = [_merged(alike) for alike in grouped(families, lambda family: family.fields)]
    families = [family for family in families if not family.is_mesh] or families
    most = max(family.runs for family in families)
    whole = [[family] for family in families if family.runs == most]
    for family in (family for family in families if family.runs < most):
        # A member with a field more or less is refused later, by name.
        kin = [group for group in whole if group[0].fields & family.fields and family.runs == 1]
        if kin:
            kin[0].append(family)
        elif family.runs > 1:
            whole.append([family])
    return [stream for group in whole for stream in _merged(group).streams]
