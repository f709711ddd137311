"""Fields cut into blocks that fit in memory, and read as (member, position) arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.regions import Places, Regions
from seatrial.equivalence.scan.scores import MOST_BLOCK_CELLS
from seatrial.fields.ensemble import Ensemble, Rounding
from seatrial.runtime.cores import usable_cores

BLOCK_BYTES = 16 << 20
_BYTES_IN_FLIGHT = 160 << 20  # over all cores
_WORKING_BYTES = 200  # of temporary arrays, for each position


@dataclass(frozen=True)
class Block:
    field: str
    stored_dtype: np.dtype[Any]  # the coarsest of the ensembles'
    rounding: Rounding
    places: Places

    def read(self, ensembles: Sequence[Ensemble]) -> NDArray[np.floating[Any]]:
        """The ensembles' members one after another."""
        dtype = np.result_type(*(ensemble.dtype(self.field) for ensemble in ensembles))
        ends = np.cumsum([len(ensemble.members) for ensemble in ensembles])
        values = np.empty((ends[-1], self.places.level.size), dtype)
        for ensemble, part in zip(ensembles, np.split(values, ends[:-1]), strict=True):
            ensemble.read(self.field, self.places.start, part)
        return values


def block_starts(ensembles: Sequence[Ensemble], name: str) -> range:
    position_bytes = _WORKING_BYTES + sum(len(one.members) * one.dtype(name).itemsize for one in ensembles)
    budget = min(BLOCK_BYTES, _BYTES_IN_FLIGHT // usable_cores())
    size = ensembles[0].fields[name].size
    blocks = -(-size // min(max(budget // position_bytes, 1), MOST_BLOCK_CELLS))
    return range(0, size, -(-size // blocks))


def cut_blocks(ensembles: Sequence[Ensemble], regions: Regions) -> Iterator[Block]:
    name = regions.field.name
    stored = min(
        (ensemble.fields[name].stored_dtype for ensemble in ensembles),
        key=lambda dtype: dtype.itemsize if dtype.kind == "f" else 99,
    )
    rounding = Rounding.coarsest(ensemble.fields[name].rounding for ensemble in ensembles)
    starts = block_starts(ensembles, name)
    for start in starts:
        yield Block(name, stored, rounding, regions.locate(start, min(start + starts.step, starts.stop)))
