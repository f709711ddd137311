"""Telling whether a file or a folder has changed."""

from __future__ import annotations

import hashlib
from pathlib import Path

_LARGEST_HASHED = 2**28


def _children(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if child.name != "__pycache__")


def digest(path: Path) -> str:
    """Changes with the content. A very large file is known by its size and time instead."""
    if path.is_dir():
        parts = [(child.name, digest(child)) for child in _children(path)]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()
    if (stat := path.stat()).st_size > _LARGEST_HASHED:
        return f"{stat.st_size} bytes, changed at {stat.st_mtime:.0f}"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def signature(path: Path) -> object:
    """Changes whenever the digest may have, and reads no content."""
    if path.is_dir():
        return [(child.name, signature(child)) for child in _children(path)]
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
