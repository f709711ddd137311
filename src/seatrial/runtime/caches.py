"""A cache only saves time, so one that cannot be written is named once and stops nothing."""

from __future__ import annotations

import hashlib
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from seatrial.errors import InputError
from seatrial.runtime.scratch import scratch_within
from seatrial.runtime.shortage import no_room

_first = threading.Lock()  # taken for good by the first note
_may_build = ContextVar("may_build", default=True)


class _NotKeptError(Exception):
    pass


def note_unkept(folder: str | Path, error: BaseException, setting: str = "NUMBA_CACHE_DIR") -> None:
    if _first.acquire(blocking=False):
        logging.getLogger("seatrial").warning(
            f"{folder}: the cache cannot be kept: {no_room(error) or error}. "
            f"That only slows each start. Free some space, or point {setting} to another folder."
        )


def hash_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _folders(source: Path) -> list[Path]:
    """Where Numba would keep what is made from ``source``, the best place first."""
    own = f"{source.parent.name}_{hash_of(os.fsencode(source.parent))}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, own)]
    usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return [source.parent / "__pycache__", Path(os.path.expanduser(usual), "numba", own)]  # noqa: PTH111


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder.is_dir() and os.access(folder, os.W_OK)


def can_keep(source: Path) -> bool:
    return any(map(_is_writable, _folders(source)))


def is_kept(step: Callable[[], object]) -> bool:
    """Run ``step``, but stop it at the first thing that would have to be built."""
    with _may_build.set(False), suppress(_NotKeptError):
        step()
        return True
    return False


def kept_bytes(source: Path, name: str, version: str, build: Callable[[], bytes]) -> bytes:
    """``build()``, kept on disk until its ``version`` changes.

    A file is swapped in whole and bears a checksum, so any number of processes may build it at once.
    """
    folders, name = _folders(source), f"{source.stem}.{name}.kept"
    for folder in folders:
        with suppress(OSError):
            checksum, _, content = (folder / name).read_bytes().partition(b"\n")
            if checksum == hash_of(version.encode() + content).encode():
                return content
    if not _may_build.get():
        raise _NotKeptError
    content = build()
    # Where neither the installation nor the home folder is writable, every process builds it.
    if writable := next(filter(_is_writable, folders), None):
        try:
            with scratch_within(writable) as scratch:
                (scratch / name).write_bytes(hash_of(version.encode() + content).encode() + b"\n" + content)
                (scratch / name).replace(writable / name)
        except (OSError, InputError) as error:
            note_unkept(writable, error)
    return content


def as_our_note(record: logging.LogRecord) -> bool:
    """A filter for Matplotlib's log, which tells of a full disk without saying which."""
    for error in record.args or ():
        if isinstance(error, OSError) and no_room(error):
            import matplotlib

            note_unkept(matplotlib.get_cachedir(), error, "MPLCONFIGDIR")
            return False
    return True
