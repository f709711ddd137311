"""Complex and compound variables as several plain ones: ``psi.real``, ``psi.imag``, ``state.u``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box
from seatrial.fields.formats.container import Container, Variable, plain_dtype

_COMPLEX_DIM = "_pfnc_complex"  # netCDF4's last dimension, in formats that have no compound types
_PARTS = ("real", "imag")


@dataclass(frozen=True)
class _Source:
    """Where a component lies in a stored variable."""

    name: str
    rank: int  # the dimensions that the two share; any further ones are those of an array member
    members: tuple[str, ...] = ()
    along_last: Box = ()


def _member(values: NDArray[Any], name: str) -> NDArray[Any]:
    return getattr(values, name) if values.dtype.kind == "c" else values[name]


def _members(dtype: np.dtype[Any]) -> dict[str, str]:
    """Each member's name for users, and as stored."""
    stored = _PARTS if dtype.kind == "c" else dtype.names or ()
    is_complex = tuple(name.lower() for name in stored) in (("r", "i"), ("re", "im"))
    return dict(zip(_PARTS if is_complex else stored, stored, strict=True))


def _has_complex_dim(variable: Variable) -> bool:
    return variable.shape[-1:] == (2,) and variable.dims[-1].endswith(_COMPLEX_DIM)


def _is_composite(variable: Variable) -> bool:
    return variable.dtype.kind == "c" or bool(variable.dtype.names) or _has_complex_dim(variable)


def _member_attributes(variable: Variable, member: str) -> dict[str, Any]:
    """A fill value of the variable's own type has members too."""
    attributes = dict(variable.attributes)
    for key, value in variable.attributes.items():
        if member in _members(np.asarray(value).dtype).values():
            attributes[key] = _member(np.asarray(value), member)
    return attributes


def _split(variable: Variable, source: _Source) -> Iterator[tuple[Variable, _Source]]:
    if not _is_composite(variable):
        yield variable, source
    elif members := _members(variable.dtype):
        for label, member in members.items():
            name, sample = f"{variable.name}.{label}", _member(np.empty(0, variable.dtype), member)
            extra = sample.shape[1:]
            part = Variable(
                name,
                (*variable.dims, *(f"{name}_dim{axis}" for axis in range(len(extra)))),
                variable.shape + extra,
                plain_dtype(sample.dtype),
                _member_attributes(variable, member),
                variable.chunks and variable.chunks + extra,
            )
            yield from _split(part, replace(source, members=(*source.members, member)))
    else:
        dims, shape, chunks = (
            variable.dims[:-1],
            variable.shape[:-1],
            variable.chunks and variable.chunks[:-1],
        )
        for index, label in enumerate(_PARTS):
            part = replace(variable, name=f"{variable.name}.{label}", dims=dims, shape=shape, chunks=chunks)
            yield part, replace(source, rank=len(dims), along_last=(slice(index, index + 1),))


def _components(variables: Mapping[str, Variable]) -> tuple[dict[str, Variable], dict[str, _Source]]:
    parts, sources = {}, {}
    for name, variable in variables.items():
        if not _is_composite(variable):
            parts[name] = variable
            continue
        for part, source in _split(variable, _Source(name, len(variable.dims))):
            while part.name in variables or part.name in parts:
                part = replace(part, name=f"{part.name}_")
            parts[part.name], sources[part.name] = part, source
    return parts, sources


class Components(Container):
    """Another container, with each complex or compound variable replaced by its components."""

    stored: Container
    _sources: dict[str, _Source]

    def __init__(self, stored: Container, like: Container | None) -> None:
        self.stored, self.label, self.path = stored, stored.label, stored.path
        self.unlimited, self.reads_parts_of_chunks = stored.unlimited, stored.reads_parts_of_chunks
        self.opens_slowly = stored.opens_slowly
        if isinstance(like, Components) and like.stored.variables == stored.variables:
            self.variables, self._sources = like.variables, like._sources
        else:
            self.variables, self._sources = _components(stored.variables)

    def attributes(self) -> Mapping[str, Any]:
        return self.stored.attributes()

    def attribute(self, name: str) -> Any:
        return self.stored.attribute(name)

    def read(self, name: str, box: Box) -> NDArray[Any]:
        source = self._sources.get(name)
        if source is None:
            return self.stored.read(name, box)
        values: Any = self.stored.read(source.name, box[: source.rank] + source.along_last)
        for member in source.members:
            values = _member(values, member)
        values = values[..., 0] if source.along_last else values[(..., *box[source.rank :])]
        return np.asarray(values, self.variables[name].dtype)

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        if name in self._sources:
            return super().span(name, start, count)
        return self.stored.span(name, start, count)


def split_into_components(stored: Container, like: Container | None = None) -> Container:
    is_known_plain = like is not None and like.variables is stored.variables
    if is_known_plain or not any(map(_is_composite, stored.variables.values())):
        return stored
    return Components(stored, like)
