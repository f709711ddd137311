"""Did a run that has ended succeed, crash, or never get its chance?"""

from __future__ import annotations

import glob
import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path

from seatrial.fields.formats.opening import format_of, is_output
from seatrial.study.ledger.records import (
    CRASHED,
    DISK_FULL,
    LOST,
    NOT_LAUNCHED,
    OUT_OF_MEMORY,
    STDERR,
    STDOUT,
    SUCCEEDED,
    Order,
    Outcome,
)
from seatrial.study.worker import logs
from seatrial.study.worker.error_lines import ErrorLines
from seatrial.study.worker.printed_numbers import find_not_finite

_TAIL_BYTES = 1500
_LEAST_FREE_BYTES = 2**16

DISK_FULL_WORDS = re.compile("No space left on device|Disk quota exceeded")
# With exit status 126 or 127, a shell, env or the dynamic loader says that the model never started.
_NOT_STARTED = re.compile(
    "not found|No such file|Permission denied|bad interpreter|cannot execute|loading shared libraries"
)
# What srun and its kin say where the fault is not the model's.
_BY_LAUNCHER = {
    NOT_LAUNCHED: re.compile(
        r"srun: error: (Unable to (create|allocate|confirm)|(Task|Application) launch .*failed).*"
        r"|slurmstepd.*execve\(\).*|.*(mpirun|mpiexec|prterun) was unable to (launch|find).*"
        r"|.*There are not enough slots available.*"
    ),
    LOST: re.compile(r"srun: error: Node failure.*|.*CANCELLED AT .* DUE TO (NODE FAILURE|PREEMPTION).*"),
    OUT_OF_MEMORY: re.compile(r"slurmstepd.*oom[-_]kill event.*|srun: error: .*Out Of Memory.*"),
}


def judge(order: Order, exit_status: int | None, error_line: str = "") -> Outcome:
    """``exit_status`` is None for a run that we ended, and ``error_line`` is what was seen while it ran."""
    folder = Path(order.folder)
    matches = {pattern: _matches(folder, pattern) for pattern in order.outputs}
    outputs = list(dict.fromkeys(name for names in matches.values() for name in names))
    if exit_status is not None:  # what a run says on being ended is not why it was
        error_line = ErrorLines(order).first(is_final=True) or error_line
    if error_line and not exit_status:
        reason: str | None = f"error line: {error_line}"
    else:
        reason = _bad_ending(order, exit_status) or _bad_output(folder, matches)
    if reason is None:
        return Outcome(order.run, SUCCEEDED, outputs=outputs)
    stdout, stderr = (logs.tail(folder / name, _TAIL_BYTES) for name in (STDOUT, STDERR))
    tail = "\n".join(filter(None, (stdout, stderr)))
    if exit_status and (last_line := error_line or (stderr or stdout).rpartition("\n")[2]):
        reason += f": {last_line.strip()[: logs.LINE_LENGTH]}"
    status = CRASHED
    if DISK_FULL_WORDS.search(tail) or _is_full(folder):
        status, reason = LOST, DISK_FULL
    elif exit_status in (126, 127) and _NOT_STARTED.search(stderr.rpartition("\n")[2]):
        status = NOT_LAUNCHED
    elif exit_status:
        for other, pattern in _BY_LAUNCHER.items():
            if said := pattern.search(stderr):
                status, reason = other, f"the launcher failed: {said[0][: logs.LINE_LENGTH]}"
    # The same run gives the same reason in any folder.
    reason, error_line = (text.replace(f"{folder}/", "") for text in (reason, error_line))
    return Outcome(order.run, status, reason, tail=tail, outputs=outputs, error_line=error_line)


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else str(number)


def _bad_ending(order: Order, exit_status: int | None) -> str | None:
    if exit_status is None:
        return f"timeout after {order.timeout:g} s"
    if exit_status < 0:
        return f"killed by signal {-exit_status} ({signal_name(-exit_status)})"
    if exit_status and order.call is not None:
        return "exception" if exit_status == 1 else f"exit status {exit_status}"
    return f"exit status {exit_status}" if exit_status else None


def _is_full(folder: Path) -> bool:
    """Many models die of a full disk without a word, or cannot write the word."""
    disk = os.statvfs(folder if folder.exists() else folder.parent)
    return disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES


def _matches(folder: Path, pattern: str) -> list[str]:
    return [pattern] if (folder / pattern).exists() else sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207


def _bad_output(folder: Path, matches: dict[str, list[str]]) -> str | None:
    for pattern, names in matches.items():
        if not names:
            return f"missing output: {pattern}"
    paths = (folder / name for names in matches.values() for name in names)
    files = list(
        dict.fromkeys(f for path in paths for f in (_outputs_in(path) if _is_plain_folder(path) else [path]))
    )
    for cause, file in _blow_ups(files):
        if cause:
            return f"blow-up in {os.path.relpath(file, folder)}: {cause}"
    return None


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and format_of(path) is None and path.suffix != ".zarr"


def _outputs_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not _is_plain_folder(path):
            yield from filter(is_output, [path])
        elif not path.is_symlink():
            yield from _outputs_in(path)


def _blow_ups(files: list[Path]) -> Iterator[tuple[str | None, Path]]:
    if gridded := dict.fromkeys(filter(is_output, files)):
        from seatrial.fields.health import find_flaw

        if flaw := find_flaw(list(gridded)):
            yield flaw.cause, flaw.path or files[0]
    for path in (path for path in files if path not in gridded):
        yield (_blow_up_in_arrays if path.suffix in (".npy", ".npz") else find_not_finite)(path), path


def _blow_up_in_arrays(path: Path) -> str | None:
    import zipfile

    import numpy as np

    try:
        loaded = np.load(path, mmap_mode="r")
        for array in [loaded] if isinstance(loaded, np.ndarray) else loaded.values():
            if array.dtype.kind in "fc" and not np.isfinite(array).all():
                return "it holds NaN or Inf"
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        return None if "bject" in str(error) else "it is cut short or damaged"  # pickled objects stay unread
    return None
