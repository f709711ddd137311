"""Ensembles that members are drawn from, many times over, or that are kept to compare with."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from seatrial.equivalence.scan.blocks import BLOCK_BYTES
from seatrial.errors import InputError, listing
from seatrial.fields.ensemble import Ensemble
from seatrial.fields.reading.stored_ensemble import StoredEnsemble
from seatrial.fields.selection import Selection
from seatrial.inputs.account import differing_attributes, refuse_crashed
from seatrial.inputs.ensembles import EnsembleLike, open_ensembles, open_stored
from seatrial.inputs.harmless import with_harmless
from seatrial.runtime.scratch import scratch_folder
from seatrial.store.baseline import write_baseline

_SMALL_BYTES = BLOCK_BYTES  # so little stays in memory between draws


@contextmanager
def open_pools(
    sources: Sequence[EnsembleLike], selection: Selection, scheduler: Any
) -> Iterator[list[StoredEnsemble]]:
    """Compressed files, and long series, are read once, into scratch baselines that serve the draws."""
    pools = open_ensembles(sources, selection)
    for pool in pools:
        refuse_crashed(pool)
    pools[0] = with_harmless(pools[0])
    if allowing := [name for name, field in pools[0].fields.items() if field.allowance.largest]:
        note = f"As in `compare`, the baseline's tolerance for {listing(allowing)} holds."
        pools[0] = replace(pools[0], notes=[*pools[0].notes, note])
    if scheduler is not None:  # its workers cannot see this machine's scratch folder
        yield pools
        return
    with scratch_folder() as scratch:
        yield [_reduced(pool, Path(scratch, f"{number}.nc")) for number, pool in enumerate(pools)]


def _reduced(pool: StoredEnsemble, path: Path) -> StoredEnsemble:
    served = {**pool.records, **pool.histories}
    sizes = {
        n: len(pool.members) * r.planes * pool.fields[n].size * r.dtype.itemsize for n, r in served.items()
    }
    costly = sum(
        sizes[name]
        for name, records in served.items()
        if len(records.weights) > records.planes or not records.has_cheap_spans
    )
    if costly <= _SMALL_BYTES or 3 * sum(sizes.values()) > shutil.disk_usage(path.parent).free:
        return pool
    write_baseline(path, pool)
    (saved,) = open_ensembles([path], Selection(variables=tuple(pool.fields)))
    means = {name: records for name, records in saved.records.items() if name not in pool.histories}
    return replace(pool, records={**pool.records, **means}, histories=saved.histories)


def pool_labels(control: Ensemble, tests: Sequence[Ensemble]) -> list[str]:
    """The one setting that each changed, where the files say so; else the shortest names that differ."""
    changes = [differing_attributes(control, test) for test in tests]
    candidates = [
        [f"{name}={new}" for change in changes if len(change) == 1 for name, (_, new) in change.items()],
        [Path(test.name).name.removesuffix(".nc") for test in tests],
        [os.fspath(test.name) for test in tests],
        [f"test {number + 1}" for number in range(len(tests))],
    ]
    return next(labels for labels in candidates if len(set(labels)) == len(tests))


def open_control(source: EnsembleLike, selection: Selection) -> StoredEnsemble:
    """An ensemble that is fit to be kept as a baseline."""
    (ensemble,) = open_stored([source], selection, ["control"])
    refuse_crashed(ensemble)
    if len(ensemble.members) < 2:
        cause = f"a baseline needs an ensemble, and this is {ensemble.description}"
        raise InputError(cause, "Give all members, or name their dimension with --member-dim.", ensemble.name)
    return ensemble
