"""The datasets of an HDF5 file that the NetCDF library passes over, or for which it refuses the file."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from seatrial.fields.boxes import Box, box_shape
from seatrial.fields.formats.container import Variable, plain_dtype, unreadable
from seatrial.runtime.cores import LIBRARY_LOCK

# NetCDF stores a variable under this prefix if it is named like a dimension, but is not its coordinate.
_NON_COORDINATE = "_nc4_non_coord_"
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_FIRST_PLUGIN = 256  # HDF5's own filters have lower numbers
_INTERNAL = ("CLASS", "NAME", "DIMENSION_L", "REFERENCE_LIST", "_Netcdf4", "_NCProperties", "_nc3_strict")


class File(h5py.File):
    descriptor: int  # for reading its bytes


@contextmanager
def opened(path: Path, *, by_name: bool = False) -> Iterator[File]:
    """``by_name`` lets HDF5 find the files that this one refers to, but makes it heed their locks."""
    try:
        with LIBRARY_LOCK, path.open("rb") as raw, File(path if by_name else raw) as file:
            file.descriptor = raw.fileno()
            yield file
    except (OSError, RuntimeError, KeyError) as error:
        raise unreadable(path, error) from error


def attribute(owner: Any, name: str | bytes) -> Any:
    """As the NetCDF library would give it; None if it holds nothing that can be read."""
    with suppress(OSError, TypeError):
        stored = owner.attrs[name]
        value = np.ravel(stored)[0] if np.size(stored) == 1 else stored
        if not isinstance(value, h5py.Empty):
            return value.decode(errors="replace") if isinstance(value, bytes) else value
    return None


def attribute_names(owner: Any) -> list[str]:
    names: list[bytes] = []
    h5py.h5a.iterate(owner.id, names.append)
    return [name.decode(errors="replace") for name in names]


def attributes(owner: Any) -> dict[str, Any]:
    found = {
        name: attribute(owner, name) for name in attribute_names(owner) if not name.startswith(_INTERNAL)
    }
    return {name: value for name, value in found.items() if value is not None}


def _dims(name: str, dataset: h5py.Dataset) -> Iterator[str]:
    """An axis without a dimension scale is named by its length, so that equal shapes share a grid."""
    seen: set[str] = set()
    for axis, size in enumerate(dataset.shape or ()):
        if axis == 0 and dataset.is_scale:
            dim = name
        elif len(scales := dataset.dims[axis]):
            dim = scales[0].name.lstrip("/")
        else:
            dim = f"dim_{size}_{axis}" if f"dim_{size}" in seen else f"dim_{size}"
        seen.add(dim)
        yield dim


def _describe(name: str, dataset: h5py.Dataset) -> Variable:
    try:
        dtype = np.dtype(object) if dataset.shape is None else plain_dtype(dataset.dtype)
    except TypeError, ValueError:  # a type that NumPy has no equal of
        dtype = np.dtype(object)
    extra = dtype.shape  # of an array type
    dims = (*_dims(name, dataset), *(f"{name}_dim{axis}" for axis in range(len(extra))))
    chunks = dataset.chunks and dataset.chunks + extra
    return Variable(name, dims, (dataset.shape or ()) + extra, dtype.base, attributes(dataset), chunks)


def _target(group: h5py.Group, link: bytes) -> Any:
    """None where a link leads nowhere. An object that is there, but cannot be opened, is an error."""
    is_hard = group.id.links.get_info(link).type == h5py.h5l.TYPE_HARD
    return group[link] if is_hard else group.get(link)


def _is_bare_dimension(dataset: h5py.Dataset) -> bool:
    return "NAME" in dataset.attrs and str(attribute(dataset, "NAME")).startswith(_BARE_DIMENSION)


def unlisted(
    group: h5py.Group, listed: Collection[str], prefix: str = "", within: tuple[Any, ...] = ()
) -> Iterator[Variable]:
    """The datasets in and below a group that are not among the names ``listed``."""
    links: list[bytes] = []
    group.id.links.iterate(links.append)
    for link in links:
        name = posixpath.join(prefix, link.decode(errors="replace"))
        if name in listed or name.replace(_NON_COORDINATE, "") in listed:
            continue
        item = _target(group, link)
        if item is None:
            yield Variable(name, (), (), np.dtype(object), {})
        elif isinstance(item, h5py.Group):
            if item != group and item not in within:  # a link may lead back up
                yield from unlisted(item, listed, name, (*within, group))
        elif isinstance(item, h5py.Dataset) and not _is_bare_dimension(item):
            yield _describe(name, item)


def stored_dataset(root: h5py.h5g.GroupID, name: str) -> h5py.h5d.DatasetID:
    """The dataset that holds a NetCDF variable's values."""
    group, own = posixpath.split(name)
    renamed = posixpath.join(group, _NON_COORDINATE + own).encode()
    return h5py.h5d.open(root, renamed if root.links.exists(renamed) else name.encode())


def among(addresses: Mapping[bytes, int], name: str) -> int:
    """As ``stored_dataset``, among those of the root group."""
    return addresses.get((_NON_COORDINATE + name).encode(), addresses.get(name.encode(), 0))


def filters_of(layout: h5py.h5p.PropDCID) -> list[int]:
    return [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]


def as_library_reads(file: h5py.File, variable: Variable) -> h5py.Dataset | None:
    """The variable's dataset, if HDF5 gives the NetCDF library's values. It opens a file much sooner."""
    stored = stored_dataset(file.id, variable.name)
    layout = stored.get_create_plist()
    has_filters = all(code < _FIRST_PLUGIN and h5py.h5z.filter_avail(code) for code in filters_of(layout))
    is_here = layout.get_layout() != h5py.h5d.VIRTUAL and stored.fileno == file.id.fileno
    is_whole = variable.dtype.kind in "fiuS" and stored.shape == variable.shape
    is_readable = has_filters and is_here and is_whole and stored.dtype == variable.dtype
    return h5py.Dataset(stored) if is_readable else None


def unwritten(variable: Variable, box: Box) -> NDArray[Any]:
    """Fill values."""
    from netCDF4 import default_fillvals

    default = default_fillvals.get(variable.dtype.str[1:], np.zeros((), variable.dtype))
    return np.full(box_shape(box), variable.attributes.get("_FillValue", default), variable.dtype)


def read_filled(dataset: h5py.Dataset, variable: Variable, box: Box) -> NDArray[Any]:
    """With filling turned off, HDF5 passes over chunks that were never written. They hold no data."""
    layout = dataset.id.get_create_plist()
    if layout.get_fill_time() != h5py.h5d.FILL_TIME_NEVER or not dataset.chunks or 0 in box_shape(box):
        return np.asarray(dataset[box])
    dataset.read_direct(out := unwritten(variable, box), box)
    return out


def library_extent(file: h5py.File, name: str) -> tuple[int, ...] | None:
    """How much of a variable was written; None if it is for ``read``, and not for the NetCDF library."""
    dataset = stored_dataset(file.id, name)
    layout = dataset.get_create_plist()
    if layout.get_layout() == h5py.h5d.VIRTUAL or layout.get_filter_by_id(h5py.h5z.FILTER_LZF):
        return None
    return tuple(dataset.shape)


def read(path: Path, variable: Variable, box: Box) -> NDArray[Any]:
    with opened(path, by_name=True) as file:
        dataset = h5py.Dataset(stored_dataset(file.id, variable.name))
        of_array_type: Any = (..., *box[dataset.ndim :])
        return np.asarray(dataset[box[: dataset.ndim]], variable.dtype)[of_array_type]
