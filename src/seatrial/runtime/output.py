"""Output that appears whole or not at all, and never replaces an input."""

from __future__ import annotations

import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from seatrial.errors import InputError

StrPath = str | os.PathLike[str]

RESULT_FILE = "result.json"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes ``path`` if the block ends without an error. For one writer at a time.

    A reader finds the old content or the new, on NFS and Lustre too.
    """
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def replace_file(path: Path, content: bytes, *, durable: bool = False) -> None:
    """``durable`` waits until the content is on the disk."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


@contextmanager
def staged(out: StrPath, inputs: Iterable[StrPath] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into ``out`` only if the block ends without an error.

    ``result.json`` leaves first and arrives last, so a folder that has one holds a whole result.
    """
    folder = Path(out)
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder))
    except OSError as error:
        raise InputError(f"cannot write here ({error.strerror})", "Choose another --out.", out) from error
    try:
        yield stage
        files = sorted(
            (path.relative_to(stage) for path in stage.rglob("*") if path.is_file()),
            key=lambda name: name.name == RESULT_FILE,
        )
        _refuse_overwriting([folder / name for name in files], inputs)
        if (stage / RESULT_FILE).exists():
            (folder / RESULT_FILE).unlink(missing_ok=True)
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).replace(folder / name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _refuse_overwriting(targets: list[Path], inputs: Iterable[StrPath]) -> None:
    taken = {target.resolve() for target in targets if target.exists()}
    for path in inputs if taken else ():
        if Path(path).resolve() in taken:
            raise InputError("the output would replace this input", "Choose another --out.", path)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def json_text(value: Any) -> str:
    """Strict JSON: NumPy values become plain ones, and NaN and Inf become null."""
    return json.dumps(_plain(value), indent=2) + "\n"
