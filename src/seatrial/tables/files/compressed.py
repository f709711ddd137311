"""A table that is compressed as a whole."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa

from seatrial.errors import InputError, listing
from seatrial.runtime.scratch import scratch_folder

if TYPE_CHECKING:
    pass

MAX_UNPACKED_BYTES = 2**31
_BLOCK_BYTES = 2**20
_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
}
COMPRESSED = (*_OPENERS, ".zip")


@contextmanager
def unpacked(file: Path) -> Iterator[Path]:
    """A compressed file's content as a temporary file, under the name that says what it is."""
    with scratch_folder() as folder:
        try:
            name, stream = _open_compressed(file)
            with stream, Path(folder, name).open("wb") as copy:
                while block := stream.read(_BLOCK_BYTES):
                    if copy.tell() + copy.write(block) > MAX_UNPACKED_BYTES:
                        raise InputError("unpacked, this is past the limit of 2 GB", "Give a part of it.")
        except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"this cannot be unpacked ({error})", "Fetch or compress it again.") from None
        yield Path(folder, name)


def _open_compressed(file: Path) -> tuple[str, IO[bytes]]:
    if file.stem.lower().endswith(".tar"):
        raise InputError("this is an archive of files", "Unpack it, and name the table.")
    if file.suffix.lower() in _OPENERS:
        return file.stem, _OPENERS[file.suffix.lower()](file)
    with zipfile.ZipFile(file) as archive:
        # A Mac adds a hidden twin of each file.
        names = [
            i.filename for i in archive.infolist() if not (i.is_dir() or Path(i.filename).name[0] == ".")
        ]
        if len(names) != 1:
            raise InputError(
                f"this archive holds {listing(names) or 'nothing'}", "Unpack it, and name the table."
            )
        return Path(names[0]).name, archive.open(names[0])
