"""How a pass over all fields is cut into tasks, and who takes them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from seatrial.equivalence.scan.blocks import block_starts, planes_of, position_bytes
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import Mapper, is_local, thread_map
from seatrial.runtime.processes import brief_or_forked, process_map

_TASK_BLOCKS = 4  # of time means, whose sums are added before they travel; a history's block is as large
_TASK_BANDS = 8  # at least, as one that two tasks share is unpacked by both
_JOINT_BYTES = 256 << 20  # a larger band is too much for each core to have its own
_SURELY_LONG = 256 << 20  # bytes of blocks


@dataclass(frozen=True)
class Sharing:
    runs: dict[str, list[range]]  # for each field, the starts of each task's blocks
    shares_bands: bool  # whether threads share out the members of one band

    def reader(self, ensemble: Ensemble) -> Ensemble:
        """For one task."""
        return ensemble if self.shares_bands else ensemble.apart()


def _runs(ensembles: Sequence[Ensemble], name: str, band: int | None) -> list[range]:
    starts, length = block_starts(ensembles, name), 1
    if band is not None:
        least = 1 if planes_of(ensembles[0].fields[name]) else _TASK_BLOCKS
        length = max(least, _TASK_BANDS * band // starts.step)
    return [starts[first : first + length] for first in range(0, len(starts), length)]


def share_out(ensembles: Sequence[Ensemble], mapper: Mapper = thread_map) -> tuple[Sharing, Mapper]:
    """The tasks, and the map for them: a cluster's own, or else this machine's processes or threads."""
    fields = ensembles[0].fields
    widths = {name: position_bytes(ensembles, name) for name in fields}
    bands = {name: max(one.band_size(name) for one in ensembles) for name in fields}
    shares_bands = is_local(mapper) and any(bands[name] * widths[name] > _JOINT_BYTES for name in fields)
    if is_local(mapper):
        for ensemble in ensembles:
            ensemble.condense()
        if not shares_bands:
            is_long = sum(field.size * widths[name] for name, field in fields.items()) > _SURELY_LONG
            mapper = process_map if is_long else brief_or_forked
    runs = {name: _runs(ensembles, name, None if shares_bands else bands[name]) for name in fields}
    return Sharing(runs, shares_bands), mapper
