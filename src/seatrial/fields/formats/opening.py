"""A path to the container for its format."""

from __future__ import annotations

from pathlib import Path

from seatrial.errors import InputError
from seatrial.fields.formats.container import Container, damaged

_CLASSIC = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_HDF5 = b"\x89HDF"


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists() or (path / ".zgroup").exists()


def _signature(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(4)
    except OSError as error:
        remedy = "Check the path and its permissions."
        raise InputError(f"cannot read the file ({error.strerror})", remedy, path) from error


def is_netcdf(path: Path) -> bool:
    return _signature(path) in (*_CLASSIC, _HDF5)


def open_container(path: Path, like: Container | None = None) -> Container:
    """Read a header. ``like`` is another file of the same stream, whose description may be shared."""
    if path.is_dir():
        from seatrial.fields.formats.arrays import open_zarr

        return open_zarr(path)
    signature = _signature(path)
    if signature in _CLASSIC:
        from seatrial.fields.formats.classic import ClassicFile

        return ClassicFile(path, like)
    if signature == _HDF5:
        from seatrial.fields.formats.netcdf4 import Netcdf4File

        return Netcdf4File(path, like)
    raise damaged(path, "the file is not NetCDF" if signature else "the file is empty (truncated to 0 bytes)")
