"""Arrays that are already in Python: xarray datasets, Zarr stores and columns of a table."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError
from seatrial.fields.boxes import Box
from seatrial.fields.formats.container import LIBRARY_LOCK, Container, Variable
from seatrial.fields.formats.encoding import PACKING_STEP

if TYPE_CHECKING:
    import xarray


class Arrays(Container):
    """Anything that slices like a NumPy array, lazily or not."""

    def __init__(self, label: str, attributes: Mapping[str, Any], path: Path | None = None) -> None:
        self.label, self.path, self._attributes = label, path, attributes
        self.variables: dict[str, Variable] = {}
        self._arrays: dict[str, Any] = {}

    def add(self, variable: Variable, array: Any) -> None:
        self.variables[variable.name], self._arrays[variable.name] = variable, array

    def attributes(self) -> Mapping[str, Any]:
        return self._attributes

    def read(self, name: str, box: Box) -> NDArray[Any]:
        array = self._arrays[name]
        # A caller's lazy dataset may be reading through the NetCDF library.
        with nullcontext() if self.path or isinstance(array, np.ndarray) else LIBRARY_LOCK:
            return np.asarray(array[box])

    def span(self, name: str, start: int, count: int) -> NDArray[Any]:
        array = self._arrays[name]
        if isinstance(array, np.ndarray) and array.flags.c_contiguous:
            return array.reshape(-1)[start : start + count]
        return super().span(name, start, count)


def _holds_dates(variable: xarray.Variable) -> bool:
    is_object = variable.dtype == object and variable.size > 0
    return variable.dtype.kind == "M" or (is_object and hasattr(variable.values.flat[0], "calendar"))


def _as_numbers(variable: xarray.Variable) -> xarray.Variable:
    """Decoded times, back as a file would hold them."""
    import xarray

    if variable.dtype.kind == "m":
        return xarray.Variable(variable.dims, variable.values / np.timedelta64(1, "D"), {"units": "days"})
    plain = xarray.Variable(variable.dims, variable.values, variable.attrs)
    plain.encoding = {"units": "seconds since 2000-01-01", "dtype": np.dtype(np.float64)}
    encoded = xarray.coders.CFDatetimeCoder().encode(plain)
    if bounds := variable.encoding.get("bounds"):
        encoded.attrs["bounds"] = bounds
    return encoded


def from_xarray(data: xarray.Dataset | xarray.DataArray, label: str, path: Path | None = None) -> Arrays:
    dataset: Any = data if hasattr(data, "data_vars") else data.to_dataset(name=data.name or "field")
    arrays = Arrays(label, dict(dataset.attrs), path)
    extra_coordinates = [name for name in dataset.coords if name not in dataset.dims]
    for name, variable in dataset.variables.items():
        if variable.dtype.kind == "m" or _holds_dates(variable):
            variable = _as_numbers(variable)
        attributes, encoding = dict(variable.attrs), variable.encoding
        # NaN is xarray's fill value, unless it came from a file that declares none.
        is_undeclared = "source" in encoding and not {"_FillValue", "missing_value"} & encoding.keys()
        if not is_undeclared:
            attributes["missing_value"] = np.append(attributes.get("missing_value", []), np.nan)
        if "scale_factor" in encoding and np.dtype(encoding.get("dtype", float)).kind in "iu":
            attributes[PACKING_STEP] = encoding["scale_factor"]
        if "least_significant_digit" in encoding:
            attributes["least_significant_digit"] = encoding["least_significant_digit"]
        if name in dataset.data_vars:
            own = [str(c) for c in extra_coordinates if set(dataset.variables[c].dims) <= set(variable.dims)]
            attributes.setdefault("coordinates", encoding.get("coordinates") or " ".join(own))
        if name in extra_coordinates:
            attributes["is_coordinate"] = "yes"
        chunks = None
        if not variable._in_memory:  # xarray has no public way to ask this without loading
            preferred = {
                **encoding.get("preferred_chunks", {}),
                **{d: c[0] for d, c in variable.chunksizes.items()},
            }
            chunks = tuple(preferred.get(dim, 1) for dim in variable.dims)
        dims = tuple(map(str, variable.dims))
        dtype = variable.dtype if isinstance(variable.dtype, np.dtype) else np.dtype(object)
        described = Variable(str(name), dims, variable.shape, dtype, attributes, chunks)
        arrays.add(described, variable.values if chunks is None else variable)
    return arrays


def open_zarr(path: Path) -> Arrays:
    import xarray

    try:
        import zarr  # noqa: F401
    except ImportError as error:
        raise InputError("reading Zarr needs an extra", "Install seatrial's zarr extra.", path) from error
    try:
        dataset = xarray.open_zarr(path.absolute(), chunks=None, decode_cf=False, consolidated=False)
    except (OSError, ValueError, KeyError) as error:
        remedy = "Give a Zarr group with named dimensions, as xarray writes it."
        raise InputError(f"cannot read this Zarr store ({error})", remedy, path) from error
    return from_xarray(dataset, str(path), path)
