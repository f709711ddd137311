"""A cache only saves time, so one that cannot be written is named once and stops nothing."""

from __future__ import annotations

import logging
import threading
from pathlib import Path

from seatrial.runtime.shortage import no_room

_first = threading.Lock()  # taken for good by the first note


def note_unkept(folder: str | Path, error: BaseException, setting: str = "NUMBA_CACHE_DIR") -> None:
    if _first.acquire(blocking=False):
        logging.getLogger("seatrial").warning(
            f"{folder}: the cache cannot be kept: {no_room(error) or error}. "
            f"That only slows each start. Free some space, or point {setting} to another folder."
        )


def as_our_note(record: logging.LogRecord) -> bool:
    """A filter for Matplotlib's log, which tells of a full disk without saying which."""
    for error in record.args or ():
        if isinstance(error, OSError) and no_room(error):
            import matplotlib

            note_unkept(matplotlib.get_cachedir(), error, "MPLCONFIGDIR")
            return False
    return True
