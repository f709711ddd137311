"""A full disk and a lack of memory, told from the errors that libraries make of them."""

from __future__ import annotations

import errno
import os
import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seatrial.errors import InputError
from seatrial.runtime.memory import address_limit

_NO_ROOM = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is full",
    errno.EFBIG: "the disk is full, or a limit on the size of files is reached (ulimit -f)",
}
_PROBE_BYTES = 1 << 20
# Python's threads, the loader of libraries, C++, NetCDF and HDF5 raise no MemoryError.
_NO_MEMORY = re.compile(
    "can't start new thread|failed to map segment|cannot map zero-fill|bad_alloc"
    "|cannot allocate memory|memory allocation (.malloc. )?fail",
    re.IGNORECASE,
)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def no_room(error: BaseException) -> str | None:
    """In words, if the system has said that the disk takes no more."""
    numbers = (one.errno for one in _chain(error) if isinstance(one, OSError))
    return next((_NO_ROOM[number] for number in numbers if number in _NO_ROOM), None)


def _probed(folder: Path) -> str | None:
    """Write on where a library stopped. Only a write shows a quota."""
    try:
        files = (path for path in folder.rglob("*") if path.is_file())
        with max(files, key=lambda path: path.stat().st_size, default=folder / "probe").open("ab") as file:
            file.write(os.urandom(_PROBE_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        return no_room(error)
    return None


def _cause_within(folder: Path, error: Exception) -> str | None:
    if cause := no_room(error):
        return cause
    # NetCDF reports a failed write as "HDF error", and a failed creation as "Permission denied".
    unclear = [one for one in _chain(error) if type(one) in (RuntimeError, OSError, PermissionError)]
    if not unclear:
        return None
    is_limited = resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
    is_write_past_limit = is_limited and not isinstance(error, InputError) and "HDF error" in str(error)
    return _probed(folder) or (_NO_ROOM[errno.EFBIG] if is_write_past_limit else None)


@contextmanager
def naming_a_full_disk(scratch: Path, remedy: str, place: Path) -> Iterator[None]:
    """For a block that writes into ``scratch``, whose files are of no use after an error."""
    try:
        yield
    except Exception as error:
        is_named = isinstance(error, InputError) and error.path is not None and no_room(error)
        if is_named or not (cause := _cause_within(scratch, error)):
            raise
        for path in filter(Path.is_file, scratch.rglob("*")):
            with suppress(OSError):
                os.truncate(path, 0)  # HDF5 keeps open what it could not finish, so removing it frees nothing
        raise InputError(cause, remedy, place) from error


def no_memory(error: BaseException) -> InputError | None:
    """The message for an error that comes of a lack of memory."""
    if not any(
        isinstance(one, MemoryError) or (not isinstance(one, InputError) and _NO_MEMORY.search(str(one)))
        for one in _chain(error)
    ):
        return None
    remedy = "Run it where there is more, or on fewer threads with SEATRIAL_THREADS=1."
    if limit := address_limit():
        cause = f"out of memory: this process may use {limit / 1e9:.2g} GB of address space (ulimit -v)"
        return InputError(cause, "Raise the limit, or run it on a compute node.")
    return InputError("out of memory", remedy)
