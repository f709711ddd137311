"""Members that should be in a stream, and are not."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from seatrial.fields import conventions as known
from seatrial.fields.discovery.file_names import FileName, natural_key
from seatrial.fields.discovery.runs import StreamRuns


def _instances(files: Iterable[FileName]) -> set[str]:
    return {found[1] for file in files if (found := known.INSTANCE.search(file.stem))}


def _numbering_gaps(members: Sequence[str]) -> list[str]:
    """Names that are absent from an evenly counted, mostly complete sequence."""
    pieces = [re.split(r"(\d+)", member) for member in members]
    slots = [at for at, texts in enumerate(zip(*pieces, strict=False)) if len(set(texts)) > 1]
    if len({len(parts) for parts in pieces}) > 1 or not slots or any(slot % 2 == 0 for slot in slots):
        return []
    numbers = sorted({int(parts[slots[0]]) for parts in pieces})
    span = numbers[-1] - numbers[0] + 1
    if len(numbers) != len(members) or len(numbers) < 0.75 * span:
        return []
    width = min(len(parts[slots[0]]) for parts in pieces)
    absent = sorted(set(range(numbers[0], numbers[-1])) - set(numbers))
    return [
        "".join(f"{n:0{width}}" if i in slots else part for i, part in enumerate(pieces[0])) for n in absent
    ]


def _folders_without_output(stream: StreamRuns, root: Path) -> list[str]:
    used = {file.folder[0] for file in stream.files if file.folder}
    if not any(name.partition("/")[0] in used for name in stream.runs):
        return []  # the folders are segments of the runs
    forms = {re.sub(r"\d+", "#", name) for name in used}
    siblings = [path.name for path in root.iterdir() if path.is_dir()] if len(used) > 1 else []
    return [name for name in siblings if name not in used and re.sub(r"\d+", "#", name) in forms]


def absent_members(stream: StreamRuns, all_files: Sequence[FileName], folder: Path | None) -> list[str]:
    """Those that the numbering, another stream or an empty sub-folder says should be there."""
    absent = _numbering_gaps(list(stream.runs))
    if (own := _instances(stream.files)) and len(stream.runs) > 1:
        absent += _instances(all_files) - own
    if folder is not None:
        absent += _folders_without_output(stream, folder)
    return sorted(set(absent), key=natural_key)
