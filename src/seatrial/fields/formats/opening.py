"""A path's format, and the container for it. Telling the format needs no NumPy, for workers' sake."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

from seatrial.errors import InputError

if TYPE_CHECKING:
    from seatrial.fields.formats.container import Container

Format = Literal["netcdf", "zarr", "grib"]

# A processor's piece may carry its number after the suffix.
OUTPUT_SUFFIX = re.compile(r"\.(?:nc[34]?|cdf|netcdf|zarr)(?=(?:\.\d+)?$)", re.IGNORECASE)

_COMPRESSED = re.compile(r"\.nc4?\.(?:gz|bz2|xz|zst|z|zip)$", re.IGNORECASE)
_CLASSIC = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_HDF5 = b"\x89HDF"
_GRIB = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)  # the last byte is the edition
_HEAD = 512  # bytes: room for a bulletin's header, and HDF5's smallest user block


def looks_like_output(path: Path) -> bool:
    """Whether the name alone claims NetCDF or Zarr, so that anything else in it is an error."""
    return OUTPUT_SUFFIX.search(path.name) is not None


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists() or (path / ".zgroup").exists()


def _follows_user_block(file: BinaryIO) -> bool:
    offset = _HEAD
    while found := os.pread(file.fileno(), len(_HDF5), offset):
        if found == _HDF5:
            return True
        offset *= 2
    return False


def _signature(path: Path) -> Literal["classic", "hdf5", "grib"] | None:
    if not path.is_file():  # opening a pipe would wait for its writer
        return None
    with path.open("rb", buffering=0) as file:
        head = file.read(_HEAD)
        if head.startswith(_CLASSIC):
            return "classic"
        is_tar = head[257:262] == b"ustar"  # whose first member lies where HDF5 would, behind a user block
        if is_tar:
            return None
        if head.startswith(_HDF5) or _follows_user_block(file):
            return "hdf5"
    return "grib" if _GRIB.search(head) else None


def format_of(path: Path) -> Format | None:
    """By content, whatever the name. None for anything else, and for what cannot be read."""
    try:
        if path.is_dir():
            return "zarr" if is_zarr(path) else None
        signature = _signature(path)
    except OSError:
        return None
    return signature if signature is None or signature == "grib" else "netcdf"


def is_output(path: Path) -> bool:
    """NetCDF or Zarr, by its content or by its name."""
    return looks_like_output(path) or format_of(path) in ("netcdf", "zarr")


def is_compressed(path: Path) -> bool:
    return _COMPRESSED.search(path.name) is not None


def must_be_converted(path: Path) -> bool:
    """Output that we know, and cannot read as it is."""
    return not looks_like_output(path) and (is_compressed(path) or format_of(path) == "grib")


def conversion_error(path: Path) -> InputError:
    if is_compressed(path):
        return InputError("this NetCDF file is compressed as a whole", "Unpack it first.", path)
    remedy = "Convert it to NetCDF first, for example with `cdo -f nc4 copy IN.grib OUT.nc`."
    return InputError("this is GRIB, which seatrial does not read", remedy, path)


def _open_stored(path: Path, like: Container | None) -> Container:
    from seatrial.fields.formats.container import damaged

    if path.is_dir():
        from seatrial.fields.formats.arrays import open_zarr

        return open_zarr(path)
    try:
        signature, size = _signature(path), path.stat().st_size
    except OSError as error:
        remedy = "Check the path and its permissions."
        raise InputError(f"cannot read the file ({error.strerror})", remedy, path) from error
    if signature == "classic":
        from seatrial.fields.formats.classic import ClassicFile

        return ClassicFile(path, like)
    if signature == "hdf5":
        from seatrial.fields.formats.hdf5.netcdf4 import Netcdf4File

        return Netcdf4File(path, like)
    if signature == "grib" or is_compressed(path):
        raise conversion_error(path)
    if not path.is_file():
        raise InputError("this is a pipe or a device", "Save the output to a file, and name that.", path)
    raise damaged(path, "the file is not NetCDF" if size else "the file is empty (truncated to 0 bytes)")


def open_container(path: Path, like: Container | None = None) -> Container:
    """Read a header. ``like`` is another file of the same stream, whose description may be shared."""
    from seatrial.fields.formats.components import Components, split_into_components

    stored = _open_stored(path, like.stored if isinstance(like, Components) else like)
    return split_into_components(stored, like)
