"""Fields cut into blocks that fit in memory, and read with the members of all ensembles together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.scan.regions import Places, Regions
from seatrial.equivalence.scan.round_off import RoundOff
from seatrial.equivalence.scan.scores import MOST_BLOCK_CELLS
from seatrial.fields.ensemble import Ensemble, Field

Values = NDArray[np.floating[Any]]

BLOCK_BYTES = 16 << 20
_WORKING_BYTES = 200  # of temporary arrays, for each position
_PLANE_BYTES = 64  # more of them, for each plane of a history
_LARGER_FOR_HISTORIES = 4  # or each read of a record would be too short to be worth its call


def planes_of(field: Field) -> int:
    """0 where there is nothing but the time mean."""
    return field.history.planes if field.history is not None and len(field.history) > 1 else 0


@dataclass(frozen=True)
class Block:
    field: str
    round_off: RoundOff
    places: Places

    def _joined(
        self,
        ensembles: Sequence[Ensemble],
        dtype: Any,
        planes: tuple[int, ...],
        read: Callable[[Ensemble, Values], None],
    ) -> Values:
        ends = np.cumsum([len(ensemble.members) for ensemble in ensembles])
        values = np.empty((ends[-1], *planes, self.places.level.size), dtype)
        for ensemble, part in zip(ensembles, np.split(values, ends[:-1]), strict=True):
            read(ensemble, part)
        return values

    def read(self, ensembles: Sequence[Ensemble]) -> Values:
        """Time means as (member, position), the ensembles' members one after another."""
        dtype = np.result_type(*(ensemble.dtype(self.field) for ensemble in ensembles))
        return self._joined(
            ensembles, dtype, (), lambda one, out: one.read(self.field, self.places.start, out)
        )

    def read_history(self, ensembles: Sequence[Ensemble]) -> Values:
        """(member, plane, position)."""
        dtype = np.result_type(*(ensemble.history_dtype(self.field) for ensemble in ensembles))
        planes, start = planes_of(ensembles[0].fields[self.field]), self.places.start
        return self._joined(
            ensembles, dtype, (planes,), lambda one, out: one.read_history(self.field, start, out)
        )

    def read_ending(self, ensembles: Sequence[Ensemble], otherwise: Values) -> Values | None:
        """Each run's last record, where any runs go on past the period. The others keep ``otherwise``."""
        if not any(ensemble.has_ending(self.field) for ensemble in ensembles):
            return None
        values, first = otherwise.astype(np.float64, order="C"), 0
        for ensemble in ensembles:
            if ensemble.has_ending(self.field):
                ensemble.read_ending(self.field, self.places.start, values[first:][: len(ensemble.members)])
            first += len(ensemble.members)
        return values


def position_bytes(ensembles: Sequence[Ensemble], name: str) -> int:
    planes, members = planes_of(ensembles[0].fields[name]), sum(len(one.members) for one in ensembles)
    if not planes:
        return _WORKING_BYTES + members * max(one.dtype(name).itemsize for one in ensembles)
    width = max(one.history_dtype(name).itemsize for one in ensembles)
    # Beside the planes: the mean, the cycle, the variability and the ending.
    return _WORKING_BYTES + planes * _PLANE_BYTES + members * (planes * width + 4 * 8)


def block_starts(ensembles: Sequence[Ensemble], name: str) -> range:
    field = ensembles[0].fields[name]
    budget = BLOCK_BYTES * (_LARGER_FOR_HISTORIES if planes_of(field) else 1)
    blocks = -(-field.size // min(max(budget // position_bytes(ensembles, name), 1), MOST_BLOCK_CELLS))
    return range(0, field.size, -(-field.size // blocks))


def cut_blocks(
    ensembles: Sequence[Ensemble], regions: Regions, round_off: RoundOff, starts: range | None = None
) -> Iterator[Block]:
    field = regions.field
    starts = starts or block_starts(ensembles, field.name)
    for start in starts:
        yield Block(field.name, round_off, regions.locate(start, min(start + starts.step, field.size)))
