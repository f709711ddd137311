"""Arrays that are already in Python: xarray datasets, Zarr stores and columns of a table."""

from __future__ import annotations

import posixpath
from collections.abc import Hashable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.boxes import Box
from seatrial.fields.conventions import UNDECLARED_FILLS
from seatrial.fields.formats.components import split_into_components
from seatrial.fields.formats.container import Container, Variable, plain_dtype
from seatrial.fields.formats.encoding import FILL_ATTRIBUTES, PACKING_STEP, RANGE_ATTRIBUTES, Encoding
from seatrial.runtime.cores import LIBRARY_LOCK
from seatrial.runtime.processes import unforkable

if TYPE_CHECKING:
    import xarray

# Attributes that xarray moves to a variable's encoding as it decodes.
_APPLIED = (*FILL_ATTRIBUTES, "scale_factor", "add_offset", "_Unsigned")
_NOTED = ("bounds", "climatology", "cell_measures", "grid_mapping", "least_significant_digit")


class Arrays(Container):
    """Anything that slices like a NumPy array, lazily or not."""

    def __init__(self, label: str, attributes: Mapping[str, Any], path: Path | None = None) -> None:
        self.label, self.path, self._attributes = label, path, attributes
        self.variables: dict[str, Variable] = {}
        self._arrays: dict[str, Any] = {}

    def add(self, variable: Variable, array: Any) -> None:
        self.variables[variable.name], self._arrays[variable.name] = variable, array
        if not isinstance(array, np.ndarray):
            unforkable.add(self)

    def attributes(self) -> Mapping[str, Any]:
        return self._attributes

    def read(self, name: str, box: Box) -> NDArray[Any]:
        array = self._arrays[name]
        # A caller's lazy dataset may be reading through the NetCDF library.
        with nullcontext() if self.path or isinstance(array, np.ndarray) else LIBRARY_LOCK:
            return np.asarray(array[box], self.variables[name].dtype)

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        array = self._arrays[name]
        if isinstance(array, np.ndarray) and array.flags.c_contiguous:
            return np.asarray(array.reshape(-1)[start : start + count], self.variables[name].dtype)
        return super().span(name, start, count)


def _holds_dates(variable: xarray.Variable) -> bool:
    is_object = variable.dtype == object and variable.size > 0
    return variable.dtype.kind == "M" or (is_object and hasattr(variable.values.flat[0], "calendar"))


def _as_numbers(variable: xarray.Variable) -> xarray.Variable:
    """Decoded times, back as a file would hold them."""
    import xarray

    if variable.dtype.kind == "m":
        return xarray.Variable(variable.dims, variable.values / np.timedelta64(1, "D"), {"units": "days"})
    attributes = {key: value for key, value in variable.attrs.items() if key not in RANGE_ATTRIBUTES}
    plain = xarray.Variable(variable.dims, variable.values, attributes)
    plain.encoding = {"units": "seconds since 2000-01-01", "dtype": np.dtype(np.float64)}
    encoded = xarray.coders.CFDatetimeCoder().encode(plain)
    encoded.encoding = {key: variable.encoding[key] for key in _NOTED if key in variable.encoding}
    return encoded


def _unpacked(numbers: list[float], variable: xarray.Variable) -> NDArray[Any]:
    """In xarray's own steps and precision, so that a value at a limit stays within it."""
    if variable.dtype.kind != "f":
        held = np.iinfo(plain_dtype(variable.dtype))
        return np.array([min(max(number, held.min), held.max) for number in numbers], held.dtype)
    with np.errstate(over="ignore"):
        values = np.array(numbers, variable.dtype)
        values *= variable.encoding.get("scale_factor", 1)
        values += variable.encoding.get("add_offset", 0)
    return values


def _decoded_attributes(variable: xarray.Variable) -> dict[str, Any]:
    """Attributes that mark the same cells as in the file, now that xarray has decoded the values.

    xarray applies neither a valid range nor a default fill value, and both are given in stored numbers.
    """
    encoding, dtype = variable.encoding, variable.encoding.get("dtype", variable.dtype)
    applied = {key: encoding[key] for key in _APPLIED if encoding.get(key) is not None}
    stored = Encoding.of({**applied, **variable.attrs}, dtype)
    attributes = {key: value for key, value in variable.attrs.items() if key not in RANGE_ATTRIBUTES}
    if stored.has_limits:
        limits = _unpacked([stored.valid_min, stored.valid_max], variable)
        attributes["valid_range"] = limits if stored.scale > 0 else limits[::-1]
    undeclared = UNDECLARED_FILLS if np.dtype(dtype).kind == "f" and stored.is_packed else ()
    if fills := [*stored.fills, *undeclared]:
        attributes["missing_value"] = _unpacked(fills, variable)
        attributes["_FillValue"] = attributes["missing_value"][0]
    if "scale_factor" in applied and np.dtype(dtype).kind in "iu":
        attributes[PACKING_STEP] = applied["scale_factor"]
    return attributes


def _attributes(variable: xarray.Variable, dtype: np.dtype[Any]) -> dict[str, Any]:
    attributes, encoding = dict(variable.attrs), variable.encoding
    if dtype.kind in "fiu" and any(encoding.get(key) is not None for key in _APPLIED):
        attributes = _decoded_attributes(variable)
    elif dtype.kind == "f" and "dtype" not in encoding:
        # Arithmetic drops the packing, but keeps a range that is in packed numbers.
        for key in RANGE_ATTRIBUTES:
            if np.asarray(attributes.get(key)).dtype in (np.int8, np.uint8, np.int16, np.uint16):
                del attributes[key]
    # NaN is xarray's fill value, unless it came from a file that declares none.
    if dtype.kind in "fc" and ("source" not in encoding or encoding.keys() & FILL_ATTRIBUTES):
        attributes["missing_value"] = np.append(attributes.get("missing_value", []), np.nan)
    return {key: encoding[key] for key in _NOTED if key in encoding} | attributes


def _chunks(variable: xarray.Variable) -> tuple[int, ...] | None:
    if variable._in_memory:  # xarray has no public way to ask this without loading
        return None
    preferred = {
        **variable.encoding.get("preferred_chunks", {}),
        **{dim: lengths[0] for dim, lengths in variable.chunksizes.items()},
    }
    return tuple(preferred.get(dim, 1) for dim in variable.dims)


def _dim_name(dim: Hashable, group: str, groups: Mapping[str, xarray.Dataset]) -> str:
    """xarray does not say where a dimension is defined: in the highest group that has it, of this size.

    A group with a coordinate of its own defines it anew.
    """
    owner, size = group, groups[group].sizes[dim]
    while group and dim not in groups[owner].variables:
        group = posixpath.dirname(group)
        if dim in groups[group].sizes:
            if groups[group].sizes[dim] != size:
                break
            owner = group
    return posixpath.join(owner, str(dim))


def _from_groups(groups: Mapping[str, xarray.Dataset], label: str, path: Path | None) -> Arrays:
    """``groups`` has the root under the name ""."""
    arrays = Arrays(label, dict(groups[""].attrs), path)
    for group, dataset in groups.items():
        dims = {dim: _dim_name(dim, group, groups) for dim in dataset.sizes}
        unlimited = dataset.encoding.get("unlimited_dims") or ()
        arrays.unlimited |= {name for dim, name in dims.items() if dim in unlimited}
        extra_coordinates = [name for name in dataset.coords if name not in dataset.dims]
        for name, variable in dataset.variables.items():
            pointer = variable.encoding.get("coordinates")
            if variable.dtype.kind == "m" or _holds_dates(variable):
                variable = _as_numbers(variable)
            dtype = plain_dtype(variable.dtype) if isinstance(variable.dtype, np.dtype) else np.dtype(object)
            attributes, chunks = _attributes(variable, dtype), _chunks(variable)
            if name in dataset.data_vars:
                own = (
                    str(c) for c in extra_coordinates if set(dataset.variables[c].dims) <= set(variable.dims)
                )
                attributes.setdefault("coordinates", pointer or " ".join(own))
            if name in extra_coordinates:
                attributes["is_coordinate"] = "yes"
            full_name, own_dims = posixpath.join(group, str(name)), tuple(dims[dim] for dim in variable.dims)
            described = Variable(full_name, own_dims, variable.shape, dtype, attributes, chunks)
            arrays.add(described, variable.values if chunks is None else variable)
    return arrays


def from_xarray(data: xarray.Dataset | xarray.DataArray | xarray.DataTree, label: str) -> Container:
    import xarray

    if isinstance(data, xarray.DataTree):
        groups = {node.relative_to(data): node.to_dataset(inherit=False) for node in data.descendants}
        groups = {"": data.to_dataset(), **groups}
    else:
        groups = {
            "": data if isinstance(data, xarray.Dataset) else data.to_dataset(name=data.name or "field")
        }
    return split_into_components(_from_groups(groups, label, None))


def open_zarr(path: Path) -> Arrays:
    import xarray

    try:
        import zarr  # noqa: F401
    except ImportError as error:
        raise InputError("reading Zarr needs an extra", "Install seatrial's zarr extra.", path) from error
    try:
        groups = xarray.open_groups(
            path.absolute(), engine="zarr", chunks=None, decode_cf=False, consolidated=False
        )
    except (OSError, ValueError, KeyError) as error:
        remedy = "Give a Zarr group with named dimensions, as xarray writes it."
        raise InputError(f"cannot read this Zarr store ({error})", remedy, path) from error
    return _from_groups({name.strip("/"): groups[name] for name in sorted(groups)}, str(path), path)
