"""What every format offers: variables with dimensions and attributes, read raw and in parts."""

from __future__ import annotations

import math
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.boxes import Box, boxes_of_span, whole
from seatrial.fields.formats.encoding import Encoding
from seatrial.runtime.shortage import no_memory

GIANT_CHUNK = 1 << 22  # values; a larger compressed chunk is read in parts, where the format can


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    attributes: Mapping[str, Any]
    chunks: tuple[int, ...] | None = None  # what is read as a whole; None if any span is cheap to read

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.of(self.attributes, self.dtype)

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.dims, self.shape, strict=True))

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "fiu"

    def text(self, attribute: str) -> str:
        value = self.attributes.get(attribute, "")
        return value.strip() if isinstance(value, str) else ""


class Container(ABC):
    """One file or dataset. It holds no handle, so it pickles, and any number of them can exist.

    Variables and dimensions are named by their path from the root group: ``sst``, ``ocean/sst``.
    """

    label: str
    path: Path | None = None
    reads_parts_of_chunks = False
    opens_slowly = False  # so that many are best opened on several cores
    variables: Mapping[str, Variable]  # all of them, numeric or not
    unlimited: frozenset[str] = frozenset()  # dimensions

    @abstractmethod
    def attributes(self) -> Mapping[str, Any]:
        """The global attributes, which are slow to read: MPAS has some 900."""

    def attribute(self, name: str) -> Any:
        """One global attribute, or None. Cheap enough to ask of every file."""
        return self.attributes().get(name)

    def resolve(self, variable: Variable | str, name: str) -> str | None:
        """The variable that ``name`` means in an attribute of ``variable`` (CF conventions, section 2.7)."""
        group = "/" + posixpath.dirname(variable if isinstance(variable, str) else variable.name)
        while (found := posixpath.normpath(posixpath.join(group, name))[1:]) not in self.variables:
            if "/" in name or group == "/":
                return None
            group = posixpath.dirname(group)
        return found

    @abstractmethod
    def read(self, name: str, box: Box) -> NDArray[Any]:
        """Stored values, in any byte order, and not to be changed."""

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        """Stored values at flat positions."""
        boxes = boxes_of_span(self.variables[name].shape, start, start + count)
        return np.concatenate([self.read(name, box).reshape(-1) for box in boxes])

    def load(self, name: str) -> NDArray[Any]:
        return self.read(name, whole(self.variables[name].shape))

    def values(self, name: str) -> NDArray[np.float64]:
        return self.variables[name].encoding.decode(self.load(name))

    def strings(self, name: str) -> list[str]:
        stored = self.load(name)
        if stored.dtype == "S1" and stored.size:
            width = stored.shape[-1]
            stored = (
                np.ascontiguousarray(stored).reshape(math.prod(stored.shape[:-1]), width).view(f"S{width}")
            )
        items = stored.ravel().tolist()
        texts = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items)
        return [text.partition("\0")[0].strip() for text in texts]

    @cached_property
    def sizes(self) -> dict[str, int]:
        return dimension_sizes(self.variables)


def dimension_sizes(variables: Mapping[str, Variable]) -> dict[str, int]:
    return {dim: size for variable in variables.values() for dim, size in variable.sizes.items()}


def plain_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Booleans and enumerations as the integers that they are stored as."""
    if dtype.kind == "b":
        return np.dtype(np.int8)
    return np.dtype(dtype.str) if dtype.kind in "iu" else dtype


def unreadable(path: Path | str, error: Exception) -> InputError:
    if no_memory(error):  # the file is not at fault
        raise MemoryError(f"while reading {path}") from error
    cause = getattr(error, "strerror", None) or error
    return damaged(path, f"the file is truncated, damaged or still being written ({cause})")


def damaged(path: Path | str, cause: str) -> InputError:
    return InputError(cause, "Copy the file again, or rerun that member.", path)
