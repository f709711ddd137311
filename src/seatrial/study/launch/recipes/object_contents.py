"""What an object holds, without the caches, handles and addresses that differ between sessions."""

from __future__ import annotations

import copyreg
import ctypes
import hashlib
import io
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, MappingView
from functools import cache, cached_property
from pathlib import Path
from types import GeneratorType, GetSetDescriptorType, MappingProxyType, MethodType
from typing import Any

import numpy as np

from seatrial.runtime.digests import digest as file_digest

_WITHOUT_CONTENT = (
    type(threading.Lock()),
    type(threading.RLock()),
    weakref.WeakKeyDictionary,
    weakref.WeakValueDictionary,
    GetSetDescriptorType,
)
_LARGEST_READ = 2**30  # bytes of a variable that has been left in its file
_SLAB = 2**22  # values


def contents_of(value: Any, is_users: Callable[[str | None], bool]) -> list[Any]:
    """Raises whatever pickling would, for an object that does not tell."""
    kind = type(value)
    for base in kind.__mro__:
        if special := _BY_TYPE.get((base.__module__.partition(".")[0], base.__name__)):
            return [kind, *special(value)]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, _WITHOUT_CONTENT) or (isinstance(value, io.TextIOBase) and not value.readable()):
        return []
    if isinstance(value, MappingProxyType):
        return [dict(value)]
    if isinstance(value, MappingView):
        return list(value)  # type: ignore[call-overload]
    if isinstance(value, GeneratorType):
        frame = value.gi_frame
        return [value.gi_code, frame and [frame.f_lasti, dict(frame.f_locals)]]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, ctypes.CDLL):
        return [file_digest(Path(value._name)) if Path(value._name).is_file() else value._name]
    if is_users(kind.__module__):
        return _pickled_parts(value, is_users=True)
    name = _own_objects(kind.__module__).get(id(value))
    if name and getattr(sys.modules[kind.__module__], name, None) is value:
        return [kind, name]  # such as scipy.stats.norm, and os.environ
    if callable(getattr(value, "__wrapped__", None)):  # a cached function, or a class method
        return [value.__wrapped__]
    return _pickled_parts(value, is_users=False)


@cache
def _own_objects(module: str) -> dict[int, str]:
    return {id(value): name for name, value in reversed(vars(sys.modules[module]).items()) if name != "_"}


def _is_cache(kind: type, name: str, is_users: bool) -> bool:
    is_private_cache = name.startswith("_") and "cache" in name and not is_users
    return is_private_cache or isinstance(getattr(kind, name, None), cached_property)


def _pickled_parts(value: Any, *, is_users: bool) -> list[Any]:
    reducer = copyreg.dispatch_table.get(type(value))
    reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):  # the name of a global, such as a compiled function
        return [sys.modules.get(getattr(value, "__module__", None) or ""), reduced]
    padded: list[Any] = [*tuple(reduced), None]
    make, arguments, state, *items = padded
    if isinstance(value, set | frozenset):
        arguments = frozenset(value)
    if type(state) is dict and all(isinstance(name, str) for name in state):
        state = {
            name: state[name] for name in sorted(state) if not _is_cache(type(value), name, is_users)
        } or None
    return [make, arguments, state, *(list(item) for item in items if isinstance(item, Iterator))]


def _column(column: Any) -> list[Any]:
    is_plain = isinstance(column.dtype, np.dtype)
    return [column.dtype, column.to_numpy(None if is_plain else object)]


def _variable(variable: Any) -> list[Any]:
    """The values count, whether they have been loaded or not."""
    source = Path(variable.encoding.get("source", ""))
    if variable.nbytes > _LARGEST_READ and not variable._in_memory and source.is_file():
        return [variable.dims, variable.shape, variable.attrs, file_digest(source)]
    if variable.dtype.kind not in "biufcmM" or not variable.ndim or not variable.size:
        return [variable.dims, variable.attrs, variable.values]
    rows, content = max(_SLAB * len(variable) // variable.size, 1), hashlib.sha256()
    for start in range(0, len(variable), rows):
        content.update(variable[start : start + rows].values.tobytes())
    return [variable.dims, variable.shape, variable.attrs, str(variable.dtype), content.digest()]


def _variables(variables: Any) -> dict[Any, Any]:
    return {name: variables[name] for name in sorted(variables, key=str)}


# By library and class, so that none is imported. Their pickles hold caches, layouts in memory or addresses.
_BY_TYPE: dict[tuple[str, str], Callable[[Any], list[Any]]] = {
    ("pandas", "Index"): lambda index: [list(index.names), getattr(index, "freqstr", None), *_column(index)],
    ("pandas", "Series"): lambda series: [series.name, series.index, series.attrs, *_column(series)],
    ("pandas", "DataFrame"): lambda frame: [
        frame.columns,
        frame.index,
        frame.attrs,
        *(_column(column) for _, column in frame.items()),
    ],
    ("xarray", "Variable"): _variable,
    ("xarray", "DataArray"): lambda array: [array.name, array.variable, _variables(array.coords.variables)],
    ("xarray", "Dataset"): lambda data: [list(data), data.attrs, _variables(data.variables)],
    ("xarray", "DataTree"): lambda tree: [tree.to_dict()],
    ("scipy", "cKDTree"): lambda tree: [tree.data, tree.boxsize],
    ("scipy", "Delaunay"): lambda mesh: [mesh.points, mesh.simplices],
    ("numba", "Dispatcher"): lambda compiled: [compiled.py_func, compiled.targetoptions],
    ("_abc", "_abc_data"): lambda _: [],
}
