"""The names that fields, dimensions and coordinates get in a NetCDF file that we write."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Hashable, Sequence

from seatrial.fields.ensemble import Field

MEMBER, PLANE = "member", "history_plane"


def _storable(name: str) -> str:
    name = "".join(c if c.isprintable() else "_" for c in name).strip()
    return name if name[:1].isalnum() or name[:1] == "_" else f"_{name}"


def _lineage(name: str) -> list[str]:
    """The groups that a name lies in, from the innermost to the root."""
    parts = name.split("/")[:-1]
    return ["/".join(parts[:depth]) for depth in range(len(parts), -1, -1)]


class StoredNames:
    """Gives out paths that NetCDF accepts, and none twice.

    ``ocean/sst`` lies in the group ``ocean`` if groups are kept, and else is ``ocean_sst``. A table has no
    groups, and its ``W/m2`` is ``W_per_m2``.
    """

    def __init__(self, fields: Collection[Field], *, keep_groups: bool) -> None:
        sizes = [pair for field in fields for pair in zip(field.dims, field.shape, strict=True)]
        self._dims = {dim for dim, _ in sizes}
        self._slash = "_" if sizes else "_per_"
        self._keeps_groups = keep_groups and bool(sizes)
        names = [*(field.name for field in fields), *self._dims]
        groups = {group for name in names for group in _lineage(name)}
        are_storable = all(part == _storable(part) for group in groups - {""} for part in group.split("/"))
        if not are_storable or any(self._home(field.name, field.dims) is None for field in fields):
            self._keeps_groups = False
        self._given: dict[Hashable, str] = {}
        self._coordinates = 0
        self._taken = {MEMBER, *(groups if self._keeps_groups else ())}
        # Settled now, plain names first, so that none depends on the order in which threads write.
        for dim, size in sorted(sizes, key=lambda pair: "/" in pair[0]):
            self.dimension(dim, size)
        self._stems: dict[str, str] = {}
        stems: set[str] = set()
        for field in sorted(fields, key=lambda field: "/" in field.name):
            self._stems[field.name] = _unused(self._path(field.name, field.dims), stems)

    def _home(self, name: str, dims: Sequence[str]) -> str | None:
        """The group for a variable: one in which each dimension's short name means that dimension."""

        def meaning(dim: str, group: str) -> str:
            nearest = (posixpath.join(g, posixpath.basename(dim)) for g in _lineage(f"{group}/".lstrip("/")))
            return next((found for found in nearest if found in self._dims), "")

        groups = (group for near in (name, *dims) for group in _lineage(near))
        return next((group for group in groups if all(meaning(dim, group) == dim for dim in dims)), None)

    def _path(self, name: str, dims: Sequence[str]) -> str:
        group = (self._home(name, dims) or "") if self._keeps_groups else ""
        own = name.removeprefix(f"{group}/") if group else name
        return posixpath.join(group, _storable(own.replace("/", self._slash)))

    def _give(self, key: Hashable, wanted: str) -> str:
        if key not in self._given:
            self._given[key] = _unused(wanted, self._taken)
        return self._given[key]

    def dimension(self, name: str, size: int) -> str:
        """Streams may use one name for dimensions of different lengths."""
        path = self._path(name, ())
        return self._give((name, size), f"{path}_{size}" if path in self._taken else path)

    def variable(self, name: str, field: Field) -> str:
        """For a field, or for a result on its grid, whose name mostly starts with the field's."""
        if name.startswith(field.name) and field.name in self._stems:
            return self._give(name, self._stems[field.name] + name.removeprefix(field.name))
        return self._give(name, self._path(name, field.dims))

    def coordinate(self, name: str, dims: Sequence[str]) -> str:
        """A new name at each call, as grids may use one name for different values."""
        path = self._path(name, dims)
        wanted = f"{path}_{self._coordinates}" if path in self._taken else path
        self._coordinates += 1
        return _unused(wanted, self._taken)


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name
