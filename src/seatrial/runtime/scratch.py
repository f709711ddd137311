"""Scratch folders that go however the process ends. What ``kill -9`` leaves goes with the next one."""

from __future__ import annotations

import os
import platform
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seatrial.runtime.shortage import naming_a_full_disk
from seatrial.runtime.termination import tidying

_HOST = f"{zlib.crc32(platform.node().encode()):08x}"
_SILENT_SECONDS = 24 * 3600  # after which another host's process counts as dead

_in_use: set[str] = set()


def _is_running(process: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(process).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _is_abandoned(folder: Path, prefix: str) -> bool:
    if re.fullmatch(r"\.partial-[a-z0-9_]{8}", folder.name):  # the first release named no owner
        return True
    owner = re.fullmatch(r"([0-9a-f]{8})-(\d+)-[0-9a-f]{8}", folder.name.removeprefix(prefix))
    if not owner or folder.name in _in_use:
        return False
    if owner[1] != _HOST:
        touched = max(path.lstat().st_mtime for path in (folder, *folder.iterdir()))
        return time.time() - touched > _SILENT_SECONDS
    return int(owner[2]) == os.getpid() or not _is_running(int(owner[2]))


def _clear_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError):
            if _is_abandoned(folder, prefix):
                shutil.rmtree(folder)


@contextmanager
def _scratch(parent: Path, prefix: str, remedy: str) -> Iterator[Path]:
    _clear_abandoned(parent, prefix)
    folder = parent.absolute() / f"{prefix}{_HOST}-{os.getpid()}-{os.urandom(4).hex()}"

    def remove() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        _in_use.discard(folder.name)

    _in_use.add(folder.name)
    with tidying(remove), naming_a_full_disk(folder, remedy, parent):
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In the system's place for temporary files."""
    remedy = "Free some space, or point TMPDIR to a larger disk."
    with _scratch(Path(tempfile.gettempdir()), "seatrial-", remedy) as folder:
        yield folder


@contextmanager
def scratch_within(parent: Path) -> Iterator[Path]:
    """Hidden in ``parent``, so that its files can move there. A new ``parent`` goes if left empty."""
    new = [folder for folder in (parent, *parent.parents) if not folder.exists()]

    def remove_new() -> None:
        for folder in new:
            with suppress(OSError):
                folder.rmdir()

    with tidying(remove_new):
        parent.mkdir(parents=True, exist_ok=True)
        with _scratch(parent, ".partial-", "Free some space, or write to another disk.") as folder:
            yield folder
