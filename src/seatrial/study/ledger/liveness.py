"""Whether another process still lives, and the lock that keeps a second controller out of a folder.

``flock`` is missing on many Lustre mounts, or holds only within one node. So a process says who it is in
a file's name, and keeps touching that file. On its own host we look it up; from elsewhere we watch the file.
"""

from __future__ import annotations

import os
import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from seatrial.errors import InputError
from seatrial.study.ledger.records import HEARTBEAT_SECONDS, SILENT_SECONDS


def identity(pid: int) -> str:
    return f"{socket.gethostname()}@{pid}@{psutil.Process(pid).create_time():.0f}"


@cache
def place() -> str:
    """Where our process ids hold. A host's name does not say: containers and nodes can share one."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    return socket.gethostname()


def is_alive_at(where: str, who: str) -> bool | None:
    """None if it cannot be told from here."""
    if where != place():
        return None
    with suppress(psutil.Error):
        if psutil.Process(int(who.split("@")[1])).status() != psutil.STATUS_ZOMBIE:
            return True if local_process(who) else None  # setting the clock shifts start times
    return False


def _has_pulse(heartbeat: Path, now: float) -> bool:
    try:
        return now - heartbeat.stat().st_mtime < SILENT_SECONDS
    except FileNotFoundError:
        return False


def local_process(who: str) -> psutil.Process | None:
    """The process, if it lives on this host and its id has not passed to another."""
    host, pid, started = who.split("@")[:3]
    with suppress(psutil.Error):
        if host == socket.gethostname():
            process = psutil.Process(int(pid))
            if process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - int(started)) < 3:
                return process
    return None


def is_alive(who: str, heartbeat: Path, now: float | None = None) -> bool:
    host, pid = who.split("@")[:2]
    has_pulse = _has_pulse(heartbeat, now or time.time())
    if host != socket.gethostname():
        return has_pulse
    if local_process(who):
        return True
    with suppress(psutil.Error):  # setting the clock shifts the start times of living processes
        return has_pulse and psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


def controllers(folder: Path, now: float | None = None) -> list[Path]:
    """The lock files of living controllers."""
    return [lock for lock in folder.glob("*.lock") if is_alive(lock.stem, lock, now)]


def describe(lock: Path) -> str:
    host, pid = lock.stem.split("@")[:2]
    return f"process {pid} on {host}"


@contextmanager
def locked(folder: Path) -> Iterator[Path]:
    """Announce ourselves, then look for others: of two that do so, at least one sees the other."""
    mine = folder / f"{identity(os.getpid())}@{os.urandom(4).hex()}.lock"
    for _ in range(4):  # two that start together both step back, and one of them returns first
        mine.touch()
        # The file's own time is the server's, so the clocks of two hosts need not agree.
        others = [lock for lock in controllers(folder, mine.stat().st_mtime) if lock != mine]
        if not others:
            break
        mine.unlink()
        time.sleep(random.uniform(0.01, 0.08))
    else:
        remedy = f"Wait for it, or end it. If its host is down, its lock lapses in {SILENT_SECONDS} s."
        raise InputError(
            f"another seatrial ({describe(others[0])}) is running this study", remedy, folder.parent
        )
    released = threading.Event()

    def beat() -> None:
        while not released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(mine)

    threading.Thread(target=beat, daemon=True).start()
    try:
        for lock in folder.glob("*.lock"):
            if not is_alive(lock.stem, lock, mine.stat().st_mtime):
                lock.unlink(missing_ok=True)
        yield mine
    finally:
        released.set()
        mine.unlink(missing_ok=True)
