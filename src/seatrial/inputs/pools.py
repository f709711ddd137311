"""Ensembles that members are drawn from, many times over."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from seatrial.equivalence.scan.blocks import BLOCK_BYTES
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.inputs.account import refuse_crashed
from seatrial.inputs.ensembles import EnsembleLike, open_ensembles
from seatrial.store.baseline import write_baseline

_SMALL_BYTES = BLOCK_BYTES  # a field of one block stays in memory between draws


@contextmanager
def open_pools(
    sources: Sequence[EnsembleLike], selection: Selection, scheduler: Any
) -> Iterator[list[StoredEnsemble]]:
    """Monthly or compressed files are read once, into scratch baselines that serve the draws."""
    pools = open_ensembles(sources, selection)
    for pool in pools:
        refuse_crashed(pool)
    if scheduler is not None:  # its workers cannot see this machine's scratch folder
        yield pools
        return
    with tempfile.TemporaryDirectory(prefix="seatrial-") as scratch:
        yield [_reduced(pool, Path(scratch, f"{number}.nc")) for number, pool in enumerate(pools)]


def _reduced(pool: StoredEnsemble, path: Path) -> StoredEnsemble:
    sizes = {name: len(pool.members) * f.size * pool.dtype(name).itemsize for name, f in pool.fields.items()}
    is_costly = any(
        sizes[name] > _SMALL_BYTES and (len(records.weights) > 1 or not records.has_cheap_spans)
        for name, records in pool.records.items()
    )
    if not is_costly or 2 * sum(sizes.values()) > shutil.disk_usage(path.parent).free:
        return pool
    write_baseline(path, pool)
    (saved,) = open_ensembles([path], Selection(variables=tuple(pool.fields)))
    return replace(pool, records=saved.records)
