"""Output that appears whole or not at all, and never replaces an input."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from seatrial.errors import InputError
from seatrial.runtime.scratch import scratch_within
from seatrial.runtime.shortage import no_room

StrPath = str | os.PathLike[str]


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


def sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _unwritable(out: Path, cause: str) -> InputError:
    return InputError(f"cannot write here ({cause})", "Choose another --out.", out)


def require_writable(out: Path) -> None:
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise _unwritable(out, f"{nearest} is no folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise _unwritable(out, "Permission denied")


@contextmanager
def stage_in(out: Path) -> Iterator[Path]:
    """A scratch folder for files that are to move into ``out`` once all are whole."""
    with ExitStack() as stack:
        try:
            stage = stack.enter_context(scratch_within(out))
        except OSError as error:
            raise _unwritable(out, no_room(error) or str(error.strerror)) from error
        yield stage


def refuse_losing_inputs(files: Iterable[Path], inputs: Iterable[StrPath]) -> None:
    """``files`` are about to be replaced or removed."""
    at_stake = {os.path.realpath(file) for file in files}
    for path in inputs if at_stake else ():
        if os.path.realpath(path) in at_stake:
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
