"""What the files of a NetCDF-4 stream share: their variables, and how those are stored."""

from __future__ import annotations

import math
import pickle
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from seatrial.fields.boxes import is_flat_range
from seatrial.fields.formats.container import Container, Variable, dimension_sizes
from seatrial.fields.formats.hdf5 import plain
from seatrial.fields.formats.hdf5.chunks import Storage

SMALL = 4096  # values
_FEW_CHUNKS = 64
_MOST_KNOWN = 64

known_headers: dict[bytes | None, Header] = {}  # by signature


@dataclass(frozen=True, eq=False)
class Header:
    signature: bytes | None
    variables: Mapping[str, Variable]
    unlimited: frozenset[str]
    unlisted: frozenset[str]  # the variables that only HDF5 can read
    storages: Mapping[str, Storage]  # of those whose chunks we can read ourselves

    @cached_property
    def rows(self) -> dict[str, slice]:
        """Of a file's table of chunks. A variable with many is left out, as it may never be read."""
        rows, end = {}, 0
        for name, storage in self.storages.items():
            if (count := math.prod(storage.counts)) <= _FEW_CHUNKS:
                rows[name] = slice(end, end := end + count)
        return rows

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dimension_sizes(self.variables)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps([getattr(self, field.name) for field in fields(self)])

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Without a signature it may share variables with others, which one pickle of them all preserves."""
        return (
            super().__reduce_ex__(protocol)
            if self.signature is None
            else (_received, (self.signature, self._pickled))
        )


def _received(signature: bytes, pickled: bytes) -> Header:
    return known_headers.get(signature) or shared_header(*pickle.loads(pickled))


def shared_header(signature: bytes | None, *facts: Any) -> Header:
    """One object for all like files, whichever process opened them."""
    if signature is None:
        return Header(None, *facts)
    if len(known_headers) >= _MOST_KNOWN and signature not in known_headers:
        known_headers.clear()
    return known_headers.setdefault(signature, Header(signature, *facts))


def library_attributes(owner: Any) -> dict[str, Any]:
    found = {}
    for name in owner.ncattrs():
        with suppress(KeyError):  # of a type that the library cannot read
            found[name] = owner.getncattr(name)
    return found


def _chunks(stored: Any, shape: tuple[int, ...]) -> tuple[int, ...] | None:
    chunking = stored.chunking()
    if not isinstance(chunking, list):
        return None
    is_cheap = is_flat_range(tuple(chunking), shape) and math.prod(chunking) >= min(
        SMALL, math.prod(shape[1:])
    )
    return None if is_cheap and not any(stored.filters().values()) else tuple(chunking)


def _full_name(group: Any, name: str) -> str:
    return posixpath.join(group.path, name)[1:]


def _groups(group: Any, inherited: Mapping[str, str]) -> Iterator[tuple[Any, dict[str, str]]]:
    """A group and those below it, each with the full names of the dimensions that it can use."""
    scope = {**inherited, **{dim: _full_name(group, dim) for dim in group.dimensions}}
    yield group, scope
    for child in group.groups.values():
        yield from _groups(child, scope)


def _describe(name: str, stored: Any, scope: Mapping[str, str], sizes: Mapping[str, int]) -> Variable:
    from netCDF4 import VLType

    dtype = np.dtype(object) if isinstance(stored.datatype, VLType) else stored.dtype
    dims = tuple(scope[dim] for dim in stored.dimensions)
    shape = tuple(sizes[dim] for dim in dims)
    return Variable(name, dims, shape, dtype, library_attributes(stored), _chunks(stored, shape))


def listed_variables(dataset: Any) -> tuple[dict[str, Variable], frozenset[str]]:
    """As the NetCDF library sees them, with the unlimited dimensions."""
    variables, sizes, unlimited = {}, dict[str, int](), set()
    for group, scope in _groups(dataset, {}):
        # Asked once: the library looks at every variable to find an unlimited dimension's length.
        sizes |= {scope[name]: len(dim) for name, dim in group.dimensions.items()}
        unlimited |= {scope[name] for name, dim in group.dimensions.items() if dim.isunlimited()}
        for name, stored in group.variables.items():
            name = _full_name(group, name)
            variables[name] = _describe(name, stored, scope, sizes)
    return variables, frozenset(unlimited)


def unlisted_variables(file: Any, listed: Mapping[str, Variable]) -> dict[str, Variable]:
    """What the library passes over, or takes for strings because it lacks the type, as with float16."""
    understood = {name for name, variable in listed.items() if variable.dtype != object}
    unlisted = {}
    for found in plain.unlisted(file, understood):
        namesake = listed.get(found.name)
        if namesake is None:
            unlisted[found.name] = found
        elif found.is_numeric and found.shape == namesake.shape:
            unlisted[found.name] = replace(found, dims=namesake.dims)
    return unlisted


def _identity(variable: Variable) -> tuple[Any, ...]:
    texts = [
        (k, v if isinstance(v, str) else np.asarray(v).tobytes()) for k, v in variable.attributes.items()
    ]
    return variable.dims, variable.shape, variable.dtype, variable.chunks, texts


def shared_variable(variable: Variable, like: Container | None) -> Variable:
    """Files share one description wherever they can, which keeps a large ensemble small."""
    known = like.variables.get(variable.name) if like else None
    return known if known and _identity(known) == _identity(variable) else variable
