"""Classic NetCDF (CDF-1, 2 and 5), read straight from its bytes.

The NetCDF library reads a truncated file as zeros, so the header's offsets have to be checked here
in any case. Knowing them, any number of threads can read at once.
"""

from __future__ import annotations

import math
import mmap
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape
from seatrial.fields.formats.container import Container, Variable, damaged
from seatrial.fields.formats.raw import WINDOW_BYTES, c_strides, mapped, read_into, read_strided

_TYPES = dict(
    enumerate(
        map(np.dtype, ["i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8"]), start=1
    )
)
_WIDTHS = {code: dtype.itemsize for code, dtype in _TYPES.items()}


def _padded(length: int) -> int:
    return length + -length % 4


class _Cursor:
    """A position in a header."""

    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.at = data, 4
        version = data[3]
        self.count_format = struct.Struct(">Q" if version == 5 else ">I")
        self.offset_format = struct.Struct(">I" if version == 1 else ">Q")
        self.tagged_format = struct.Struct(">IQ" if version == 5 else ">II")

    def take(self, form: struct.Struct) -> tuple[int, ...]:
        self.at += form.size
        return form.unpack_from(self.data, self.at - form.size)

    def count(self) -> int:
        return self.take(self.count_format)[0]

    def entries(self) -> range:
        return range(self.take(self.tagged_format)[1])

    def raw(self, length: int) -> bytes:
        start, self.at = self.at, self.at + _padded(length)
        if self.at > len(self.data):
            raise struct.error("past the end")
        return self.data[start : start + length]

    def name(self) -> str:
        return self.raw(self.count()).decode(errors="replace")

    def attributes(self) -> dict[str, Any]:
        return {self.name(): self.value() for _ in self.entries()}

    def value(self) -> Any:
        code, length = self.take(self.tagged_format)
        raw = self.raw(length * _WIDTHS[code])
        if _TYPES[code].kind == "S":
            return raw.decode(errors="replace").replace("\0", "")
        numbers = np.frombuffer(raw, _TYPES[code])
        return numbers[0] if length == 1 else numbers

    def attribute(self, name: str, end: int) -> Any:
        """One of the attributes from here to ``end``. A search for its bytes spares parsing the others."""
        entry = self.count_format.pack(len(name.encode())) + name.encode()
        if self.data.find(entry, self.at, end) < 0:
            return None
        for _ in self.entries():
            if self.name() == name:
                return self.value()
            code, length = self.take(self.tagged_format)
            self.at += _padded(length * _WIDTHS[code])
        return None

    def skip_attributes(self) -> None:
        """The hot loop of opening MPAS files."""
        entries, data, at = self.entries(), self.data, self.at
        count, count_size = self.count_format.unpack_from, self.count_format.size
        tagged, tagged_size = self.tagged_format.unpack_from, self.tagged_format.size
        for _ in entries:
            at += count_size + (count(data, at)[0] + 3 & -4)
            code, length = tagged(data, at)
            at += tagged_size + (length * _WIDTHS[code] + 3 & -4)
        self.at = at


@dataclass(frozen=True)
class _Layout:
    """A header's list of variables, which the files of a stream share."""

    dims: list[tuple[str, int]]
    records: int
    raw: bytes
    variables: dict[str, Variable]
    begins: dict[str, int]
    record_values: dict[str, int]  # of the variables on the unlimited dimension
    record_bytes: int
    end: int


def _read_layout(cursor: _Cursor, dims: list[tuple[str, int]], records: int) -> _Layout:
    start = cursor.at
    variables, begins, record_values = {}, {}, {}
    for _ in cursor.entries():
        name = cursor.name()
        own = [dims[cursor.count()] for _ in range(cursor.count())]
        attributes = cursor.attributes()
        dtype = _TYPES[cursor.take(cursor.tagged_format)[0]]
        begins[name] = cursor.take(cursor.offset_format)[0]
        shape = tuple(size or records for _, size in own)
        variables[name] = Variable(name, tuple(dim for dim, _ in own), shape, dtype, attributes)
        if own and own[0][1] == 0:
            record_values[name] = math.prod(shape[1:])
    widths = {name: count * variables[name].dtype.itemsize for name, count in record_values.items()}
    record_bytes = sum(map(_padded, widths.values())) if len(widths) > 1 else sum(widths.values())
    ends = [begins[name] + (records - 1) * record_bytes + width for name, width in widths.items() if records]
    ends += [
        begins[n] + math.prod(v.shape) * v.dtype.itemsize for n, v in variables.items() if n not in widths
    ]
    raw = cursor.data[start : cursor.at]
    return _Layout(dims, records, raw, variables, begins, record_values, record_bytes, max(ends, default=0))


class ClassicFile(Container):
    path: Path
    _layout: _Layout

    def __init__(self, path: Path, like: Container | None = None) -> None:
        """``like`` is a file that probably has the same variables, which are then not parsed again."""
        self.path, self.label = path.absolute(), str(path)
        size = self.path.stat().st_size
        try:
            self._layout = self._read_header(size, like._layout if isinstance(like, ClassicFile) else None)
        except (struct.error, KeyError, IndexError, OverflowError) as error:
            raise damaged(path, "the file is truncated or damaged within its header") from error
        if size < self._layout.end:
            raise damaged(path, f"the file is truncated: it has {size:,} of {self._layout.end:,} bytes")
        self.variables = self._layout.variables
        self.unlimited = frozenset(dim for dim, size in self._layout.dims if size == 0)

    def _read_header(self, size: int, known: _Layout | None) -> _Layout:
        """A header does not say how long it is, and the whole file may not fit in the address space."""
        length = WINDOW_BYTES
        while length < size:
            with suppress(struct.error), mapped(self.path, length) as data:
                return self._parse(data, known)
            length *= 4
        with mapped(self.path) as data:
            return self._parse(data, known)

    def _parse(self, data: mmap.mmap, known: _Layout | None) -> _Layout:
        cursor = _Cursor(data)
        records = cursor.count()
        dims = [(cursor.name(), cursor.count()) for _ in cursor.entries()]
        self._attributes_at = cursor.at
        cursor.skip_attributes()
        self._attributes_end = cursor.at
        has_same_dims = known is not None and (known.dims, known.records) == (dims, records)
        if known and has_same_dims and data[cursor.at : cursor.at + len(known.raw)] == known.raw:
            return known
        return _read_layout(cursor, dims, records)

    def attributes(self) -> Mapping[str, Any]:
        with mapped(self.path, self._attributes_end) as data:
            cursor = _Cursor(data)
            cursor.at = self._attributes_at
            return cursor.attributes()

    def attribute(self, name: str) -> Any:
        with mapped(self.path, self._attributes_end) as data:
            cursor = _Cursor(data)
            cursor.at = self._attributes_at
            return cursor.attribute(name, self._attributes_end)

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        layout = self._layout
        out = np.empty(count, self.variables[name].dtype)
        per_record = layout.record_values.get(name, start + count)
        done = 0
        while done < count:
            record, inside = divmod(start + done, per_record)
            part = out[done : done + per_record - inside]
            read_into(
                self.path, layout.begins[name] + record * layout.record_bytes + inside * out.itemsize, part
            )
            done += part.size
        return out

    def read(self, name: str, box: Box) -> NDArray[Any]:
        variable, layout = self.variables[name], self._layout
        strides = c_strides(variable.shape, variable.dtype.itemsize)
        if name in layout.record_values:
            strides[0] = layout.record_bytes
        offset = layout.begins[name] + sum(side.start * step for side, step in zip(box, strides, strict=True))
        return read_strided(self.path, offset, strides, np.empty(box_shape(box), variable.dtype))
