"""A file that a result wrote, and can tell from whatever took its place later."""

from __future__ import annotations

import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path

# Some file systems keep times in whole seconds, so the start of the content counts too.
_SAMPLED_BYTES = 1 << 20


def _stamp(path: Path) -> tuple[int, int, int]:
    with path.open("rb") as file:
        status = path.stat()
        return status.st_size, status.st_mtime_ns, zlib.crc32(file.read(_SAMPLED_BYTES))


@dataclass(frozen=True)
class SavedFile:
    path: Path
    stamp: tuple[int, int, int]

    @classmethod
    def at(cls, path: Path) -> SavedFile:
        return cls(path.absolute(), _stamp(path))

    def is_at(self, path: Path) -> bool:
        return path.is_file() and _stamp(path) == self.stamp

    def copy_to(self, target: Path) -> bool:
        """False, with nothing written, if the file is gone or has changed."""
        if not self.is_at(self.path):
            return False
        shutil.copy2(self.path, target)
        return True
