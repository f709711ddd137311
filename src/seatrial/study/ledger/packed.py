"""A study that has no folder to stay in, and so goes wherever its result goes, into a pickle too."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path

from seatrial.fields.formats.opening import is_output, is_zarr
from seatrial.study.ledger.folder import StudyFolder, read_variants
from seatrial.study.ledger.journal import Ledger

_IN_MEMORY_BYTES = 2**24


class PackedFolder:
    """An archive, in memory or in a file without a name. It becomes a folder only if an analysis reads it."""

    def __init__(self, content: bytes = b"") -> None:
        self.archive = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self.archive.write(content)
        self._folder: Path | None = None
        weakref.finalize(self, self.archive.close)

    def __reduce__(self) -> tuple[type[PackedFolder], tuple[bytes]]:
        self.archive.seek(0)
        return PackedFolder, (self.archive.read(),)

    def unpacked(self) -> Path:
        if self._folder is None:
            folder = Path(tempfile.mkdtemp(prefix="seatrial-"))
            weakref.finalize(self, _remove, folder, os.getpid())
            with zipfile.ZipFile(self.archive) as packed:
                packed.extractall(folder / "sweep")
            self._folder = folder / "sweep"
        return self._folder


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True, eq=False)
class PackedVariant(StudyFolder):
    packed: PackedFolder
    name: str
    _is_kept = False

    def __fspath__(self) -> str:
        return str(self.packed.unpacked() / self.name)


def pack_variants(folder: Path) -> dict[str, PackedVariant]:
    """Of the runs' own files, only NetCDF and Zarr are kept."""
    variants, packed = read_variants(folder), PackedFolder()
    runs = {Ledger(variant.path).run_folder(1).parent for variant in variants.values()}
    stores: set[Path] = set()
    with zipfile.ZipFile(packed.archive, "w", strict_timestamps=False) as archive:
        for path in filter(Path.exists, sorted(folder.rglob("*"))):
            is_runs_own = path.parent not in runs and not runs.isdisjoint(path.parents)
            if is_runs_own and is_zarr(path):
                stores.add(path)
            if not is_runs_own or is_output(path) or not stores.isdisjoint(path.parents):
                archive.write(path, path.relative_to(folder))
    return {
        name: PackedVariant(
            **{f.name: getattr(variant, f.name) for f in fields(variant)}, packed=packed, name=name
        )
        for name, variant in variants.items()
    }
